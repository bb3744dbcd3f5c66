//! What a trace shows.

use std::collections::HashSet;

use frameloop::compositor::{Composite, Compositor, Motion};
use frameloop::event::{self, Bubbles};
use frameloop::frame::{self, Frame};
use frameloop::promise::Promise;
use frameloop::scheduler::{TaskBuilder, TaskQueue, yield_if_needed, yield_to_higher};
use frameloop::worker::{Port, Worker};
use frameloop::{EventLoop, Priority, Profile, idle, node, performance, queue_microtask, time};
use frameloop_tests::support::{ms, strict_builder};

use crate::common::{SlowRenderer, post, work};
use crate::trace::{Event, Trace};

fn named(name: &str) -> TaskBuilder {
    TaskBuilder::new().name(name)
}

/// The slices that took time, by the first word of their names, indented by depth.
fn outline(trace: &Trace) -> Vec<String> {
    let line = |(depth, slice): (usize, &Event)| {
        let word = slice.name.split(' ').next().unwrap();
        format!("{}{word} {}", "  ".repeat(depth), slice.milliseconds())
    };
    trace.nested().into_iter().filter(|(_, slice)| slice.milliseconds() > 0).map(line).collect()
}

#[test]
fn a_task_holds_its_ticks_and_microtasks() {
    let trace = Trace::of(strict_builder(), || {
        post(|| {
            work(1);
            queue_microtask(|| work(2));
            node::next_tick(|| work(4));
        });
        post(|| work(8));
    });
    assert_eq!(outline(&trace), ["Task 7", "  Run 6", "    Tick 4", "    Microtask 2", "Task 8"]);
}

#[test]
fn a_task_has_its_location_queue_priority_and_wait() {
    let line = line!() + 3;
    let trace = Trace::of(strict_builder(), || {
        let queue = TaskQueue::new("indexing", Priority::Background);
        named("scan").queue(&queue).spawn(async {});
        post(|| work(3));
    });
    let args = &trace.the("scan").args;
    assert!(args["location"].as_str().unwrap().starts_with(&format!("{}:{line}:", file!())));
    assert_eq!([&args["queue"], &args["priority"]], ["indexing", "Background"]);
    assert_eq!(args["waited_us"], 3000);
}

#[test]
fn a_frame_holds_its_phases_and_its_vsync_is_marked_on_the_grid() {
    let trace = Trace::of(strict_builder().frame_rate(100.0), || {
        frame::set_renderer(SlowRenderer);
        named("late").spawn(async { work(25) });
    });
    let expected =
        ["late 25", "Update 55", "  Layout 10", "    Callback 10", "  Paint 45", "    Callback 45"];
    assert_eq!(outline(&trace), expected);
    let vsync = trace.the("Vsync");
    assert_eq!(vsync.start() - trace.the("late").start(), 20_000_000);
    assert_eq!(vsync.args["missed"], 1);
}

#[test]
fn an_idle_period_lies_beside_its_callback_and_ends_at_the_next_timer() {
    let trace = Trace::of(strict_builder(), || {
        idle::request_idle_callback(|_| work(3));
        time::set_timeout(ms(20), || {});
    });
    let period = trace.the("Idle period");
    let callback = trace.events.iter().find(|event| event.args["priority"] == "Idle").unwrap();
    assert_eq!((period.start(), period.milliseconds()), (callback.start(), 20));
    assert_eq!(trace.track_of(period), format!("{}: idle periods", trace.track_of(callback)));
}

#[test]
fn arrows_lead_from_post_to_run_and_cancelled_work_has_none() {
    let trace = Trace::of(strict_builder(), || {
        let (sender, receiver) = async_channel::bounded(1);
        named("woken").spawn(async move {
            work(1);
            receiver.recv().await.unwrap();
            work(1);
        });
        named("source").spawn(async move {
            work(1);
            named("posted").spawn(async { work(1) });
            named("delayed").delay(ms(30)).post_task(|| work(1));
            time::set_timeout(ms(10), || {}).cancel();
            sender.try_send(()).unwrap();
            work(1);
        });
    });
    let (source, slices) = (trace.the("source"), trace.slices());
    let mut arrows = trace.arrows();
    arrows.retain(|[tail, _]| tail.start() == source.start() + 1_000_000);
    arrows.sort_by_key(|[_, head]| head.start());
    let target = |[_, head]: &[&Event; 2]| {
        &*slices.iter().find(|slice| slice.start() == head.start()).unwrap().name
    };
    assert_eq!(arrows.iter().map(target).collect::<Vec<_>>(), ["posted", "woken", "delayed"]);
}

#[test]
fn measures_that_straddle_each_other_get_a_track_each() {
    let trace = Trace::of(strict_builder(), || {
        let opened = performance::mark("opened");
        work(10);
        let shown = time::Instant::now();
        work(5);
        performance::measure("loading", opened);
        let loaded = time::Instant::now();
        work(20);
        performance::measure("saving", loaded);
        performance::measure("showing", shown);
    });
    let mark = trace.the("opened");
    let measures @ [loading, saving, showing] =
        ["loading", "saving", "showing"].map(|name| trace.the(name));
    assert_eq!((&*mark.cat, mark.ph, mark.start()), ("mark", 'I', loading.start()));
    assert_eq!(measures.map(Event::milliseconds), [15, 20, 25]);
    assert!(loading.tid == saving.tid && loading.tid != showing.tid);
    for measure in measures {
        assert_eq!(trace.track_of(measure), format!("{}: measures", trace.track_of(mark)));
    }
}

