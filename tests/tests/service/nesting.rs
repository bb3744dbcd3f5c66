//! Locks, wrappers, offloaded work and further layers inside a layer that shares out or sheds.

use std::sync::Arc;

use axum::Router;
use axum::extract::RawQuery;
use axum::routing::{MethodRouter, get};
use frameloop::Priority::{Background, UserBlocking, UserVisible};
use frameloop::idle::next_idle;
use frameloop::sync::Mutex;
use frameloop::thread::offload_threads;
use frameloop::time::{self, Instant};
use frameloop::{offload, spawn, spawn_at, yield_now};
use frameloop_tests::support::{ms, spin, virtual_loop};
use frameloop_tower::PriorityLayer;

use crate::{call, tenant};

async fn compute(steps: u32) {
    for _ in 0..steps {
        time::advance(ms(1));
        yield_now().await;
    }
}

/// An app with `route` at `/`, whose layer eight other tenants keep busy.
fn busy_app(route: MethodRouter) -> Router {
    let app = Router::new().route("/", route).route("/busy", get(|| compute(u32::MAX)));
    let app = app.layer(PriorityLayer::new(Background).fair_by(tenant));
    for other in 0..8 {
        spawn(call(&app, &format!("/busy?{other}")));
    }
    app
}

/// `route` as it is, and inside a `PriorityLayer` of the same priority.
fn plain_and_wrapped(route: MethodRouter) -> [MethodRouter; 2] {
    [route.clone(), route.layer(PriorityLayer::new(Background))]
}

#[test]
fn a_request_that_waits_for_its_turn_keeps_the_offer_of_a_lock() {
    let lock = Arc::new(Mutex::new(()));
    let theirs = lock.clone();
    for route in plain_and_wrapped(get(async move || drop(theirs.lock().await))) {
        virtual_loop().block_on(async {
            let app = busy_app(route);
            for lock in [lock.clone(), lock.clone()] {
                spawn_at(Background, async move {
                    loop {
                        let _guard = lock.lock().await;
                        time::sleep(ms(20)).await;
                    }
                });
            }
            time::sleep(ms(200)).await;
            assert!(time::timeout(ms(200), call(&app, "/")).await.is_ok());
        });
    }
}

#[test]
fn a_boosted_holder_does_not_wait_behind_other_tenants() {
    let lock = Arc::new(Mutex::new(()));
    let theirs = lock.clone();
    let hold = async move || {
        let _guard = theirs.lock().await;
        compute(20).await;
    };
    for route in plain_and_wrapped(get(hold)) {
        virtual_loop().block_on(async {
            spawn(call(&busy_app(route), "/"));
            while lock.try_lock().is_some() {
                time::sleep(ms(1)).await;
            }
            spawn_at(UserVisible, compute(u32::MAX));
            let lock = lock.clone();
            let waiter = async move { time::timeout(ms(25), lock.lock()).await.is_ok() };
            assert_eq!(spawn_at(UserBlocking, waiter).await, Ok(true));
        });
    }
}

#[frameloop::test(virtual_time)]
async fn a_route_that_an_inner_layer_raises_does_not_wait_behind_other_tenants() {
    let (took, has_taken) = async_channel::unbounded();
    let urgent = async move || {
        let start = Instant::now();
        compute(20).await;
        took.try_send(start.elapsed()).unwrap();
    };
    call(&busy_app(get(urgent).layer(PriorityLayer::new(UserBlocking))), "/").await;
    assert_eq!(has_taken.try_recv(), Ok(ms(20)));
}

#[frameloop::test]
async fn an_inner_layer_that_offloads_keeps_the_tenants_of_the_outer_one() {
    let ((closed, gate), (started, order)) =
        (async_channel::unbounded::<()>(), async_channel::unbounded());
    let work = async move |RawQuery(tenant)| {
        started.try_send(tenant).unwrap();
        _ = gate.recv_blocking();
        spin(ms(1));
    };
    let route = get(work).layer(PriorityLayer::new(UserVisible).offload());
    let app =
        Router::new().route("/", route).layer(PriorityLayer::new(UserVisible).fair_by(tenant));
    let mut requests = Vec::new();
    for uri in std::iter::repeat_n("/?big", 16 * offload_threads()).chain(["/?small"]) {
        requests.push(spawn(call(&app, uri)));
        next_idle().await;
    }
    drop(closed);
    for request in requests {
        request.await.unwrap();
    }
    let mut order = std::iter::from_fn(|| order.try_recv().ok()?);
    let place = order.position(|tenant| tenant == "small").unwrap();
    assert!(place < 12 * offload_threads(), "{place} went first");
}

#[frameloop::test]
async fn a_route_that_offloads_its_computing_is_shed() {
    let work = async || spin(ms(5));
    let in_handler = get(async move || offload(UserVisible, work()).await.unwrap());
    for route in [in_handler, get(work).layer(PriorityLayer::new(UserVisible).offload())] {
        let layer = PriorityLayer::new(UserVisible).shed_after(ms(50));
        let app = Router::new().route("/", route).layer(layer);
        call(&app, "/").await;
        let burst = Vec::from_iter((0..100 * offload_threads()).map(|_| spawn(call(&app, "/"))));
        let mut refused = 0;
        for request in burst {
            refused += usize::from(request.await.unwrap().status() == 503);
        }
        assert!(refused > 40 * offload_threads(), "{refused} were refused");
    }
}

#[frameloop::test(virtual_time)]
async fn a_lock_is_not_kept_for_a_tenant_that_is_held_back() {
    let lock = Arc::new(Mutex::new(()));
    let theirs = lock.clone();
    let app = busy_app(get(async move || {
        time::advance(ms(300));
        drop(theirs.lock().await);
    }));
    let guard = lock.lock().await;
    spawn(call(&app, "/?heavy"));
    time::sleep(ms(320)).await;
    drop(guard);
    let other = async move { time::timeout(ms(20), lock.lock()).await.is_ok() };
    assert_eq!(spawn_at(Background, other).await, Ok(true));
}

#[frameloop::test(virtual_time)]
async fn a_request_does_not_wait_behind_itself_in_two_clones_of_a_layer() {
    let layer = PriorityLayer::new(Background).shed_after(ms(100));
    let app = Router::new().route("/", get(|| compute(60)).layer(layer.clone())).layer(layer);
    for _ in 0..3 {
        let start = Instant::now();
        call(&app, "/").await;
        assert_eq!(start.elapsed(), ms(60));
    }
}
