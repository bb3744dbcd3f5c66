//! A holder borrows the priority of its most urgent waiter. The model suite tries chains and cycles.

use std::rc::Rc;
use std::sync::Arc;

use frameloop::Priority::{Background, Input, UserBlocking, UserVisible};
use frameloop::scheduler::{current_priority, with_priority};
use frameloop::sync::{Mutex, Semaphore};
use frameloop::time::{advance, set_timeout, sleep, timeout};
use frameloop::{TaskGroup, spawn_at, yield_now};
use frameloop_tests::support::{ms, strict_block_on, virtual_loop};

use crate::rig::{Timeline, busy, timeline};

fn mark_priority(t: &Timeline) {
    t.mark(format_args!("{:?}", current_priority()));
}

/// An `Input` task that wants the lock from 1 ms on.
fn wait_at_input(mutex: &Arc<Mutex<()>>) {
    let mutex = mutex.clone();
    spawn_at(Input, async move {
        sleep(ms(1)).await;
        drop(mutex.lock().await);
    });
}

#[test]
fn an_order_waits_for_one_holder_however_busy_the_loop_is() {
    let log = timeline(|t| {
        let pool = Rc::new(Semaphore::new(1));
        for _ in 0..10 {
            let pool = pool.clone();
            spawn_at(Background, async move {
                let _permit = pool.acquire().await;
                sleep(ms(2)).await;
                advance(ms(1));
            });
        }
        let served = t.marks("order");
        set_timeout(ms(1), move || {
            busy(UserVisible, 2_000, 1);
            spawn_at(UserBlocking, async move {
                sleep(ms(4)).await;
                let _permit = pool.acquire().await;
                served();
            });
        });
    });
    assert_eq!(log, ["order@6"]);
}

#[test]
fn a_boost_ends_when_the_waiter_gives_up() {
    let log = timeline(|t| {
        let (t, mutex) = (t.clone(), Rc::new(Mutex::new(())));
        spawn_at(Background, async move {
            let (_guard, mutex) = (mutex.lock().await, mutex.clone());
            spawn_at(Input, async move { timeout(ms(3), mutex.lock()).await.is_ok() });
            for _ in 0..2 {
                sleep(ms(2)).await;
                mark_priority(&t);
            }
        });
    });
    assert_eq!(log, ["Input@2", "Background@4"]);
}

#[test]
fn a_boost_reaches_the_holders_groups_and_wrappers() {
    let log = timeline(|t| {
        let (t, mutex) = (t.clone(), Arc::new(Mutex::new(())));
        wait_at_input(&mutex);
        spawn_at(UserVisible, async move {
            let (guard, group, theirs) = (mutex.lock().await, TaskGroup::new(), t.clone());
            group.spawn(async move {
                for _ in 0..2 {
                    sleep(ms(2)).await;
                    mark_priority(&theirs);
                }
            });
            with_priority(Background, async {
                sleep(ms(3)).await;
                mark_priority(&t);
            })
            .await;
            drop(guard);
            sleep(ms(2)).await;
        });
    });
    assert_eq!(log, ["Input@2", "Input@3", "UserVisible@4"]);
}

#[test]
fn a_guard_that_leaves_a_wrapper_takes_its_boost_along() {
    let log = timeline(|t| {
        let (t, mutex) = (t.clone(), Arc::new(Mutex::new(())));
        wait_at_input(&mutex);
        spawn_at(Background, async move {
            let _guard = with_priority(UserVisible, mutex.lock()).await;
            sleep(ms(2)).await;
            mark_priority(&t);
        });
    });
    assert_eq!(log, ["Input@2"]);
}

#[test]
fn the_boost_follows_a_permit_to_the_task_that_claims_it() {
    virtual_loop().block_on(async {
        let pool = Arc::new(Semaphore::new(1));
        let permit = pool.clone().acquire_owned().await;
        spawn_at(Input, async move { drop(pool.acquire().await) });
        yield_now().await;
        assert_eq!(current_priority(), Input);
        let heir = spawn_at(Background, async move {
            permit.claim();
            sleep(ms(2)).await;
            current_priority()
        });
        sleep(ms(1)).await;
        assert_eq!(current_priority(), UserVisible);
        assert_eq!(heir.await, Ok(Input));
    });
}

