//! A holder borrows the priority of its most urgent waiter. The model suite tries chains and cycles.

use std::rc::Rc;
use std::sync::Arc;

use frameloop::Priority::{Background, Idle, Input, UserBlocking, UserVisible};
use frameloop::scheduler::{TaskBuilder, TaskQueue, current_priority, with_priority};
use frameloop::sync::{Mutex, Semaphore};
use frameloop::time::{advance, set_timeout, sleep, timeout};
use frameloop::{TaskGroup, spawn_at, yield_now};
use frameloop_tests::support::{ms, strict_block_on, virtual_loop};
use futures_lite::{StreamExt, future};
use futures_util::FutureExt;
use futures_util::future::join_all;

use crate::rig::{Timeline, busy, on_another_thread, timeline};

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
                    future::zip(mutex.lock(), is_waiting.send(())).await.1.unwrap();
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
        assert!(future::poll_once(&mut waiting).await.is_none());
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

/// Two tasks each hold one of the first two locks, and ask for the other `requests` times. One holds
/// the third lock too. Both mark their priority at 3 ms and at 6 ms.
fn deadlock(t: &Timeline, requests: usize) -> [Arc<Mutex<()>>; 3] {
    let locks = [(); 3].map(|()| Arc::new(Mutex::new(())));
    for (held, wanted) in [(vec![0, 2], 1), (vec![1], 0)] {
        let (t, locks) = (t.clone(), locks.clone());
        spawn_at(Background, async move {
            let _guards = join_all(held.iter().map(|&n| locks[n].lock())).await;
            yield_now().await;
            let mut stuck = join_all((0..requests).map(|_| locks[wanted].lock()));
            assert!(future::poll_once(&mut stuck).await.is_none());
            for _ in 0..2 {
                sleep(ms(3)).await;
                mark_priority(&t);
            }
        });
    }
    locks
}

#[test]
fn a_deadlock_keeps_no_boost_once_its_waiter_has_left() {
    for (wanted, requests) in [(0, 1), (0, 2), (2, 1)] {
        let log = timeline(|t| {
            let locks = deadlock(t, requests);
            spawn_at(Input, async move {
                sleep(ms(1)).await;
                timeout(ms(3), locks[wanted].lock()).await.is_ok()
            });
        });
        assert_eq!(log, ["Input@3", "Input@3", "Background@6", "Background@6"]);
    }
}

#[test]
fn a_deadlock_keeps_no_boost_once_its_waiters_are_dropped_on_another_thread() {
    let log = timeline(|t| {
        let [mutex, ..] = deadlock(t, 1);
        let waiters = [Input, Idle].map(|priority| {
            let mut waiter = mutex.clone().lock_owned();
            spawn_at(priority, async move {
                sleep(ms(1)).await;
                (future::poll_once(&mut waiter).await, waiter)
            })
        });
        spawn_at(Input, async move {
            let waiters = join_all(waiters).await;
            sleep(ms(3)).await;
            on_another_thread(|| drop(waiters));
        });
    });
    assert_eq!(log, ["Input@3", "Input@3", "Background@6", "Background@6"]);
}

#[test]
fn a_permit_that_no_task_took_boosts_the_task_that_claims_it() {
    let pool = Arc::new(Semaphore::new(2));
    let [_kept, permit] = [(); 2].map(|()| pool.clone().try_acquire_owned().unwrap());
    virtual_loop().block_on(async {
        permit.claim();
        spawn_at(Input, pool.acquire_owned());
        yield_now().await;
        assert_eq!(current_priority(), Input);
    });
}

#[test]
fn a_task_that_waits_for_many_locks_passes_each_change_on_to_all_of_them() {
    virtual_loop().block_on(async {
        let locks: Vec<_> = (0..30).map(|_| Arc::new(Mutex::new(()))).collect();
        let wanted = locks.clone();
        let waiter = spawn_at(Background, async move {
            // It has waited for each of them before.
            for lock in &wanted {
                let _guard = lock.lock().await;
                assert!(future::poll_once(lock.lock()).await.is_none());
            }
            yield_now().await;
            join_all(wanted.into_iter().map(Mutex::lock_owned)).await
        });
        let holders = locks.into_iter().map(|lock| {
            spawn_at(Background, async move {
                let _guard = lock.lock().await;
                sleep(ms(5)).await;
                // No holder lets go before all have looked, since that would poll the waiter.
                (current_priority(), sleep(ms(1)).await).0
            })
        });
        let holders = join_all(holders);
        for priority in [UserBlocking, Input] {
            sleep(ms(1)).await;
            waiter.set_priority(priority);
        }
        assert_eq!(holders.await, vec![Ok(Input); 30]);
    });
}

#[test]
fn a_wrapper_that_moves_while_it_holds_a_lock_still_inherits() {
    virtual_loop().block_on(async {
        let mutex = Arc::new(Mutex::new(()));
        wait_at_input(&mutex);
        let mut part = Box::pin(with_priority(UserVisible, async move {
            let _guard = mutex.lock().await;
            sleep(ms(2)).await;
            current_priority()
        }));
        assert!(future::poll_once(&mut part).await.is_none());
        assert_eq!(spawn_at(Background, part).await, Ok(Input));
    });
}

