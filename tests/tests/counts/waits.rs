//! The loop wakes and polls no more often than it must.

use std::cell::RefCell;
use std::rc::Rc;
use std::time::Duration;

use frameloop::frame::next_frame;
use frameloop::idle::next_idle;
use frameloop::net::UdpSocket;
use frameloop::performance::metrics;
use frameloop::time::{Instant, sleep, sleep_until};
use frameloop::{Priority, spawn_at};
use frameloop_tests::support::ms;

/// How often the loop asks the system for events while it sleeps on one timer after `before`.
fn polls_in_a_sleep(before: impl Future, milliseconds: u64) -> u64 {
    frameloop::block_on(async {
        before.await;
        let before = metrics().polls;
        sleep(ms(milliseconds)).await;
        metrics().polls - before
    })
}

#[test]
fn a_loop_asleep_on_one_two_second_timer_waits_three_times_at_most() {
    assert!(polls_in_a_sleep(async {}, 2_000) <= 3);
}

#[test]
fn finished_frames_and_idle_work_leave_no_wake_ups_behind() {
    let animation = async {
        next_frame().await;
        next_idle().await;
    };
    assert!(polls_in_a_sleep(animation, 300) <= 3);
}

/// The deadlines of these sleeps in the order that they ended, and how often the loop slept meanwhile.
fn sleeps_for(priority: Priority, delays: impl Iterator<Item = Duration>) -> (Vec<Instant>, u64) {
    frameloop::block_on(async {
        let (start, woken) = (Instant::now(), Rc::new(RefCell::new(Vec::new())));
        let sleeper = |delay| {
            let (due, woken) = (start + delay, woken.clone());
            spawn_at(priority, async move {
                sleep_until(due).await;
                woken.borrow_mut().push(due);
                Instant::now() >= due
            })
        };
        for task in delays.map(sleeper).collect::<Vec<_>>() {
            assert!(task.await.unwrap(), "a timer fired early");
        }
        (woken.take(), metrics().sleeps)
    })
}

#[test]
fn timers_that_are_close_together_share_wake_ups_and_keep_their_order() {
    let delays = (0..1_000).rev().map(|step| ms(200) + Duration::from_micros(100 * step));
    let (order, sleeps) = sleeps_for(Priority::UserVisible, delays);
    assert!(order.is_sorted());
    assert!(sleeps <= 160, "{sleeps} sleeps for 100 ms of timers");
}

/// The polls during 2,000 tasks of 20 µs at the default priority, and the milliseconds that those
/// took, beside a task that begins to wait for a socket at the first priority and has the second.
fn polls_beside_a_waiter([first, second]: [Priority; 2]) -> (u64, u64) {
    frameloop::block_on(async {
        let socket = UdpSocket::bind("127.0.0.1:0").unwrap();
        let waiter = spawn_at(first, async move { socket.recv(&mut [0]).await });
        sleep(ms(1)).await;
        waiter.set_priority(second);
        let (before, start) = (metrics().polls, Instant::now());
        for _ in 0..2_000 {
            let end = Instant::now() + Duration::from_micros(20);
            while Instant::now() < end {}
            frameloop::yield_now().await;
        }
        (metrics().polls - before, start.elapsed().as_millis() as u64)
    })
}

#[test]
fn sockets_are_polled_as_often_as_their_waiters_could_matter() {
    let (polls, _) = polls_beside_a_waiter([Priority::Input; 2]);
    assert!(polls >= 990, "an urgent waiter: {polls}");
    let (polls, _) = polls_beside_a_waiter([Priority::Background, Priority::Input]);
    assert!(polls >= 490, "a waiter that was raised: {polls}");
    let (polls, milliseconds) = polls_beside_a_waiter([Priority::UserVisible; 2]);
    assert!((60..=2 * milliseconds + 40).contains(&polls), "{polls} in {milliseconds} ms");
}
