//! `serve`, on real sockets.

use std::collections::BTreeSet;
use std::convert::Infallible;
use std::future::pending;
use std::io::ErrorKind;
use std::net::SocketAddr;
use std::thread;

use axum::Router;
use axum::body::Body;
use axum::extract::ConnectInfo;
use axum::extract::ws::{WebSocket, WebSocketUpgrade};
use axum::http::Request;
use axum::middleware::map_response;
use axum::response::Response;
use axum::routing::{get, post};
use frameloop::Priority::{Background, UserBlocking};
use frameloop::hyper::{Executor, Io};
use frameloop::scheduler::current_priority;
use frameloop::{JoinHandle, performance, spawn, time};
use frameloop_tests::support::{ms, on_drop};
use frameloop_tower::{PriorityLayer, serve};
use futures_util::{SinkExt, StreamExt, stream};
use http_body_util::BodyExt;
use hyper::client::conn::http2::{SendRequest, handshake};
use hyper_util::rt::TokioIo;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;
use tower::ServiceBuilder;
use tower_http::compression::CompressionLayer;
use tower_http::cors::CorsLayer;

use crate::{fetch, listen, start, text};

async fn priority() -> String {
    format!("{:?}", current_priority())
}

async fn send(address: SocketAddr, bytes: &str) -> TcpStream {
    let mut stream = TcpStream::connect(address).await.unwrap();
    stream.write_all(bytes.as_bytes()).await.unwrap();
    stream
}

/// A client, and the task that ends with its connection.
async fn connect_http2(address: SocketAddr) -> (SendRequest<Body>, JoinHandle<hyper::Result<()>>) {
    let io = Io::new(frameloop::net::TcpStream::connect(address).await.unwrap());
    let (client, connection) = handshake(Executor::default(), io).await.unwrap();
    (client, spawn(connection))
}

async fn read_until_closed(mut stream: TcpStream) -> String {
    let mut bytes = Vec::new();
    _ = stream.read_to_end(&mut bytes).await;
    String::from_utf8_lossy(&bytes).into_owned()
}

#[frameloop::test(tokio)]
async fn routes_are_raised_and_lowered_over_both_versions_of_http() {
    let app = Router::new()
        .route("/UserVisible", get(priority))
        .route("/UserBlocking", get(priority).layer(PriorityLayer::new(UserBlocking)))
        .route("/Background", get(priority).layer(PriorityLayer::new(Background).offload()));
    let address = start(app).await;
    let (mut http2, _connection) = connect_http2(address).await;
    for name in ["UserVisible", "UserBlocking", "Background"] {
        assert_eq!(text(address, &format!("/{name}")).await, name);
        let request = Request::get(format!("http://{address}/{name}")).body(Body::empty()).unwrap();
        let response = http2.send_request(request).await.unwrap();
        assert_eq!(response.collect().await.unwrap().to_bytes(), name);
    }
}

#[frameloop::test(tokio)]
async fn connections_are_spread_over_threads_with_their_info_and_upgrades() {
    let upgrade = async |ConnectInfo(peer): ConnectInfo<SocketAddr>, upgrade: WebSocketUpgrade| {
        upgrade.on_upgrade(async move |mut socket: WebSocket| {
            socket.recv().await;
            socket.send(peer.to_string().into()).await.unwrap();
        })
    };
    let name = async || format!("{:?}.", thread::current().id());
    let app = Router::new().route("/", get(name)).route("/socket", get(upgrade));
    let ((listener, address), (started, loops)) = (listen().await, async_channel::unbounded());
    let server = serve(listener, app.into_make_service_with_connect_info::<SocketAddr>());
    tokio::spawn(
        server.threads(3).on_each_loop(move || started.try_send(()).unwrap()).into_future(),
    );
    let (mut open, mut threads) = (Vec::new(), BTreeSet::new());
    for _ in 0..3 {
        open.push(send(address, "GET / HTTP/1.1\r\n").await);
    }
    for _ in 0..3 {
        let stream = TcpStream::connect(address).await.unwrap();
        let own = stream.local_addr().unwrap().to_string();
        let (mut socket, _) =
            tokio_tungstenite::client_async(format!("ws://{address}/socket"), stream)
                .await
                .unwrap();
        socket.send("who am I".into()).await.unwrap();
        assert_eq!(socket.next().await.unwrap().unwrap(), own.into());
    }
    for mut stream in open {
        stream.write_all(b"connection: close\r\n\r\n").await.unwrap();
        threads.insert(read_until_closed(stream).await.lines().last().unwrap().to_owned());
    }
    assert_eq!((threads.len(), loops.len()), (3, 3));
}

