//! The CPU time of whole jobs, waiting included.

use std::convert::Infallible;
use std::io::{self, Read, Write};
use std::net::TcpStream;
use std::thread;
use std::time::Duration;

use cpu_time::{ProcessTime, ThreadTime};
use hyper::server::conn::http1;
use hyper::service::service_fn;

use super::tasks::join;
use super::{Loopback, nanoseconds, scatter};
use crate::runtimes::{Runtime, Toolkit};

const CONNECTIONS: usize = 32;
const REQUESTS_PER_CONNECTION: usize = 1_500;
const BODY: &str = "hello";

/// Nanoseconds of the process's CPU time for each task that is spawned, sleeps once and is joined.
pub fn sleepers<R: Runtime>(runtime: &R, tasks: usize, spread: Duration) -> io::Result<f64> {
    runtime.block_on(async {
        let start = ProcessTime::try_now()?;
        let sleeper = |delay| runtime.spawn(async move { drop(R::sleep(delay).await) });
        join(scatter(Duration::ZERO..spread).take(tasks).map(sleeper).collect()).await;
        Ok(nanoseconds(start.try_elapsed()?) / tasks as f64)
    })
}

/// Nanoseconds of the server's CPU time for each request. The client has a thread of its own.
pub fn hyper<R: Toolkit>(runtime: &R) -> io::Result<f64> {
    let loopback = Loopback::new()?;
    let pairs = (0..CONNECTIONS).map(|_| loopback.connect());
    let (clients, servers): (Vec<_>, Vec<_>) = pairs.collect::<io::Result<_>>()?;
    runtime.block_on(async {
        let start = ProcessTime::try_now()?;
        let client = thread::spawn(|| ask(clients));
        let serve = |stream| {
            let hello = service_fn(|_| async {
                Ok::<_, Infallible>(hyper::Response::new(BODY.to_owned()))
            });
            let socket = R::for_hyper(R::adopt(stream)?);
            Ok(runtime.spawn(http1::Builder::new().serve_connection(socket, hello)))
        };
        for connection in servers.into_iter().map(serve).collect::<io::Result<Vec<_>>>()? {
            connection.await.map_err(io::Error::other)?;
        }
        let clients_part = client.join().expect("the client finishes")?;
        let requests = CONNECTIONS * REQUESTS_PER_CONNECTION;
        Ok(nanoseconds(start.try_elapsed()? - clients_part) / requests as f64)
    })
}

/// Keeps a request in flight on each connection. Returns the CPU time that this took.
fn ask(connections: Vec<TcpStream>) -> io::Result<Duration> {
    const REQUEST: &[u8] = b"GET / HTTP/1.1\r\nHost: localhost\r\n\r\n";
    let (start, mut response) = (ThreadTime::try_now()?, [0; 256]);
    for mut connection in &connections {
        connection.set_nonblocking(false)?;
        connection.write_all(REQUEST)?;
    }
    for left in (0..REQUESTS_PER_CONNECTION).rev() {
        for mut connection in &connections {
            let length = connection.read(&mut response)?;
            assert!(response[..length].ends_with(BODY.as_bytes()), "loopback split a response");
            if left > 0 {
                connection.write_all(REQUEST)?;
            }
        }
    }
    start.try_elapsed()
}
