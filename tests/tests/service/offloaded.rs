//! `PriorityLayer::offload`.

use std::convert::Infallible;
use std::future::pending;
use std::pin::Pin;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, mpsc};
use std::task::{Context, Poll};
use std::thread;

use axum::Router;
use axum::body::{Body, Bytes, HttpBody};
use axum::routing::{get, post};
use frameloop::Priority::{Background, Idle, UserBlocking};
use frameloop::scheduler::current_priority;
use frameloop::{EventLoop, Priority, spawn, spawn_at, time};
use frameloop_tests::support::{ms, on_drop};
use frameloop_tower::{PriorityLayer, SpawnLayer};
use futures_util::{StreamExt, stream};
use hyper::body::{Frame, SizeHint};

use crate::{call, fetch, start, text};

fn bulk() -> SpawnLayer {
    PriorityLayer::new(Background).offload()
}

#[frameloop::test(tokio)]
async fn the_handler_and_its_body_run_on_the_pool() {
    let name = || format!("{} {:?},", thread::current().name().unwrap(), current_priority());
    let streamed = async move || {
        let chunks = stream::iter([name()]).chain(stream::repeat_with(name).take(9));
        Body::from_stream(chunks.map(Ok::<_, Infallible>))
    };
    let app =
        Router::new().route("/", get(streamed)).route("/echo", post(async |body: String| body));
    let address = start(app.layer(bulk())).await;
    assert_eq!(text(address, "/").await, "frameloop-bulk Background,".repeat(10));
    let (client, sent) =
        (reqwest::Client::builder().no_proxy().build().unwrap(), "x".repeat(1 << 20));
    let echo =
        client.post(format!("http://{address}/echo")).body(sent.clone()).send().await.unwrap();
    assert_eq!(echo.content_length(), Some(1 << 20));
    assert!(echo.text().await.unwrap() == sent);
}

#[frameloop::test(tokio)]
async fn a_body_of_known_length_is_made_before_its_head_is_sent() {
    /// Says whether its head arrived while it was being made.
    struct Witness(mpsc::Receiver<()>);

    impl HttpBody for Witness {
        type Data = Bytes;
        type Error = Infallible;

        fn poll_frame(
            self: Pin<&mut Self>,
            _: &mut Context<'_>,
        ) -> Poll<Option<Result<Frame<Bytes>, Infallible>>> {
            let text = if self.0.recv_timeout(ms(100)).is_ok() { "apart" } else { "whole" };
            Poll::Ready(Some(Ok(Frame::data(text.into()))))
        }

        fn size_hint(&self) -> SizeHint {
            SizeHint::with_exact(5)
        }
    }

    let (senders, sender) = async_channel::bounded(1);
    let handler = async move || {
        let (head_arrived, witness) = mpsc::channel();
        senders.try_send(head_arrived).unwrap();
        Body::new(Witness(witness))
    };
    let response = call(&Router::new().route("/", get(handler).layer(bulk())), "/").await;
    _ = sender.recv().await.unwrap().send(());
    assert_eq!(response.into_body().into_data_stream().next().await.unwrap().unwrap(), "whole");
}

#[frameloop::test(tokio)]
async fn a_client_that_leaves_cancels_its_request() {
    let (events, seen) = async_channel::unbounded();
    let endless = async move || {
        let _guard = on_drop(|| events.try_send("dropped").unwrap());
        events.try_send("started").unwrap();
        pending::<()>().await;
    };
    let address = start(Router::new().route("/", get(endless).layer(bulk()))).await;
    let request = spawn(fetch(address, "/"));
    assert_eq!(seen.recv().await, Ok("started"));
    request.abort();
    assert_eq!(seen.recv().await, Ok("dropped"));
}

#[frameloop::test(tokio)]
async fn a_request_that_is_cancelled_before_it_starts_never_runs() {
    let (runs, (open, gate)) = (Arc::new(AtomicUsize::new(0)), async_channel::bounded::<()>(1));
    let theirs = runs.clone();
    let handler = async move || {
        theirs.fetch_add(1, Relaxed);
        _ = gate.recv_blocking();
    };
    let (app, threads) = (
        Router::new().route("/", get(handler).layer(bulk())),
        frameloop::thread::offload_threads(),
    );
    let stay = Vec::from_iter((0..threads).map(|_| spawn(call(&app, "/"))));
    let leave = Vec::from_iter((0..20).map(|_| spawn(call(&app, "/")).abort_on_drop()));
    spawn_at(Idle, async {}).await.unwrap();
    drop(leave);
    spawn_at(Idle, async {}).await.unwrap();
    drop(open);
    for request in stay {
        request.await.unwrap();
    }
    call(&app, "/").await;
    assert_eq!(runs.load(Relaxed), threads + 1);
}

#[frameloop::test(tokio, virtual_time)]
async fn a_body_that_nobody_reads_is_not_made() {
    let made = Arc::new(AtomicUsize::new(0));
    let theirs = made.clone();
    let rows =
        stream::repeat_with(move || Ok::<_, Infallible>(theirs.fetch_add(1, Relaxed).to_string()));
    let app = Router::new().route("/", get(async || Body::from_stream(rows)).layer(bulk()));
    let _response = call(&app, "/").await;
    time::sleep(ms(1_000)).await;
    assert_eq!(made.load(Relaxed), 4);
}

#[test]
fn a_panic_is_a_500_or_a_broken_body_and_the_route_goes_on() {
    async fn fail() {
        panic!("the handler fails");
    }

    let rows = || stream::iter(0..).map(|row| Ok::<_, Infallible>(["a", "b"][row]));
    let app = Router::new()
        .route("/handler", get(fail))
        .route("/body", get(async move || Body::from_stream(rows())))
        .route("/", get(async || "fine"));
    let builder = EventLoop::builder().drive_tokio(Priority::default()).on_error(|_| {});
    builder.build().unwrap().block_on(async {
        let address = start(app.layer(bulk())).await;
        for _ in 0..=frameloop::thread::offload_threads() {
            assert_eq!(fetch(address, "/handler").await.unwrap().status(), 500);
            assert!(async { fetch(address, "/body").await?.text().await }.await.is_err());
        }
        assert_eq!(text(address, "/").await, "fine");
    });
}

#[frameloop::test(tokio)]
async fn a_layer_inside_sets_the_priority_and_stays_on_the_pool() {
    let name = || format!("{} {:?},", thread::current().name().unwrap(), current_priority());
    let route = get(async move || {
        let chunks = stream::iter([name()]).chain(stream::repeat_with(name).take(9));
        Body::from_stream(chunks.map(Ok::<_, Infallible>))
    });
    let raised = PriorityLayer::new(UserBlocking);
    let shared = bulk().shed_after(ms(60_000));
    let app = Router::new()
        .route("/raised", route.clone().layer(raised))
        .route("/offloaded", route.clone().layer(raised.offload()))
        .route("/fair", route.clone().layer(raised.fair_by(|_| ())))
        .route("/lowered", route.clone().layer(PriorityLayer::new(Idle)))
        .route("/twice", route.layer(shared.clone()));
    let address = start(app.layer(shared)).await;
    for path in ["/raised", "/offloaded", "/fair"] {
        assert_eq!(text(address, path).await, "frameloop-work UserBlocking,".repeat(10), "{path}");
    }
    assert_eq!(text(address, "/lowered").await, "frameloop-bulk Idle,".repeat(10));
    assert_eq!(text(address, "/twice").await, "frameloop-bulk Background,".repeat(10));
}
