//! axum, reqwest and tower, unmodified, and the layer that gives a route its priority.

use std::convert::Infallible;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::body::{Body, HttpBody};
use axum::extract::ws::{Message, WebSocket, WebSocketUpgrade};
use axum::routing::get;
use frameloop::scheduler::current_priority;
use frameloop::sync::Semaphore;
use frameloop::time::{self, Instant};
use frameloop::{Priority, spawn_at};
use frameloop_tests::support::{ms, on_drop};
use frameloop_tower::PriorityLayer;
use futures_util::{SinkExt, StreamExt, stream};
use tokio::net::TcpListener;
use tokio::sync::oneshot;
use tower::{ServiceBuilder, ServiceExt};

async fn serve(app: Router) -> SocketAddr {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let address = listener.local_addr().unwrap();
    tokio::spawn(axum::serve(listener, app).into_future());
    address
}

async fn fetch(address: SocketAddr, path: &str) -> reqwest::Result<reqwest::Response> {
    reqwest::Client::builder()
        .no_proxy()
        .build()?
        .get(format!("http://{address}{path}"))
        .send()
        .await
}

#[frameloop::test(tokio = UserBlocking)]
async fn a_routes_handler_and_its_streamed_body_run_at_the_layers_priority() {
    let name = || format!("{:?} ", current_priority());
    let streamed = async move || {
        let chunks = stream::iter([name()]).chain(stream::repeat_with(name).take(2));
        Body::from_stream(chunks.map(Ok::<_, Infallible>))
    };
    let bulk = get(streamed).layer(PriorityLayer::new(Priority::Background));
    let address = serve(Router::new().route("/bulk", bulk).route("/plain", get(streamed))).await;
    for (path, priority) in [("/bulk", "Background "), ("/plain", "UserBlocking ")] {
        assert_eq!(fetch(address, path).await.unwrap().text().await.unwrap(), priority.repeat(3));
    }
}

#[frameloop::test]
async fn the_layer_keeps_a_bodys_length() {
    let hello = async |()| Ok::<_, Infallible>(axum::http::Response::new(Body::from("hello")));
    let service =
        ServiceBuilder::new().layer(PriorityLayer::new(Priority::Input)).service_fn(hello);
    assert_eq!(service.oneshot(()).await.unwrap().size_hint().exact(), Some(5));
}

#[frameloop::test(tokio = UserBlocking)]
async fn an_urgent_route_is_answered_while_an_endless_export_waits_its_turn() {
    let endless = async || Body::from_stream(stream::repeat(Ok::<_, Infallible>("row\n")));
    let export = get(endless).layer(PriorityLayer::new(Priority::Background));
    let address =
        serve(Router::new().route("/export", export).route("/order", get(async || "ok"))).await;
    let mut download = fetch(address, "/export").await.unwrap();
    tokio::spawn(async move { while download.chunk().await.is_ok() {} });
    for _ in 0..20 {
        assert_eq!(fetch(address, "/order").await.unwrap().text().await.unwrap(), "ok");
    }
}

#[frameloop::test(tokio)]
async fn a_websocket_lives_on_after_its_handshake() {
    async fn shout(mut socket: WebSocket) {
        while let Some(Ok(Message::Text(text))) = socket.recv().await {
            let loud = spawn_at(Priority::Background, async move { text.to_uppercase() });
            socket.send(Message::text(loud.await.unwrap())).await.unwrap();
        }
    }

    let upgrade = async |upgrade: WebSocketUpgrade| upgrade.on_upgrade(shout);
    let address = serve(Router::new().route("/", get(upgrade))).await;
    let (mut socket, _) =
        tokio_tungstenite::connect_async(format!("ws://{address}")).await.unwrap();
    for (text, loud) in [("one", "ONE"), ("two", "TWO")] {
        socket.send(text.into()).await.unwrap();
        assert_eq!(socket.next().await.unwrap().unwrap(), loud.into());
    }
}

