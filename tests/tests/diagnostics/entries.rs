//! Long tasks, long frames, dropped frames, marks and measures.

use std::sync::mpsc;
use std::thread;

use frameloop::event::{Bubbles, Event, EventTarget};
use frameloop::frame::{self, FramePhase};
use frameloop::performance::{self, Entry, LongFrame, LongTask};
use frameloop::scheduler::{TaskBuilder, TaskQueue};
use frameloop::time::{self, Instant};
use frameloop::{Builder, EventLoop, Priority, Profile, idle, queue_microtask, spawn, yield_now};
use frameloop_tests::support::{ms, strict_builder, virtual_loop};

use crate::common::{SlowRenderer, observed, observed_in, post, work};

fn long_tasks(entries: &[Entry]) -> Vec<&LongTask> {
    entries.iter().filter_map(|e| if let Entry::LongTask(t) = e { Some(t) } else { None }).collect()
}

fn run_times(entries: &[Entry]) -> Vec<u128> {
    long_tasks(entries).iter().map(|task| task.ran.as_millis()).collect()
}

#[track_caller]
fn the_long_frame(entries: &[Entry]) -> &LongFrame {
    let mut frames =
        entries.iter().filter_map(|e| if let Entry::LongFrame(f) = e { Some(f) } else { None });
    let (Some(frame), None) = (frames.next(), frames.next()) else { panic!("{entries:#?}") };
    frame
}

fn at_100_hertz() -> Builder {
    strict_builder().frame_rate(100.0)
}

#[test]
fn a_long_task_has_its_name_queue_priority_and_times() {
    let mut posted = None;
    let entries = observed(|| {
        posted = Some(Instant::now());
        let queue = TaskQueue::new("indexing", Priority::Background);
        TaskBuilder::new().name("scan").queue(&queue).spawn(async { work(80) });
        post(|| work(7));
    });
    let [Entry::LongTask(task)] = &entries[..] else { panic!("{entries:#?}") };
    assert_eq!(task.name.as_deref(), Some("scan"));
    assert_eq!((&*task.queue, task.priority), ("indexing", Priority::Background));
    assert_eq!((task.waited, task.ran), (ms(7), ms(80)));
    assert_eq!(Some(task.start - ms(7)), posted);
    assert_eq!(
        entries[0].to_string(),
        format!("long task: 80.0ms by the task \"scan\" from {}", task.location)
    );
}

#[test]
fn a_task_is_long_from_50_ms_in_either_profile() {
    for profile in [Profile::Browser, Profile::Node] {
        let entries = observed_in(strict_builder().profile(profile), || {
            for length in [49, 50, 51] {
                time::set_timeout(ms(1), move || work(length));
            }
        });
        assert_eq!(run_times(&entries), [50, 51], "{profile:?}");
    }
}

#[test]
fn the_threshold_can_be_set() {
    for (threshold, expected) in [(2, &[2, 60, 200][..]), (100, &[200])] {
        let entries = observed_in(strict_builder().long_task_threshold(ms(threshold)), || {
            [1, 2, 60, 200].into_iter().for_each(|length| post(move || work(length)));
        });
        assert_eq!(run_times(&entries), expected);
    }
}

#[test]
fn a_task_is_timed_with_its_checkpoint() {
    let entries = observed(|| {
        post(|| {
            work(20);
            queue_microtask(|| work(4));
            queue_microtask(|| work(30));
        });
    });
    assert_eq!(run_times(&entries), [54]);
    let callbacks: Vec<_> = long_tasks(&entries)[0].callbacks.iter().map(|c| c.ran).collect();
    assert_eq!(callbacks, [ms(30)]);
}

#[test]
fn each_poll_of_a_future_is_a_task_and_sleeping_is_none() {
    let entries = observed(|| {
        spawn(async {
            work(40);
            yield_now().await;
            work(40);
            time::sleep(ms(500)).await;
            work(60);
        });
    });
    assert_eq!(run_times(&entries), [60]);
}

#[test]
fn a_task_that_panics_is_still_timed() {
    let entries = observed_in(EventLoop::builder().virtual_time().on_error(|_| {}), || {
        post(|| {
            work(70);
            panic!("on purpose");
        });
    });
    assert_eq!(run_times(&entries), [70]);
}

#[test]
fn an_idle_callback_is_a_task_of_idle_priority() {
    let entries = observed(|| drop(idle::request_idle_callback(|_| work(60))));
    let [Entry::LongTask(task)] = &entries[..] else { panic!("{entries:#?}") };
    assert_eq!((task.priority, task.ran), (Priority::Idle, ms(60)));
}

#[test]
fn a_task_lists_its_own_slow_listeners_only() {
    let entries = observed(|| {
        let target = EventTarget::new();
        target.add_listener(|length: &Event<u64>| work(**length));
        target.add_listener(|_: &Event<u64>| work(1));
        target.post(10_u64, Bubbles::No);
        target.post(60_u64, Bubbles::No);
    });
    let [Entry::LongTask(task)] = &entries[..] else { panic!("{entries:#?}") };
    assert_eq!((task.priority, task.ran), (Priority::Input, ms(61)));
    assert_eq!(task.callbacks.iter().map(|callback| callback.ran).collect::<Vec<_>>(), [ms(60)]);
}

#[test]
fn long_tasks_are_noticed_with_nothing_switched_on() {
    let event_loop = virtual_loop();
    event_loop.enter(|| frameloop::post_task(Priority::UserBlocking, || work(80)));
    event_loop.run();
    let entries = event_loop.enter(performance::entries);
    let [Entry::LongTask(task)] = &entries[..] else { panic!("{entries:#?}") };
    assert_eq!((&task.name, &*task.queue), (&None, "default"));
    assert_eq!((task.priority, task.ran), (Priority::UserBlocking, ms(80)));
    assert_eq!(task.location.file(), file!());
}