#[frameloop::test(tokio)]
async fn a_graceful_shutdown_drains_offloaded_streams_on_every_thread() {
    let ((stop, stopped), (finish, finished)) =
        (async_channel::bounded::<()>(1), async_channel::bounded::<()>(1));
    let export = async move || {
        let last = stream::once(async move { finished.recv().await.map_or("done", |()| "") });
        Body::from_stream(last.map(Ok::<_, Infallible>))
    };
    let app = get(export).layer(PriorityLayer::new(Background).offload());
    let (listener, address) = listen().await;
    let server = serve(listener, app)
        .threads(2)
        .with_graceful_shutdown(async move { _ = stopped.recv().await });
    let server = spawn(server.into_future());
    let silent = send(address, "").await;
    let mut downloads = Vec::new();
    for _ in 0..4 {
        downloads.push(fetch(address, "/").await.unwrap());
    }
    drop(stop);
    assert_eq!(read_until_closed(silent).await, "");
    assert!(fetch(address, "/").await.unwrap_err().is_connect() && !server.is_finished());
    drop(finish);
    for download in downloads {
        assert_eq!(download.text().await.unwrap(), "done");
    }
    server.await.unwrap().unwrap();
}

#[frameloop::test(tokio)]
async fn a_shutdown_that_outlasts_its_limit_cuts_the_requests_off() {
    let (started, has_started) = async_channel::unbounded();
    let endless = async move || {
        started.try_send(()).unwrap();
        pending::<()>().await;
    };
    let (listener, address) = listen().await;
    let requests = [(); 2].map(|()| spawn(fetch(address, "/")));
    let signal = async move { _ = has_started.take(2).count().await };
    let server = serve(listener, get(endless)).threads(2).shutdown_timeout(ms(10));
    assert_eq!(
        server.with_graceful_shutdown(signal).await.unwrap_err().kind(),
        ErrorKind::TimedOut
    );
    for request in requests {
        assert!(request.await.unwrap().is_err());
    }
}

#[frameloop::test(tokio)]
async fn clients_that_stall_are_closed_and_a_slow_handler_is_not() {
    let (dropped, was_dropped) = async_channel::unbounded();
    let endless = async move || {
        let guard = on_drop(move || dropped.try_send(()).unwrap());
        Body::from_stream(stream::repeat_with(move || {
            let _held = &guard;
            Ok::<_, Infallible>(vec![0; 1 << 16])
        }))
    };
    let slow = async || {
        time::sleep(ms(600)).await;
        Body::from_stream(stream::once(time::sleep(ms(600))).map(|()| Ok::<_, Infallible>("late")))
    };
    let app = Router::new()
        .route("/endless", get(endless))
        .route("/slow", get(slow))
        .route("/echo", post(async |body: Body| body))
        .route("/", post(async |body: String| body));
    let (listener, address) = listen().await;
    spawn(serve(listener, app).client_timeout(ms(400)).into_future());
    let (slow, _deaf) =
        (spawn(text(address, "/slow")), send(address, "GET /endless HTTP/1.1\r\n\r\n").await);
    let mut stalled = Vec::new();
    for start in [
        "",
        "GET / HT",
        "POST / HTTP/1.1\r\ncontent-length: 9\r\n\r\nhalf",
        "PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n",
    ] {
        stalled.push(send(address, start).await);
    }
    let echo = send(address, "POST /echo HTTP/1.1\r\ncontent-length: 9\r\n\r\nhalf").await;
    assert!(read_until_closed(echo).await.ends_with("half"));
    for stream in stalled {
        assert!(!read_until_closed(stream).await.contains("200 OK"));
    }
    assert!(
        read_until_closed(send(address, "\0\x01\r\n\r\n").await).await.starts_with("HTTP/1.1 400")
    );
    was_dropped.recv().await.unwrap();
    assert_eq!(slow.await.unwrap(), "late");
}

