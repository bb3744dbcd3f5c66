//! tokio's `pause` and `resume` on a loop that was built on real time.

use std::time::Duration;

use frameloop::Priority::{self, UserVisible};
use frameloop::frame::{ExternalVsync, next_frame};
use frameloop::net::UdpSocket;
use frameloop::time::{self, Instant};
use frameloop::worker::{Port, Worker};
use frameloop::{Handle, performance};
use frameloop_tests::support::{HOUR, after_a_moment, ms, spin};
use futures_lite::{StreamExt, future};

use crate::{real_builder, real_loop};

/// Pauses the clock, and lets the loop notice.
async fn pause() {
    tokio::time::pause();
    frameloop::yield_now().await;
}

#[test]
fn tokios_pause_advance_and_resume_move_our_clock() {
    real_loop().block_on(async {
        tokio::time::pause();
        frameloop::yield_now().await;
        let start = Instant::now();
        tokio::time::advance(ms(60_000)).await;
        assert_eq!(start.elapsed(), ms(60_000));
        assert!(tokio::time::timeout(ms(5_000), time::sleep(ms(1_000))).await.is_ok());
        assert!(time::timeout(ms(5_000), tokio::time::sleep(ms(1_000))).await.is_ok());
        tokio::time::resume();
        let real = std::time::Instant::now();
        time::sleep(ms(20)).await;
        assert!(real.elapsed() >= ms(19) && start.elapsed() >= ms(62_020));
    });
}

#[test]
fn frames_start_at_their_ticks_after_tokios_pause_and_resume() {
    real_loop().block_on(async {
        tokio::time::pause();
        time::sleep(ms(2_000)).await;
        for _ in 0..3 {
            let tick = next_frame().await.timestamp();
            assert_eq!(Instant::now(), tick);
        }
        tokio::time::resume();
        for _ in 0..3 {
            let tick = next_frame().await.timestamp();
            assert!(Instant::now() >= tick);
        }
    });
}

#[test]
fn an_offloaded_future_follows_a_pause_that_comes_after_the_first_job() {
    real_loop().block_on(async {
        frameloop::spawn_blocking(|| {}).await.unwrap();
        tokio::time::pause();
        frameloop::yield_now().await;
        tokio::time::advance(ms(3_600_000)).await;
        let theirs = frameloop::offload(UserVisible, async { tokio::time::Instant::now() });
        assert_eq!(theirs.await, Ok(tokio::time::Instant::now()));
    });
}

#[test]
fn work_on_a_pool_holds_a_clock_that_was_paused_in_the_same_poll() {
    let slow = || std::thread::sleep(ms(50));
    let wins = |start: &dyn Fn() -> frameloop::JoinHandle<()>| {
        real_loop().block_on(async {
            tokio::time::pause();
            time::timeout(ms(60_000), start()).await.is_ok()
        })
    };
    let job = wins(&|| frameloop::spawn_blocking(slow));
    let future = wins(&|| frameloop::offload(UserVisible, async move { slow() }));
    assert_eq!((job, future), (true, true));
}

#[test]
fn a_job_that_started_before_a_pause_holds_the_clock() {
    real_loop().block_on(async {
        let job = frameloop::spawn_blocking(|| std::thread::sleep(ms(50)));
        tokio::time::pause();
        assert!(time::timeout(ms(60_000), job).await.is_ok());
    });
}

/// Sleeps for 20 ms. Returns the time before and after.
async fn nap() -> [Instant; 2] {
    let before = Instant::now();
    time::sleep(ms(20)).await;
    [before, Instant::now()]
}

#[test]
fn an_offloaded_future_follows_the_loops_clock_after_a_resume() {
    for is_offloaded_first in [false, true] {
        real_loop().block_on(async {
            let (go, gone) = async_channel::bounded(1);
            let start = || {
                let gone = gone.clone();
                frameloop::offload(UserVisible, async move {
                    gone.recv().await.unwrap();
                    let before = Instant::now();
                    std::thread::sleep(ms(5));
                    (before, nap().await)
                })
            };
            tokio::time::pause();
            let early = is_offloaded_first.then(start);
            time::sleep(HOUR).await;
            tokio::time::resume();
            frameloop::yield_now().await;
            let sent = Instant::now();
            go.send(()).await.unwrap();
            let (woke, [before, after]) = early.unwrap_or_else(start).await.unwrap();
            assert!(sent <= woke && after <= Instant::now(), "it is on another clock");
            assert!(before - woke >= ms(5), "its clock stood still");
            assert!(after - before >= ms(20), "it slept for {:?}", after - before);
        });
    }
}

#[test]
fn a_future_that_was_offloaded_before_a_pause_follows_it() {
    real_loop().block_on(async {
        let (go, gone) = async_channel::bounded(1);
        let (started, has_started) = async_channel::bounded(1);
        let napper = frameloop::offload(UserVisible, async move {
            started.send(()).await.unwrap();
            gone.recv().await.unwrap();
            // A poll that is under way at the pause keeps to real time, so this one ends here.
            futures_lite::future::yield_now().await;
            nap().await
        });
        has_started.recv().await.unwrap();
        tokio::time::pause();
        time::sleep(HOUR).await;
        let sent = Instant::now();
        go.send(()).await.unwrap();
        let [before, after] = napper.await.unwrap();
        assert_eq!(before, sent);
        assert_eq!(after - before, ms(20));
    });
}