#[test]
fn a_wrapper_that_moves_into_a_holder_shares_its_boost() {
    // The waiter comes after the move, and then before it.
    for moves_at in [0, 2] {
        virtual_loop().block_on(async {
            let mutex = Arc::new(Mutex::new(()));
            wait_at_input(&mutex);
            let mut part = Box::pin(with_priority(UserVisible, async {
                sleep(ms(3)).await;
                current_priority()
            }));
            assert!(future::poll_once(&mut part).await.is_none());
            let holder = spawn_at(Background, async move {
                let _guard = mutex.lock().await;
                sleep(ms(moves_at)).await;
                part.await
            });
            assert_eq!(holder.await, Ok(Input));
        });
    }
}

#[test]
fn a_boost_through_a_guard_that_left_a_wrapper_ends_with_the_guard() {
    virtual_loop().block_on(async {
        let mutex = Arc::new(Mutex::new(()));
        wait_at_input(&mutex);
        wait_at_input(&mutex);
        let guard = with_priority(Background, mutex.lock()).await;
        sleep(ms(2)).await;
        assert_eq!(current_priority(), Input);
        drop(guard);
        assert_eq!(current_priority(), UserVisible);
    });
}

#[test]
fn a_child_that_outlives_a_holder_loses_the_boost() {
    virtual_loop().block_on(async {
        let mutex = Arc::new(Mutex::new(()));
        wait_at_input(&mutex);
        let holder = spawn_at(Background, async {
            let (guard, group) = (mutex.lock_owned().await, TaskGroup::new());
            group.spawn(async {
                sleep(ms(3)).await;
                current_priority()
            });
            sleep(ms(2)).await;
            (guard, group)
        });
        let (_guard, mut group) = holder.await.unwrap();
        assert_eq!(group.next().await, Some(Ok(Background)));
    });
}

#[test]
fn a_lock_boosts_its_holder_in_one_loop_after_another() {
    let pool = Arc::new(Semaphore::new(2));
    let _kept = pool.try_acquire();
    for _ in 0..2 {
        virtual_loop().block_on(async {
            let _permit = pool.acquire().await;
            spawn_at(Input, pool.clone().acquire_owned());
            yield_now().await;
            assert_eq!(current_priority(), Input);
        });
    }
}

#[test]
fn a_holder_that_lost_its_boost_while_queued_still_follows_its_queue() {
    virtual_loop().block_on(async {
        let (queue, mutex) = (TaskQueue::new("queue", Background), Arc::new(Mutex::new(())));
        let holder = TaskBuilder::new().queue(&queue.clone()).spawn(async move {
            let (_guard, mutex) = (mutex.lock().await, mutex.clone());
            spawn_at(Input, async move {
                future::poll_once(mutex.lock()).await;
                queue.set_priority(UserBlocking);
            });
            yield_now().await;
            current_priority()
        });
        assert_eq!(timeout(ms(1), holder).await.ok(), Some(Ok(UserBlocking)));
    });
}

#[test]
fn a_wrapper_that_is_handed_to_a_child_of_its_own_group_keeps_no_boost() {
    let log = timeline(|t| {
        let (t, (sender, receiver)) =
            (t.clone(), async_channel::bounded::<future::BoxedLocal<()>>(1));
        let mut part = Box::pin(with_priority(UserVisible, async move {
            let (mutex, group) = (Arc::new(Mutex::new(())), TaskGroup::new());
            group.spawn(async move { receiver.recv().await.unwrap().await });
            sleep(ms(1)).await;
            let _guard = mutex.clone().lock_owned().await;
            spawn_at(Input, timeout(ms(1), mutex.lock_owned()));
            sleep(ms(2)).await;
            mark_priority(&t);
        }));
        spawn_at(UserVisible, async move {
            future::poll_once(&mut part).await;
            sender.send(part).await.is_ok()
        });
    });
    assert_eq!(log, ["UserVisible@3"]);
}

#[test]
fn a_waiting_wrapper_that_moves_into_a_holder_passes_its_boost_on() {
    virtual_loop().block_on(async {
        let [outer, inner] = [(); 2].map(|()| Arc::new(Mutex::new(())));
        wait_at_input(&outer);
        let _guard = inner.lock().await;
        let mut part = Box::pin(with_priority(UserVisible, inner.clone().lock_owned()));
        assert!(future::poll_once(&mut part).await.is_none());
        spawn_at(Background, async move {
            let _guard = outer.lock().await;
            sleep(ms(2)).await;
            part.await
        });
        sleep(ms(3)).await;
        assert_eq!(current_priority(), Input);
    });
}

#[test]
fn a_request_that_ends_on_a_plain_thread_does_not_boost_the_task_that_began_it() {
    virtual_loop().block_on(async {
        let pool = Arc::new(Semaphore::new(1));
        let permit = pool.clone().acquire_owned().await;
        let mut request = pool.clone().acquire_owned();
        assert!(future::poll_once(&mut request).await.is_none());
        drop(permit);
        let _theirs = on_another_thread(|| request.now_or_never()).unwrap();
        spawn_at(Input, pool.acquire_owned());
        sleep(ms(1)).await;
        assert_eq!(current_priority(), UserVisible);
    });
}

#[test]
fn a_task_that_claims_one_of_a_wrappers_permits_is_not_heir_to_the_other() {
    virtual_loop().block_on(async {
        let pool = Arc::new(Semaphore::new(2));
        let _kept = with_priority(UserVisible, async {
            let kept = pool.acquire().await;
            let given = pool.clone().acquire_owned().await;
            spawn_at(Background, async move {
                given.claim();
                sleep(ms(9)).await;
            });
            sleep(ms(1)).await;
            kept
        })
        .await;
        spawn_at(Input, pool.clone().acquire_owned());
        yield_now().await;
        assert_eq!(current_priority(), Input);
    });
}