#[test]
fn awaiting_a_handle_lends_nothing() {
    let inner = virtual_loop().block_on(async {
        spawn_at(Input, async { spawn_at(Background, async { current_priority() }).await }).await
    });
    assert_eq!(inner, Ok(Ok(Background)));
}

#[test]
fn a_holder_inherits_from_a_waiter_in_another_loop() {
    let mutex = Mutex::new(());
    let (is_waiting, waits) = async_channel::bounded(1);
    std::thread::scope(|scope| {
        strict_block_on(async {
            let _guard = mutex.lock().await;
            scope.spawn(|| {
                strict_block_on(with_priority(Input, async {
                    futures_lite::future::zip(mutex.lock(), is_waiting.send(())).await.1.unwrap();
                }))
            });
            waits.recv().await.unwrap();
            yield_now().await;
            assert_eq!(current_priority(), Input);
            drop(_guard);
            assert_eq!(current_priority(), UserVisible);
        });
    });
}

#[test]
fn a_chain_of_any_length_passes_the_boost_on() {
    virtual_loop().block_on(async {
        let mut wanted = Arc::new(Mutex::new(()));
        let _guard = wanted.clone().lock_owned().await;
        for _ in 0..20_000 {
            let held = Arc::new(Mutex::new(()));
            let wanted = std::mem::replace(&mut wanted, held.clone());
            spawn_at(Background, async move { drop((held.lock().await, wanted.lock().await)) });
        }
        sleep(ms(1)).await;
        let urgent = spawn_at(Input, wanted.lock_owned());
        yield_now().await;
        assert_eq!(current_priority(), Input);
        urgent.abort();
        yield_now().await;
        assert_eq!(current_priority(), UserVisible);
    });
}

#[test]
fn a_boost_ends_when_the_guard_is_dropped_on_another_thread() {
    let log = timeline(|t| {
        let (t, mutex) = (t.clone(), Arc::new(Mutex::new(())));
        wait_at_input(&mutex);
        spawn_at(Background, async move {
            let guard = mutex.lock_owned().await;
            sleep(ms(2)).await;
            mark_priority(&t);
            std::thread::spawn(|| strict_block_on(async { drop(guard) })).join().unwrap();
            sleep(ms(1)).await;
            mark_priority(&t);
        });
    });
    assert_eq!(log, ["Input@2", "Background@3"]);
}

#[test]
fn a_boost_to_a_wrapper_moves_to_its_task_when_it_ends() {
    let log = timeline(|t| {
        let (t, mutex) = (t.clone(), Arc::new(Mutex::new(())));
        wait_at_input(&mutex);
        spawn_at(Background, async move {
            let hold = async {
                let guard = mutex.lock().await;
                sleep(ms(2)).await;
                guard
            };
            let _guard = with_priority(Background, hold).await;
            sleep(ms(1)).await;
            mark_priority(&t);
        });
    });
    assert_eq!(log, ["Input@3"]);
}

#[test]
fn a_wrapper_that_moves_while_it_waits_leaves_the_boost_to_its_new_task() {
    static LOCK: Mutex<()> = Mutex::new(());
    virtual_loop().block_on(async {
        let guard = LOCK.lock().await;
        let mut waiting = Box::pin(with_priority(UserVisible, LOCK.lock()));
        assert!(futures_lite::future::poll_once(&mut waiting).await.is_none());
        let holder = spawn_at(Background, async {
            let _guard = waiting.await;
            sleep(ms(3)).await;
            current_priority()
        });
        sleep(ms(1)).await;
        drop(guard);
        sleep(ms(1)).await;
        spawn_at(Input, async { drop(LOCK.lock().await) });
        assert_eq!(holder.await, Ok(Input));
    });
}
