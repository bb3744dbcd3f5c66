//! What many tests need: a loop on virtual time, and a log to assert the order by.

use std::cell::RefCell;
use std::rc::Rc;
use std::time::Duration;

use frameloop::{Builder, EventLoop, Priority};

/// Most urgent first.
pub const PRIORITIES: [Priority; 6] = [
    Priority::Control,
    Priority::Input,
    Priority::UserBlocking,
    Priority::UserVisible,
    Priority::Background,
    Priority::Idle,
];

pub const fn ms(milliseconds: u64) -> Duration {
    Duration::from_millis(milliseconds)
}

/// A builder on virtual time. Anything that reaches the error hook, such as an assertion that
/// fails inside a task, fails the test.
pub fn strict_builder() -> Builder {
    EventLoop::builder()
        .virtual_time()
        .on_error(|error| panic!("the error hook was told: {error}"))
        .panic_policy(frameloop::PanicPolicy::Propagate)
}

pub fn virtual_loop() -> EventLoop {
    strict_builder().build().expect("a loop can be built")
}

/// Calls `script` in a new [`virtual_loop`], runs that to its end, and returns the log.
pub fn trace(script: impl FnOnce(&Log)) -> Vec<String> {
    let (event_loop, log) = (virtual_loop(), Log::default());
    event_loop.enter(|| script(&log));
    event_loop.run();
    log.take()
}

/// Lines in the order they happened. Clones share them.
#[derive(Clone, Debug, Default)]
pub struct Log(Rc<RefCell<Vec<String>>>);

impl Log {
    pub fn push(&self, line: impl Into<String>) {
        self.0.borrow_mut().push(line.into());
    }

    /// A callback that logs `line`.
    pub fn says(&self, line: &str) -> impl Fn() + Clone + use<> {
        let (log, line) = (self.clone(), line.to_owned());
        move || log.push(&line)
    }

    pub fn take(&self) -> Vec<String> {
        self.0.take()
    }
}
