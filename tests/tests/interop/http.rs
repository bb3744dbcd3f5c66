//! hyper's clients and servers on the `hyper` feature's I/O, executor and timer.

use std::convert::Infallible;
use std::net::SocketAddr;
use std::rc::Rc;

use frameloop::hyper::{Executor, Io, Timer};
use frameloop::net::TcpStream;
use frameloop::performance::metrics;
use frameloop::{Priority, spawn};
use futures_lite::{AsyncReadExt, AsyncWriteExt};
use futures_util::future::join_all;
use http_body_util::{BodyExt, Full};
use hyper::body::{Bytes, Incoming};
use hyper::header::UPGRADE;
use hyper::service::service_fn;
use hyper::{Request, Response, StatusCode, Version, client, server};

use crate::real_time::{pattern, run};
use crate::server::{echo, echo_over_http1, listen};

type Body = Full<Bytes>;

fn post(path: &str, body: Vec<u8>) -> Request<Body> {
    Request::post(format!("http://localhost{path}")).body(body.into()).unwrap()
}

async fn body_of(response: Response<Incoming>) -> Bytes {
    response.into_body().collect().await.unwrap().to_bytes()
}

async fn connect(address: SocketAddr) -> Io<TcpStream> {
    let stream = TcpStream::connect(address).await.unwrap();
    stream.set_nodelay(true).unwrap();
    Io::new(stream)
}

async fn http1_client(address: SocketAddr) -> client::conn::http1::SendRequest<Body> {
    let (sender, connection) =
        client::conn::http1::handshake(connect(address).await).await.unwrap();
    spawn(async { connection.with_upgrades().await.unwrap() });
    sender
}

async fn http2_client(address: SocketAddr) -> client::conn::http2::SendRequest<Body> {
    let handshake = client::conn::http2::handshake(Executor::default(), connect(address).await);
    let (sender, connection) = handshake.await.unwrap();
    spawn(connection);
    sender
}

#[test]
fn http1_reuses_a_connection_for_bodies_small_and_large() {
    run(async {
        let mut client = http1_client(listen(echo_over_http1)).await;
        for length in [0, 1, 2 << 20, 100] {
            let path = format!("/{length}");
            client.ready().await.unwrap();
            let response = client.send_request(post(&path, pattern(length))).await.unwrap();
            assert_eq!(response.headers()["path"], path);
            assert!(body_of(response).await == pattern(length));
        }
    });
}

#[test]
fn http2_serves_streams_at_once_with_handlers_that_are_not_send() {
    const STREAMS: usize = 20;
    run(async {
        // No request is answered until all have come.
        let all_open = Rc::new(async_lock::Barrier::new(STREAMS));
        let address = listen(move |stream| {
            let all_open = all_open.clone();
            let service = service_fn(move |request| {
                let all_open = all_open.clone();
                async move {
                    all_open.wait().await;
                    echo(request).await
                }
            });
            let http = server::conn::http2::Builder::new(Executor::default());
            http.serve_connection(Io::new(stream), service)
        });
        let client = http2_client(address).await;
        let ask = async |number| {
            let body = pattern(100_000 + number);
            let response = client.clone().send_request(post("/", body.clone())).await.unwrap();
            assert_eq!(response.version(), Version::HTTP_2);
            assert!(body_of(response).await == body);
        };
        join_all((0..STREAMS).map(ask)).await;
    });
}

#[test]
fn the_executor_runs_http2_handlers_at_its_priority() {
    let background_tasks = || {
        let mut queues = metrics().queues.into_iter();
        queues.find(|queue| queue.priority == Priority::Background).unwrap().tasks
    };
    run(async {
        let mut client = http2_client(listen(|stream| {
            let http = server::conn::http2::Builder::new(Executor::new(Priority::Background));
            http.serve_connection(Io::new(stream), service_fn(echo))
        }))
        .await;
        assert_eq!(background_tasks(), 0);
        let response = client.send_request(post("/", b"hello".into())).await.unwrap();
        assert_eq!(body_of(response).await, "hello");
        assert!(background_tasks() > 0);
    });
}

