//! The flight recorder.

use std::path::{Path, PathBuf};
use std::sync::mpsc;
use std::time::Duration;
use std::{fs, io, thread};

use frameloop::performance::{self, FlightRecorder};
use frameloop::scheduler::TaskBuilder;
use frameloop::{Builder, EventLoop, LoopError, frame, time};
use frameloop_tests::support::{Log, ms, panic_quietly, strict_builder, strict_real_builder};

use crate::common::{SlowRenderer, assert_succeeded, in_child_process, post, run, work};
use crate::trace::Trace;

const SMALLEST: usize = 4096;

fn recorder_of(event_loop: &EventLoop) -> FlightRecorder {
    event_loop.enter(performance::flight_recorder).unwrap()
}

fn saved(recorder: &FlightRecorder) -> Trace {
    let directory = tempfile::tempdir().unwrap();
    let path = directory.path().join("flight.json");
    recorder.save(&path).wait().unwrap();
    Trace::read_unfinished(&path)
}

fn files_in(directory: &Path) -> Vec<PathBuf> {
    fs::read_dir(directory).unwrap().map(|entry| entry.unwrap().path()).collect()
}

/// The cause in each file's name, and what the file holds.
fn saved_by_itself(builder: Builder, gap: Duration, script: impl FnOnce()) -> Vec<(String, Trace)> {
    let directory = tempfile::tempdir().unwrap();
    run(builder.save_flights(directory.path().join("new"), gap), script);
    let read = |path: &PathBuf| {
        let cause = path.file_stem().unwrap().to_str().unwrap().splitn(5, '-').last().unwrap();
        (cause.to_owned(), Trace::read_unfinished(path))
    };
    files_in(&directory.path().join("new")).iter().map(read).collect()
}

fn post_named(name: &str, milliseconds: u64) {
    TaskBuilder::new().name(name).spawn(async move { work(milliseconds) });
}

#[test]
fn a_flight_holds_what_the_trace_file_does() {
    let directory = tempfile::tempdir().unwrap();
    let path = directory.path().join("trace.json");
    let event_loop = strict_builder().flight_recorder(1 << 20).trace_file(&path).build().unwrap();
    let recorder = recorder_of(&event_loop);
    event_loop.enter(|| {
        post_named("a \"quoted\" name, </script> and ünïcödé, longer than one record", 3);
        post(|| frameloop::queue_microtask(|| performance::span("parse", || work(2))));
        frame::set_renderer(SlowRenderer);
        frame::invalidate(frame::Damage::Layout);
    });
    event_loop.run();
    drop(event_loop);
    let outline = |trace: Trace| -> Vec<_> {
        trace
            .slices()
            .iter()
            .map(|slice| (slice.name.clone(), slice.start(), slice.end()))
            .collect()
    };
    let flight = outline(saved(&recorder));
    assert!(flight.iter().any(|slice| slice.0.ends_with("ünïcödé, longer than one record")));
    assert_eq!(flight, outline(Trace::read(&path)));
}

#[test]
fn a_full_ring_keeps_the_latest_tasks_and_no_part_of_a_name() {
    for tasks in 1_000..1_008 {
        let event_loop = strict_builder().flight_recorder(SMALLEST).build().unwrap();
        let recorder = recorder_of(&event_loop);
        let name = |number| format!("a task with a name that fills several records: {number}");
        event_loop.enter(|| (0..tasks).for_each(|number| post_named(&name(number), 1)));
        event_loop.enter(|| (0..tasks % 8).for_each(|_| post(|| work(1))));
        event_loop.run();
        let trace = saved(&recorder);
        let names = trace.slices().into_iter().map(|slice| slice.name.clone());
        let names: Vec<_> = names.filter(|name| !name.starts_with("Task ")).collect();
        assert!((10..100).contains(&names.len()), "{names:?}");
        assert_eq!(names, (tasks - names.len()..tasks).map(name).collect::<Vec<_>>());
    }
}

