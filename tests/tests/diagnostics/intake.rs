//! Time spent on taking in a burst shows as that, and is charged to no task.

use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Wake, Waker};
use std::time::Duration;

use frameloop::performance::{Entry, metrics};
use frameloop::time::{advance, sleep};
use frameloop::{Priority, Profile, post_task, spawn};
use frameloop_tests::support::{ms, strict_builder};

use crate::common::{observed_in, work};
use crate::trace::Trace;

struct SlowWaker;

impl Wake for SlowWaker {
    fn wake(self: Arc<Self>) {
        advance(Duration::from_micros(100));
    }
}

/// Has `timers` fall due together, each of which takes 100 µs to fire, with 7 ms of input waiting.
async fn burst(timers: usize) {
    let waker = Waker::from(Arc::new(SlowWaker));
    let mut sleeps: Vec<_> = (0..timers).map(|_| sleep(ms(1))).collect();
    for sleep in &mut sleeps {
        assert!(Pin::new(sleep).poll(&mut Context::from_waker(&waker)).is_pending());
    }
    work(1);
    post_task(Priority::Input, || work(7));
    sleep(ms(1_000)).await;
}

fn entries_of(timers: usize, profile: Profile) -> Vec<String> {
    let entries = observed_in(strict_builder().profile(profile), || drop(spawn(burst(timers))));
    entries.iter().map(Entry::to_string).collect()
}

#[test]
fn a_slow_burst_is_one_entry_without_the_tasks_between_its_pieces() {
    for profile in [Profile::Browser, Profile::Node] {
        assert_eq!(entries_of(1_000, profile), ["long intake: 100.0ms"]);
    }
}

#[test]
fn a_burst_under_the_threshold_is_no_entry() {
    assert_eq!(entries_of(499, Profile::Browser), [""; 0]);
}

#[test]
fn the_metrics_keep_intake_and_tasks_apart() {
    let counted = strict_builder().build().unwrap().block_on(async {
        burst(1_000).await;
        metrics()
    });
    let in_tasks: Duration = counted.queues.iter().map(|queue| queue.run_time).sum();
    assert_eq!((counted.intake_time, in_tasks), (ms(100), ms(1 + 7)));
}

#[test]
fn the_timeline_shows_each_piece_and_the_input_after_the_first() {
    let trace = Trace::of(strict_builder(), || drop(spawn(burst(1_000))));
    let pieces = trace.all("Take in");
    let milliseconds: Vec<_> = pieces.iter().map(|piece| piece.milliseconds()).collect();
    assert_eq!(milliseconds, [25, 25, 25, 22]);
    let input = trace.slices().into_iter().find(|slice| slice.milliseconds() == 7).unwrap();
    assert!(pieces[0].end() <= input.start() && input.end() <= pieces[1].start());
}
