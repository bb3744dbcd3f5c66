//! TLS through futures-rustls, with a certificate made on the spot.

use std::io;
use std::net::SocketAddr;
use std::sync::Arc;

use frameloop::hyper::Io;
use frameloop::net::TcpStream;
use frameloop::spawn;
use futures_lite::{AsyncReadExt, AsyncWriteExt, future};
use futures_rustls::client::TlsStream;
use futures_rustls::pki_types::PrivateKeyDer;
use futures_rustls::rustls::crypto::ring;
use futures_rustls::rustls::{ClientConfig, RootCertStore, ServerConfig};
use futures_rustls::{TlsAcceptor, TlsConnector};
use http_body_util::BodyExt;
use hyper::Request;

use crate::real_time::{pattern, run};
use crate::server::{echo_over_http1, listen};

/// A server for `localhost`, and a client that trusts it.
fn endpoints() -> (TlsAcceptor, TlsConnector) {
    let identity = rcgen::generate_simple_self_signed(["localhost".to_owned()]).unwrap();
    let certificate = identity.cert.der();
    let key = PrivateKeyDer::Pkcs8(identity.signing_key.serialize_der().into());
    #[allow(deprecated, reason = "ring lacks post-quantum key exchange, but is quick to build")]
    let provider = Arc::new(ring::default_provider());
    let server = ServerConfig::builder_with_provider(provider.clone());
    let server = server.with_safe_default_protocol_versions().unwrap().with_no_client_auth();
    let server = server.with_single_cert(vec![certificate.clone()], key).unwrap();

    let mut roots = RootCertStore::empty();
    roots.add(certificate.clone()).unwrap();
    let client = ClientConfig::builder_with_provider(provider);
    let client = client.with_safe_default_protocol_versions().unwrap();
    let client = client.with_root_certificates(roots).with_no_client_auth();
    (Arc::new(server).into(), Arc::new(client).into())
}

async fn connect(client: &TlsConnector, address: SocketAddr) -> io::Result<TlsStream<TcpStream>> {
    client.connect("localhost".try_into().unwrap(), TcpStream::connect(address).await?).await
}

#[test]
fn a_handshake_is_followed_by_data_both_ways_and_a_clean_close() {
    let (server, client) = endpoints();
    run(async {
        let address = listen(move |stream| {
            let handshake = server.accept(stream);
            async {
                let (mut stream, mut request) = (handshake.await.unwrap(), Vec::new());
                stream.read_to_end(&mut request).await.unwrap();
                request.reverse();
                stream.write_all(&request).await.unwrap();
                stream.close().await.unwrap();
            }
        });
        let (mut stream, mut reply) = (connect(&client, address).await.unwrap(), Vec::new());
        stream.write_all(&pattern(1 << 20)).await.unwrap();
        stream.close().await.unwrap();
        stream.read_to_end(&mut reply).await.unwrap();
        assert!(reply.into_iter().rev().eq(pattern(1 << 20)));
    });
}

#[test]
fn an_untrusted_certificate_fails_the_handshake_on_both_sides() {
    let ((server, _), (_, client)) = (endpoints(), endpoints());
    run(async {
        let listener = frameloop::net::TcpListener::bind("127.0.0.1:0").unwrap();
        let accept = async { server.accept(listener.accept().await?.0).await };
        let connect = connect(&client, listener.local_addr().unwrap());
        let (accepted, connected) = future::zip(accept, connect).await;
        assert!(accepted.is_err());
        assert!(connected.unwrap_err().to_string().contains("invalid peer certificate"));
    });
}

#[test]
fn hyper_runs_over_tls() {
    let (server, client) = endpoints();
    run(async {
        let address = listen(move |stream| {
            let handshake = server.accept(stream);
            async { echo_over_http1(handshake.await.unwrap()).await }
        });
        let stream = Io::new(connect(&client, address).await.unwrap());
        let (mut sender, connection) = hyper::client::conn::http1::handshake(stream).await.unwrap();
        spawn(connection);
        let request = Request::post("/").body("secret".repeat(50_000)).unwrap();
        let body = sender.send_request(request).await.unwrap().into_body();
        assert!(body.collect().await.unwrap().to_bytes() == "secret".repeat(50_000));
    });
}