#[test]
fn another_thread_saves_a_stuck_loop_with_the_task_that_is_stuck() {
    let event_loop = strict_real_builder().flight_recorder(SMALLEST).build().unwrap();
    let recorder = recorder_of(&event_loop);
    let stuck = async move {
        performance::span("waiting", || thread::spawn(move || saved(&recorder)).join().unwrap())
    };
    let trace = event_loop.block_on(async { TaskBuilder::new().name("stuck").spawn(stuck).await });
    let trace = trace.unwrap();
    assert!(trace.the("stuck").holds(trace.the("waiting")));
}

#[test]
fn saves_beside_a_busy_loop_hold_only_whole_records() {
    let event_loop = strict_real_builder().flight_recorder(SMALLEST).build().unwrap();
    let recorder = recorder_of(&event_loop);
    let saver = thread::spawn(move || (0..100).map(|_| saved(&recorder)).collect::<Vec<_>>());
    event_loop.block_on(async {
        while !saver.is_finished() {
            TaskBuilder::new()
                .name("a name of more than one record")
                .spawn(async {})
                .await
                .unwrap();
        }
    });
    for trace in saver.join().unwrap() {
        for task in trace.events.iter().filter(|event| event.ph == 'X' && event.cat == "task") {
            let is_whole = task.name == "a name of more than one record"
                || task.name.starts_with("Task flights.rs:");
            assert!(is_whole, "{task:?}");
        }
    }
}

#[test]
fn a_long_task_is_saved_with_what_led_up_to_it() {
    let flights = saved_by_itself(strict_builder(), ms(0), || {
        post_named("before", 1);
        post_named("long", 80);
    });
    let [(cause, trace)] = &flights[..] else { panic!("{flights:?}") };
    let lengths = ["before", "long"].map(|name| trace.the(name).milliseconds());
    assert_eq!((cause.as_str(), lengths), ("long-task", [1, 80]));
}

#[test]
fn dropped_frames_and_panics_are_saved() {
    let causes = |script: fn()| -> Vec<_> {
        let builder = EventLoop::builder().virtual_time().on_error(|_| {});
        saved_by_itself(builder, ms(0), script).into_iter().map(|flight| flight.0).collect()
    };
    assert_eq!(causes(|| post(|| work(1))), [""; 0]);
    assert_eq!(causes(|| post(|| panic_quietly("a bug"))), ["panic"]);
    let late_frame = || {
        frameloop::spawn(async {
            frame::next_frame().await;
            post(|| work(45));
            frame::next_frame().await;
        });
    };
    assert_eq!(causes(late_frame), ["dropped-frames"]);
}

#[test]
fn a_stall_is_saved_while_it_lasts() {
    let (report, reports) = mpsc::channel();
    let builder = strict_builder().watchdog(ms(20), move |stall| {
        stall.name.iter().for_each(|_| report.send(()).unwrap());
    });
    let flights = saved_by_itself(builder, ms(0), || {
        TaskBuilder::new().name("stuck").spawn(async move { reports.recv() });
    });
    let shows_it =
        |(cause, trace): &(String, Trace)| cause == "stall" && trace.all("stuck").len() == 1;
    assert!(flights.iter().any(shows_it), "{flights:?}");
}

#[test]
fn saves_are_capped_in_rate_and_in_number() {
    let long_tasks = || (0..40).for_each(|_| post(|| work(60)));
    assert_eq!(saved_by_itself(strict_builder(), Duration::MAX, long_tasks).len(), 1);
    assert_eq!(saved_by_itself(strict_builder(), ms(0), long_tasks).len(), 16);
}

#[test]
fn the_variable_records_an_unchanged_program() {
    let directory = tempfile::tempdir().unwrap();
    let output = in_child_process(
        |command| _ = command.env("FRAMELOOP_FLIGHTS", directory.path()),
        || {
            drop(std::panic::catch_unwind(|| {
                frameloop::block_on(async {
                    time::sleep(ms(1)).await;
                    performance::mark("last words");
                    panic_quietly("a bug")
                })
            }))
        },
    );
    assert_succeeded(&output);
    let [file] = &files_in(directory.path())[..] else { panic!("not one file") };
    Trace::read_unfinished(file).the("last words");
}

