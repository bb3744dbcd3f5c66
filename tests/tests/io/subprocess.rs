//! Running part of a test in a process of its own, for what a process has only one of: standard
//! input, signal actions, a descriptor table.

use std::io::{BufRead, BufReader};
use std::process::{self, Child, ChildStderr, ChildStdin, Command, ExitStatus, Stdio};
use std::{env, thread};

#[cfg(unix)]
use rustix::process::{Pid, Signal, kill_process};

use crate::real_time::PATIENCE;

const IS_CHILD: &str = "FRAMELOOP_TEST_CHILD";

/// Returns a command that runs the calling test again. There, this call runs `body` and exits, so
/// it must come first in the test. The child reports to its parent with `eprintln!`.
pub fn command(body: impl FnOnce()) -> Command {
    if env::var_os(IS_CHILD).is_some() {
        thread::spawn(|| {
            thread::sleep(PATIENCE);
            eprintln!("the child is stuck");
            process::exit(1);
        });
        body();
        process::exit(0);
    }
    let test = thread::current().name().expect("a test's thread has its name").to_owned();
    let mut command = frameloop_tests::support::this_program();
    command.args([&test, "--exact", "--nocapture"]).env(IS_CHILD, "1");
    command.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::piped());
    command
}

/// Runs `body` in a child, which must succeed.
pub fn run_alone(body: impl FnOnce()) {
    let mut command = command(|| {
        body();
        eprintln!("done");
    });
    let mut child = Subprocess::start(&mut command);
    child.expect("done");
    child.expect_success();
}

/// A running child. It is killed if the test fails first.
pub struct Subprocess {
    child: Child,
    reports: BufReader<ChildStderr>,
}

impl Subprocess {
    pub fn start(command: &mut Command) -> Subprocess {
        let mut child = command.spawn().unwrap();
        let reports = BufReader::new(child.stderr.take().unwrap());
        Subprocess { child, reports }
    }

    pub fn take_stdin(&mut self) -> ChildStdin {
        self.child.stdin.take().unwrap()
    }

    #[cfg(unix)]
    pub fn signal(&self, signal: Signal) {
        kill_process(Pid::from_child(&self.child), signal).unwrap();
    }

    pub fn next_report(&mut self) -> String {
        let mut line = String::new();
        self.reports.read_line(&mut line).unwrap();
        line.trim_end().to_owned()
    }

    #[track_caller]
    pub fn expect(&mut self, expected: &str) {
        let report = self.next_report();
        if report != expected {
            panic!("expected {expected:?}, but the child said:\n{report}\n{}", self.last_words());
        }
    }

    #[track_caller]
    pub fn expect_success(mut self) {
        let (words, status) = (self.last_words(), self.wait());
        assert!(status.success(), "{status}: {words}");
    }

    pub fn wait(&mut self) -> ExitStatus {
        self.child.wait().unwrap()
    }

    fn last_words(&mut self) -> String {
        std::io::read_to_string(&mut self.reports).unwrap()
    }
}

impl Drop for Subprocess {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}