#[test]
fn the_real_clock_times_a_blocking_call() {
    let (sender, lengths) = mpsc::channel();
    let entries = observed_in(EventLoop::builder(), || {
        TaskBuilder::new().name("blocks").spawn(async move {
            let start = std::time::Instant::now();
            thread::sleep(ms(60));
            sender.send(start.elapsed()).unwrap();
        });
    });
    let tasks = long_tasks(&entries);
    let task = tasks.iter().find(|task| task.name.is_some()).unwrap();
    assert!(task.ran >= lengths.recv().unwrap(), "{task:?}");
}

#[test]
fn a_timers_wait_counts_from_its_deadline() {
    let entries = observed(|| {
        time::set_timeout(ms(10), || work(50));
        spawn(async {
            time::sleep(ms(30)).await;
            work(50);
        });
        post(|| work(80));
    });
    let waits: Vec<_> = long_tasks(&entries).iter().map(|task| task.waited).collect();
    assert_eq!(waits, [ms(0), ms(70), ms(100)]);
}

#[test]
fn a_wait_does_not_begin_before_the_timer_was_set() {
    let entries = observed(|| {
        spawn(async {
            time::sleep_until(Instant::now() - ms(5000)).await;
            work(50);
        });
    });
    assert_eq!(long_tasks(&entries)[0].waited, ms(0));
}

#[test]
fn another_threads_post_waits_from_when_it_was_sent() {
    let entries = observed_in(EventLoop::builder().long_task_threshold(ms(1)), || {
        let handle = frameloop::Handle::current();
        let send = move || handle.post_task(Priority::Input, || thread::sleep(ms(2))).unwrap();
        post(|| {
            thread::spawn(send).join().unwrap();
            thread::sleep(ms(30));
        });
    });
    let input = long_tasks(&entries).into_iter().find(|task| task.priority == Priority::Input);
    assert!(input.unwrap().waited >= ms(29), "{input:?}");
}

#[test]
fn a_long_frame_has_its_phases_in_order_and_its_callbacks() {
    let entries = observed(|| {
        frame::set_renderer(SlowRenderer);
        frame::request_animation_frame(|_| work(6));
    });
    let frame = the_long_frame(&entries);
    assert_eq!(frame.duration, ms(61));
    let phases: Vec<_> =
        frame.phases.iter().map(|&(phase, ran)| (phase, ran.as_millis())).collect();
    use FramePhase::*;
    let expected = [
        (Input, 0),
        (Events, 0),
        (AnimationFrames, 6),
        (Style, 0),
        (Layout, 10),
        (ResizeObservers, 0),
        (Intersections, 0),
        (Paint, 45),
        (Commit, 0),
    ];
    assert_eq!(phases, expected);
    assert_eq!(frame.callbacks.iter().map(|c| c.ran.as_millis()).collect::<Vec<_>>(), [6, 10, 45]);
    assert_eq!(frame.tasks, []);
    assert_eq!(run_times(&entries), [], "a frame is not a task");
}

#[test]
fn a_long_frame_names_the_task_that_held_it_up() {
    let entries = observed_in(at_100_hertz(), || {
        frame::request_animation_frame(|_| work(20));
        post(|| work(1));
        TaskBuilder::new().name("culprit").spawn(async { work(35) });
    });
    let frame = the_long_frame(&entries);
    let tasks: Vec<_> = frame.tasks.iter().map(|task| (task.name.as_deref(), task.ran)).collect();
    assert_eq!(tasks, [(Some("culprit"), ms(35))]);
    assert_eq!(frame.duration, ms(55));
}

#[test]
fn a_frame_is_not_charged_for_tasks_that_ran_while_none_was_wanted() {
    let entries = observed(|| {
        post(|| work(45));
        post(|| drop(frame::request_animation_frame(|_| work(45))));
    });
    assert_eq!(entries, []);
}

#[test]
fn sliced_work_beside_an_animation_is_not_reported() {
    let entries = observed(|| {
        spawn(async {
            for _ in 0..30 {
                frame::next_frame().await;
                work(2);
            }
        });
        frameloop::spawn_at(Priority::Background, async {
            for _ in 0..500 {
                work(1);
                frameloop::scheduler::yield_if_needed().await;
            }
        });
    });
    assert_eq!(entries, []);
}

#[test]
fn dropped_frames_are_counted_once_the_late_one_comes() {
    let mut start = None;
    let entries = observed_in(at_100_hertz(), || {
        start = Some(Instant::now());
        frame::request_animation_frame(|_| {});
        post(|| work(35));
    });
    let [Entry::DroppedFrames(dropped)] = &entries[..] else { panic!("{entries:#?}") };
    assert_eq!((dropped.count, Some(dropped.timestamp - ms(30))), (2, start));
    assert_eq!(entries[0].to_string(), "dropped frames: 2");
}

#[test]
fn a_measure_runs_from_its_mark() {
    let entries = observed(|| {
        let start = performance::mark("opened");
        time::set_timeout(ms(25), move || {
            performance::measure("loading", start);
        });
    });
    let [Entry::Mark(mark), Entry::Measure(measure)] = &entries[..] else { panic!("{entries:#?}") };
    assert_eq!((&*mark.name, &*measure.name), ("opened", "loading"));
    assert_eq!((measure.start, measure.duration), (mark.time, ms(25)));
}
