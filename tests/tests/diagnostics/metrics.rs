//! The snapshot of counters.

use std::time::Duration;

use frameloop::net::UdpSocket;
use frameloop::performance::{Metrics, metrics};
use frameloop::scheduler::TaskQueue;
use frameloop::{
    Builder, EventLoop, Priority, frame, idle, node, post_task, queue_microtask, time,
};
use frameloop_tests::support::{ms, strict_builder, virtual_loop};

use crate::common::{post, work};

fn metrics_after(builder: Builder, script: impl FnOnce()) -> Metrics {
    let event_loop = builder.build().unwrap();
    event_loop.enter(script);
    event_loop.run();
    event_loop.enter(metrics)
}

#[test]
fn tasks_and_microtasks_are_counted() {
    let metrics = metrics_after(strict_builder(), || {
        post(|| queue_microtask(|| node::next_tick(|| {})));
        frameloop::spawn(frameloop::yield_now());
        idle::request_idle_callback(|_| {});
        TaskQueue::new("dropped since", Priority::Input).post_task(|| {}).unwrap();
    });
    assert_eq!((metrics.tasks, metrics.microtasks), (5, 2));
    assert!(metrics.queues.iter().all(|queue| queue.name == "default"));
}

#[test]
fn each_queue_has_its_depth_and_run_time() {
    let event_loop = virtual_loop();
    let rows = || {
        let row = |q: frameloop::performance::QueueMetrics| {
            format!(
                "{} {:?}: {} wait, {} ran {:?}",
                q.name, q.priority, q.depth, q.tasks, q.run_time
            )
        };
        let queues = event_loop.enter(metrics).queues.into_iter();
        queues.filter(|queue| queue.depth > 0 || queue.tasks > 0).map(row).collect::<Vec<_>>()
    };
    let queue = event_loop.enter(|| TaskQueue::new("indexing", Priority::Background));
    event_loop.enter(|| post_task(Priority::Input, || queue_microtask(|| work(2))));
    (0..3).for_each(|_| queue.post_task(|| work(4)).unwrap());
    assert_eq!(
        rows(),
        ["default Input: 1 wait, 0 ran 0ns", "indexing Background: 3 wait, 0 ran 0ns"]
    );
    queue.set_priority(Priority::UserBlocking);
    event_loop.run();
    assert_eq!(
        rows(),
        ["default Input: 0 wait, 1 ran 2ms", "indexing UserBlocking: 0 wait, 3 ran 12ms"]
    );
}

#[test]
fn timers_are_pending_until_they_fire_or_are_cancelled() {
    virtual_loop().block_on(async {
        let [_, _, last] = [10, 30, 50].map(|delay| time::set_timeout(ms(delay), || {}));
        assert_eq!(metrics().pending_timers, 3);
        last.cancel();
        assert_eq!(metrics().pending_timers, 2);
        time::sleep(ms(20)).await;
        assert_eq!(metrics().pending_timers, 1);
    });
}

#[test]
fn frames_are_counted_as_drawn_or_missed() {
    let metrics = metrics_after(strict_builder().frame_rate(100.0), || {
        frameloop::spawn(async {
            frame::next_frame().await;
            post(|| work(45));
            frame::next_frame().await;
            // Ticks that nobody wants are not missed.
            time::sleep(ms(100)).await;
            frame::next_frame().await;
        });
    });
    assert_eq!((metrics.frames_drawn, metrics.frames_missed), (3, 3));
}

#[test]
fn a_wait_is_a_poll_and_a_sleep_but_a_look_is_only_a_poll() {
    let event_loop = EventLoop::builder().build().unwrap();
    event_loop.enter(|| {
        let socket = UdpSocket::bind("127.0.0.1:0").unwrap();
        frameloop::spawn(async move { socket.recv(&mut [0]).await });
    });
    event_loop.turn(Duration::ZERO);
    let looked = event_loop.enter(metrics);
    assert!(looked.polls > 0 && looked.sleeps == 0, "{looked:?}");

    // On a loaded machine the time may be up before the loop gets to sleep.
    let mut turns = (0..1000).map(|_| (event_loop.turn(ms(5)), event_loop.enter(metrics)).1);
    let slept = turns.find(|metrics| metrics.sleeps > 0).unwrap();
    assert!(slept.sleeps == 1 && slept.polls > looked.polls, "{slept:?}");
}

fn a_hundred_tasks_of_a_millisecond() {
    (0..100).for_each(|_| post_task(Priority::UserBlocking, || work(1)));
    post_task(Priority::Input, || work(1));
}

#[test]
fn wait_times_are_percentiles_for_each_priority() {
    let builder = strict_builder().record_wait_times();
    let metrics = metrics_after(builder, a_hundred_tasks_of_a_millisecond);
    let waits = metrics.wait_times(Priority::UserBlocking).unwrap();
    assert_eq!(waits.count, 100);
    let percentiles = [waits.p50, waits.p90, waits.p99, waits.p999, waits.max];
    assert_eq!(percentiles.map(|wait| wait.as_millis()), [50, 90, 99, 100, 100]);
    assert_eq!(metrics.wait_times(Priority::Input).unwrap().max, Duration::ZERO);
    assert_eq!(metrics.wait_times(Priority::Background), None);
}

#[test]
fn wait_times_are_kept_only_when_asked_for() {
    let metrics = metrics_after(strict_builder(), a_hundred_tasks_of_a_millisecond);
    assert_eq!(metrics.wait_times(Priority::UserBlocking), None);
}

#[test]
fn a_wait_of_any_length_is_kept_to_three_digits_and_the_meter_has_it_too() {
    let around_each_doubling = (0..52).flat_map(|bit| [-1, 0, 1].map(|step| (1_i64 << bit) + step));
    for micros in around_each_doubling.chain([3_333, 987_654_321]) {
        let wait = Duration::from_micros(micros as u64);
        let event_loop = strict_builder().record_wait_times().build().unwrap();
        event_loop.enter(|| {
            post_task(Priority::Input, move || frameloop::time::advance(wait));
            post_task(Priority::UserBlocking, || {});
        });
        event_loop.run();
        let waits = event_loop.enter(metrics).wait_times(Priority::UserBlocking).unwrap();
        assert_eq!((waits.count, waits.p50), (1, waits.max));
        assert!((wait..=wait + wait / 1000).contains(&waits.max), "{wait:?}: {waits:?}");
        let reading = event_loop.enter(frameloop::performance::meter).read();
        for (bound, count) in reading.wait_times(Priority::UserBlocking).buckets() {
            assert_eq!(count, u64::from(wait <= bound), "{wait:?} within {bound:?}");
        }
    }
}
