//! The watchdog. Stuck code here stays stuck until the report has been made.

use std::sync::mpsc::{self, Receiver};
use std::sync::{Arc, OnceLock};
use std::thread;
use std::time::{Duration, Instant};

use frameloop::event::{self, Bubbles, Event};
use frameloop::performance::{self, Stall, StallKind};
use frameloop::promise::Promise;
use frameloop::scheduler::TaskBuilder;
use frameloop::{Builder, EventLoop, frame, node, queue_microtask};
use frameloop_tests::support::ms;

use crate::common::{post, run};

const LIMIT: Duration = ms(40);
/// Turns a report that never comes from a hang into a failure.
const PATIENCE: Duration = Duration::from_secs(60);

/// Lets stuck code know when it has been reported.
#[derive(Clone)]
struct Trap {
    stall: Arc<OnceLock<Stall>>,
    /// Where the stuck code expects to be said to come from.
    line: Arc<OnceLock<u32>>,
    set_at: Instant,
}

impl Trap {
    #[track_caller]
    fn holds(&self) -> bool {
        let line = std::panic::Location::caller().line();
        self.line.get_or_init(|| line);
        self.stall.get().is_none() && self.set_at.elapsed() < PATIENCE
    }

    #[track_caller]
    fn block(&self) {
        while self.holds() {
            thread::sleep(ms(1));
        }
    }
}

/// Checks that what `script` starts is reported as `kind`, from the line that consults the trap.
///
/// A thread that the system sets aside in the middle of a chain is truly blocked, and one set aside
/// before the trap is truly stuck elsewhere, so a loaded machine gets several tries.
#[track_caller]
fn assert_reported(kind: StallKind, script: fn(Trap)) -> Stall {
    let mut others = Vec::new();
    for tries in 1..=6 {
        let trap = Trap { stall: Arc::default(), line: Arc::default(), set_at: Instant::now() };
        let first = trap.stall.clone();
        let report = move |stall: &Stall| drop(first.set(stall.clone()));
        run(EventLoop::builder().watchdog(LIMIT * tries, report), || script(trap.clone()));
        let stall = trap.stall.get().expect("the watchdog said nothing").clone();
        let place = (stall.location.file(), Some(&stall.location.line()));
        if stall.kind == kind && place == (file!(), trap.line.get()) {
            assert!(stall.elapsed >= LIMIT * tries, "{stall}");
            return stall;
        }
        others.push(stall);
    }
    panic!("{others:#?}");
}

#[test]
fn a_blocking_task_is_named_while_it_blocks() {
    let stall = assert_reported(StallKind::Blocking, |trap| {
        TaskBuilder::new().name("stuck").spawn(async move { trap.block() });
    });
    assert_eq!(stall.name.as_deref(), Some("stuck"));
    let cause = format!("in blocking code from {}, in the task \"stuck\"", stall.location);
    assert!(stall.to_string().lines().next().unwrap().ends_with(&cause), "{stall}");
}

#[test]
fn one_blocking_microtask_is_not_a_chain() {
    assert_reported(StallKind::Blocking, |trap| {
        post(|| queue_microtask(move || trap.block()));
    });
}

#[test]
fn a_blocking_listener_is_named_and_not_its_event() {
    assert_reported(StallKind::Blocking, |trap| {
        event::global().add_listener(move |_: &Event<()>| trap.block());
        event::global().post((), Bubbles::No);
    });
}

#[test]
fn a_future_that_blocks_in_a_frame_keeps_its_name() {
    let stall = assert_reported(StallKind::Blocking, |trap| {
        let (next_frame, block) = (frame::next_frame(), move || trap.block());
        TaskBuilder::new().name("animation").spawn(async move {
            next_frame.await;
            block();
        });
    });
    assert_eq!(stall.name.as_deref(), Some("animation"));
}

#[test]
fn a_blocking_frame_callback_is_named_and_not_the_future_before_it() {
    let stall = assert_reported(StallKind::Blocking, |trap| {
        TaskBuilder::new().name("innocent").spawn(async {
            frame::next_frame().await;
        });
        post(|| drop(frame::request_animation_frame(move |_| trap.block())));
    });
    assert_eq!(stall.name, None);
}

