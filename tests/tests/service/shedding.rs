//! `shed_after`, and what the meter shows of overload.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

use axum::Router;
use axum::routing::get;
use frameloop::Priority::Background;
use frameloop::time::{self, Instant};
use frameloop::{performance, spawn, yield_now};
use frameloop_tests::support::ms;
use frameloop_tower::PriorityLayer;

use crate::{call, tenant};

/// An app that can answer 100 requests a second, and the count of those that it has started.
fn app(limit: Duration) -> (Router, Arc<AtomicUsize>) {
    let started = Arc::new(AtomicUsize::new(0));
    let theirs = started.clone();
    let work = async move || {
        theirs.fetch_add(1, Relaxed);
        for _ in 0..10 {
            time::advance(ms(1));
            yield_now().await;
        }
    };
    let layer = PriorityLayer::new(Background).fair_by(tenant).shed_after(limit);
    (Router::new().route("/", get(work).layer(layer)), started)
}

/// Offers requests at a fixed rate, and returns the times of those that were answered.
async fn offer(app: Router, uri: &str, count: u32, gap: Duration) -> Vec<Duration> {
    let (start, mut requests, mut times) = (Instant::now(), Vec::new(), Vec::new());
    for number in 0..count {
        let (due, response) = (start + gap * number, call(&app, uri));
        requests.push(spawn(async move {
            time::sleep_until(due).await;
            (response.await, due.elapsed())
        }));
    }
    for request in requests {
        let (response, time) = request.await.unwrap();
        if response.status() == 200 {
            times.push(time);
        } else {
            assert_eq!(response.status(), 503);
            assert_eq!(response.headers()["retry-after"], "1");
        }
    }
    times
}

#[frameloop::test(virtual_time)]
async fn at_three_times_capacity_goodput_holds_and_waits_stay_short() {
    let (app, started) = app(ms(30));
    let times = offer(app.clone(), "/", 900, ms(10) / 3).await;
    assert!((295..=310).contains(&times.len()), "{}", times.len());
    assert_eq!(started.load(Relaxed), times.len());
    assert!(times.iter().all(|&time| time <= ms(90)), "{times:?}");
    time::sleep(ms(100)).await;
    assert_eq!(offer(app, "/", 12, ms(0)).await.len(), 12, "the overload has ended");
}

#[frameloop::test(virtual_time)]
async fn a_short_burst_is_served_and_a_long_one_is_cut() {
    assert_eq!(offer(app(ms(30)).0, "/", 13, ms(0)).await.len(), 13);
    assert_eq!(offer(app(ms(30)).0, "/", 1_000, ms(0)).await.len(), 13);
}

#[frameloop::test(virtual_time)]
async fn the_heaviest_tenant_is_shed_first() {
    let (app, _) = app(ms(5));
    let heavy = spawn(offer(app.clone(), "/?heavy", 2_000, ms(1)));
    assert_eq!(offer(app, "/?light", 60, ms(33)).await.len(), 60);
    assert!(heavy.await.unwrap().len() < 160);
}

#[frameloop::test(virtual_time)]
async fn the_meter_shows_the_waits() {
    let meter = performance::meter();
    offer(app(ms(5_000)).0, "/", 101, ms(0)).await;
    assert!(performance::metrics().wait_times(Background).unwrap().max >= ms(1_000));
    assert!(meter.read().wait_times(Background).sum() >= ms(50_000));
}

#[frameloop::test(tokio)]
async fn the_meter_counts_requests_that_wait_whichever_server_has_them() {
    let meter = performance::meter();
    let stuck = Router::new().route("/stuck", get(std::future::pending::<()>));
    for _ in 0..50 {
        tokio::spawn(call(&stuck, "/stuck"));
        spawn(call(&stuck, "/stuck"));
    }
    time::sleep(ms(1)).await;
    assert!(meter.read().live_tasks >= 100, "{}", meter.read().live_tasks);
}

