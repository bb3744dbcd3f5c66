//! The outside world: a plain thread that sends the loop requests and input, and times them.

use std::io::{self, Read, Write};
use std::net::{SocketAddr, TcpStream};
use std::sync::mpsc;
use std::thread;
use std::time::{Duration, Instant};

use frameloop::{Handle, Priority};

/// Not a divisor of the frame interval, so that visits fall on every part of a frame.
const PAUSE: Duration = Duration::from_millis(7);

/// Each is sorted, and holds at least one sample.
pub struct Latencies {
    /// From posting an `Input` task to its start.
    pub input: Vec<Duration>,
    /// From writing a request to having read the reply.
    pub requests: Vec<Duration>,
}

pub fn visit(server: SocketAddr, event_loop: &Handle, length: Duration) -> io::Result<Latencies> {
    let mut stream = TcpStream::connect(server)?;
    stream.set_nodelay(true)?;
    let (mut input, mut requests) = (Vec::new(), Vec::new());
    let start = Instant::now();
    while requests.is_empty() || start.elapsed() < length {
        thread::sleep(PAUSE);
        input.push(time_input(event_loop)?);
        thread::sleep(PAUSE);
        requests.push(time_request(&mut stream)?);
    }
    input.sort();
    requests.sort();
    Ok(Latencies { input, requests })
}

fn time_input(event_loop: &Handle) -> io::Result<Duration> {
    let (reply, latency) = mpsc::channel();
    let posted = Instant::now();
    event_loop
        .post_task(Priority::Input, move || _ = reply.send(posted.elapsed()))
        .map_err(|error| io::Error::other(error.to_string()))?;
    latency.recv().map_err(io::Error::other)
}

fn time_request(stream: &mut TcpStream) -> io::Result<Duration> {
    let sent = Instant::now();
    stream.write_all(b"ping")?;
    stream.read_exact(&mut [0; 4])?;
    Ok(sent.elapsed())
}
