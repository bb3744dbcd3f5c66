//! tokio's timers on our virtual clock.

use std::time::Duration;

use frameloop::EventLoop;
use frameloop::Priority::UserVisible;
use frameloop::time::{self, Instant};
use frameloop_tests::support::{ms, strict_builder};

use crate::virtual_loop;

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