#[frameloop::test(tokio)]
async fn a_graceful_shutdown_finishes_the_request_in_flight() {
    let ((stop, stopped), (finish, finished)) =
        (async_channel::bounded(1), async_channel::bounded(1));
    let slow = async move || {
        stop.send(()).await.unwrap();
        finished.recv().await.unwrap()
    };
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let (address, app) = (listener.local_addr().unwrap(), Router::new().route("/", get(slow)));
    let signal = async move {
        stopped.recv().await.unwrap();
        time::set_timeout(ms(1), move || finish.try_send("done").unwrap());
    };
    let request = frameloop::spawn(async move { fetch(address, "/").await?.text().await });
    axum::serve(listener, app).with_graceful_shutdown(signal).await.unwrap();
    assert_eq!(request.await.unwrap().unwrap(), "done");
    assert!(fetch(address, "/").await.unwrap_err().is_connect());
}

#[frameloop::test(tokio)]
async fn a_request_that_times_out_stops_the_work_that_it_started() {
    let (stopped, has_stopped) = oneshot::channel();
    let (guard, guards) = async_channel::bounded(1);
    guard.try_send(on_drop(move || stopped.send(()).unwrap())).ok().unwrap();
    let (started, has_started) = async_channel::bounded(1);
    let endless = async move || {
        let work = async move {
            let _guard = guards.recv().await;
            started.send(()).await.unwrap();
            std::future::pending::<()>().await;
        };
        let work = spawn_at(Priority::Background, work).abort_on_drop();
        work.await.unwrap()
    };
    let address = serve(Router::new().route("/", get(endless))).await;
    let request = frameloop::spawn(fetch(address, "/"));
    has_started.recv().await.unwrap();
    assert!(time::timeout(ms(1), request.abort_on_drop()).await.is_err());
    has_stopped.await.unwrap();
}

#[frameloop::test(tokio, virtual_time)]
async fn towers_timeout_follows_the_virtual_clock() {
    let slow = async |()| {
        time::sleep(Duration::from_secs(60)).await;
        Ok::<_, Infallible>(())
    };
    let (start, service) =
        (Instant::now(), ServiceBuilder::new().timeout(ms(2_000)).service_fn(slow));
    assert!(service.oneshot(()).await.unwrap_err().is::<tower::timeout::error::Elapsed>());
    assert!((ms(2_000)..=ms(2_001)).contains(&start.elapsed()));
}

#[frameloop::test(tokio, virtual_time)]
async fn a_permit_that_a_handler_moves_into_its_body_still_borrows() {
    let pool = Arc::new(Semaphore::new(1));
    let export = async |pool: Arc<Semaphore>| {
        let permit = pool.acquire_owned().await;
        let rows = stream::repeat_with(move || {
            let _held = &permit;
            Ok::<_, Infallible>(format!("{:?}", current_priority()))
        });
        Ok::<_, Infallible>(axum::http::Response::new(Body::from_stream(rows)))
    };
    let service = ServiceBuilder::new().layer(PriorityLayer::new(Priority::Background));
    let response = tokio::spawn(service.service_fn(export).oneshot(pool.clone()));
    let response = response.await.unwrap().unwrap();
    spawn_at(Priority::Input, async move { drop(pool.acquire().await) });
    frameloop::yield_now().await;
    let row = Body::new(response.into_body()).into_data_stream().next().await;
    assert_eq!(row.unwrap().unwrap(), "Input");
}

#[frameloop::test]
async fn reports_name_the_line_that_made_the_layer() {
    let list = async |()| {
        let tasks = frameloop::performance::outstanding().tasks;
        let own = tasks.into_iter().find(|task| task.priority == Priority::Background).unwrap();
        Err::<axum::http::Response<Body>, _>((own.location.file(), own.location.line()))
    };
    let (layer, line) = (PriorityLayer::new(Priority::Background), line!());
    let service = ServiceBuilder::new().layer(layer).service_fn(list);
    assert_eq!(service.oneshot(()).await.unwrap_err(), (file!(), line));
}

#[test]
#[should_panic(expected = "a `PriorityLayer` needs its server to run on a frameloop loop")]
fn on_another_runtime_the_layer_says_what_to_do() {
    let answer = async |()| Ok::<_, Infallible>(axum::http::Response::new(Body::empty()));
    let service =
        ServiceBuilder::new().layer(PriorityLayer::new(Priority::Idle)).service_fn(answer);
    let _ = futures_lite::future::block_on(service.oneshot(()));
}
