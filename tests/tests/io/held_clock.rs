//! `time::hold_clock`.

use std::thread;
use std::time::Duration;

use frameloop::time::{self, Instant, hold_clock};
use frameloop::{EventLoop, Priority, offload, spawn};
use frameloop_tests::support::{Log, ms, virtual_loop};
use futures_lite::future;

use crate::subprocess::{self, Subprocess};

fn logged_within_a_few_turns(event_loop: &EventLoop, log: &Log) -> Vec<String> {
    for _ in 0..5 {
        event_loop.turn(ms(2));
    }
    log.take()
}

#[test]
fn a_timeout_around_a_real_thread_does_not_fire() {
    let ((ask, questions), (answer, answers)) =
        (async_channel::bounded(1), async_channel::bounded(1));
    thread::spawn(move || {
        while let Ok(number) = questions.recv_blocking() {
            answer.send_blocking(number).unwrap();
        }
    });
    virtual_loop().block_on(async {
        let start = Instant::now();
        for number in 0..200 {
            ask.try_send(number).unwrap();
            assert_eq!(time::timeout(ms(1), hold_clock(answers.recv())).await, Ok(Ok(number)));
        }
        assert_eq!(start.elapsed(), Duration::ZERO);
    });
}

#[test]
fn an_offloaded_future_holds_the_clock_too() {
    let (event_loop, log) = (virtual_loop(), Log::default());
    let ((started, has_started), (release, released)) =
        (async_channel::bounded(1), async_channel::bounded(1));
    let wait = hold_clock(async move {
        started.try_send(()).unwrap();
        released.recv().await.unwrap()
    });
    let theirs = log.clone();
    let waiter = event_loop.enter(|| offload(Priority::default(), wait));
    event_loop.block_on(has_started.recv()).unwrap();
    event_loop.enter(|| time::set_timeout(ms(1), move || theirs.push("timer")));
    for _ in 0..20 {
        assert!(logged_within_a_few_turns(&event_loop, &log).is_empty());
    }
    release.try_send(()).unwrap();
    event_loop.run();
    assert!(waiter.is_finished());
    assert_eq!(log.take(), ["timer"]);
}

#[test]
fn the_clock_goes_on_once_the_last_hold_has_ended_or_been_dropped() {
    let (event_loop, log) = (virtual_loop(), Log::default());
    let (release, released) = async_channel::bounded(1);
    let endless = event_loop.enter(|| {
        time::set_timeout(ms(1), log.says("timer"));
        spawn(async move {
            let mut held = std::pin::pin!(hold_clock(released.recv()));
            (&mut held).await.unwrap();
            future::pending::<()>().await;
        });
        spawn(hold_clock(future::pending::<()>()))
    });
    assert_eq!(logged_within_a_few_turns(&event_loop, &log), [""; 0]);
    endless.abort();
    assert_eq!(logged_within_a_few_turns(&event_loop, &log), [""; 0]);
    release.try_send(()).unwrap();
    assert_eq!(logged_within_a_few_turns(&event_loop, &log), ["timer"]);
}

#[test]
fn a_hold_goes_with_its_future_to_another_loop_or_thread() {
    let (loops, log) = ([virtual_loop(), virtual_loop()], Log::default());
    let mut held = hold_clock(future::pending::<()>());
    for (event_loop, name) in loops.iter().zip(["first", "second"]) {
        event_loop.enter(|| time::set_timeout(ms(1), log.says(name)));
        event_loop.block_on(future::poll_once(&mut held));
    }
    assert_eq!(logged_within_a_few_turns(&loops[0], &log), ["first"]);
    assert_eq!(logged_within_a_few_turns(&loops[1], &log), [""; 0]);
    thread::spawn(|| drop(held)).join().unwrap();
    assert_eq!(logged_within_a_few_turns(&loops[1], &log), ["second"]);
}

#[test]
fn time_can_still_be_advanced_by_hand() {
    virtual_loop().block_on(async {
        let limited = spawn(time::timeout(ms(5), hold_clock(future::pending::<()>())));
        frameloop::yield_now().await;
        time::advance(ms(5));
        assert!(limited.await.unwrap().is_err());
    });
}

#[test]
fn real_time_is_not_held() {
    assert!(
        frameloop::block_on(time::timeout(ms(1), hold_clock(future::pending::<()>()))).is_err()
    );
}

#[test]
fn by_default_a_loop_that_seems_stuck_lists_its_tasks_and_goes_on_waiting() {
    let mut child = Subprocess::start(&mut subprocess::command(|| {
        let (sender, receiver) = async_channel::bounded(1);
        std::thread::spawn(move || sender.send_blocking(std::io::stdin().lines().count()));
        let event_loop = frameloop::EventLoop::builder().virtual_time().build().unwrap();
        event_loop.block_on(receiver.recv()).unwrap();
    }));
    assert!(child.next_report().contains("has no deadline left"));
    assert!(child.next_report().starts_with("live tasks: 1,"));
    drop(child.take_stdin());
    child.expect_success();
}
