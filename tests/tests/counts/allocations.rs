//! Allocations per operation, once the loop's tables have grown to fit.

use std::future::poll_fn;
use std::task::{Poll, Waker};

use frameloop::Priority::UserVisible;
use frameloop::time::{set_timeout, sleep};
use frameloop::{EventLoop, post_task, queue_microtask, spawn, yield_now};
use frameloop_tests::support::{ms, virtual_loop};
use futures_lite::future::poll_once;

use crate::allocator::measure;

/// To one decimal place, which leaves room for the fixed cost of entering the loop.
fn per_operation(operation: impl AsyncFn(u64)) -> f64 {
    const OPERATIONS: u64 = 1_000;
    let event_loop = virtual_loop();
    let batch = || {
        event_loop.block_on(async {
            for n in 0..OPERATIONS {
                operation(n).await;
            }
        });
        event_loop.run();
    };
    batch();
    (measure(batch).allocations as f64 * 10.0 / OPERATIONS as f64).round() / 10.0
}

#[test]
fn a_spawn_and_its_join_allocate_once_at_most() {
    assert!(per_operation(async |n| assert_eq!(spawn(async move { n }).await, Ok(n))) <= 1.0);
}

#[test]
fn a_wake_allocates_nothing() {
    assert_eq!(per_operation(async |_| yield_now().await), 0.0);
}

#[test]
fn nor_does_a_wake_from_another_thread_however_many_tasks_there_are() {
    let (event_loop, (sender, wakers)) = (virtual_loop(), std::sync::mpsc::channel());
    event_loop.block_on(async {
        for _ in 0..5_000 {
            let sender = sender.clone();
            spawn(poll_fn(move |cx| {
                sender.send(cx.waker().clone()).unwrap();
                Poll::<()>::Pending
            }));
        }
        yield_now().await;
    });
    let first: Vec<_> = wakers.try_iter().collect();
    let wake_all = || measure(|| first.iter().for_each(Waker::wake_by_ref)).allocations;
    let [_, allocations @ ..] = [(); 5].map(|()| {
        let allocations = std::thread::scope(|scope| scope.spawn(wake_all).join().unwrap());
        event_loop.block_on(async { sleep(ms(1)).await });
        assert_eq!(wakers.try_iter().count(), 5_000);
        allocations
    });
    assert_eq!(allocations, [0; 4]);
}

#[test]
fn arming_and_cancelling_a_sleep_allocates_nothing() {
    assert_eq!(per_operation(async |n| assert!(poll_once(sleep(ms(1 + n))).await.is_none())), 0.0);
}

#[test]
fn a_timer_callback_allocates_twice_at_most() {
    assert!(per_operation(async |n| set_timeout(ms(1 + n), || {}).cancel()) <= 2.0);
}

#[test]
fn a_microtask_allocates_once_at_most() {
    assert!(per_operation(async |n| queue_microtask(move || _ = std::hint::black_box(n))) <= 1.0);
}

#[test]
fn a_post_allocates_once_at_most() {
    let post = async |n| post_task(UserVisible, move || _ = std::hint::black_box(n));
    assert!(per_operation(post) <= 1.0);
}

#[test]
fn a_post_through_the_inbox_allocates_once_and_a_share_of_a_block() {
    let event_loop = EventLoop::builder().build().unwrap();
    let handle = event_loop.handle();
    let batch = || {
        (0..1_000).for_each(|_| handle.post_task(UserVisible, || {}).unwrap());
        event_loop.run();
    };
    batch();
    let usage = measure(batch);
    assert!(usage.allocations <= 1_100, "{usage:?}");
}

#[test]
fn a_datagram_allocates_nothing() {
    let socket = frameloop::net::UdpSocket::bind("127.0.0.1:0").unwrap();
    let there_and_back = async |_| {
        socket.send_to(b"ping", socket.local_addr().unwrap()).await.unwrap();
        assert_eq!(socket.recv_from(&mut [0; 8]).await.unwrap().0, 4);
    };
    assert_eq!(per_operation(there_and_back), 0.0);
}
