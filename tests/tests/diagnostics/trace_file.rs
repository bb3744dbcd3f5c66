//! The trace's file: how it is asked for, shared, streamed and left.

use std::collections::HashSet;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::process::{self, Output};
use std::sync::Barrier;
use std::{fs, thread};

use frameloop::performance::mark;
use frameloop::{EventLoop, block_on, time, yield_now};
use frameloop_tests::support::{ms, strict_builder};
use tempfile::TempDir;

use crate::common::{assert_succeeded, in_child_process, post, run};
use crate::trace::Trace;

fn scratch() -> (TempDir, PathBuf) {
    let directory = tempfile::tempdir().unwrap();
    let path = directory.path().join("trace.json");
    (directory, path)
}

/// Runs `program` in a process whose `FRAMELOOP_TRACE` is `trace.json`, in a directory of its own.
fn with_variable(program: fn()) -> (Output, Trace) {
    let (directory, path) = scratch();
    let output = in_child_process(
        |command| _ = command.env("FRAMELOOP_TRACE", "trace.json").current_dir(&directory),
        || {
            // The child has made a directory too, and may never come back to remove it.
            fs::remove_dir(&directory).unwrap();
            program();
        },
    );
    (output, Trace::read_unfinished(&path))
}

fn leave_mark(path: &Path, name: &str) {
    run(strict_builder().trace_file(path), || _ = mark(name));
}

#[test]
fn the_variable_traces_a_program_that_does_not_ask() {
    let (output, trace) = with_variable(|| block_on(async { _ = mark("ran") }));
    assert_succeeded(&output);
    assert!(trace.slices()[0].holds(trace.the("ran")));
}

#[test]
fn a_panic_leaves_everything_up_to_it() {
    let (output, trace) = with_variable(|| {
        block_on(async {
            mark("last words");
            panic!("on purpose");
        })
    });
    assert!(String::from_utf8_lossy(&output.stderr).contains("on purpose"));
    assert!(trace.slices()[0].holds(trace.the("last words")));
}

#[test]
fn an_exit_inside_a_task_leaves_everything_up_to_the_last_sleep() {
    let (output, trace) = with_variable(|| {
        EventLoop::builder().virtual_time().build().unwrap().block_on(async {
            mark("before the sleep");
            time::sleep(ms(1)).await;
            process::exit(3);
        })
    });
    assert_eq!(output.status.code(), Some(3));
    trace.the("before the sleep");
}

#[test]
fn a_loop_that_never_sleeps_still_streams() {
    const TASKS: usize = 5000;
    let (_directory, path) = scratch();
    strict_builder().trace_file(&path).build().unwrap().block_on(async {
        for _ in 0..TASKS {
            yield_now().await;
        }
        let written = Trace::read_unfinished(&path).slices().len();
        assert!(written > TASKS - 500, "only {written} are written");
    });
}

#[test]
fn loops_on_several_threads_share_a_file() {
    let ((_directory, path), all_built) = (scratch(), Barrier::new(4));
    let busy = || {
        run(strict_builder().trace_file(&path), || {
            all_built.wait();
            (0..500).for_each(|_| post(|| _ = mark("ran")));
        });
    };
    thread::scope(|scope| (0..4).for_each(|_| _ = scope.spawn(busy)));
    let trace = Trace::read(&path);
    assert_eq!((trace.all("ran").len(), trace.arrows().len()), (2000, 2000));
    assert_eq!(trace.all("ran").iter().map(|mark| mark.tid).collect::<HashSet<_>>().len(), 4);
}

#[test]
fn a_later_loop_adds_to_the_file_however_it_spells_the_path() {
    let (directory, path) = scratch();
    leave_mark(&path, "first");
    leave_mark(&directory.path().join(".").join("trace.json"), "second");
    let trace = Trace::read(&path);
    assert_ne!(trace.the("first").tid, trace.the("second").tid);
}

#[test]
fn an_earlier_runs_file_is_replaced() {
    let (directory, path) = scratch();
    let earlier = directory.path().join("earlier.json");
    leave_mark(&earlier, &"stale ".repeat(10_000));
    fs::rename(earlier, &path).unwrap();
    leave_mark(&path, "fresh");
    Trace::read(&path).the("fresh");
    assert!(!fs::read_to_string(path).unwrap().contains("stale"));
}

