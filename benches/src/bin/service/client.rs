//! A blocking HTTP/1 client that costs little, and favours neither runtime.

use std::io::{self, BufRead, BufReader, ErrorKind, Read, Write};
use std::net::{SocketAddr, TcpStream};
use std::time::Duration;

const LONGEST_WAIT: Duration = Duration::from_secs(60);

pub struct Client(BufReader<TcpStream>);

pub enum Answer {
    Served(String),
    Refused,
}

impl Client {
    pub fn connect(address: SocketAddr) -> io::Result<Client> {
        let stream = TcpStream::connect(address)?;
        stream.set_nodelay(true)?;
        stream.set_read_timeout(Some(LONGEST_WAIT))?;
        Ok(Client(BufReader::new(stream)))
    }

    pub fn send(&mut self, path: &str) -> io::Result<()> {
        self.0.get_mut().write_all(format!("GET {path} HTTP/1.1\r\nhost: bench\r\n\r\n").as_bytes())
    }

    pub fn receive(&mut self) -> io::Result<Answer> {
        let mut head = String::new();
        while !head.ends_with("\r\n\r\n") {
            if self.0.read_line(&mut head)? == 0 {
                return Err(ErrorKind::UnexpectedEof.into());
            }
        }
        let length =
            head.lines().find_map(|line| line.strip_prefix("content-length: ")?.parse().ok());
        let mut body = String::new();
        self.0.by_ref().take(length.unwrap_or(0)).read_to_string(&mut body)?;
        match head.split(' ').nth(1) {
            Some("200") => Ok(Answer::Served(body)),
            Some("503") => Ok(Answer::Refused),
            _ => Err(io::Error::other(head)),
        }
    }

    /// The body of an answer that must not be a refusal.
    pub fn receive_body(&mut self) -> io::Result<String> {
        match self.receive()? {
            Answer::Served(body) => Ok(body),
            Answer::Refused => Err(io::Error::other("a route with no limit refused a request")),
        }
    }

    pub fn get(&mut self, path: &str) -> io::Result<String> {
        self.send(path)?;
        self.receive_body()
    }
}