#[test]
fn a_microtask_chain_is_named_by_its_link() {
    fn link(trap: Trap) {
        trap.holds().then(|| queue_microtask(|| link(trap)));
    }
    assert_reported(StallKind::MicrotaskChain, |trap| post(|| link(trap)));
}

#[test]
fn a_future_that_keeps_awaiting_settled_promises_is_a_microtask_chain() {
    async fn spin(holds: impl Fn() -> bool) {
        while holds() {
            Promise::<(), ()>::resolved(()).await.unwrap();
        }
    }
    assert_reported(StallKind::MicrotaskChain, |trap| {
        frameloop::spawn(spin(move || trap.holds()));
    });
}

#[test]
fn a_tick_chain_is_told_from_a_microtask_chain() {
    fn link(trap: Trap) {
        trap.holds().then(|| node::next_tick(|| link(trap)));
    }
    assert_reported(StallKind::TickChain, |trap| post(|| link(trap)));
}

/// A builder, and the names of the tasks that its watchdog reports.
fn watched() -> (Builder, Receiver<String>) {
    let (sender, names) = mpsc::channel();
    let report = move |stall: &Stall| stall.name.iter().for_each(|n| drop(sender.send(n.clone())));
    (EventLoop::builder().watchdog(LIMIT, report), names)
}

#[test]
fn each_stall_is_reported_once_also_after_a_sleep() {
    let (builder, names) = watched();
    builder.build().unwrap().block_on(async {
        let mut names = names;
        for name in ["first", "second"] {
            let stuck = TaskBuilder::new().name(name).spawn(async move {
                assert_eq!(names.recv_timeout(PATIENCE).as_deref(), Ok(name));
                assert!(names.recv_timeout(3 * LIMIT).is_err(), "it was reported again");
                names
            });
            names = stuck.await.unwrap();
            frameloop::time::sleep(2 * LIMIT).await;
        }
    });
}

#[test]
fn its_thread_ends_with_the_loop() {
    let (builder, names) = watched();
    run(builder, || post(|| {}));
    assert_eq!(names.try_recv(), Err(mpsc::TryRecvError::Disconnected));
}

#[cfg(target_os = "linux")]
#[test]
fn it_does_not_wake_while_the_loop_sleeps() {
    use std::fs;

    use crate::common::{assert_succeeded, in_child_process};

    fn times_it_has_slept() -> u32 {
        let statuses = fs::read_dir("/proc/self/task").unwrap();
        let mut statuses = statuses.map(|t| fs::read_to_string(t.unwrap().path().join("status")));
        let status = statuses.find_map(|s| s.ok().filter(|s| s.contains("frameloop-watch")));
        let count = |line: &str| line.strip_prefix("voluntary_ctxt_switches:")?.trim().parse().ok();
        status.map_or(0, |status| status.lines().find_map(count).unwrap())
    }

    // Other tests' watchdogs have the same name.
    let child = || {
        let event_loop = EventLoop::builder().watchdog(ms(1), |_| {}).build().unwrap();
        while times_it_has_slept() == 0 {
            thread::yield_now();
        }
        event_loop.block_on(frameloop::time::sleep(ms(1)));
        let _keep_alive = event_loop.handle().keep_alive();
        let wakes = |_| {
            let before = times_it_has_slept();
            event_loop.turn(ms(300));
            times_it_has_slept() - before
        };
        // It may have had one last look to take, and a lock to wait for. On a slow machine the way
        // into a sleep can itself be a stall, so there are several tries.
        assert!((0..10).map(wakes).any(|wakes| wakes <= 5), "it woke in every sleep");
    };
    assert_succeeded(&in_child_process(|_| {}, child));
}

#[test]
fn a_stall_names_the_innermost_span_and_the_frames_phase() {
    let stall = assert_reported(StallKind::Blocking, |trap| {
        let inner = move || performance::span("inner", || trap.block());
        frame::request_animation_frame(|_| performance::span("outer", inner));
    });
    assert_eq!(stall.span.as_deref(), Some("inner"));
    assert_eq!(stall.phase, Some(frame::FramePhase::AnimationFrames));
}

