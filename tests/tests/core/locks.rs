//! The order in which locks serve waiters, and what happens when one gives up.

use std::sync::Arc;

use frameloop::Priority::{Background, Input, UserBlocking, UserVisible};
use frameloop::sync::{Mutex, Semaphore};
use frameloop::time::{advance, sleep, timeout};
use frameloop::{JoinHandle, Priority, spawn, spawn_at, yield_now};
use frameloop_tests::support::{ms, panic_quietly, strict_block_on, strict_builder, virtual_loop};
use futures_lite::future;

use crate::rig::{Timeline, assert_mentions, forgiving_loop, panic_message, timeline, timeline_of};

/// A mutex that is locked for the first 10 ms.
fn locked_for_a_while() -> Arc<Mutex<()>> {
    let mutex = Arc::new(Mutex::new(()));
    let guard = mutex.clone().try_lock_owned().unwrap();
    frameloop::time::set_timeout(ms(10), || drop(guard));
    mutex
}

/// Asks for the lock at `from`, and holds it for 1 ms.
fn waiter(
    t: &Timeline,
    mutex: &Arc<Mutex<()>>,
    (name, priority, from): (&'static str, Priority, u64),
) -> JoinHandle<()> {
    let (mutex, mark) = (mutex.clone(), t.marks(name));
    spawn_at(priority, async move {
        sleep(ms(from)).await;
        let _guard = mutex.lock().await;
        mark();
        sleep(ms(1)).await;
    })
}

#[test]
fn waiters_are_served_by_priority_and_then_by_age() {
    let log = timeline(|t| {
        let mutex = locked_for_a_while();
        let waiters = [
            ("low", Background, 1),
            ("old", UserVisible, 2),
            ("young", UserVisible, 3),
            ("high", Input, 4),
        ];
        waiters.into_iter().for_each(|who| drop(waiter(t, &mutex, who)));
    });
    assert_eq!(log, ["high@10", "old@11", "young@12", "low@13"]);
}

#[test]
fn a_waiter_whose_priority_changes_keeps_its_age() {
    let log = timeline(|t| {
        let mutex = locked_for_a_while();
        let raised = waiter(t, &mutex, ("raised", Background, 1));
        let lowered = waiter(t, &mutex, ("lowered", Input, 2));
        waiter(t, &mutex, ("other", UserBlocking, 3));
        frameloop::time::set_timeout(ms(5), move || {
            raised.set_priority(UserBlocking);
            lowered.set_priority(Background);
        });
    });
    assert_eq!(log, ["raised@10", "other@11", "lowered@12"]);
}

/// A mutex that `UserBlocking` tasks pass between them from 10 ms to 410 ms.
fn in_demand() -> Arc<Mutex<()>> {
    let mutex = locked_for_a_while();
    for _ in 0..2 {
        let mutex = mutex.clone();
        spawn_at(UserBlocking, async move {
            for _ in 0..200 {
                let _guard = mutex.lock().await;
                sleep(ms(1)).await;
            }
        });
    }
    mutex
}

#[test]
fn a_starved_waiter_gets_a_turn_at_the_starvation_limit() {
    let script = |t: &Timeline| drop(waiter(t, &in_demand(), ("starved", Background, 1)));
    assert_eq!(timeline(script), ["starved@110"]);
    for (limit, expected) in [(Some(ms(30)), "starved@40"), (None, "starved@410")] {
        assert_eq!(timeline_of(strict_builder().starvation_limit(limit), script), [expected]);
    }
}

#[test]
fn a_starved_priority_waits_afresh_once_it_has_been_served_or_has_no_waiter() {
    let served = timeline(|t| {
        let mutex = in_demand();
        waiter(t, &mutex, ("first", Background, 1));
        waiter(t, &mutex, ("second", Background, 2));
    });
    assert_eq!(served, ["first@110", "second@211"]);
    let emptied = timeline(|t| {
        let (mutex, mark) = (in_demand(), t.marks("again"));
        spawn_at(Background, async move {
            assert!(timeout(ms(60), mutex.lock()).await.is_err());
            let _guard = mutex.lock().await;
            mark();
        });
    });
    assert_eq!(emptied, ["again@161"]);
}

#[test]
fn a_waiter_that_is_dropped_after_its_grant_passes_the_lock_on() {
    virtual_loop().block_on(async {
        let mutex = Mutex::new(7);
        let guard = mutex.lock().await;
        let (mut first, mut second) = (mutex.lock(), mutex.lock());
        assert!(future::poll_once(&mut first).await.is_none());
        assert!(future::poll_once(&mut second).await.is_none());
        drop(guard);
        assert!(mutex.try_lock().is_none(), "nobody jumps the line");
        drop(first);
        assert_eq!(future::poll_once(second).await.as_deref(), Some(&7));
        assert!(mutex.try_lock().is_some());
    });
}

#[test]
fn a_semaphore_counts_permits_that_are_added_forgotten_and_given_up_on() {
    virtual_loop().block_on(async {
        let pool = Arc::new(Semaphore::new(2));
        let (kept, spent) = (pool.acquire().await, pool.clone().acquire_owned().await);
        assert!(timeout(ms(1), pool.acquire()).await.is_err());
        spent.forget();
        let waiting = spawn(pool.clone().acquire_owned());
        yield_now().await;
        pool.add_permits(3);
        assert_eq!(pool.available_permits(), 2);
        drop((kept, waiting.await));
        assert_eq!(pool.available_permits(), 4);
    });
}

#[test]
fn too_many_permits_are_refused() {
    let pool = Semaphore::new(usize::MAX / 2);
    assert_mentions(&panic_message(|| pool.add_permits(1)), &["at most"]);
    assert_eq!(pool.available_permits(), usize::MAX / 2);
}

#[test]
fn a_holder_that_panics_unlocks() {
    let (event_loop, log) = forgiving_loop();
    let mutex = Arc::new(Mutex::new(0));
    let value = event_loop.block_on(async {
        let mut guard = mutex.clone().lock_owned().await;
        spawn(async move {
            *guard = 1;
            advance(ms(1));
            panic_quietly("holder")
        });
        *mutex.lock().await
    });
    assert_eq!((value, log.take()), (1, vec!["hook: holder".to_owned()]));
}

#[test]
fn loops_and_plain_threads_can_share_a_mutex() {
    let total = Mutex::new(0);
    let count = || async {
        for _ in 0..2_000 {
            let mut total = total.lock().await;
            let seen = *total;
            future::yield_now().await;
            *total = seen + 1;
        }
    };
    std::thread::scope(|scope| {
        scope.spawn(|| strict_block_on(future::zip(count(), count())));
        scope.spawn(|| strict_block_on(count()));
        future::block_on(count());
    });
    assert_eq!(total.into_inner(), 8_000);
}

#[test]
fn a_lock_outlives_a_loop_that_held_it_and_waited_for_it() {
    let mutex = Arc::new(Mutex::new(()));
    virtual_loop().block_on(async {
        spawn_at(Background, crate::rig::hold(mutex.clone().lock_owned().await));
        spawn_at(Input, mutex.clone().lock_owned());
        sleep(ms(1)).await;
    });
    assert!(mutex.try_lock().is_some());
}
