//! What many tests need: a loop on virtual time, and a log to assert the order by.

use std::cell::RefCell;
use std::rc::Rc;
use std::thread;
use std::time::Duration;

use frameloop::{Builder, EventLoop, LoopError, PanicPolicy, Priority};

/// Most urgent first.
pub const PRIORITIES: [Priority; 6] = [
    Priority::Control,
    Priority::Input,
    Priority::UserBlocking,
    Priority::UserVisible,
    Priority::Background,
    Priority::Idle,
];

pub const HOUR: Duration = Duration::from_secs(3_600);

pub const fn ms(milliseconds: u64) -> Duration {
    Duration::from_millis(milliseconds)
}

/// Keeps the thread busy for this much real time.
pub fn spin(duration: Duration) {
    let start = std::time::Instant::now();
    while start.elapsed() < duration {}
}

/// Runs `f` on another thread, after the delay of a peer that is slower than the loop.
pub fn after_a_moment(f: impl FnOnce() + Send + 'static) {
    std::thread::spawn(|| {
        std::thread::sleep(ms(20));
        f();
    });
}

/// A builder on the OS clock. Anything that reaches the error hook, such as an assertion that
/// fails inside a task or a destructor, fails the test.
pub fn strict_real_builder() -> Builder {
    let heard = Heard::default();
    EventLoop::builder()
        .panic_policy(PanicPolicy::Propagate)
        .on_error(move |error| heard.fail(error))
}

/// The same on virtual time.
pub fn strict_builder() -> Builder {
    strict_real_builder().virtual_time().deadlock_timeout(Some(ms(5_000)))
}

/// Like [`frameloop::block_on`], in a strict loop.
#[track_caller]
pub fn strict_block_on<F: IntoFuture>(future: F) -> F::Output {
    strict_real_builder().build().expect("a loop can be built").block_on(future)
}

/// No panic propagates from a loop that is being dropped, so this fails again as the hook goes.
#[derive(Default)]
struct Heard(RefCell<Vec<String>>);

impl Heard {
    fn fail(&self, error: &LoopError) {
        self.0.borrow_mut().push(error.to_string());
        panic!("the error hook was told: {error}");
    }
}

impl Drop for Heard {
    fn drop(&mut self) {
        let errors = self.0.take();
        assert!(errors.is_empty() || thread::panicking(), "the error hook was told: {errors:?}");
    }
}

/// Calls its closure when it is dropped.
pub struct OnDrop<F: FnOnce()>(Option<F>);

pub fn on_drop<F: FnOnce()>(f: F) -> OnDrop<F> {
    OnDrop(Some(f))
}

impl<F: FnOnce()> Drop for OnDrop<F> {
    fn drop(&mut self) {
        self.0.take().into_iter().for_each(|f| f());
    }
}

/// Unlike `panic!`, this prints nothing.
pub fn panic_quietly(message: &'static str) -> ! {
    std::panic::resume_unwind(Box::new(message))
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

/// A command that starts this program again, under the emulator that it runs in, if any.
pub fn this_program() -> std::process::Command {
    let program = std::env::current_exe().expect("a program knows its path").into_os_string();
    let mut words = std::env::var_os("FRAMELOOP_TEST_EMULATOR").into_iter().chain([program]);
    let mut command = std::process::Command::new(words.next().expect("there is a program"));
    command.args(words);
    command
}
