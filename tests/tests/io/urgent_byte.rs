//! A read stops short at a TCP urgent byte, though more follows and no further event will come.

use std::io::Write;

use frameloop::yield_now;
use futures_lite::AsyncReadExt;
use futures_lite::future::zip;
use rustix::net::{SendFlags, send};

use crate::real_time::run;

#[test]
fn the_bytes_after_an_urgent_one_are_read() {
    let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let mut peer = std::net::TcpStream::connect(listener.local_addr().unwrap()).unwrap();
    peer.set_nodelay(true).unwrap();
    let mut stream = frameloop::net::TcpStream::from_std(listener.accept().unwrap().0).unwrap();
    let mut message = [0; 11];
    // All of it is sent within one task, while the reader waits.
    let write = async {
        yield_now().await;
        peer.write_all(b"before").unwrap();
        send(&peer, b"!", SendFlags::OOB).unwrap();
        peer.write_all(b"after").unwrap();
    };
    run(zip(stream.read_exact(&mut message), write)).0.unwrap();
    assert_eq!(&message, b"beforeafter");
}
