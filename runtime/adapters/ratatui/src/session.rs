//! Running an app on the process's terminal.

use std::cell::RefCell;
use std::io::{self, Write};
use std::panic::{self, AssertUnwindSafe};
use std::rc::Rc;
use std::time::Duration;

use frameloop::{Builder, EventLoop, Handle, PanicPolicy};

use crate::app::{App, AppHandle};
use crate::options::Options;
use crate::screen::Screen;
use crate::sys::{ExitWatchdog, Signals};
use crate::terminal::{self, Claim, Output, Terminal, panics};
use crate::tty::Tty;

/// How long the app's start waits for the terminal, so that modes which the app sets come after ours.
const START_TIMEOUT: Duration = Duration::from_millis(100);

/// Runs the app that `make` returns until it [exits](AppHandle::exit). `make` is called inside the
/// loop, so it can spawn. If standard input or output is a pipe or a file, it is left to the app,
/// and the process's controlling terminal is used.
///
/// The terminal is restored on every way out. Errors that would go to the loop's hook are printed
/// after that. If a stuck app has not handled `SIGTERM` or `SIGHUP` after 2 s, the process exits.
/// `process::exit` waits up to a second for a terminal that is not reading.
///
/// A panic that is caught, or that ends a thread of your own, does not end the app. Its message is
/// printed once the terminal is restored.
///
/// Input after a pause of 16 ms is drawn without waiting for the frame's tick. A sequence that is no
/// known key is ignored. Ctrl-Z does nothing without a shell that could resume the program. On Windows
/// the console must support escape sequences, as it has since Windows 10.
///
/// # Errors
///
/// Inside a loop, if there is no terminal or it is lost, or if drawing fails. With `Interrupted`
/// after `SIGINT`, `SIGQUIT`, `SIGTERM` or `SIGHUP`. Also after a blocking job's panic.
///
/// # Panics
///
/// If the app or any task does, and does not catch it.
#[track_caller]
pub fn run<A: App>(make: impl FnOnce(&AppHandle<A>) -> A) -> io::Result<A::Output> {
    run_with(Options::new(), make)
}

/// Like [`run`], with [`Options`], or just with the loop's [`Builder`].
///
/// # Errors
///
/// Also if the loop cannot be built.
#[track_caller]
pub fn run_with<A: App>(
    options: impl Into<Options>,
    make: impl FnOnce(&AppHandle<A>) -> A,
) -> io::Result<A::Output> {
    if Handle::try_current().is_some() {
        return Err(io::Error::other(
            "this app makes a loop of its own. Run it from a plain `fn main`, not inside another",
        ));
    }
    let mut options = options.into();
    let errors = Rc::new(RefCell::new(String::new()));
    let held = errors.clone();
    let builder = options.builder.take().unwrap_or_else(EventLoop::builder);
    let builder = builder
        .on_error_by_default(move |error| *held.borrow_mut() += &format!("frameloop: {error}\n"));
    // The watchdog outlasts everything that can be stuck: the app's start, its destructors and ours.
    let watchdog = ExitWatchdog::start()?;
    let outcome = Claim::new(&options).and_then(|claim| run_claimed(&claim, builder, make));
    // The terminal may have gone.
    let _ = io::stderr().write_all(errors.borrow().as_bytes());
    let stopped = watchdog.stop();
    outcome.and_then(|output| stopped.map(|()| output))
}

#[track_caller]
fn run_claimed<A: App>(
    claim: &Claim,
    builder: Builder,
    make: impl FnOnce(&AppHandle<A>) -> A,
) -> io::Result<A::Output> {
    let tty = Rc::new(Tty::new(claim));
    let output = claim.output.clone();
    let mut session =
        Session { signals: None, tty: tty.clone(), output, event_loop: None, app: None };
    let signals = session.signals.insert(Signals::listen()?);
    let event_loop =
        session.event_loop.insert(builder.panic_policy(PanicPolicy::Propagate).build()?);
    let make = |app: &AppHandle<A>| {
        claim.output.flush(START_TIMEOUT);
        make(app)
    };
    let app = session.app.insert(event_loop.enter(|| AppHandle::start(tty.clone(), make)));
    let _until_exit = event_loop.handle().keep_alive();
    let run = || signals.run(event_loop, app, &tty.job_control);
    match panic::catch_unwind(AssertUnwindSafe(run)) {
        Ok(ran) => ran?,
        Err(_) if panics::latest_was_elsewhere() => {
            return Err(io::Error::other("the app ended because a thread panicked"));
        }
        Err(panic) => panic::resume_unwind(panic),
    }
    app.take_outcome().unwrap_or_else(|| {
        Err(io::Error::other("the loop quit, but the app gave no output; use `AppHandle::exit`"))
    })
}

struct Session<A: App> {
    signals: Option<Signals>,
    tty: Rc<Tty>,
    output: Output,
    event_loop: Option<EventLoop>,
    app: Option<AppHandle<A>>,
}

impl<A: App> Drop for Session<A> {
    /// The terminal comes first, so that whatever destructors print can be read.
    fn drop(&mut self) {
        if let Some(app) = &self.app {
            app.mark_ended();
        }
        self.tty.release();
        terminal::with(Terminal::close);
        // From here on, Ctrl-C ends a program that is slow to end.
        self.signals.take();
        self.output.flush(Duration::MAX);
        self.event_loop.take();
        if let Some(app) = &self.app {
            app.drop_app();
        }
    }
}
