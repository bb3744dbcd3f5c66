//! Urgent work waits for about one task, and for one hop.

use std::cell::Cell;
use std::rc::Rc;
use std::sync::mpsc;
use std::thread;

use frameloop::Priority::{Background, Input, UserVisible};
use frameloop::frame::request_animation_frame;
use frameloop::scheduler::should_yield;
use frameloop::time::{advance, sleep};
use frameloop::{Handle, post_task, spawn, spawn_at, yield_now};
use frameloop_tests::support::{Log, ms, trace, virtual_loop};
use futures_lite::AsyncReadExt;

use crate::rig::{Peer, on_another_thread, real_loop, timeline};

fn backlog(count: u32) {
    (0..count).for_each(|_| post_task(UserVisible, || advance(ms(1))));
}

#[test]
fn a_timer_wakes_its_future_in_one_hop_at_that_futures_priority() {
    let order = timeline(|t| {
        for (priority, name) in [(Input, "input"), (Background, "background")] {
            let woken = t.marks(name);
            spawn_at(priority, async move {
                sleep(ms(3)).await;
                woken();
            });
        }
        post_task(Background, || backlog(10));
    });
    assert_eq!(order, ["input@3", "background@10"]);
}

#[test]
fn a_post_from_another_thread_runs_right_after_the_current_task() {
    let (sender, receiver) = mpsc::channel();
    trace(|_| {
        let (handle, urgent) = (Handle::current(), sender.clone());
        post_task(UserVisible, move || {
            on_another_thread(|| handle.post_task(Input, move || urgent.send("input").unwrap()))
                .unwrap();
        });
        post_task(UserVisible, move || sender.send("backlog").unwrap());
    });
    assert_eq!(receiver.iter().collect::<Vec<_>>(), ["input", "backlog"]);
}

/// Inside a loop, starts an `Input` task that logs a byte's arrival, and returns who can send it.
async fn waiting_reader(log: &Log) -> Peer {
    let ((peer, mut stream), read) = (Peer::connect(), log.says("read"));
    spawn_at(Input, async move {
        stream.read_exact(&mut [0]).await.unwrap();
        read();
    });
    yield_now().await;
    peer
}

#[test]
fn a_busy_loop_polls_sockets_by_elapsed_time_not_by_task_count() {
    let log = Log::default();
    real_loop().block_on(async {
        let peer = waiting_reader(&log).await;
        peer.send(b"x");
        // One slow task, which is all that the socket should have to wait for.
        thread::sleep(ms(1));
        post_task(UserVisible, log.says("next task"));
        yield_now().await;
    });
    assert_eq!(log.take(), ["read", "next task"]);
}

#[test]
fn should_yield_notices_a_socket_without_running_its_task() {
    let log = Log::default();
    virtual_loop().block_on(async {
        let peer = waiting_reader(&log).await;
        log.push(should_yield().to_string());
        peer.send(b"x");
        advance(ms(1));
        log.push(should_yield().to_string());
        yield_now().await;
    });
    assert_eq!(log.take(), ["false", "true", "read"]);
}

#[test]
fn should_yield_notices_only_a_more_urgent_post() {
    virtual_loop().block_on(async {
        let handle = Handle::current();
        for (priority, expected) in [(Background, false), (UserVisible, false), (Input, true)] {
            on_another_thread(|| handle.post_task(priority, || {})).unwrap();
            advance(ms(1));
            assert_eq!(should_yield(), expected, "{priority:?}");
        }
    });
}

#[test]
fn should_yield_notices_an_urgent_timer_and_a_due_frame() {
    fn work_until_told() {
        while !should_yield() {
            advance(ms(1));
        }
    }
    let order = timeline(|t| {
        let t = t.clone();
        spawn_at(Input, async { sleep(ms(2)).await });
        spawn(async move {
            work_until_told();
            t.mark("for the timer");
            sleep(ms(15)).await;
            request_animation_frame(|_| {});
            work_until_told();
            t.mark("for the frame");
        });
    });
    assert_eq!(order, ["for the timer@2", "for the frame@20"]);
}

#[test]
fn a_socket_that_is_always_ready_is_made_to_yield() {
    const BYTES: usize = 2_000;
    virtual_loop().block_on(async {
        let ((peer, mut stream), other_ran) = (Peer::connect(), Rc::new(Cell::new(false)));
        peer.send(&[0; BYTES]);
        stream.read_exact(&mut [0]).await.unwrap();
        let flag = other_ran.clone();
        post_task(UserVisible, move || flag.set(true));
        for _ in 1..BYTES {
            stream.read_exact(&mut [0]).await.unwrap();
        }
        assert!(other_ran.get());
    });
}

#[test]
fn a_foreign_block_on_does_not_inherit_a_spent_budget() {
    real_loop().block_on(async {
        let (peer, mut stream) = Peer::connect();
        peer.send(&[7; 1_001]);
        stream.read_exact(&mut [0]).await.unwrap();
        futures_lite::future::block_on(async {
            for _ in 0..1_000 {
                let mut byte = [0];
                stream.read_exact(&mut byte).await.unwrap();
                assert_eq!(byte, [7]);
            }
        });
    });
}
