//! What this suite's modules share.

use std::cell::RefCell;
use std::process::{self, Command, Output};
use std::rc::Rc;
use std::{env, thread};

use frameloop::frame::{Frame, Renderer};
use frameloop::performance::{self, Entry};
use frameloop::{Builder, Priority, time};
use frameloop_tests::support::{ms, strict_builder};

/// Keeps a loop on virtual time busy.
pub fn work(milliseconds: u64) {
    time::advance(ms(milliseconds));
}

pub fn post(f: impl FnOnce() + 'static) {
    frameloop::post_task(Priority::UserVisible, f);
}

/// Takes 10 ms to lay out and 45 ms to paint.
pub struct SlowRenderer;

impl Renderer for SlowRenderer {
    fn layout(&mut self) {
        work(10);
    }

    fn paint(&mut self, _: Frame) {
        work(45);
    }
}

/// Calls `script` in the loop that `builder` makes, and runs that to its end.
pub fn run(builder: Builder, script: impl FnOnce()) {
    let event_loop = builder.build().unwrap();
    event_loop.enter(script);
    event_loop.run();
}

/// What an observer is told of `script`.
pub fn observed(script: impl FnOnce()) -> Vec<Entry> {
    observed_in(strict_builder(), script)
}

pub fn observed_in(builder: Builder, script: impl FnOnce()) -> Vec<Entry> {
    let entries = Rc::new(RefCell::new(Vec::new()));
    let seen = entries.clone();
    run(builder, || {
        performance::observe(move |entry| seen.borrow_mut().push(entry.clone()));
        script();
    });
    entries.take()
}

/// Starts the calling test again in a process of its own, where this calls `child` and exits.
pub fn in_child_process(prepare: impl FnOnce(&mut Command), child: impl FnOnce()) -> Output {
    const IS_CHILD: &str = "FRAMELOOP_TEST_CHILD";
    if env::var_os(IS_CHILD).is_some() {
        child();
        process::exit(0);
    }
    let mut command = frameloop_tests::support::this_program();
    command.args([thread::current().name().unwrap(), "--exact", "--nocapture"]);
    prepare(command.env(IS_CHILD, "1").env("RUST_BACKTRACE", "0"));
    let output = command.output().unwrap();
    assert!(output.stdout.starts_with(b"\nrunning 1 test"), "the test was not found: {output:?}");
    output
}

#[track_caller]
pub fn assert_succeeded(output: &Output) {
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
}
