//! Tries a gateway on loopback with clients that vanish, stall and send garbage. `run.sh soak` runs it.
//!
//! Each client must get a clear status or a closed connection, and the gateway's descriptors and
//! memory must end flat.

use std::collections::BTreeMap;
use std::error::Error;
use std::io::{self, ErrorKind, Read, Write};
use std::net::{Ipv4Addr, TcpStream};
use std::time::{Duration, Instant};
use std::{fs, thread};

use clap::Parser;

type Result<T = ()> = std::result::Result<T, Box<dyn Error>>;

const CLIENTS_OF_EACH_KIND: usize = 50;
const LONGEST_WAIT: Duration = Duration::from_secs(20);

/// The allocator takes a few rounds to reach its working size.
const WARM_UP_ROUNDS: usize = 4;
const MOST_GROWTH_KIB: u64 = 1024;

/// Soaks a gateway whose `--client-timeout` is short.
#[derive(Parser)]
struct Arguments {
    /// The gateway's port on loopback.
    port: u16,
    /// The gateway's process ID.
    process: u32,
    /// How many times each kind of client comes, after the warm-up.
    #[arg(long, default_value_t = 10, value_parser = clap::value_parser!(u16).range(1..))]
    rounds: u16,
}

/// What a client does once it has sent its bytes.
#[derive(Clone, Copy)]
enum Then {
    Vanishes,
    /// It reads until the connection closes, and must see one of these statuses.
    Expects(&'static [&'static str]),
}

const CLOSED: &str = "closed";

fn request(line: &str, tenant: &str, length: usize, body: &str) -> Vec<u8> {
    let headers = format!("x-tenant: {tenant}\r\ncontent-length: {length}\r\nconnection: close");
    format!("{line} HTTP/1.1\r\n{headers}\r\n\r\n{body}").into_bytes()
}

/// One client of each kind. `number` is new each time.
fn clients(number: usize) -> [(&'static str, Vec<u8>, Then); 11] {
    let noise = || (0..200).map(move |at: usize| (at.pow(2) * 31 + number * 17) as u8 | 0x80);
    let http2 = b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n".iter().copied();
    let (stranger, export) =
        (format!("stranger-{number}"), request("GET /export", "regular", 0, ""));
    [
        ("orders", request("POST /orders", "buyer", 6, "apples"), Then::Expects(&["200"])),
        ("exports", export.clone(), Then::Expects(&["200", "503"])),
        (
            "is a new tenant",
            request("GET /export", &stranger, 0, ""),
            Then::Expects(&["200", "503"]),
        ),
        ("leaves an export", export, Then::Vanishes),
        ("leaves an order", request("POST /orders", "buyer", 99, "app"), Then::Vanishes),
        ("says nothing", Vec::new(), Then::Expects(&[CLOSED])),
        ("stalls in the head", b"GET /export HT".to_vec(), Then::Expects(&[CLOSED])),
        (
            "stalls in the body",
            request("POST /orders", "buyer", 99, "app"),
            Then::Expects(&[CLOSED]),
        ),
        ("sends garbage", noise().collect(), Then::Expects(&["400"])),
        ("sends garbage in HTTP/2", http2.chain(noise()).collect(), Then::Expects(&[CLOSED])),
        ("orders nonsense", request("POST /orders", "buyer", 1, "\0"), Then::Expects(&["400"])),
    ]
}

fn send(port: u16, bytes: &[u8]) -> io::Result<TcpStream> {
    let mut stream = TcpStream::connect((Ipv4Addr::LOCALHOST, port))?;
    stream.set_read_timeout(Some(LONGEST_WAIT))?;
    stream.write_all(bytes)?;
    Ok(stream)
}

fn status(mut stream: TcpStream) -> io::Result<String> {
    let mut answer = Vec::new();
    if let Err(error) = stream.read_to_end(&mut answer)
        && error.kind() != ErrorKind::ConnectionReset
    {
        return Err(error);
    }
    let status = answer.strip_prefix(b"HTTP/1.1 ").and_then(|rest| rest.get(..3));
    Ok(status.map_or(CLOSED.into(), |status| String::from_utf8_lossy(status).into_owned()))
}

fn round(port: u16, round: usize, tally: &mut BTreeMap<(&str, String), u32>) -> Result {
    let mut waiting = Vec::new();
    for number in 0..CLIENTS_OF_EACH_KIND {
        for (kind, bytes, then) in clients(round * CLIENTS_OF_EACH_KIND + number) {
            let stream = send(port, &bytes)?;
            if let Then::Expects(statuses) = then {
                waiting.push((kind, stream, statuses));
            }
        }
    }
    for (kind, stream, statuses) in waiting {
        let status = status(stream).map_err(|error| format!("a client that {kind}: {error}"))?;
        if !statuses.contains(&status.as_str()) {
            return Err(format!("a client that {kind} got {status}").into());
        }
        *tally.entry((kind, status)).or_default() += 1;
    }
    Ok(())
}

fn descriptors(process: u32) -> io::Result<usize> {
    Ok(fs::read_dir(format!("/proc/{process}/fd"))?.count())
}

fn resident_kib(process: u32) -> Result<u64> {
    let status = fs::read_to_string(format!("/proc/{process}/status"))?;
    let field = status.lines().find_map(|line| line.strip_prefix("VmRSS:")?.strip_suffix("kB"));
    Ok(field.ok_or("the process has no resident size")?.trim().parse()?)
}

fn main() -> Result {
    let Arguments { port, process, rounds } = Arguments::parse();
    for _ in 0..10 {
        status(send(port, &request("POST /orders", "regular", 5, "pears"))?)?;
    }
    // The first export on each loop opens descriptors that stay.
    let mut tally = BTreeMap::new();
    for number in 0..WARM_UP_ROUNDS {
        round(port, number, &mut tally)?;
    }
    let (open, resident) = (descriptors(process)?, resident_kib(process)?);
    println!("after the warm-up: {open} descriptors, {resident} KiB");
    for number in 0..usize::from(rounds) {
        round(port, WARM_UP_ROUNDS + number, &mut tally)?;
    }
    let deadline = Instant::now() + LONGEST_WAIT;
    while descriptors(process)? > open && Instant::now() < deadline {
        thread::sleep(Duration::from_millis(10));
    }
    let (open_now, resident_now) = (descriptors(process)?, resident_kib(process)?);
    println!("at the end: {open_now} descriptors, {resident_now} KiB");
    for ((kind, status), count) in tally {
        println!("{count:>6} {status:<7} a client that {kind}");
    }
    if open_now > open || resident_now > resident + MOST_GROWTH_KIB {
        return Err("the gateway has grown".into());
    }
    Ok(())
}
