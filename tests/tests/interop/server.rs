//! A loopback server for the tests of protocols.

use std::convert::Infallible;
use std::net::SocketAddr;

use frameloop::hyper::{Io, Timer};
use frameloop::net::{TcpListener, TcpStream};
use frameloop::spawn;
use futures_lite::{AsyncRead, AsyncWrite};
use hyper::body::Incoming;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper::{Request, Response};

/// Spawns `handle` for each connection, for as long as the loop lives.
pub fn listen<F: Future + 'static>(handle: impl Fn(TcpStream) -> F + 'static) -> SocketAddr {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap();
    spawn(async move {
        loop {
            let (stream, _) = listener.accept().await.unwrap();
            stream.set_nodelay(true).unwrap();
            spawn(handle(stream));
        }
    });
    address
}

/// Streams the request's body back as it comes, with its path in a header.
pub async fn echo(request: Request<Incoming>) -> Result<Response<Incoming>, Infallible> {
    let response = Response::builder().header("path", request.uri().path());
    Ok(response.body(request.into_body()).unwrap())
}

pub async fn echo_over_http1(stream: impl AsyncRead + AsyncWrite + Unpin) {
    let mut http = http1::Builder::new();
    http.timer(Timer::new()).serve_connection(Io::new(stream), service_fn(echo)).await.unwrap();
}
