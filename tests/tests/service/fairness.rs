//! `fair_by`.

use std::cell::Cell;
use std::rc::Rc;
use std::sync::Arc;

use axum::Router;
use axum::extract::RawQuery;
use axum::routing::get;
use frameloop::Priority::{Background, UserBlocking};
use frameloop::scheduler::{TaskBuilder, current_priority};
use frameloop::sync::Semaphore;
use frameloop::{TaskGroup, spawn, spawn_at, time, yield_now};
use frameloop_tests::support::ms;
use frameloop_tower::{PriorityLayer, SpawnLayer};

use crate::{call, tenant};

fn fair() -> SpawnLayer {
    PriorityLayer::new(Background).fair_by(tenant)
}

async fn work() {
    time::advance(ms(5));
}

/// How many of a second's 200 answers go to each URI, which has so many clients.
async fn answers(app: Router, clients: [(&'static str, usize); 2]) -> [u32; 2] {
    let group = TaskGroup::<()>::new();
    let counts = clients.map(|(uri, clients)| {
        let count = Rc::new(Cell::new(0));
        for _ in 0..clients {
            let (app, count) = (app.clone(), count.clone());
            group.spawn(async move {
                loop {
                    assert_eq!(call(&app, uri).await.status(), 200);
                    count.update(|count| count + 1);
                }
            });
        }
        count
    });
    time::sleep(ms(1_000)).await;
    let counts = counts.map(|count| count.get());
    // What the clients' last requests have spawned must not run in the next measurement.
    drop(group);
    time::sleep(ms(1_000)).await;
    counts
}

#[track_caller]
fn assert_near(counts: [u32; 2], expected: [u32; 2]) {
    assert!((0..2).all(|at| counts[at].abs_diff(expected[at]) <= 5), "{counts:?}");
}

#[frameloop::test(virtual_time)]
async fn one_connection_gets_as_much_as_sixteen() {
    let app = Router::new().route("/", get(work).layer(fair()));
    assert_near(answers(app, [("/?big", 16), ("/?small", 1)]).await, [100, 100]);
}

#[frameloop::test(virtual_time)]
async fn it_is_time_that_is_shared_by_weight_across_a_layers_routes() {
    let layer =
        fair().weighted_by(|request| if request.uri.query() == Some("gold") { 3 } else { 1 });
    let long = async || time::advance(ms(25));
    let app = Router::new().route("/", get(work)).route("/long", get(long)).layer(layer);
    assert_near(answers(app, [("/long?plain", 1), ("/?gold", 4)]).await, [10, 150]);
}

#[frameloop::test(virtual_time)]
async fn what_a_request_spawns_is_charged_to_its_tenant() {
    let grouped = || async {
        let mut group = TaskGroup::new();
        group.spawn(work());
        futures_lite::StreamExt::next(&mut group).await.unwrap().unwrap();
    };
    let app = Router::new()
        .route("/spawn", get(async || spawn_at(Background, work()).await.unwrap()))
        .route(
            "/builder",
            get(async || {
                let task = TaskBuilder::new().priority(Background).spawn(work());
                task.await.unwrap()
            }),
        )
        .route("/group", get(async move || spawn_at(Background, grouped()).await.unwrap()))
        .layer(fair());
    for [big, small] in
        [["/spawn?b", "/spawn?s"], ["/builder?b", "/builder?s"], ["/group?b", "/group?s"]]
    {
        let counts = answers(app.clone(), [(big, 16), (small, 2)]).await;
        assert!(counts[1] >= 80 && counts[0] + counts[1] >= 180, "{small}: {counts:?}");
    }
}

#[frameloop::test(virtual_time)]
async fn a_holder_that_waits_for_its_turn_inherits_an_urgent_waiters_priority() {
    let pool = Arc::new(Semaphore::new(1));
    let theirs = pool.clone();
    let hold = async move || {
        let _permit = theirs.acquire().await;
        while current_priority() != UserBlocking {
            yield_now().await;
        }
    };
    let app = Router::new().route("/hold", get(hold)).route("/", get(work)).layer(fair());
    spawn(call(&app, "/hold"));
    for _ in 0..100 {
        spawn(call(&app, "/"));
    }
    time::sleep(ms(20)).await;
    let asked = time::Instant::now();
    spawn_at(UserBlocking, async move { drop(pool.acquire().await) }).await.unwrap();
    assert_eq!(asked.elapsed(), ms(0));
}

#[frameloop::test(virtual_time)]
async fn requests_that_are_cancelled_at_any_point_leave_no_turn_taken() {
    let steps = async || {
        for _ in 0..3 {
            work().await;
            yield_now().await;
        }
    };
    let app = Router::new().route("/", get(steps).layer(fair()));
    let _keeps_the_ledger = spawn(call(&app, "/?other"));
    for patience in 0..60 {
        spawn(time::timeout(ms(patience), call(&app, &format!("/?{}", patience % 7))));
    }
    assert_eq!(call(&app, "/?0").await.status(), 200);
}

#[frameloop::test(tokio)]
async fn on_the_pool_a_late_tenant_gets_the_first_thread_that_is_free() {
    let threads = frameloop::thread::offload_threads();
    let ((enter, entered), (open, gate)) = (async_channel::unbounded(), async_channel::unbounded());
    let handler = async move |RawQuery(tenant)| {
        enter.try_send(tenant.unwrap()).unwrap();
        _ = gate.recv_blocking();
    };
    let nested = handler.clone();
    let nested = async move |query| {
        let nested = nested.clone();
        frameloop::offload(Background, async move { nested(query).await }).await.unwrap()
    };
    let app = Router::new()
        .route("/layer", get(handler).layer(fair().offload()))
        .route("/nested", get(nested).layer(fair()));
    for path in ["/layer", "/nested"] {
        let ask = |tenant| spawn(call(&app, &format!("{path}?{tenant}")));
        let mut requests = Vec::from_iter((0..threads + 8).map(|_| ask("big")));
        for _ in 0..threads {
            entered.recv().await.unwrap();
        }
        requests.push(ask("small"));
        spawn_at(frameloop::Priority::Idle, async {}).await.unwrap();
        open.try_send(()).unwrap();
        let next = entered.recv().await.unwrap();
        for _ in 1..requests.len() {
            open.try_send(()).unwrap();
        }
        for request in requests {
            request.await.unwrap();
        }
        while entered.try_recv().is_ok() {}
        assert_eq!(next, "small", "{path}");
    }
}

#[frameloop::test(virtual_time)]
async fn a_request_that_spawns_does_not_bring_its_old_weight_back() {
    let (step, steps) = async_channel::unbounded();
    let compute = async move |RawQuery(tenant)| {
        while step.try_send(tenant == Some("gold".into())).is_ok() {
            work().await;
            yield_now().await;
        }
    };
    let old = async || {
        while spawn_at(Background, time::sleep(ms(1))).await.is_ok() {}
    };
    let layer = fair().weighted_by(|request| if request.uri == "/?gold" { 3 } else { 1 });
    let app = Router::new().route("/", get(compute)).route("/old", get(old)).layer(layer);
    for uri in ["/old?gold", "/?gold", "/?plain"] {
        spawn(call(&app, uri));
    }
    time::sleep(ms(1_000)).await;
    let all = steps.len() as u32;
    let gold =
        std::iter::from_fn(|| steps.try_recv().ok()).filter(|&is_gold| is_gold).count() as u32;
    assert_near([gold, all - gold], [150, 50]);
}
