//! tokio's timers on our virtual clock.

use std::time::Duration;

use frameloop::EventLoop;
use frameloop::Priority::UserVisible;
use frameloop::time::{self, Instant};
use frameloop_tests::support::{ms, strict_builder};

use crate::{real_loop, virtual_loop};

#[test]
fn a_timeout_of_either_runtime_ends_a_sleep_of_the_other() {
    virtual_loop(UserVisible).block_on(async {
        let start = Instant::now();
        assert!(tokio::time::timeout(ms(2_000), time::sleep(ms(60_000))).await.is_err());
        assert_eq!(start.elapsed(), ms(2_000));
        assert!(time::timeout(ms(3_000), tokio::time::sleep(ms(60_000))).await.is_err());
        assert_eq!(start.elapsed(), ms(5_000));
        tokio::spawn(tokio::time::sleep(ms(86_400_000))).await.unwrap();
        assert_eq!(start.elapsed(), ms(86_405_000));
    });
}

#[test]
fn the_clocks_agree_between_tokios_ticks() {
    virtual_loop(UserVisible).block_on(async {
        let (ours, theirs) = (Instant::now(), tokio::time::Instant::now());
        for step in 1..=40 {
            time::sleep(Duration::from_micros(1_300)).await;
            time::advance(Duration::from_micros(150));
            assert_eq!(
                [ours.elapsed(), theirs.elapsed()],
                [Duration::from_micros(1_450 * step); 2]
            );
        }
    });
}

#[test]
fn whatever_holds_our_clock_holds_tokios() {
    virtual_loop(UserVisible).block_on(async {
        let slow = || std::thread::sleep(ms(20));
        assert!(tokio::time::timeout(ms(1), frameloop::spawn_blocking(slow)).await.is_ok());
        assert!(time::timeout(ms(5), tokio::task::spawn_blocking(slow)).await.is_ok());
    });
}

#[test]
fn a_client_and_its_server_work_on_one_loop() {
    assert_eq!(virtual_loop(UserVisible).block_on(crate::resources::echo()), 42);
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
fn a_blocking_job_of_tokios_is_no_deadlock() {
    let builder = strict_builder().drive_tokio(UserVisible).deadlock_timeout(Some(ms(10)));
    let job = async { tokio::task::spawn_blocking(|| std::thread::sleep(ms(100))).await };
    builder.build().unwrap().block_on(job).unwrap();
}

#[test]
#[should_panic(expected = "has no deadline left")]
fn a_deadlock_after_such_a_job_is_still_found() {
    let builder = EventLoop::builder().virtual_time().drive_tokio(UserVisible);
    builder.deadlock_timeout(Some(ms(10))).build().unwrap().block_on(async {
        tokio::task::spawn_blocking(|| ()).await.unwrap();
        std::future::pending::<()>().await;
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

const HOUR: Duration = Duration::from_secs(3_600);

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
        // The clock was paused between two of tokio's ticks, and jumps to one of them.
        assert!((ms(20)..=ms(21)).contains(&(after - before)), "it slept for {:?}", after - before);
    });
}