#[test]
fn an_upgraded_connection_is_a_plain_stream_on_both_sides() {
    async fn upgrade_to_shouting(request: Request<Incoming>) -> Result<Response<Body>, Infallible> {
        spawn(async {
            let mut stream = Io::new(hyper::upgrade::on(request).await.unwrap());
            let mut text = String::new();
            stream.read_to_string(&mut text).await.unwrap();
            stream.write_all(text.to_uppercase().as_bytes()).await.unwrap();
        });
        let response = Response::builder().status(StatusCode::SWITCHING_PROTOCOLS);
        Ok(response.header(UPGRADE, "shouting").body(Body::default()).unwrap())
    }

    run(async {
        let address = listen(|stream| {
            let service = service_fn(upgrade_to_shouting);
            server::conn::http1::Builder::new()
                .serve_connection(Io::new(stream), service)
                .with_upgrades()
        });
        let request = Request::get("/").header(UPGRADE, "shouting").body(Body::default()).unwrap();
        let response = http1_client(address).await.send_request(request).await.unwrap();
        assert_eq!(response.status(), StatusCode::SWITCHING_PROTOCOLS);

        let mut stream = Io::new(hyper::upgrade::on(response).await.unwrap());
        stream.write_all(b"hello").await.unwrap();
        stream.close().await.unwrap();
        let mut reply = String::new();
        stream.read_to_string(&mut reply).await.unwrap();
        assert_eq!(reply, "HELLO");
    });
}

/// Over Unix sockets, where what is written has arrived before virtual time can jump.
#[cfg(unix)]
mod on_virtual_time {
    use std::time::Duration;

    use frameloop::net::UnixStream;
    use frameloop::time::{Instant, sleep};
    use frameloop_tests::support::virtual_loop;

    use super::*;

    const MINUTE: Duration = Duration::from_secs(60);

    #[test]
    fn the_http1_header_timeout_restarts_with_each_request() {
        virtual_loop().block_on(async {
            // Far from the OS clock, in case hyper were to read that one.
            sleep(1000 * MINUTE).await;
            let (start, (mut client, server)) = (Instant::now(), UnixStream::pair().unwrap());
            let mut http = server::conn::http1::Builder::new();
            http.timer(Timer::new()).header_read_timeout(10 * MINUTE);
            let connection = spawn(http.serve_connection(Io::new(server), service_fn(echo)));

            sleep(9 * MINUTE).await;
            client.write_all(b"GET / HTTP/1.1\r\n\r\nGET /unfinished").await.unwrap();
            assert!(connection.await.unwrap().unwrap_err().is_timeout());
            assert_eq!(start.elapsed(), 19 * MINUTE);

            let mut replies = String::new();
            client.read_to_string(&mut replies).await.unwrap();
            assert!(replies.starts_with("HTTP/1.1 200 OK"), "{replies}");
        });
    }

    #[test]
    fn http2_pings_keep_a_connection_open_until_the_peer_falls_silent() {
        virtual_loop().block_on(async {
            let (start, (client, server)) = (Instant::now(), UnixStream::pair().unwrap());
            let server = Rc::new(server);
            let _held_open = server.clone();
            let server = spawn(async move {
                let http = server::conn::http2::Builder::new(Executor::default());
                http.serve_connection(Io::new(&*server), service_fn(echo)).await
            });

            let mut http = client::conn::http2::Builder::new(Executor::default());
            http.timer(Timer::new()).keep_alive_while_idle(true);
            http.keep_alive_interval(10 * MINUTE).keep_alive_timeout(MINUTE);
            let (mut sender, connection) = http.handshake(Io::new(client)).await.unwrap();
            spawn(connection);

            sleep(65 * MINUTE).await;
            let response = sender.send_request(post("/", b"alive".into())).await.unwrap();
            assert_eq!(body_of(response).await, "alive");

            server.abort();
            assert!(sender.send_request(post("/", vec![])).await.unwrap_err().is_timeout());
            assert_eq!(start.elapsed(), (65 + 10 + 1) * MINUTE);
        });
    }
}