#[test]
fn a_save_that_fails_tells_its_caller_or_else_the_hook() {
    let directory = tempfile::tempdir().unwrap();
    let (nowhere, log) = (directory.path().join("missing/flight.json"), Log::default());
    let heard = log.clone();
    let hook = move |error: &LoopError| heard.push(error.to_string());
    let event_loop = EventLoop::builder().flight_recorder(SMALLEST).on_error(hook).build().unwrap();
    let recorder = recorder_of(&event_loop);
    let error = event_loop.block_on(recorder.save(&nowhere)).unwrap_err();
    assert_eq!(error.kind(), io::ErrorKind::NotFound);
    assert!(error.to_string().contains("flight.json"), "{error}");
    // Whether the failure comes before or after the drop, it is heard.
    (0..50).for_each(|_| drop(recorder.save(&nowhere)));
    drop(event_loop);
    assert_eq!(log.take().len(), 50);
}

#[test]
fn a_loop_has_no_recorder_unless_asked_and_refuses_a_tiny_one() {
    assert!(strict_builder().build().unwrap().enter(performance::flight_recorder).is_none());
    for bytes in [0, SMALLEST - 1, usize::MAX] {
        let error = strict_builder().flight_recorder(bytes).build().unwrap_err();
        assert!(error.to_string().contains("flight recorder"), "{error}");
    }
}

/// Runs tasks that panic, each with a sleep after it, and with `Duration::MAX` between saves.
fn flights_of_panics(count: usize) -> Vec<(String, Trace)> {
    let builder = EventLoop::builder().virtual_time().on_error(|_| {});
    saved_by_itself(builder, Duration::MAX, || {
        post_named("long", 80);
        for number in 0..count {
            time::set_timeout(ms(100 * (number as u64 + 1)), move || {
                performance::mark(&format!("doomed {number}"));
                panic_quietly("a bug")
            });
        }
    })
}

#[test]
fn each_panic_is_saved_however_soon_after_another_save() {
    let flights = flights_of_panics(3);
    let mut last_shown: Vec<_> = (flights.iter().filter(|(cause, _)| cause == "panic"))
        .map(|(_, trace)| (0..3).rfind(|number| !trace.all(&format!("doomed {number}")).is_empty()))
        .collect();
    last_shown.sort();
    assert_eq!(last_shown, [Some(0), Some(1), Some(2)]);
}

#[test]
fn a_storm_of_panics_shares_a_few_flights_and_the_last_is_in_one() {
    let flights = flights_of_panics(200);
    assert!(flights.len() <= 10, "{} flights", flights.len());
    assert!(flights.iter().any(|(_, trace)| trace.all("doomed 199").len() == 1));
}

#[cfg(all(target_os = "linux", any(target_arch = "x86_64", target_arch = "aarch64")))]
#[test]
fn the_variable_alone_finds_the_slow_call_under_a_paint() {
    struct Janky;

    impl frame::Renderer for Janky {
        fn paint(&mut self, _: frame::Frame) {
            // The first sample finds this sleep, so only a later one can find the slow call.
            thread::sleep(ms(60));
            look_up_the_font();
        }
    }

    #[inline(never)]
    fn look_up_the_font() {
        thread::sleep(std::hint::black_box(ms(600)));
        std::hint::black_box(());
    }

    let directory = tempfile::tempdir().unwrap();
    let output = in_child_process(
        |command| _ = command.env("FRAMELOOP_FLIGHTS", directory.path()),
        || {
            frameloop::block_on(async {
                // This long task uses up the save that the gap allows.
                frameloop::spawn(async { thread::sleep(ms(60)) }).await.unwrap();
                frame::set_renderer(Janky);
                frame::next_frame().await;
                frameloop::yield_now().await;
            })
        },
    );
    assert_succeeded(&output);
    let flights: Vec<_> =
        files_in(directory.path()).iter().map(|path| Trace::read_unfinished(path)).collect();
    let stalls: Vec<_> = flights.iter().flat_map(|flight| flight.all("Stall")).collect();
    let names_the_call = |stall: &&crate::trace::Event| {
        let mut frames = stall.args["backtrace"].as_array().unwrap().iter();
        frames.any(|frame| frame.as_str().unwrap().contains("look_up_the_font at "))
    };
    assert!(stalls.iter().any(names_the_call), "{stalls:#?}");
    assert_eq!(flights.len(), 2, "the samples share a flight");
}