#[cfg(all(target_os = "linux", any(target_arch = "x86_64", target_arch = "aarch64")))]
#[test]
fn a_backtrace_leads_from_the_slow_line_to_the_task_and_no_further() {
    #[inline(never)]
    fn deep_in_a_helper(depth: u32, wait: &dyn Fn()) -> u32 {
        if depth > 0 {
            return std::hint::black_box(deep_in_a_helper(depth - 1, wait));
        }
        (wait(), line!()).1
    }

    let stall = assert_reported(StallKind::Blocking, |trap| {
        frameloop::spawn(async move { deep_in_a_helper(20, &|| trap.block()) });
    });
    let helpers = stall.backtrace.iter().filter(|call| call.function.ends_with("deep_in_a_helper"));
    let lines: Vec<_> = helpers.map(|call| call.source.as_ref().unwrap().1).collect();
    assert_eq!((lines.len(), lines[0]), (21, deep_in_a_helper(0, &|| ())), "{stall}");
    let (file, line) = stall.backtrace.last().unwrap().source.as_ref().unwrap();
    assert!(file.ends_with(file!()) && *line == stall.location.line(), "{stall}");
}

#[cfg(unix)]
#[test]
fn time_for_which_the_process_was_stopped_is_no_stall() {
    use crate::common::{assert_succeeded, in_child_process};

    let child = || {
        let (report, stalls) = mpsc::channel();
        let builder = EventLoop::builder()
            .watchdog(ms(1500), move |stall| report.send(stall.to_string()).unwrap());
        builder.build().unwrap().block_on(async {
            // The task lasts a little longer, so that the watchdog finds it still running.
            let script = "kill -STOP $PPID; sleep 2; kill -CONT $PPID; sleep 0.1";
            let stopper = std::process::Command::new("sh").args(["-c", script]).status();
            assert!(stopper.unwrap().success());
        });
        assert_eq!(stalls.iter().collect::<Vec<_>>(), [""; 0]);
    };
    assert_succeeded(&in_child_process(|_| {}, child));
}

#[cfg(all(target_os = "linux", any(target_arch = "x86_64", target_arch = "aarch64")))]
mod sampling {
    use std::io::{Read, Write};
    use std::os::unix::net::UnixStream;

    use rustix::event::{Timespec, poll};

    use super::*;

    #[track_caller]
    fn assert_passes_through(stall: &Stall, function: &str) {
        let count = stall.backtrace.iter().filter(|frame| frame.function.ends_with(function));
        assert_eq!(count.count(), 1, "{stall}");
    }

    #[test]
    fn a_read_with_a_timeout_is_sampled_and_not_interrupted() {
        #[inline(never)]
        fn read_the_answer(mut socket: &UnixStream) -> std::io::Result<usize> {
            std::hint::black_box(socket.read(&mut [0; 8]))
        }

        let ((ours, mut peer), (report, stalls)) = (UnixStream::pair().unwrap(), mpsc::channel());
        ours.set_read_timeout(Some(PATIENCE)).unwrap();
        let builder = EventLoop::builder().watchdog(5 * LIMIT, move |stall| {
            report.send(stall.clone()).unwrap();
            peer.write_all(b"answer").unwrap();
        });
        assert_eq!(builder.build().unwrap().block_on(async { read_the_answer(&ours) }).unwrap(), 6);
        assert_passes_through(&stalls.recv().unwrap(), "read_the_answer");
    }

    #[test]
    fn code_that_never_blocks_is_sampled() {
        #[inline(never)]
        fn compute(holds: &dyn Fn() -> bool) {
            while holds() {}
        }

        let stall = assert_reported(StallKind::Blocking, |trap| {
            frameloop::spawn(async move { compute(&|| trap.holds()) });
        });
        assert_passes_through(&stall, "compute");
    }

    /// The thread may enter a wait between the watchdog's look at it and the sample.
    #[test]
    fn short_waits_between_computations_are_never_interrupted() {
        let (report, stalls) = mpsc::channel();
        let builder = EventLoop::builder().watchdog(ms(1), move |_| _ = report.send(()));
        builder.build().unwrap().block_on(async {
            for _ in 0..50 {
                while stalls.try_recv().is_err() {
                    let start = Instant::now();
                    while start.elapsed() < Duration::from_micros(20) {}
                    let wait = Timespec { tv_sec: 0, tv_nsec: 1_000 };
                    assert_eq!(poll(&mut [], Some(&wait)), Ok(0));
                }
                frameloop::yield_now().await;
            }
        });
    }
}