#[frameloop::test(tokio)]
async fn tower_https_layers_go_on_either_side() {
    let (inline, rows) = (PriorityLayer::new(Background), async || "a row\n".repeat(1_000));
    let others =
        || ServiceBuilder::new().layer(CorsLayer::permissive()).layer(CompressionLayer::new());
    let app = Router::new()
        .route("/0", get(rows).layer(others().layer(inline)))
        .route("/1", get(rows).layer(others().layer(inline.offload())))
        .route("/2", get(rows).layer(ServiceBuilder::new().layer(inline).layer(others())))
        .route(
            "/3",
            get(rows).layer(ServiceBuilder::new().layer(inline.offload()).layer(others())),
        );
    let address = start(app).await;
    for route in 0..4 {
        let request =
            format!("GET /{route} HTTP/1.1\r\naccept-encoding: gzip\r\nconnection: close\r\n\r\n");
        let response = read_until_closed(send(address, &request).await).await;
        assert!(response.contains("content-encoding: gzip") && response.ends_with("0\r\n\r\n"));
        assert!(response.contains("access-control-allow-origin: *"));
    }
}

#[frameloop::test(tokio)]
async fn a_layer_outside_transforms_the_body_at_the_routes_priority() {
    let transform = async |response: Response| {
        let name = |_| Ok::<_, Infallible>(format!("{:?}", current_priority()));
        response.map(|body| Body::from_stream(body.into_data_stream().map(name)))
    };
    let app = Router::new()
        .route("/inline", get(async || "row").layer(PriorityLayer::new(Background)))
        .route("/offloaded", get(async || "row").layer(PriorityLayer::new(Background).offload()));
    let address = start(app.layer(map_response(transform))).await;
    for path in ["/inline", "/offloaded"] {
        assert_eq!(text(address, path).await, "Background");
    }
}

#[frameloop::test(tokio)]
async fn reports_name_the_routes_layer() {
    let line_of_own_task = async || {
        let mut tasks = performance::outstanding().tasks.into_iter();
        tasks.find(|task| task.priority == Background).unwrap().location.line().to_string()
    };
    let (layer, line) = (PriorityLayer::new(Background), line!());
    let address =
        start(Router::new().route("/", get(line_of_own_task).layer(layer.fair_by(|_| ())))).await;
    assert_eq!(text(address, "/").await, line.to_string());
}

fn upload(path: &str, body: &str) -> String {
    format!(
        "POST {path} HTTP/1.1\r\nconnection: close\r\ncontent-length: {}\r\n\r\n{body}",
        body.len()
    )
}

#[frameloop::test(tokio)]
async fn a_client_that_leaves_cancels_an_upload_that_has_not_been_read() {
    let (events, seen) = async_channel::unbounded();
    let held = async move |_unread: Body| {
        let _guard = on_drop(|| events.try_send("dropped").unwrap());
        events.try_send("held").unwrap();
        pending::<()>().await;
    };
    let address = start(Router::new().route("/", post(held))).await;
    for length in [10, 20_000, 200_000] {
        let request = upload("/", &"x".repeat(length));
        let (head, body) = request.split_at(request.len() - length);
        let mut client = send(address, head).await;
        assert_eq!(seen.recv().await, Ok("held"));
        client.write_all(body.as_bytes()).await.unwrap();
        drop(client);
        assert_eq!(seen.recv().await, Ok("dropped"));
    }
}

