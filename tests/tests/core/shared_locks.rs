//! `RwLock`, and semaphores that are closed or asked for many permits.

use std::pin::pin;
use std::rc::Rc;

use frameloop::Priority::{self, Background, Input, UserBlocking, UserVisible};
use frameloop::scheduler::current_priority;
use frameloop::sync::{RwLock, Semaphore};
use frameloop::time::{sleep, timeout};
use frameloop::{spawn, spawn_at};
use frameloop_tests::support::{ms, strict_block_on, virtual_loop};
use futures_lite::future::{self, poll_once};

use crate::rig::{Timeline, assert_mentions, panic_message, timeline};

/// Asks for the lock at `start`, to write if the name says so, and keeps it for 10 ms.
fn visit(t: &Timeline, lock: &Rc<RwLock<()>>, name: &'static str, priority: Priority, start: u64) {
    let (mark, lock) = (t.marks(name), lock.clone());
    spawn_at(priority, async move {
        sleep(ms(start)).await;
        let _guard = match name.starts_with("writer") {
            true => Ok(lock.write().await),
            false => Err(lock.read().await),
        };
        mark();
        sleep(ms(10)).await;
    });
}

#[test]
fn readers_share_and_only_a_more_urgent_one_overtakes_a_writer() {
    let order = timeline(|t| {
        let lock = Rc::default();
        visit(t, &lock, "first", UserVisible, 0);
        visit(t, &lock, "second", UserVisible, 1);
        visit(t, &lock, "writer", UserVisible, 2);
        visit(t, &lock, "late", UserVisible, 3);
        visit(t, &lock, "urgent", Input, 4);
    });
    assert_eq!(order, ["first@0", "second@1", "urgent@4", "writer@14", "late@24"]);
}

#[test]
fn urgent_readers_overtake_a_writer_only_until_the_starvation_limit() {
    let order = timeline(|t| {
        let lock = Rc::default();
        visit(t, &lock, "writer", Background, 1);
        for start in (0..300).step_by(5) {
            visit(t, &lock, "reader", UserBlocking, start);
        }
    });
    assert!(order.iter().any(|line| line == "writer@110"), "{order:?}");
}

#[test]
fn every_reader_inherits_from_a_writer_that_waits() {
    let order = timeline(|t| {
        let lock = Rc::new(RwLock::new(()));
        for _ in 0..2 {
            let (t, lock) = (t.clone(), lock.clone());
            spawn_at(Background, async move {
                let _guard = lock.read().await;
                sleep(ms(2)).await;
                t.mark(format!("{:?}", current_priority()));
            });
        }
        visit(t, &lock, "writer", Input, 1);
    });
    assert_eq!(order, ["Input@2", "Input@2", "writer@2"]);
}

#[test]
fn a_writer_that_is_no_longer_polled_or_is_dropped_keeps_no_reader_out() {
    virtual_loop().block_on(async {
        let lock = RwLock::new(());
        let _reader = lock.read().await;
        let mut kept = pin!(lock.write());
        assert!(poll_once(&mut kept).await.is_none());
        drop(timeout(ms(1), lock.read()).await.expect("a kept writer held a reader up"));
        let (writer, reader) = (timeout(ms(5), lock.write()), timeout(ms(6), lock.read()));
        let (writer, reader) = future::zip(writer, reader).await;
        assert!(writer.is_err() && reader.is_ok());
    });
}

#[test]
fn threads_never_read_half_a_write() {
    let pair = RwLock::new([0, 0]);
    let work = async || {
        for _ in 0..500 {
            let mut written = pair.write().await;
            written[0] += 1;
            future::yield_now().await;
            written[1] += 1;
            drop(written);
            let read = pair.read().await;
            assert_eq!(read[0], read[1]);
        }
    };
    std::thread::scope(|scope| {
        scope.spawn(|| strict_block_on(future::zip(work(), work())));
        scope.spawn(|| strict_block_on(work()));
        future::block_on(work());
    });
    assert_eq!(pair.into_inner(), [2_000; 2]);
}

#[test]
fn many_permits_are_taken_at_once_and_in_turn() {
    let order = timeline(|t| {
        let pool = Rc::new(Semaphore::new(3));
        for (name, count) in [("two", 2), ("three", 3), ("one", 1), ("none", 0)] {
            let (mark, pool) = (t.marks(name), pool.clone());
            spawn(async move {
                let _permits = pool.acquire_many(count).await.unwrap();
                mark();
                sleep(ms(10)).await;
            });
        }
    });
    assert_eq!(order, ["two@0", "none@0", "three@10", "one@20"]);
}

#[test]
fn closing_refuses_waiters_and_leaves_holders_alone() {
    let pool = Rc::new(Semaphore::new(2));
    virtual_loop().block_on(async {
        let (held, theirs) = (pool.acquire_many(2).await.unwrap(), pool.clone());
        let waiter = spawn(async move { theirs.acquire_many(1).await.is_err() });
        sleep(ms(1)).await;
        pool.close();
        assert_eq!(timeout(ms(1), waiter).await, Ok(Ok(true)));
        drop(held);
        assert!(pool.is_closed() && pool.available_permits() == 2 && pool.try_acquire().is_none());
    });
    let message = panic_message(|| drop(future::block_on(pool.acquire())));
    assert_mentions(&message, &["closed semaphore", "acquire_many(1)"]);
}
