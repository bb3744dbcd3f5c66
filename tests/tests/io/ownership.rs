//! Sockets that move between threads and loops, and descriptors that are closed or reused.

use std::cell::Cell;
use std::future::poll_fn;
use std::io::Write;
#[cfg(unix)]
use std::os::fd::{AsFd, AsRawFd};
use std::pin::pin;
use std::rc::Rc;
use std::thread;
use std::time::Duration;

#[cfg(unix)]
use frameloop::net::UnixStream;
use frameloop::worker::{Port, Worker};
use frameloop::{spawn, time, yield_now};
use frameloop_tests::support::{ms, virtual_loop};
use futures_lite::{AsyncReadExt, StreamExt, future};

use crate::fixtures::{
    abandon_a_read, assert_ended, assert_mentions, read_bytes, tcp_with_blocking_peer,
};
#[cfg(unix)]
use crate::fixtures::{is_readable_within, unix_with_blocking_peer};
use crate::real_time::{self, run};
use crate::subprocess;

#[test]
fn a_socket_dropped_on_another_thread_is_closed() {
    run(async {
        let (ours, peer) = tcp_with_blocking_peer();
        abandon_a_read(&ours).await;
        thread::spawn(move || drop(ours)).join().unwrap();
        assert_ended(peer);
    });
}

#[test]
fn dropping_the_loop_closes_the_sockets_of_its_tasks() {
    let (ours, peer) = tcp_with_blocking_peer();
    run(async {
        spawn(read_bytes::<1>(ours));
        yield_now().await;
    });
    assert_ended(peer);
}

#[test]
fn polling_outside_a_loop_fails_clearly_and_loses_nothing() {
    let (mut ours, mut peer) = tcp_with_blocking_peer();
    peer.write_all(b"x").unwrap();
    assert_mentions(future::block_on(ours.read(&mut [0])).unwrap_err(), "outside any loop");
    assert_eq!(&run(read_bytes(ours)), b"x");
}

#[test]
fn polling_in_a_second_loop_fails_clearly_and_loses_nothing() {
    run(async {
        let (ours, mut peer) = tcp_with_blocking_peer();
        abandon_a_read(&ours).await;
        peer.write_all(b"x").unwrap();
        let elsewhere = || run((&ours).read(&mut [0])).unwrap_err();
        let error = thread::scope(|scope| scope.spawn(elsewhere).join().unwrap());
        assert_mentions(error, "first polled");
        assert_eq!(&read_bytes(ours).await, b"x");
    });
}

#[test]
fn a_socket_outlives_its_loop_and_is_woken_in_later_ones() {
    let (ours, peer) = tcp_with_blocking_peer();
    for round in 0..3 {
        run(async {
            abandon_a_read(&ours).await;
            (&peer).write_all(&[round]).unwrap();
            assert_eq!(read_bytes(&ours).await, [round]);
        });
    }
}

#[test]
#[cfg(unix)]
fn a_socket_in_use_moves_to_a_worker_by_way_of_std() {
    run(async {
        let (ours, mut peer) = unix_with_blocking_peer();
        abandon_a_read(&ours).await;
        let moved = UnixStream::from_std(ours.into_std()).unwrap();
        let read = |port: Port<[u8; 1], ()>| async move {
            port.post_message(read_bytes(moved).await).unwrap();
        };
        let (_worker, mut port) = Worker::builder("reader").spawn(read).unwrap();
        peer.write_all(b"x").unwrap();
        assert_eq!(port.next().await, Some(*b"x"));
    });
}

#[test]
#[cfg(unix)]
fn a_dropped_socket_wakes_nothing_though_a_duplicate_stays_open() {
    let event_loop = real_time::builder().build().unwrap();
    let (ours, mut peer) = unix_with_blocking_peer();
    let duplicate = ours.as_fd().try_clone_to_owned().unwrap();
    event_loop.block_on(abandon_a_read(&ours));
    drop(ours);
    event_loop.turn(Duration::ZERO);

    peer.write_all(b"x").unwrap();
    assert!(is_readable_within(duplicate.as_fd(), Duration::ZERO));
    assert!(!is_readable_within(event_loop.descriptor(), Duration::ZERO));
}

#[test]
#[cfg(unix)]
fn a_reused_descriptor_number_hears_nothing_meant_for_its_last_owner() {
    // Alone, so that no other test takes the number.
    subprocess::run_alone(|| {
        virtual_loop().block_on(async {
            let (old, mut old_peer) = unix_with_blocking_peer();
            let number = old.as_fd().as_raw_fd();
            abandon_a_read(&old).await;
            old_peer.write_all(b"old").unwrap();
            let _duplicate_at_another_number = old.as_fd().try_clone_to_owned().unwrap();
            drop(old);

            let (new, mut new_peer) = unix_with_blocking_peer();
            assert_eq!(new.as_fd().as_raw_fd(), number);
            let polls = Rc::new(Cell::new(0));
            let counted = polls.clone();
            let reader = spawn(async move {
                let mut read = pin!(read_bytes(new));
                poll_fn(|cx| {
                    counted.set(counted.get() + 1);
                    read.as_mut().poll(cx)
                })
                .await
            });
            time::sleep(ms(1)).await;
            old_peer.write_all(b"old").unwrap();
            time::sleep(ms(1)).await;
            assert_eq!(polls.get(), 1);

            new_peer.write_all(b"new").unwrap();
            assert_eq!(&reader.await.unwrap(), b"new");
        });
    });
}