#[frameloop::test(tokio)]
async fn an_upload_whose_client_leaves_before_it_starts_never_runs() {
    let ((events, seen), (open, gate)) =
        (async_channel::unbounded(), async_channel::bounded::<()>(1));
    let handler = async move |_: Body| {
        events.try_send(()).unwrap();
        _ = gate.recv_blocking();
    };
    let app =
        Router::new().route("/", post(handler).layer(PriorityLayer::new(Background).offload()));
    let (address, mut stay) = (start(app).await, Vec::new());
    for _ in 0..frameloop::thread::offload_threads() {
        stay.push(send(address, &upload("/", "")).await);
        seen.recv().await.unwrap();
    }
    let mut leaves = send(address, &upload("/", &"x".repeat(100_000))).await;
    leaves.shutdown().await.unwrap();
    assert_eq!(read_until_closed(leaves).await, "");
    drop(open);
    assert!(read_until_closed(send(address, &upload("/", "")).await).await.contains("200 OK"));
    assert_eq!(seen.len(), 1);
}

#[frameloop::test(tokio)]
async fn a_body_that_is_read_late_arrives_whole() {
    let late = async |body: Body| {
        time::sleep(ms(20)).await;
        body.collect().await.unwrap().to_bytes()
    };
    let address = start(Router::new().route("/", post(late))).await;
    for numbers in [3, 200, 10_000, 200_000] {
        let body = String::from_iter((0..numbers).map(|number| format!("{number},")));
        let answer = read_until_closed(send(address, &upload("/", &body)).await).await;
        assert!(answer.split_once("\r\n\r\n").unwrap().1 == body, "{numbers}");
    }
}

#[frameloop::test(tokio)]
async fn the_loops_share_the_tokio_runtime_of_offloaded_handlers() {
    let runtime = async || tokio::runtime::Handle::current().id().to_string();
    let app =
        Router::new().route("/", get(runtime).layer(PriorityLayer::new(Background).offload()));
    let (listener, address) = listen().await;
    spawn(serve(listener, app).threads(3).into_future());
    let (mut open, mut runtimes) = (Vec::new(), BTreeSet::new());
    for _ in 0..3 {
        open.push(send(address, "GET / HTTP/1.1\r\n").await);
    }
    // Connections are accepted in order, so by this answer each of the others has a loop.
    runtimes.insert(text(address, "/").await);
    for mut stream in open {
        stream.write_all(b"connection: close\r\n\r\n").await.unwrap();
        runtimes.insert(read_until_closed(stream).await.lines().last().unwrap().to_owned());
    }
    assert_eq!(runtimes.len(), 1, "{runtimes:?}");
}

#[frameloop::test(tokio)]
async fn an_idle_http2_tunnel_is_kept_and_its_connection_is_limited_again_after_it() {
    let echo = async |request: Request<Body>| {
        spawn(async {
            let mut io = TokioIo::new(hyper::upgrade::on(request).await.unwrap());
            let byte = io.read_u8().await.unwrap();
            io.write_u8(byte).await.unwrap();
        });
    };
    let (listener, address) = listen().await;
    spawn(serve(listener, Router::new().fallback(echo)).client_timeout(ms(400)).into_future());
    let (mut http2, connection) = connect_http2(address).await;
    let request = Request::connect(address.to_string()).body(Body::empty()).unwrap();
    let tunnel = hyper::upgrade::on(http2.send_request(request).await.unwrap()).await.unwrap();
    // A connection that began later has been closed for its silence.
    read_until_closed(send(address, "").await).await;
    read_until_closed(send(address, "").await).await;
    let mut tunnel = TokioIo::new(tunnel);
    tunnel.write_u8(7).await.unwrap();
    assert_eq!(tunnel.read_u8().await.unwrap(), 7);
    assert!(time::timeout(ms(60_000), connection).await.is_ok(), "the connection was kept");
}

