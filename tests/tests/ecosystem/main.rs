//! reqwest with TLS, tonic and redis, unmodified, on the loop's thread. `.ci/ecosystem` runs these
//! with `REDIS_URL` set to a server of its own.

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use frameloop::{Priority, scheduler, spawn_at};
use futures_util::StreamExt;
use redis::AsyncTypedCommands;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpListener;
use tonic_health::ServingStatus;
use tonic_health::pb::HealthCheckRequest;
use tonic_health::pb::health_client::HealthClient;

/// Whatever works beside these has not been left to another thread or to an idle loop.
fn saturate_the_background() {
    for _ in 0..100 {
        spawn_at(Priority::Background, async {
            loop {
                scheduler::yield_if_needed().await;
            }
        });
    }
}

async fn listen() -> (TcpListener, SocketAddr) {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let address = listener.local_addr().unwrap();
    (listener, address)
}

#[frameloop::test(tokio)]
#[allow(deprecated, reason = "ring lacks post-quantum algorithms, but builds far sooner")]
async fn reqwest_speaks_tls_and_times_out() {
    saturate_the_background();
    rustls::crypto::ring::default_provider().install_default().unwrap();
    let identity = rcgen::generate_simple_self_signed(["127.0.0.1".to_owned()]).unwrap();
    let certificate = identity.cert.der().clone();
    let key = identity.signing_key.serialize_der().try_into().unwrap();
    let config = rustls::ServerConfig::builder()
        .with_no_client_auth()
        .with_single_cert(vec![certificate.clone()], key);
    let acceptor = tokio_rustls::TlsAcceptor::from(Arc::new(config.unwrap()));
    let (listener, address) = listen().await;
    // It answers one request, and then falls silent.
    let _server = frameloop::spawn(async move {
        let mut stream = acceptor.accept(listener.accept().await.unwrap().0).await.unwrap();
        assert!(stream.read(&mut [0; 1024]).await.unwrap() > 0);
        stream.write_all(b"HTTP/1.1 200 OK\r\ncontent-length: 6\r\n\r\nsecret").await.unwrap();
        (listener, stream)
    });

    let trusted = [reqwest::Certificate::from_der(&certificate).unwrap()];
    let client = reqwest::Client::builder().no_proxy().tls_certs_only(trusted).build().unwrap();
    let request = || client.get(format!("https://{address}"));
    assert_eq!(request().send().await.unwrap().text().await.unwrap(), "secret");
    assert!(request().timeout(Duration::from_millis(20)).send().await.unwrap_err().is_timeout());
}

#[frameloop::test(tokio)]
async fn tonic_serves_a_call_and_a_stream() {
    saturate_the_background();
    let ((reporter, service), (listener, address)) =
        (tonic_health::server::health_reporter(), listen().await);
    let incoming = tonic::transport::server::TcpIncoming::from(listener);
    tokio::spawn(tonic::transport::Server::builder().serve_with_incoming(service, incoming));

    let endpoint = tonic::transport::Endpoint::new(format!("http://{address}")).unwrap();
    let mut client = HealthClient::new(endpoint.connect().await.unwrap());
    assert_eq!(client.check(HealthCheckRequest::default()).await.unwrap().get_ref().status, 1);
    let mut updates = client.watch(HealthCheckRequest::default()).await.unwrap().into_inner();
    assert_eq!(updates.message().await.unwrap().unwrap().status, 1);
    reporter.set_service_status("", ServingStatus::NotServing).await;
    assert_eq!(updates.message().await.unwrap().unwrap().status, 2);
}

#[frameloop::test(tokio)]
async fn redis_multiplexes_commands_and_delivers_messages() {
    saturate_the_background();
    let url = std::env::var("REDIS_URL").expect("set REDIS_URL to a server that may be written to");
    let client = redis::Client::open(url).unwrap();
    let mut connection = client.get_multiplexed_async_connection().await.unwrap();
    connection.del("frameloop:count").await.unwrap();
    let count = |_| {
        let mut connection = connection.clone();
        spawn_at(Priority::UserBlocking, async move { connection.incr("frameloop:count", 1).await })
    };
    for task in (0..100).map(count).collect::<Vec<_>>() {
        task.await.unwrap().unwrap();
    }
    assert_eq!(connection.get_int("frameloop:count").await.unwrap(), Some(100));

    let mut news = client.get_async_pubsub().await.unwrap();
    news.subscribe("frameloop:news").await.unwrap();
    connection.publish("frameloop:news", "hello").await.unwrap();
    assert_eq!(news.on_message().next().await.unwrap().get_payload_bytes(), b"hello");
}