#[test]
fn sleeps_are_exact_after_a_pause() {
    real_loop().block_on(async {
        pause().await;
        for time in [ms(10), Duration::from_micros(10_037), Duration::from_micros(300)].repeat(30) {
            let start = Instant::now();
            time::sleep(time).await;
            assert_eq!(start.elapsed(), time);
        }
    });
}

#[test]
fn a_frame_does_not_overtake_an_earlier_timer_after_a_pause() {
    real_loop().block_on(async {
        next_frame().await;
        pause().await;
        next_frame().await;
        let frame = next_frame().await;
        let due = frame.timestamp() + frame.interval() - Duration::from_micros(20);
        let timer = frameloop::spawn_at(Priority::Input, time::sleep_until(due));
        next_frame().await;
        assert!(timer.is_finished());
    });
}

#[test]
fn a_hold_counts_whether_it_begins_before_a_pause_or_in_the_same_poll() {
    for is_held_first in [false, true] {
        real_loop().block_on(async {
            let (sender, replies) = async_channel::bounded(1);
            let mut reply = std::pin::pin!(time::hold_clock(replies.recv()));
            if is_held_first {
                assert!(future::poll_once(&mut reply).await.is_none());
            }
            tokio::time::pause();
            after_a_moment(move || _ = sender.send_blocking(()));
            let task = frameloop::spawn(time::sleep(HOUR));
            // The hold must be in force without another poll of its future.
            let reply = async { if is_held_first { replies.recv().await } else { reply.await } };
            assert_eq!((reply.await, task.is_finished()), (Ok(()), false));
        });
    }
}

#[test]
fn a_socket_that_is_read_in_the_same_poll_as_a_pause_is_waited_for() {
    real_loop().block_on(async {
        let ours = UdpSocket::bind("127.0.0.1:0").unwrap();
        let (theirs, address) = (std::net::UdpSocket::bind("127.0.0.1:0"), ours.local_addr());
        tokio::time::pause();
        after_a_moment(move || _ = theirs.unwrap().send_to(b"x", address.unwrap()));
        assert!(time::timeout(HOUR, ours.recv_from(&mut [0])).await.is_ok());
    });
}

/// Starts a worker that sleeps for each time that it is sent, and then sends it back.
fn sleeping_worker() -> (Worker<()>, Port<Duration, Duration>) {
    let work = async |mut port: Port<Duration, Duration>| {
        while let Some(time) = port.next().await {
            time::sleep(time).await;
            _ = port.send(time).await;
        }
    };
    Worker::builder("sleeper").spawn(work).unwrap()
}

#[test]
fn a_worker_that_starts_in_the_same_poll_as_a_pause_shares_the_clock() {
    real_loop().block_on(async {
        tokio::time::pause();
        let (_worker, mut port) = sleeping_worker();
        port.post_message(HOUR).unwrap();
        assert_eq!(time::timeout(2 * HOUR, port.next()).await, Ok(Some(HOUR)));
    });
}

#[test]
fn a_worker_keeps_the_real_pace_from_a_resume_on() {
    // A worker that waits for the clock to jump goes on alone after a second, at the earliest.
    let is_prompt = |_| {
        real_loop().block_on(async {
            pause().await;
            let (_worker, mut port) = sleeping_worker();
            time::sleep(HOUR).await;
            tokio::time::resume();
            port.post_message(ms(1)).unwrap();
            time::timeout(ms(800), port.next()).await.is_ok()
        })
    };
    assert!((0..5).any(is_prompt));
}

#[test]
fn times_from_other_threads_are_on_the_loops_clock_after_a_resume() {
    real_builder().record_wait_times().build().unwrap().block_on(async {
        pause().await;
        time::sleep(HOUR).await;
        tokio::time::resume();
        frameloop::yield_now().await;
        let (vsync, handle) = (ExternalVsync::install(|_| {}), Handle::current());
        let (mut frame, before) = (next_frame(), Instant::now());
        assert!(future::poll_once(&mut frame).await.is_none());
        let ticker = vsync.clone();
        let theirs = std::thread::spawn(move || {
            handle.post_task(Priority::Input, || {}).unwrap();
            ticker.tick();
        });
        theirs.join().unwrap();
        let is_current = frame.await.timestamp() >= before;
        let waits = performance::metrics().wait_times(Priority::Input).unwrap().sum();
        assert_eq!((is_current, waits <= before.elapsed()), (true, true));
    });
}

#[test]
fn the_watchdog_does_not_add_up_tasks_that_begin_at_one_paused_time() {
    let (report, reports) = std::sync::mpsc::channel();
    let builder = real_builder().watchdog(ms(100), move |stall| _ = report.send(stall.elapsed));
    let longest = builder.build().unwrap().block_on(async {
        pause().await;
        let mut longest = Duration::ZERO;
        for _ in 0..100 {
            let start = std::time::Instant::now();
            spin(ms(3));
            frameloop::yield_now().await;
            longest = longest.max(start.elapsed());
        }
        longest
    });
    // A slow machine can make a real stall.
    assert!(reports.try_iter().all(|elapsed| elapsed <= 2 * longest));
}
