//! A wake queues a task at the future's own priority, from any thread.

use std::cell::{Cell, RefCell};
use std::future::poll_fn;
use std::rc::Rc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::task::Poll;
use std::thread;
use std::time::Duration;

use frameloop::Priority::{Background, Input, UserVisible};
use frameloop::frame::next_frame;
use frameloop::time::{advance, set_timeout};
use frameloop::{post_task, queue_microtask, spawn, spawn_at, yield_now};
use frameloop_tests::support::{Log, ms, trace, virtual_loop};
use futures_lite::{AsyncReadExt, StreamExt};
use futures_util::stream::FuturesUnordered;

use crate::rig::{Drops, Gate, Peer, on_another_thread, own_waker, real_loop, timeline};

#[test]
fn a_wake_is_a_task_at_the_futures_own_priority() {
    let order = trace(|log| {
        let (gate, woken, log) = (Gate::default(), log.says("woken"), log.clone());
        let open = gate.opener();
        spawn_at(Background, async move {
            post_task(Input, move || {
                open();
                queue_microtask(log.says("microtask"));
                post_task(UserVisible, log.says("default"));
                log.push("waker");
            });
            gate.opened().await;
            woken();
        });
    });
    assert_eq!(order, ["waker", "microtask", "default", "woken"]);
}

#[test]
fn many_wakes_before_a_poll_give_one_poll() {
    let (event_loop, polls) = (virtual_loop(), Rc::new(Cell::new(0)));
    let counted = polls.clone();
    event_loop.block_on(async {
        spawn(poll_fn(move |cx| {
            if counted.replace(counted.get() + 1) == 0 {
                (0..100).for_each(|_| cx.waker().wake_by_ref());
                let waker = cx.waker();
                on_another_thread(|| (0..100).for_each(|_| waker.wake_by_ref()));
            }
            Poll::<()>::Pending
        }));
        frameloop::time::sleep(ms(1)).await;
    });
    assert_eq!(polls.get(), 2);
}

#[test]
fn an_old_waker_follows_a_priority_change() {
    let (event_loop, log, gate) = (virtual_loop(), Log::default(), Gate::default());
    let (opened, woken) = (gate.clone().opened(), log.says("woken"));
    let task = event_loop.enter(|| {
        spawn_at(Background, async move {
            opened.await;
            woken();
        })
    });
    event_loop.turn(Duration::ZERO);
    event_loop.enter(|| {
        task.set_priority(Input);
        post_task(UserVisible, log.says("default"));
        gate.open();
    });
    event_loop.run();
    assert_eq!(log.take(), ["woken", "default"]);
}

#[test]
fn a_finished_tasks_waker_does_not_run_a_timer_that_took_its_place() {
    let order = timeline(|t| {
        let timer = t.marks("timer");
        spawn(async move {
            let stale = spawn(own_waker()).await.unwrap();
            set_timeout(ms(10), timer);
            stale.wake_by_ref();
            on_another_thread(|| stale.wake());
        });
    });
    assert_eq!(order, ["timer@10"]);
}

#[test]
fn four_threads_share_a_waker_and_the_task_stays_on_the_loops_thread() {
    const WAKES: usize = 10_000;
    let (event_loop, home, sent) = (real_loop(), thread::current().id(), AtomicUsize::new(0));
    thread::scope(|scope| {
        event_loop.block_on(async {
            let waker = own_waker().await;
            for _ in 0..4 {
                let (waker, sent) = (waker.clone(), &sent);
                scope.spawn(move || {
                    for _ in 0..WAKES {
                        let clone = waker.clone();
                        sent.fetch_add(1, Ordering::SeqCst);
                        clone.wake();
                    }
                });
            }
            poll_fn(|_| {
                assert_eq!(thread::current().id(), home);
                let is_done = sent.load(Ordering::SeqCst) == 4 * WAKES;
                if is_done { Poll::Ready(()) } else { Poll::Pending }
            })
            .await;
        });
    });
}

#[test]
fn releasing_the_last_waker_elsewhere_leaves_the_future_to_its_own_thread() {
    let (event_loop, drops) = (real_loop(), Drops::default());
    let (guard, slot) = (drops.guard("future"), Rc::new(RefCell::new(None)));
    let published = slot.clone();
    event_loop.block_on(async {
        spawn(async move {
            published.replace(Some(own_waker().await));
            crate::rig::hold(guard).await;
        });
        yield_now().await;
    });
    let waker = slot.take().unwrap();
    on_another_thread(|| drop(waker));
    drop(event_loop);
    assert_eq!(drops.on_this_thread(), ["future"]);
}

#[test]
fn no_wake_is_lost_as_the_loop_falls_asleep() {
    const ROUNDS: u32 = 2_000;
    let (ask, asked) = std::sync::mpsc::channel();
    let (answer, answers) = async_channel::unbounded();
    let echo = thread::spawn(move || asked.iter().for_each(|n| answer.send_blocking(n).unwrap()));
    real_loop().block_on(async move {
        for round in 0..ROUNDS {
            // A local wake just before each sleep must not leave the loop deaf to the remote one.
            spawn(async {}).await.unwrap();
            ask.send(round).unwrap();
            assert_eq!(answers.recv().await, Ok(round));
        }
    });
    echo.join().unwrap();
}

#[test]
fn a_future_that_keeps_waking_itself_lets_a_timer_and_a_socket_through() {
    real_loop().block_on(async {
        let (timer, socket) = (Gate::default(), Gate::default());
        let (peer, mut stream) = Peer::connect();
        let open = socket.opener();
        spawn(async move {
            stream.read_exact(&mut [0]).await.unwrap();
            open();
        });
        yield_now().await;
        set_timeout(ms(1), timer.opener());
        peer.send(b"x");
        while !(timer.is_open() && socket.is_open()) {
            futures_lite::future::yield_now().await;
        }
    });
}

#[test]
fn frames_continue_beside_a_thousand_self_waking_children() {
    let order = timeline(|t| {
        let (stop, t) = (Gate::default(), t.clone());
        let child = |stop: Gate| async move {
            while !stop.is_open() {
                advance(Duration::from_micros(1));
                yield_now().await;
            }
        };
        let children: FuturesUnordered<_> = (0..1_000).map(|_| child(stop.clone())).collect();
        spawn(children.count());
        spawn(async move {
            for _ in 0..3 {
                let frame = next_frame().await;
                assert_eq!(frame.missed(), 0);
                t.mark(t.millis(frame.timestamp()));
            }
            stop.open();
        });
    });
    let ticks: Vec<_> = order.iter().map(|line| line.split('@').next().unwrap()).collect();
    assert_eq!(ticks, ["20", "40", "60"]);
}

#[test]
fn a_large_future_is_spawned_on_an_ordinary_stack() {
    let spawner = thread::Builder::new().stack_size(2 << 20).spawn(|| {
        frameloop::block_on(async {
            let ballast = [1_u8; 256 << 10];
            let task = spawn(async move {
                yield_now().await;
                std::hint::black_box(&ballast).len()
            });
            task.await
        })
    });
    assert_eq!(spawner.unwrap().join().unwrap(), Ok(256 << 10));
}
