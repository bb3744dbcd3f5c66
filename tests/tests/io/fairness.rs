//! Sockets beside busy work, and busy sockets beside other work.

use std::cell::Cell;
use std::io::{SeekFrom, Write};
use std::rc::Rc;
use std::time::Duration;

use frameloop::fs::File;
#[cfg(unix)]
use frameloop::net::UnixDatagram;
use frameloop::net::{TcpStream, UdpSocket};
use frameloop::performance::metrics;
use frameloop::scheduler::yield_if_needed;
use frameloop::time::{self, Instant};
use frameloop::{EventLoop, Priority, io, post_task, spawn, spawn_at, yield_now};
use frameloop_tests::support::{Log, ms, spin, virtual_loop};
use futures_lite::{AsyncBufReadExt, AsyncReadExt, AsyncSeekExt, AsyncWriteExt, future};
use tempfile::tempfile;

use crate::fixtures::{LOOPBACK, local_with_blocking_peer, read_bytes, tcp_with_blocking_peer};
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
    let step = || spin(Duration::from_micros(100));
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

/// Repeats `step` until an urgent task gets its turn. If it gets none, the error is `source`.
async fn yields(source: &'static str, mut step: impl AsyncFnMut()) -> Result<(), &'static str> {
    yield_now().await;
    let urgent = spawn_at(Priority::Input, async {});
    for _ in 0..20_000 {
        step().await;
        if urgent.is_finished() {
            return Ok(());
        }
    }
    Err(source)
}

#[test]
fn an_operation_that_never_has_to_wait_is_made_to_yield() {
    let outcomes = virtual_loop().block_on(async {
        let (mut socket, _peer) = local_with_blocking_peer();
        let (udp, mut output) = (UdpSocket::bind(LOOPBACK).unwrap(), io::stderr().unwrap());
        let address = udp.local_addr().unwrap();
        let [mut file, mut closed] = [(); 2].map(|()| File::from_std(tempfile().unwrap()));
        closed.close().await.unwrap();
        #[cfg(unix)]
        let folder = tempfile::tempdir().unwrap();
        let connect_to_nothing = || {
            #[cfg(unix)]
            return frameloop::net::UnixStream::connect(folder.path().join("missing"));
            #[cfg(not(unix))]
            TcpStream::connect(&[][..])
        };
        macro_rules! each {
            ($($operation:expr,)*) => {
                [$(yields(stringify!($operation), async || _ = $operation.await).await),*]
            };
        }
        each![
            file.flush(),
            file.read(&mut []),
            file.write(&[]),
            file.seek(SeekFrom::Start(0)),
            file.try_clone(),
            closed.flush(),
            closed.close(),
            closed.read(&mut [0]),
            closed.fill_buf(),
            closed.write(&[0]),
            closed.seek(SeekFrom::Start(0)),
            closed.metadata(),
            closed.sync_all(),
            socket.flush(),
            socket.read(&mut []),
            socket.write(&[]),
            socket.close(),
            udp.connect(address),
            TcpStream::connect(&[][..]),
            connect_to_nothing(),
            output.flush(),
            output.write(&[]),
            output.close(),
        ]
    });
    let greedy: Vec<_> = outcomes.into_iter().filter_map(Result::err).collect();
    assert!(greedy.is_empty(), "these never yielded: {greedy:#?}");
}

/// hyper flushes in every poll, so a task that serves many connections makes many idle flushes.
#[test]
fn a_thousand_idle_flushes_do_not_hold_up_a_read() {
    virtual_loop().block_on(async {
        let (mut ours, mut peer) = local_with_blocking_peer();
        peer.write_all(b"ab").unwrap();
        read_bytes::<1>(&ours).await;
        let other = spawn(async {});
        for _ in 0..1_000 {
            ours.flush().await.unwrap();
        }
        read_bytes::<1>(&ours).await;
        assert!(!other.is_finished());
    });
}

#[test]
fn a_backlog_of_tasks_is_interrupted_for_a_socket_of_a_higher_priority() {
    let delays = run(async {
        let (ours, peer) = local_with_blocking_peer();
        let (peer, count) = (Rc::new(peer), Rc::new(Cell::new(0_u8)));
        for _ in 0..200 {
            let (peer, count) = (peer.clone(), count.clone());
            post_task(Priority::Background, move || {
                count.update(|count| count + 1);
                if count.get() % 19 == 0 {
                    (&*peer).write_all(&[count.get()]).unwrap();
                }
                spin(Duration::from_micros(60));
            });
        }
        let mut delays = [0; 10];
        for delay in &mut delays {
            let [sent] = read_bytes(&ours).await;
            *delay = count.get() - sent;
        }
        delays
    });
    assert!(delays.iter().all(|&tasks| tasks <= 1), "{delays:?}");
}

#[test]
fn a_backlog_of_tasks_is_seldom_interrupted_for_a_socket_of_a_lower_priority() {
    run(async {
        let (silent, _peer) = local_with_blocking_peer();
        spawn(read_bytes::<1>(silent));
        yield_now().await;
        let (start, before) = (Instant::now(), metrics().polls);
        post_task(Priority::Background, || {});
        (0..200)
            .for_each(|_| post_task(Priority::UserBlocking, || spin(Duration::from_micros(60))));
        yield_now().await;
        // One poll is due every 500 µs and every 64 tasks, so a slow machine is allowed more.
        let (polls, due) = (metrics().polls - before, start.elapsed().as_micros() / 500 + 4);
        assert!(u128::from(polls) <= due + 2, "{polls} polls, where {due} were due");
    });
}