#[test]
fn an_empty_file_is_replaced_and_no_other_kind() {
    let (_directory, path) = scratch();
    let event_loop = strict_builder().flight_recorder(1 << 16).build().unwrap();
    let recorder = event_loop.enter(frameloop::performance::flight_recorder).unwrap();
    let another_tools = b"{\"traceEvents\":[\n{\"name\":\"RunTask\"}\n]}\n";
    for contents in [&b"The only copy.\n"[..], b"\n", b"{}", b"\xff\0", another_tools] {
        fs::write(&path, contents).unwrap();
        let traced = strict_builder().trace_file(&path).build().map(drop);
        for error in [traced, recorder.save(&path).wait()].map(Result::unwrap_err) {
            assert_eq!(error.kind(), ErrorKind::AlreadyExists);
            assert!(error.to_string().contains("trace.json"), "{error}");
        }
        assert_eq!(fs::read(&path).unwrap(), contents);

        // From the second round on, this process has traced to the path before.
        fs::write(&path, "").unwrap();
        leave_mark(&path, "traced");
        Trace::read(&path).the("traced");
        recorder.save(&path).wait().unwrap();
        assert!(Trace::read(&path).all("traced").is_empty());
    }
}

#[test]
fn a_flight_does_not_replace_a_trace_that_is_being_written() {
    let (_directory, path) = scratch();
    let event_loop = strict_builder().flight_recorder(1 << 16).trace_file(&path).build().unwrap();
    let recorder = event_loop.enter(frameloop::performance::flight_recorder).unwrap();
    assert_eq!(recorder.save(&path).wait().unwrap_err().kind(), ErrorKind::ResourceBusy);
}

#[test]
fn a_child_process_writes_beside_its_parents_trace() {
    let mut parent = None;
    let output = in_child_process(
        |command| {
            let (directory, path) = scratch();
            command.env("FRAMELOOP_TRACE", &path);
            parent = Some((strict_builder().trace_file(&path).build().unwrap(), directory, path));
        },
        || block_on(async { _ = mark("child") }),
    );
    assert_succeeded(&output);
    let (event_loop, directory, path) = parent.unwrap();
    event_loop.enter(|| mark("parent"));
    let parents = Trace::read(&path);
    assert_eq!((parents.all("parent").len(), parents.all("child").len()), (1, 0));

    let mut files = fs::read_dir(&directory).unwrap().map(|file| file.unwrap().path());
    let childs = files.find(|file| *file != path).unwrap();
    let pid = Trace::read(&childs).the("child").pid;
    assert_eq!(childs, directory.path().join(format!("trace.{pid}.json")));
}

#[test]
fn an_unwritable_path_is_an_error_that_names_it() {
    let (directory, _) = scratch();
    let missing = directory.path().join("missing").join("trace.json");
    let error = |path: &Path| {
        let error = strict_builder().trace_file(path).build().unwrap_err();
        let beginning = format!("cannot write the trace to {}: ", path.display());
        assert!(error.to_string().starts_with(&beginning), "{error}");
        error
    };
    assert_eq!(error(&missing).kind(), ErrorKind::NotFound);
    error(directory.path());
}

#[cfg(target_os = "linux")]
#[test]
fn a_fifo_is_refused_without_waiting_for_a_reader() {
    let (_directory, path) = scratch();
    rustix::fs::mkfifoat(rustix::fs::CWD, &path, rustix::fs::Mode::RWXU).unwrap();
    let error = strict_builder().trace_file(&path).build().unwrap_err();
    assert_eq!(error.kind(), ErrorKind::InvalidInput);
    assert!(error.to_string().ends_with("it is not a regular file"), "{error}");
}

#[test]
fn an_unwritable_variable_stops_block_on_with_the_path() {
    let output = in_child_process(
        |command| _ = command.env("FRAMELOOP_TRACE", "no-such-directory/trace.json"),
        || block_on(async {}),
    );
    let stderr = String::from_utf8_lossy(&output.stderr);
    assert!(!output.status.success());
    assert!(stderr.contains("cannot write the trace to no-such-directory/trace.json"), "{stderr}");
}

#[test]
fn an_empty_variable_means_no_trace() {
    let empty = |command: &mut process::Command| _ = command.env("FRAMELOOP_TRACE", "");
    assert_succeeded(&in_child_process(empty, || block_on(async {})));
}

#[cfg(unix)]
#[test]
fn a_file_that_cannot_grow_is_reported_once_and_stays_valid() {
    use frameloop_tests::support::Log;
    use rustix::process::{Resource, Rlimit, setrlimit};

    let (output, trace) = with_variable(|| {
        // SAFETY: ignoring a signal installs no handler. By default this one ends the process.
        #[allow(unsafe_code)]
        unsafe {
            libc::signal(libc::SIGXFSZ, libc::SIG_IGN);
        }
        setrlimit(Resource::Fsize, Rlimit { current: Some(100_000), maximum: Some(100_000) })
            .unwrap();
        let log = Log::default();
        let errors = log.clone();
        let builder = EventLoop::builder().on_error(move |error| errors.push(error.to_string()));
        run(builder, || {
            (0..2000).for_each(|_| post(|| {}));
            post(log.says("the loop went on"));
        });
        let [error, last] = &log.take()[..] else { panic!("not one error") };
        assert!(error.starts_with("cannot write the trace to"), "{error}");
        assert_eq!(last, "the loop went on");
    });
    assert_succeeded(&output);
    assert!(trace.slices().len() > 10);
}
