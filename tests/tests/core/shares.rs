//! Minimum shares, and the length of a slice.

use std::cell::Cell;
use std::io::ErrorKind;
use std::rc::Rc;
use std::time::Duration;

use frameloop::Priority::{Background, Idle, Input, UserBlocking, UserVisible};
use frameloop::scheduler::{should_yield, with_priority, yield_if_needed, yield_to_higher};
use frameloop::time::{Instant, advance, sleep};
use frameloop::{Priority, post_task, spawn_at, yield_now};
use frameloop_tests::support::{Log, ms, strict_builder};

use crate::rig::{busy, timeline_of};

const STEP: Duration = Duration::from_micros(20);

/// Runs a 20 ms export beside endless orders. Gives its time, and the longest that an order waited.
fn export_beside(orders: Priority, share: f64) -> (Duration, Duration) {
    let builder = strict_builder().min_share(Background, share);
    builder.build().unwrap().block_on(async {
        let (start, longest_wait) = (Instant::now(), Rc::new(Cell::new(Duration::ZERO)));
        let export = spawn_at(Background, async {
            for _ in 0..1_000 {
                advance(STEP);
                yield_if_needed().await;
            }
        });
        let longest = longest_wait.clone();
        let orders = spawn_at(orders, async move {
            while !export.is_finished() && start.elapsed() < ms(2_000) {
                advance(STEP * 5);
                let queued = Instant::now();
                yield_now().await;
                longest.set(longest.get().max(queued.elapsed()));
            }
            start.elapsed()
        });
        (orders.await.unwrap(), longest_wait.get())
    })
}

#[test]
fn a_share_is_time_and_comes_in_short_pieces() {
    for (share, expected) in [(0.05, 400), (0.5, 40)] {
        let (took, longest_wait) = export_beside(UserBlocking, share);
        assert!(took.abs_diff(ms(expected)) <= ms(expected) / 50, "{took:?} at {share}");
        assert!(longest_wait <= STEP * 10, "{longest_wait:?} at {share}");
    }
}

#[test]
fn a_share_never_goes_ahead_of_input() {
    // Only the starvation guard lets the export in, for a step at a time.
    let (took, longest_wait) = export_beside(Input, 0.5);
    assert!(took >= ms(2_000), "{took:?}");
    assert_eq!(longest_wait, STEP);
}

#[test]
fn shares_that_make_no_sense_are_refused() {
    for (first, second) in [(-0.1, 0.0), (f64::NAN, 0.0), (1.0, 0.0), (0.5, 0.5)] {
        let builder = strict_builder().min_share(Background, first).min_share(UserBlocking, second);
        assert_eq!(builder.build().unwrap_err().kind(), ErrorKind::InvalidInput);
    }
}

#[test]
fn the_builder_sets_the_slice() {
    strict_builder().time_slice(ms(2)).build().unwrap().block_on(async {
        let start = Instant::now();
        while !should_yield() {
            advance(STEP);
        }
        assert_eq!(start.elapsed(), ms(2));
    });
}

#[test]
fn a_long_wait_behind_input_is_not_paid_back_in_full() {
    let work = async |steps| {
        for _ in 0..steps {
            advance(STEP * 5);
            yield_now().await;
        }
    };
    let builder = strict_builder().min_share(Background, 0.05);
    let wait = builder.build().unwrap().block_on(async {
        spawn_at(Background, work(10_000));
        let order = spawn_at(Input, async move {
            work(10_000).await;
            let queued = Instant::now();
            spawn_at(UserBlocking, async move { queued.elapsed() }).await
        });
        order.await.unwrap().unwrap()
    });
    // 5% of 20 ms, and not of the whole second.
    assert!((ms(1) / 2..=ms(2)).contains(&wait), "{wait:?}");
}

#[test]
fn a_starved_priority_takes_a_third_of_what_a_large_share_leaves() {
    let builder = strict_builder().min_share(UserVisible, 0.94).starvation_limit(Some(ms(20)));
    let steps = builder.build().unwrap().block_on(async {
        let steps = [UserBlocking, UserVisible, Background].map(|priority| {
            let steps = Rc::new(Cell::new(0_u32));
            let theirs = steps.clone();
            spawn_at(priority, async move {
                loop {
                    advance(STEP * 5);
                    theirs.update(|steps| steps + 1);
                    yield_now().await;
                }
            });
            steps
        });
        with_priority(Input, sleep(ms(500))).await;
        steps.map(|steps| (steps.get() + 25) / 50)
    });
    assert_eq!(steps, [4, 94, 2], "in percent");
}

#[test]
fn even_idle_work_gets_a_share_and_earns_it_only_by_waiting() {
    let log = timeline_of(strict_builder().min_share(Idle, 0.5), |t| {
        busy(UserVisible, 4, 10);
        let (first, second) = (t.marks("first"), t.marks("second"));
        post_task(Idle, move || {
            first();
            advance(ms(10));
        });
        post_task(UserVisible, || {
            advance(ms(10));
            post_task(Idle, second);
        });
    });
    assert_eq!(log, ["first@10", "second@40"]);
}

#[test]
fn one_very_long_task_is_not_paid_for_in_full() {
    let log = timeline_of(strict_builder().min_share(Background, 0.05), |t| {
        busy(UserVisible, 1, 1_000);
        post_task(UserVisible, t.marks("next"));
        busy(Background, 100, 1);
    });
    // 5% of 100 ms, and a last task that overruns.
    assert_eq!(log, ["next@1006"]);
}

#[test]
fn short_tasks_use_a_whole_piece_in_a_row() {
    let (builder, log) = (strict_builder().min_share(Background, 0.25), Log::default());
    timeline_of(builder, |_| {
        for (priority, name, time) in [(UserVisible, "|", STEP * 10), (Background, ".", STEP)] {
            for _ in 0..8 {
                let say = log.says(name);
                post_task(priority, move || (say(), advance(time)).0);
            }
        }
    });
    assert_eq!(log.take().concat(), "||.......|||.|||");
}

#[test]
fn a_share_does_not_put_a_task_ahead_of_a_continuation_of_its_own_priority() {
    let log = timeline_of(strict_builder().min_share(Background, 0.5), |t| {
        spawn_at(Background, async {
            for _ in 0..10 {
                yield_to_higher().await.unwrap();
                advance(ms(1));
            }
        });
        post_task(Background, t.marks("task"));
    });
    assert_eq!(log, ["task@10"]);
}
