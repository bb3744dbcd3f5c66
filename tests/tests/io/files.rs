//! The `fs` module.

use std::io::{ErrorKind, Read};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::thread;
use std::time::Duration;

use frameloop::time::{self, Instant};
use frameloop::{EventLoop, LoopError, fs};
use frameloop_tests::support::{Log, ms, virtual_loop};
use futures_lite::future;
use tempfile::{TempDir, tempdir};

use crate::fixtures::assert_mentions;
use crate::real_time::{pattern, run};
use crate::subprocess::{self, Subprocess};

#[test]
fn what_is_written_can_be_read_examined_and_listed() {
    let directory = tempdir().unwrap();
    let [binary, text] = ["binary", "text"].map(|name| directory.path().join(name));
    run(async {
        fs::write(&binary, pattern(100_000)).await.unwrap();
        fs::write(&text, "a longer text, to be replaced").await.unwrap();
        fs::write(&text, "naïve\r\n").await.unwrap();

        assert!(fs::read(&binary).await.unwrap() == pattern(100_000));
        assert_eq!(fs::read_to_string(&text).await.unwrap(), "naïve\r\n");
        assert_eq!(fs::metadata(&binary).await.unwrap().len(), 100_000);
        let entries = fs::read_dir(&directory).await.unwrap();
        let mut paths: Vec<_> = entries.iter().map(|entry| entry.path()).collect();
        paths.sort();
        assert_eq!(paths, [binary, text]);
    });
}

#[test]
fn errors_keep_their_kind_and_name_the_path() {
    let directory = tempdir().unwrap();
    let path = directory.path().join("absent/file");
    run(async {
        for error in [
            fs::read(&path).await.unwrap_err(),
            fs::read_to_string(&path).await.unwrap_err(),
            fs::metadata(&path).await.unwrap_err(),
            fs::read_dir(&path).await.unwrap_err(),
            fs::write(&path, "").await.unwrap_err(),
        ] {
            assert_eq!(error.kind(), ErrorKind::NotFound);
            assert_mentions(error, path.display());
        }
    });
}

#[test]
fn virtual_time_waits_for_files() {
    let directory = tempdir().unwrap();
    let path = directory.path().join("file");
    virtual_loop().block_on(async {
        let start = Instant::now();
        time::timeout(ms(1), fs::write(&path, "text")).await.unwrap().unwrap();
        assert_eq!(time::timeout(ms(1), fs::read(&path)).await.unwrap().unwrap(), b"text");
        assert_eq!(start.elapsed(), Duration::ZERO);
    });
}

#[test]
fn a_write_that_is_never_polled_does_nothing() {
    let directory = tempdir().unwrap();
    let path = directory.path().join("file");
    run(async { drop(fs::write(&path, "text")) });
    assert!(!path.exists());
}

/// A named pipe. A write to it cannot end until the test reads it, or fail until the test closes it.
pub struct Fifo {
    pub path: PathBuf,
    _directory: TempDir,
}

impl Fifo {
    const MORE_THAN_IT_HOLDS: usize = 2 << 20;

    pub fn new() -> Fifo {
        let directory = tempdir().unwrap();
        let path = directory.path().join("fifo");
        assert!(Command::new("mkfifo").arg(&path).status().unwrap().success());
        Fifo { path, _directory: directory }
    }

    async fn start_a_write(&self) -> impl Future + use<> {
        let mut write = fs::write(&self.path, pattern(Self::MORE_THAN_IT_HOLDS));
        assert!(future::poll_once(&mut write).await.is_none());
        write
    }

    fn fail_the_write(&self) {
        std::fs::File::open(&self.path).unwrap().read_exact(&mut [0]).unwrap();
    }
}

fn loop_that_logs_lost_writes() -> (EventLoop, Log) {
    let log = Log::default();
    let hook_log = log.clone();
    let builder = EventLoop::builder().on_error(move |error| match error {
        LoopError::UnreportedIo { error, .. } => hook_log.push(error.to_string()),
        other => hook_log.push(format!("unexpected: {other:?}")),
    });
    (builder.build().unwrap(), log)
}

#[track_caller]
fn assert_reported_once(log: &Log, path: &Path) {
    let reports = log.take();
    assert_eq!(reports.len(), 1, "{reports:?}");
    assert_mentions(&reports[0], format!("cannot write {}", path.display()));
}

#[test]
fn a_failure_that_its_caller_saw_is_not_reported_again() {
    let (directory, (event_loop, log)) = (tempdir().unwrap(), loop_that_logs_lost_writes());
    event_loop.block_on(fs::write(&directory, "not onto a directory")).unwrap_err();
    event_loop.run();
    assert_eq!(log.take(), [""; 0]);
}

#[cfg(unix)]
#[test]
fn a_write_that_fails_after_it_was_dropped_reaches_the_error_hook() {
    let (fifo, (event_loop, log)) = (Fifo::new(), loop_that_logs_lost_writes());
    drop(event_loop.block_on(fifo.start_a_write()));
    fifo.fail_the_write();
    event_loop.run();
    assert_reported_once(&log, &fifo.path);
}

#[cfg(unix)]
#[test]
fn a_write_that_is_dropped_after_it_failed_reaches_the_error_hook() {
    let (fifo, (event_loop, log)) = (Fifo::new(), loop_that_logs_lost_writes());
    let write = event_loop.block_on(fifo.start_a_write());
    fifo.fail_the_write();
    event_loop.run();
    drop(write);
    event_loop.run();
    assert_reported_once(&log, &fifo.path);
}

#[cfg(unix)]
#[test]
fn a_failure_is_reported_though_the_loop_never_turns_again() {
    let (fifo, (event_loop, log)) = (Fifo::new(), loop_that_logs_lost_writes());
    let write = event_loop.block_on(fifo.start_a_write());
    fifo.fail_the_write();
    event_loop.run();
    drop(write);
    drop(event_loop);
    assert_reported_once(&log, &fifo.path);
}

#[cfg(unix)]
#[test]
fn a_write_that_fails_while_the_loop_is_dropped_is_still_told_of() {
    let mut child = Subprocess::start(&mut subprocess::command(|| {
        let (fifo, event_loop) = (Fifo::new(), EventLoop::builder().build().unwrap());
        drop(event_loop.block_on(fifo.start_a_write()));
        thread::scope(|scope| {
            scope.spawn(|| fifo.fail_the_write());
            drop(event_loop);
        });
    }));
    assert_mentions(child.next_report(), "cannot write");
    child.expect_success();
}

#[test]
fn dropping_the_loop_waits_for_a_write_that_has_started() {
    let directory = tempdir().unwrap();
    let (path, contents) = (directory.path().join("file"), vec![7; 8 << 20]);
    run(future::poll_once(fs::write(&path, contents)));
    assert_eq!(path.metadata().unwrap().len(), 8 << 20);
}