/// Like `app`, but the handler first waits for `query`, and `/poll` only waits for a second.
fn awaiting_app(limit: Duration, query: Duration) -> (Router, Arc<AtomicUsize>) {
    let started = Arc::new(AtomicUsize::new(0));
    let theirs = started.clone();
    let work = async move || {
        theirs.fetch_add(1, Relaxed);
        time::sleep(query).await;
        time::advance(ms(10));
    };
    let app = Router::new().route("/", get(work)).route("/poll", get(|| time::sleep(ms(1_000))));
    (app.layer(PriorityLayer::new(Background).fair_by(tenant).shed_after(limit)), started)
}

#[frameloop::test(virtual_time)]
async fn a_handler_that_awaits_before_it_computes_is_shed_too() {
    for (query, times_capacity) in [(ms(1), 3), (ms(20), 3), (ms(20), 10), (ms(500), 3)] {
        let (app, started) = awaiting_app(ms(100), query);
        offer(app.clone(), "/", 1, ms(0)).await;
        let times = offer(app, "/", 500 * times_capacity, ms(10) / times_capacity).await;
        let longest = *times.iter().max().unwrap();
        assert!((475..=540).contains(&times.len()), "{query:?}: {}", times.len());
        assert!(longest <= query + ms(330), "{query:?}: {longest:?}");
        assert_eq!(started.load(Relaxed), times.len() + 1);
    }
}

#[frameloop::test(virtual_time)]
async fn a_burst_of_such_requests_is_cut_even_if_it_is_the_first() {
    let served = offer(awaiting_app(ms(100), ms(5)).0, "/", 1_000, ms(0)).await.len();
    assert!((15..=35).contains(&served), "{served}");
    assert_eq!(offer(awaiting_app(ms(100), ms(5)).0, "/", 15, ms(0)).await.len(), 15);
}

#[frameloop::test(virtual_time)]
async fn a_route_that_only_waits_takes_any_number_of_requests() {
    let (app, _) = awaiting_app(ms(100), ms(1));
    offer(app.clone(), "/", 10, ms(0)).await;
    for longest in [ms(1_110), ms(1_000)] {
        let times = offer(app.clone(), "/poll", 1_000, ms(0)).await;
        assert_eq!(times.len(), 1_000);
        assert!(times.iter().all(|&time| time <= longest), "{:?}", times.iter().max());
    }
}

#[frameloop::test(virtual_time)]
async fn tenants_whose_handlers_await_first_still_share_equally() {
    // With no first request to learn from, the heavy tenant books seconds of work at once.
    for (query, first, least) in [(ms(20), 1, 230), (ms(500), 1, 230), (ms(500), 0, 180)] {
        let (app, _) = awaiting_app(ms(100), query);
        offer(app.clone(), "/", first, ms(0)).await;
        let heavy = spawn(offer(app.clone(), "/?heavy", 5_000, ms(1)));
        let light = offer(app, "/?light", 500, ms(10)).await.len();
        let heavy = heavy.await.unwrap().len();
        assert!(light.min(heavy) >= least, "{query:?}: {light} {heavy}");
    }
}

#[frameloop::test(virtual_time)]
async fn time_that_long_requests_have_spent_is_not_taken_for_a_backlog() {
    let end = Instant::now() + ms(100_000);
    let stream = async move || {
        while Instant::now() + ms(3_000) < end {
            time::sleep(ms(3_000)).await;
            time::advance(ms(1));
        }
        time::sleep_until(end).await;
    };
    let app = Router::new().route("/stream", get(stream)).route("/", get(async || {}));
    let app = app.layer(PriorityLayer::new(Background).shed_after(ms(100)));
    let trickle = spawn(offer(app.clone(), "/", 2_200, ms(50)));
    assert_eq!(offer(app.clone(), "/stream", 100, ms(30)).await.len(), 100);
    assert_eq!(offer(app, "/stream", 100, ms(0)).await.len(), 100, "clients that reconnect");
    assert_eq!(trickle.await.unwrap().len(), 2_200);
}
