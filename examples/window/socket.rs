//! A line-based TCP service: each `X Y` makes a ripple there.

use std::io;

use frameloop::frame::Point;
use frameloop::net::{TcpListener, TcpStream};
use futures_lite::io::BufReader;
use futures_lite::{AsyncBufReadExt, AsyncWriteExt, StreamExt};

use crate::pond::{Cause, Pond};

pub async fn serve(listener: TcpListener, pond: Pond) {
    loop {
        let (connection, pond) = (listener.accept().await, pond.clone());
        frameloop::spawn(async move {
            if let Err(error) = async { converse(&connection?.0, &pond).await }.await {
                eprintln!("window: a connection failed: {error}");
            }
        });
    }
}

async fn converse(mut stream: &TcpStream, pond: &Pond) -> io::Result<()> {
    let mut lines = BufReader::new(stream).lines();
    while let Some(line) = lines.try_next().await? {
        let reply = match parse_point(&line) {
            Some(point) => {
                pond.disturb(point, Cause::Message);
                "ok\n"
            }
            None if line.trim().is_empty() => continue,
            None => "expected X and Y in pixels, such as `200 150`\n",
        };
        stream.write_all(reply.as_bytes()).await?;
    }
    Ok(())
}

fn parse_point(line: &str) -> Option<Point> {
    let (x, y) = line.trim().split_once(char::is_whitespace)?;
    let coordinate = |text: &str| text.trim().parse::<u16>().ok().map(f64::from);
    Some(Point::new(coordinate(x)?, coordinate(y)?))
}