#[test]
fn a_named_future_keeps_its_name_inside_a_frame() {
    let trace = Trace::of(strict_builder(), || {
        named("animation").spawn(async {
            frame::next_frame().await;
            work(3);
        });
    });
    assert_eq!(
        outline(&trace),
        ["Update 3", "  AnimationFrames 3", "    Callback 3", "      animation 3"]
    );
}

#[test]
fn hostile_names_stay_text() {
    const NAME: &str = "\"}]},{\\ \r\n\t\u{1} \u{2028} </script> {0} %s é 🦀\n]}\n";
    let script = || {
        Trace::of(strict_builder(), || {
            named(NAME).queue(&TaskQueue::new(NAME, Priority::Input)).spawn(async {});
            performance::measure(NAME, performance::mark(NAME));
        })
    };
    let thread = std::thread::Builder::new().name(NAME.to_owned());
    let trace = thread.spawn(script).unwrap().join().unwrap();
    let events = trace.all(NAME);
    assert_eq!(events.len(), 3);
    let task = events.iter().find(|event| event.cat == "task").unwrap();
    assert_eq!((task.args["queue"].as_str(), trace.track_of(task)), (Some(NAME), NAME));
}

/// A little of everything, with panics, on the real clock.
async fn bustle() {
    event::global().add_listener(|_: &event::Event<()>| queue_microtask(|| {}));
    for _ in 0..20 {
        event::global().post((), Bubbles::No);
        event::global().post_continuous((), Bubbles::No);
        post(|| queue_microtask(|| std::panic::resume_unwind(Box::new("on purpose"))));
        time::set_timeout(ms(1), || node::next_tick(|| {}));
        Promise::<(), ()>::resolved(()).then(|()| ()).await.unwrap();
        frame::next_frame().await;
        idle::request_idle_callback_with_timeout(ms(2), |_| {});
        idle::next_idle().await;
        yield_to_higher().await.unwrap();
        yield_if_needed().await;
    }
}

#[test]
fn slices_nest_and_arrows_pair_up_on_the_real_clock() {
    for profile in [Profile::Browser, Profile::Node] {
        let builder = EventLoop::builder().profile(profile).frame_rate(500.0).on_error(|_| {});
        let trace = Trace::of(builder, || drop(frameloop::spawn(bustle())));
        assert!(trace.arrows().len() >= 60);
        assert!(trace.all("Update the rendering").len() >= 20);
        // A slice of no length at another's end is as much beside it as inside.
        for (depth, slice) in trace.nested().into_iter().filter(|(_, s)| s.end() > s.start()) {
            let is_outermost = matches!(&*slice.name, "Update the rendering" | "Idle period")
                || slice.args["queue"].is_string();
            let is_inner = slice.name.starts_with("Microtask") || slice.name == "AnimationFrames";
            assert!(if depth == 0 { !is_inner } else { !is_outermost }, "{slice:?} at {depth}");
        }
    }
}

struct Presents(async_channel::Sender<()>);

impl Composite for Presents {
    type Scene = ();

    fn composite(&mut self, (): &(), _: Frame) -> Motion {
        performance::mark("composited");
        self.0.try_send(()).unwrap();
        Motion::Still
    }
}

#[test]
fn workers_and_the_compositor_have_tracks_of_their_own() {
    let script = async {
        performance::mark("began");
        let main = |_: Port<(), ()>| async { _ = performance::mark("worked") };
        let (worker, _port) = Worker::builder("hasher").spawn(main).unwrap();
        worker.join().await.unwrap();

        let (presented, presentations) = async_channel::unbounded();
        let compositor = Compositor::spawn(500.0, Presents(presented)).unwrap();
        compositor.handle().commit(());
        presentations.recv().await.unwrap();
    };
    let trace = Trace::of(EventLoop::builder(), || drop(frameloop::spawn(script)));
    let marks = ["began", "worked", "composited"].map(|name| trace.the(name));
    assert_eq!(marks.map(|mark| trace.track_of(mark))[1..], ["hasher", "compositor"]);
    assert_eq!(HashSet::from(marks.map(|mark| mark.tid)).len(), 3);
    assert!(marks.is_sorted_by_key(|mark| mark.start()), "the tracks share one clock");
    assert!(trace.the("Update the rendering").holds(marks[2]));
}

#[test]
fn a_name_that_devtools_takes_for_its_own_gets_its_category() {
    for name in ["Paint", "RunTask", "navigationStart", "thread_name", "constructor"] {
        let trace = Trace::of(strict_builder(), || {
            named(name).spawn(async move {
                performance::span(name, || performance::measure(name, performance::mark(name)))
            });
        });
        for category in ["task", "span", "mark", "measure"] {
            assert_eq!(trace.the(&format!("{name} ({category})")).cat, category);
        }
    }
}

#[test]
fn the_paint_phase_has_the_field_that_devtools_reads() {
    let trace = Trace::of(strict_builder(), || frame::set_renderer(SlowRenderer));
    assert!(trace.the("Paint").args["data"].is_object());
}
