//! Sockets beside busy work, and busy sockets beside other work.

use std::cell::Cell;
use std::io::Write;
use std::rc::Rc;
use std::time::Duration;

#[cfg(unix)]
use frameloop::net::UnixDatagram;
use frameloop::performance::metrics;
use frameloop::scheduler::yield_if_needed;
use frameloop::time::{self, Instant};
use frameloop::{EventLoop, Priority, spawn, spawn_at, yield_now};
use frameloop_tests::support::{Log, ms, virtual_loop};
use futures_lite::{AsyncWriteExt, future};

use crate::fixtures::{local_with_blocking_peer, read_bytes, tcp_with_blocking_peer};
use crate::real_time::{self, run};

/// Ten sliced jobs take steps, and every seventh step sends a key to a reader at `Input`. Returns
/// the most steps that began between a key being sent and being read.
fn most_steps_before_a_key_is_read(event_loop: &EventLoop, step: fn()) -> u32 {
    let (keys, keyboard) = local_with_blocking_peer();
    let (keyboard, steps) = (Rc::new(keyboard), Rc::new(Cell::new(0_u32)));
    event_loop.block_on(async {
        for _ in 0..10 {
            let (keyboard, steps) = (keyboard.clone(), steps.clone());
            spawn_at(Priority::Background, async move {
                loop {
                    steps.set(steps.get() + 1);
                    if steps.get() % 7 == 0 {
                        // The reader has gone once it has had its fill.
                        let _ = (&*keyboard).write_all(&steps.get().to_le_bytes());
                    }
                    step();
                    yield_if_needed().await;
                }
            });
        }
        let reader = spawn_at(Priority::Input, async move {
            let mut most = 0;
            for _ in 0..50 {
                let sent_at = u32::from_le_bytes(read_bytes(&keys).await);
                most = most.max(steps.get() - sent_at);
            }
            most
        });
        reader.await.unwrap()
    })
}

#[test]
fn urgent_input_interrupts_a_slice_at_its_next_step_on_virtual_time() {
    let step = || time::advance(Duration::from_micros(100));
    assert_eq!(most_steps_before_a_key_is_read(&virtual_loop(), step), 0);
}

#[test]
fn urgent_input_interrupts_a_slice_within_a_step_on_real_time() {
    // A slow machine only makes the steps longer, and so the count smaller.
    let step = || {
        let start = std::time::Instant::now();
        while start.elapsed() < Duration::from_micros(100) {}
    };
    let steps = most_steps_before_a_key_is_read(&real_time::builder().build().unwrap(), step);
    assert!(steps <= 1, "a key waited for {steps} steps");
}

#[test]
fn ready_sockets_wake_their_tasks_in_order_of_priority() {
    let (event_loop, log) = (virtual_loop(), Log::default());
    let peers = [Priority::Background, Priority::Input, Priority::UserVisible].map(|priority| {
        let ((ours, peer), done) = (local_with_blocking_peer(), log.says(&format!("{priority:?}")));
        let read = async move {
            read_bytes::<1>(ours).await;
            done();
        };
        event_loop.enter(|| spawn_at(priority, read));
        peer
    });
    event_loop.block_on(time::sleep(ms(1)));
    peers.iter().for_each(|mut peer| peer.write_all(b"x").unwrap());
    event_loop.run();
    assert_eq!(log.take(), ["Input", "UserVisible", "Background"]);
}

#[test]
fn a_task_that_keeps_waking_itself_lets_a_socket_and_a_timer_through() {
    run(async {
        let (ours, mut peer) = tcp_with_blocking_peer();
        let (reader, timer) = (spawn(read_bytes(ours)), spawn(time::sleep(ms(2))));
        yield_now().await;
        peer.write_all(b"x").unwrap();
        while !(reader.is_finished() && timer.is_finished()) {
            yield_now().await;
        }
        assert_eq!(&reader.await.unwrap(), b"x");
    });
}

#[test]
#[cfg(unix)]
fn a_flood_of_datagrams_does_not_stop_a_timer() {
    virtual_loop().block_on(async {
        let (sender, receiver) = UnixDatagram::pair().unwrap();
        // Neither call ever has to wait, and a hundred rounds take one period of the timer.
        let flood = spawn(async move {
            for _ in 0..2000 {
                sender.send(b"x").await.unwrap();
                receiver.recv(&mut [0]).await.unwrap();
                time::advance(Duration::from_micros(100));
            }
        });
        let (start, mut interval) = (Instant::now(), time::interval(ms(10)));
        for _ in 0..15 {
            interval.tick().await;
        }
        assert!(start.elapsed() < ms(160), "15 ticks took {:?}", start.elapsed());
        assert!(!flood.is_finished());
    });
}

#[test]
fn a_stream_that_is_always_ready_is_made_to_yield() {
    run(async {
        let (ours, mut peer) = local_with_blocking_peer();
        peer.write_all(&[0; 1000]).unwrap();
        let other = spawn(async {});
        let mut reads = 0;
        while !other.is_finished() {
            read_bytes::<1>(&ours).await;
            reads += 1;
            assert!(reads <= 33, "one task made {reads} reads in a row");
        }
    });
}

#[test]
fn a_foreign_block_on_inside_a_task_is_not_held_to_the_limit_for_ever() {
    run(async {
        let (mut ours, mut peer) = local_with_blocking_peer();
        peer.write_all(&[1; 1000]).unwrap();
        let sum = future::block_on(async {
            let mut sum = 0;
            for _ in 0..1000 {
                sum += u32::from(read_bytes::<1>(&ours).await[0]);
            }
            ours.close().await.unwrap();
            sum
        });
        assert_eq!(sum, 1000);
    });
}

#[test]
fn silent_and_unread_sockets_let_the_loop_sleep() {
    run(async {
        let [(silent, _peer), (unread, mut talker)] = [(); 2].map(|()| local_with_blocking_peer());
        spawn(read_bytes::<1>(silent));
        talker.write_all(b"ab").unwrap();
        read_bytes::<1>(&unread).await;

        let before = metrics().polls;
        time::sleep(ms(50)).await;
        let polls = metrics().polls - before;
        assert!(polls <= 10, "the loop polled {polls} times in one sleep");
    });
}
