//! A deadline that is renewed on each pass of a select still wins against a backlog.

use std::future::ready;

use frameloop::time::{Instant, advance, sleep, sleep_until};
use frameloop::{Priority, post_task, yield_now};
use frameloop_tests::support::{Log, ms, virtual_loop};
use futures_lite::future::{or, poll_once};

/// How many jobs of 1 ms, of 500 that are all ready, are done before a deadline of 50 ms wins.
fn jobs_done(jobs_per_task: u64, mut wait_until: impl AsyncFnMut(Instant)) -> u64 {
    virtual_loop().block_on(async {
        let deadline = Instant::now() + ms(50);
        for done in 0..500 {
            let has_expired = async {
                wait_until(deadline).await;
                true
            };
            if or(has_expired, ready(false)).await {
                return done;
            }
            advance(ms(1));
            if (done + 1) % jobs_per_task == 0 {
                yield_now().await;
            }
        }
        500
    })
}

#[test]
fn a_deadline_made_afresh_wins_on_the_pass_after_it_is_due() {
    for jobs_per_task in [1, 7, u64::MAX] {
        assert_eq!(jobs_done(jobs_per_task, async |deadline| sleep_until(deadline).await), 51);
    }
}

#[test]
fn the_earlier_of_two_fresh_deadlines_wins_whichever_is_polled_first() {
    let later_first = async |at| or(sleep_until(at + ms(100)), sleep_until(at)).await;
    assert_eq!(jobs_done(1, later_first), 51);
}

#[test]
fn a_sleep_that_is_reset_to_its_deadline_wins_after_the_next_yield() {
    for (jobs_per_task, expected) in [(1, 50), (7, 56)] {
        let mut timer = sleep(ms(0));
        let wait_until = async |deadline| {
            timer.reset(deadline);
            (&mut timer).await;
        };
        assert_eq!(jobs_done(jobs_per_task, wait_until), expected);
    }
}

#[test]
fn an_overdue_sleep_that_is_awaited_yields_every_time() {
    let log = Log::default();
    virtual_loop().block_on(async {
        let past = Instant::now();
        for _ in 0..2 {
            post_task(Priority::UserVisible, log.says("task"));
            sleep_until(past).await;
            log.push("slept");
        }
    });
    assert_eq!(log.take(), ["task", "slept", "task", "slept"]);
}

#[test]
fn a_dropped_deadline_spares_one_yield_of_its_own_task_and_none_of_a_zero_sleep() {
    virtual_loop().block_on(async {
        let past = Instant::now();
        let is_ready = async move || poll_once(sleep_until(past)).await.is_some();
        assert!(!is_ready().await);
        assert_eq!(frameloop::spawn(async move { is_ready().await }).await, Ok(false));
        assert_eq!([poll_once(sleep(ms(0))).await, poll_once(sleep(ms(0))).await], [None, None]);
        assert_eq!([is_ready().await, is_ready().await], [true, false]);
    });
}
