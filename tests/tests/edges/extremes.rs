//! Legal settings at their extremes, and virtual time wherever it starts.

use std::cell::Cell;
use std::collections::BTreeSet;
use std::rc::Rc;

use frameloop::frame::{self, next_frame, request_animation_frame};
use frameloop::idle::next_idle;
use frameloop::time::{Instant, set_timeout, sleep};
use frameloop::{Profile, yield_now};
use frameloop_tests::support::{ms, strict_builder, strict_real_builder, virtual_loop};

/// A frame that starved the tasks would go on for ever, so this stops at a number that shows it.
const ENDLESS: u64 = 200_000;

fn animate() {
    request_animation_frame(|frame| (frame.number() < ENDLESS).then(animate).unwrap_or_default());
}

#[test]
fn no_frame_rate_starves_tasks_or_timers() {
    for profile in [Profile::Browser, Profile::Node] {
        for hertz in [1e6, 1e9, f64::MAX] {
            let builder = strict_real_builder().profile(profile).frame_rate(hertz);
            let frames = builder.build().unwrap().block_on(async {
                animate();
                sleep(ms(2)).await;
                for _ in 0..100 {
                    yield_now().await;
                }
                frameloop::performance::metrics().frames_drawn
            });
            assert!(frames < ENDLESS, "{profile:?} at {hertz} Hz");
        }
    }
}

#[test]
fn the_lowest_cap_on_the_highest_rate_means_no_further_frame() {
    strict_builder().frame_rate(f64::MAX).build().unwrap().block_on(async {
        sleep(ms(1)).await;
        frame::set_frame_rate_cap(Some(f64::MIN_POSITIVE)).unwrap();
        next_frame().await;
        assert!(frameloop::time::timeout(ms(60_000), next_frame()).await.is_err());
    });
}

/// An idle period ends at the next timer, which a crowded timer wheel only estimates.
#[test]
fn virtual_time_gives_one_result_wherever_the_os_clock_stands() {
    let run = || {
        virtual_loop().block_on(async {
            let fired = Rc::new(Cell::new(0));
            let cancelled = set_timeout(ms(10), || {});
            for _ in 0..100 {
                let fired = fired.clone();
                set_timeout(ms(12), move || fired.set(fired.get() + 1));
            }
            cancelled.cancel();
            let first = next_idle().await.time_remaining();
            let second = next_idle().await.time_remaining();
            (first, second, fired.get())
        })
    };
    // Long enough for the clock to pass through every bucket that those timers could share.
    let (start, mut results) = (Instant::now(), BTreeSet::new());
    for runs in 1.. {
        results.insert(run());
        if runs >= 100 && start.elapsed() > ms(20) {
            break;
        }
    }
    assert_eq!(results.len(), 1, "{results:?}");
}