#[frameloop::test(tokio)]
async fn a_handler_that_has_stopped_reading_its_body_may_take_any_time() {
    let slow = async |mut body: Body| {
        assert!(futures_lite::future::poll_once(body.frame()).await.is_none());
        time::sleep(ms(1_200)).await;
        "late"
    };
    let (listener, address) = listen().await;
    spawn(serve(listener, post(slow)).client_timeout(ms(400)).into_future());
    let client = send(address, "POST / HTTP/1.1\r\ncontent-length: 2\r\n\r\n").await;
    assert!(read_until_closed(client).await.ends_with("late"));
}

#[frameloop::test(tokio)]
async fn a_server_that_loses_a_loop_ends_with_an_error() {
    let first = thread::current().id();
    let quit_others = move || {
        if thread::current().id() != first {
            frameloop::quit();
        }
    };
    let server = serve(listen().await.0, get(priority)).threads(3).on_each_loop(quit_others);
    let error = time::timeout(ms(60_000), server).await.expect("it went on").unwrap_err();
    assert!(error.to_string().contains("loop"), "{error}");
}

#[frameloop::test(tokio)]
async fn a_detached_job_on_another_loop_does_not_fail_a_shutdown() {
    let ((_release, released), (stop, stopped)) =
        (async_channel::bounded::<()>(1), async_channel::bounded::<()>(1));
    let first = thread::current().id();
    let start_job = move || {
        if thread::current().id() != first {
            let (released, stop) = (released.clone(), stop.clone());
            frameloop::spawn_blocking(move || (stop.close(), released.recv_blocking()));
        }
    };
    let server = serve(listen().await.0, get(priority)).threads(2).on_each_loop(start_job);
    let signal = async move { _ = stopped.recv().await };
    server.shutdown_timeout(ms(50)).with_graceful_shutdown(signal).await.unwrap();
}

#[frameloop::test(tokio)]
async fn upgraded_connections_count_towards_their_loops_load() {
    let upgrade = async |upgrade: WebSocketUpgrade| {
        upgrade.on_upgrade(async |mut socket: WebSocket| {
            socket.send(format!("{:?}", thread::current().id()).into()).await.unwrap();
            socket.next().await;
        })
    };
    let (listener, address) = listen().await;
    spawn(serve(listener, get(upgrade)).threads(3).into_future());
    let (mut sockets, mut threads) = (Vec::new(), BTreeSet::new());
    for _ in 0..3 {
        let mut socket =
            tokio_tungstenite::connect_async(format!("ws://{address}")).await.unwrap().0;
        threads.insert(socket.next().await.unwrap().unwrap().to_string());
        sockets.push(socket);
    }
    assert_eq!(threads.len(), 3);
}

#[frameloop::test(tokio)]
async fn a_detached_reader_of_one_http2_request_does_not_limit_anothers_handler() {
    let app = Router::new()
        .route("/upload", post(async |body: Body| drop(spawn(body.collect()))))
        .route("/slow", post(|| time::sleep(ms(1_200))));
    let (listener, address) = listen().await;
    spawn(serve(listener, app).client_timeout(ms(400)).into_future());
    let (mut http2, _connection) = connect_http2(address).await;
    let endless = Body::from_stream(stream::pending::<Result<String, Infallible>>());
    let mut responses = Vec::new();
    for (path, body) in [("upload", endless), ("slow", Body::empty())] {
        let request = Request::post(format!("http://{address}/{path}")).body(body).unwrap();
        responses.push(http2.send_request(request).await.unwrap());
    }
    assert_eq!(responses[1].status(), 200);
}
