//! Metrics for export.

use std::future::pending;
use std::thread;
use std::time::Duration;

use frameloop::performance::{Histogram, Meter, Reading, meter};
use frameloop::scheduler::TaskQueue;
use frameloop::{Priority, idle, post_task, spawn, time};
use frameloop_tests::support::{ms, virtual_loop};
use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;

use crate::common::{post, work};

static_assertions::assert_impl_all!(Meter: Send, Sync, Clone, Unpin);
static_assertions::assert_impl_all!(Reading: Send, Sync, Clone, Unpin);
static_assertions::assert_impl_all!(Histogram: Send, Sync, Clone, Unpin);

fn within(histogram: &Histogram, micros: u128) -> u64 {
    histogram.buckets().find(|(bound, _)| bound.as_micros() == micros).unwrap().1
}

#[test]
fn times_go_by_priority_and_outlast_their_queue_and_loop() {
    let event_loop = virtual_loop();
    let meter = event_loop.enter(meter);
    event_loop.enter(|| {
        let queue = TaskQueue::new("brief", Priority::Background);
        (0..3).for_each(|_| queue.post_task(|| work(4)).unwrap());
        post_task(Priority::Input, || work(1));
    });
    event_loop.run();
    drop(event_loop);
    let reading = meter.read();
    let figures = |times: &Histogram| (times.count(), times.sum());
    assert_eq!(figures(reading.run_times(Priority::Background)), (3, ms(12)));
    assert_eq!(figures(reading.wait_times(Priority::Background)), (3, ms(1 + 5 + 9)));
    assert_eq!(figures(reading.run_times(Priority::Input)), (1, ms(1)));
    assert_eq!(figures(reading.run_times(Priority::Control)), (0, ms(0)));
}

#[test]
fn a_bucket_holds_what_is_no_longer_than_its_bound() {
    let event_loop = virtual_loop();
    let meter = event_loop.enter(meter);
    for nanos in [0, 1_000, 1_001, 4_000, 4_001, 60_000_000_000] {
        event_loop.enter(|| post(move || time::advance(Duration::from_nanos(nanos))));
    }
    event_loop.run();
    let reading = meter.read();
    let times = reading.run_times(Priority::UserVisible);
    assert_eq!([1, 2, 4, 8, 1 << 24].map(|bound| within(times, bound)), [2, 3, 4, 5, 5]);
    assert_eq!(times.count(), 6);
}

#[test]
fn a_sum_of_centuries_does_not_wrap() {
    const YEAR: Duration = Duration::from_secs(365 * 24 * 60 * 60);
    let event_loop = virtual_loop();
    let meter = event_loop.enter(meter);
    event_loop.enter(|| {
        (0..1000).for_each(|_| post(|| {}));
        time::advance(YEAR);
    });
    event_loop.run();
    let sum = meter.read().wait_times(Priority::UserVisible).sum();
    assert!(sum.abs_diff(1000 * YEAR) < ms(1), "{sum:?}");
}

#[test]
fn live_tasks_are_the_unfinished_ones_whatever_else_holds_the_loop() {
    let event_loop = virtual_loop();
    let meter = event_loop.enter(meter);
    let _finished = event_loop.enter(|| spawn(async {}));
    let (waits, unheld) = event_loop.enter(|| {
        spawn(async { FuturesUnordered::from_iter([time::sleep(ms(50))]).next().await });
        (spawn(pending::<()>()), time::set_timeout(ms(50), || {}))
    });
    unheld.set_keep_alive(false);
    event_loop.block_on(time::sleep(ms(1)));
    event_loop.enter(|| idle::request_idle_callback(|_| {}));
    assert_eq!((meter.read().live_tasks, meter.read().pending_timers), (3, 2));
    waits.abort();
    unheld.cancel();
    event_loop.block_on(time::sleep(ms(1)));
    assert_eq!(meter.read().live_tasks, 1);
    drop(event_loop);
    assert_eq!(meter.read().live_tasks, 0);
}

#[test]
fn another_thread_reads_while_the_loop_is_blocked() {
    let count = frameloop::block_on(async {
        let meter = meter();
        frameloop::spawn_at(Priority::Input, async {}).await.unwrap();
        thread::spawn(move || meter.read().run_times(Priority::Input).count()).join().unwrap()
    });
    assert_eq!(count, 1);
}
