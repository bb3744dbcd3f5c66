//! hyper is offered vectored writes only on streams that have them.

use std::io;
use std::pin::Pin;
use std::task::{Context, Poll};

use frameloop::hyper::Io;
use frameloop::net::TcpStream;
use futures_lite::{AsyncRead, AsyncWrite};
use http_body_util::Full;
use hyper::body::Bytes;
use hyper::rt::Write;
use hyper::server::conn::http1;
use hyper::service::service_fn;

use crate::real_time::run;
use crate::server::listen;

/// A stream with only the required methods, which keeps each write apart.
struct Recorder<'a> {
    request: &'a [u8],
    writes: &'a mut Vec<Vec<u8>>,
}

impl AsyncRead for Recorder<'_> {
    fn poll_read(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        buffer: &mut [u8],
    ) -> Poll<io::Result<usize>> {
        Pin::new(&mut self.request).poll_read(cx, buffer)
    }
}

impl AsyncWrite for Recorder<'_> {
    fn poll_write(
        mut self: Pin<&mut Self>,
        _: &mut Context<'_>,
        buffer: &[u8],
    ) -> Poll<io::Result<usize>> {
        self.writes.push(buffer.to_vec());
        Poll::Ready(Ok(buffer.len()))
    }

    fn poll_flush(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<io::Result<()>> {
        Poll::Ready(Ok(()))
    }

    fn poll_close(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<io::Result<()>> {
        Poll::Ready(Ok(()))
    }
}

#[test]
fn a_response_goes_in_one_write_on_a_stream_without_vectored_writes() {
    let mut writes = Vec::new();
    let stream = Recorder { request: b"GET / HTTP/1.1\r\n\r\n", writes: &mut writes };
    let hello = service_fn(|_| async {
        io::Result::Ok(hyper::Response::new(Full::new(Bytes::from("hello"))))
    });
    run(http1::Builder::new().half_close(true).serve_connection(Io::new(stream), hello)).unwrap();
    assert_eq!(writes.len(), 1);
    assert!(writes[0].ends_with(b"\r\n\r\nhello"));
}

#[test]
fn our_own_sockets_keep_vectored_writes() {
    run(async {
        let mut stream = TcpStream::connect(listen(|_| async {})).await.unwrap();
        assert!(Io::new(&stream).is_write_vectored());
        assert!(Io::new(&mut stream).is_write_vectored());
        assert!(Io::new(stream).is_write_vectored());
        #[cfg(unix)]
        assert!(Io::new(frameloop::net::UnixStream::pair().unwrap().0).is_write_vectored());
    });
}
