//! The workloads. Each has a fresh server.

use std::io;
use std::net::SocketAddr;
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use frameloop_benches::stalls::without_stalls;

use crate::client::{Answer, Client};
use crate::server::{Contender, SHED_AFTER, Server};

/// An answer that comes later than this is no part of the goodput.
pub const PATIENCE: Duration = SHED_AFTER.saturating_mul(3);

const WARM_UP: Duration = Duration::from_millis(300);
const BETWEEN_ORDERS: Duration = Duration::from_millis(1);
const EXPORTS_PER_CORE: usize = 4;
const PLAIN_CONNECTIONS: usize = 32;

pub struct Figures {
    pub order_p99: Duration,
    pub exports_per_second: f64,
    pub small_tenants_share: f64,
    pub overload: Overload,
    pub cpu_per_request: Duration,
}

pub struct Overload {
    /// As a part of the capacity.
    pub goodput: f64,
    pub p99: Duration,
}

pub fn measure(contender: Contender, length: Duration) -> io::Result<Figures> {
    let start = || Server::start(contender);
    let (order_p99, exports_per_second) = without_stalls(|| orders(start()?, length))?;
    let [small, big] = tenants(start()?, length)?;
    Ok(Figures {
        order_p99,
        exports_per_second,
        small_tenants_share: small / (small + big),
        overload: overload(start()?, length, small + big)?,
        cpu_per_request: plain(start()?, length)?,
    })
}

/// Clients that ask for one export after another, until their server ends.
struct Exports(Vec<JoinHandle<Vec<Instant>>>);

impl Exports {
    fn start(address: SocketAddr, path: &'static str, connections: usize) -> io::Result<Exports> {
        let start = |_| {
            let mut client = Client::connect(address)?;
            let export = move || client.get(path).ok().map(|_| Instant::now());
            Ok(thread::spawn(|| std::iter::from_fn(export).collect()))
        };
        (0..connections).map(start).collect::<io::Result<_>>().map(Exports)
    }

    fn per_second(self, start: Instant, length: Duration) -> f64 {
        let ends = self.0.into_iter().flat_map(|client| client.join().expect("no client panics"));
        ends.filter(|end| (start..start + length).contains(end)).count() as f64
            / length.as_secs_f64()
    }
}

fn orders(server: Server, length: Duration) -> io::Result<(Duration, f64)> {
    let connections = EXPORTS_PER_CORE * thread::available_parallelism()?.get();
    let exports = Exports::start(server.address, "/export", connections)?;
    let (mut client, mut times, start) =
        (Client::connect(server.address)?, Vec::new(), Instant::now() + WARM_UP);
    while Instant::now() < start + length {
        thread::sleep(BETWEEN_ORDERS);
        let sent = Instant::now();
        client.get("/order")?;
        if sent >= start {
            times.push(sent.elapsed());
        }
    }
    drop(server);
    Ok((p99(times)?, exports.per_second(start, length)))
}

/// The exports a second of a tenant with one connection, and of one with 16.
fn tenants(server: Server, length: Duration) -> io::Result<[f64; 2]> {
    let big = Exports::start(server.address, "/export?big", 16)?;
    let small = Exports::start(server.address, "/export?small", 1)?;
    let start = Instant::now() + WARM_UP;
    thread::sleep(WARM_UP + length);
    drop(server);
    Ok([small, big].map(|exports| exports.per_second(start, length)))
}

/// Offers exports at a fixed rate, whatever the answers. Each one's time counts from when it was due.
fn overload(server: Server, length: Duration, capacity: f64) -> io::Result<Overload> {
    let offered = (3.0 * capacity * length.as_secs_f64()) as u32;
    let (start, mut requests) = (Instant::now(), Vec::new());
    for number in 0..offered {
        let due = start + length * number / offered;
        thread::sleep(due.saturating_duration_since(Instant::now()));
        let mut client = Client::connect(server.address)?;
        client.send("/limited")?;
        requests.push(thread::spawn(move || {
            matches!(client.receive(), Ok(Answer::Served(_))).then(|| (due, Instant::now()))
        }));
    }
    thread::sleep(PATIENCE);
    drop(server);
    let answer = |request: JoinHandle<_>| request.join().expect("no client panics");
    let served: Vec<_> = requests.into_iter().filter_map(answer).collect();
    let good = served.iter().filter(|&&(due, end)| end - due <= PATIENCE && end <= start + length);
    Ok(Overload {
        goodput: good.count() as f64 / (capacity * length.as_secs_f64()),
        p99: p99(served.iter().map(|&(due, end)| end - due).collect())?,
    })
}

/// The server's CPU time for each request, with one outstanding on every connection.
fn plain(server: Server, length: Duration) -> io::Result<Duration> {
    let clients = (0..PLAIN_CONNECTIONS).map(|_| Client::connect(server.address));
    let (mut clients, mut meter) =
        (clients.collect::<io::Result<Vec<_>>>()?, Client::connect(server.address)?);
    let mut cpu = || meter.get("/cpu")?.parse().map(Duration::from_nanos).map_err(io::Error::other);
    let mut load = |length| {
        let (start, mut requests) = (Instant::now(), 0);
        while start.elapsed() < length {
            for client in &mut clients {
                client.send("/order")?;
            }
            for client in &mut clients {
                client.receive_body()?;
                requests += 1;
            }
        }
        io::Result::Ok(requests)
    };
    load(WARM_UP)?;
    let (before, requests) = (cpu()?, load(length)?);
    Ok((cpu()? - before) / requests)
}

fn p99(mut times: Vec<Duration>) -> io::Result<Duration> {
    times.sort();
    let p99 = times.get(times.len() * 99 / 100).copied();
    p99.ok_or_else(|| io::Error::other("no request was served. Is the machine busy?"))
}
