//! Running an app on the process's terminal.

use std::cell::RefCell;
use std::io::{self, IsTerminal, Write};
use std::rc::Rc;

use frameloop::{Builder, EventLoop, Handle, PanicPolicy};

use crate::app::{App, AppHandle};
use crate::modes;
use crate::screen::Screen;
use crate::signals::Signals;
use crate::tty::Tty;

/// Runs the app that `make` returns until it [exits](AppHandle::exit). `make` is called inside the
/// loop, so it can spawn.
///
/// The terminal is restored on every way out. Errors that would go to the loop's hook are printed
/// after that. If a stuck app leaves `SIGTERM` or `SIGHUP` unanswered for 2 s, the process exits.
///
/// # Errors
///
/// Inside a loop, if standard output is no terminal, or if drawing or reading fails. With
/// `Interrupted` after `SIGINT`, `SIGQUIT`, `SIGTERM` or `SIGHUP`. Also after a panic on another
/// thread, such as a blocking job's.
///
/// # Panics
///
/// If the app or any task does.
#[track_caller]
pub fn run<A: App>(make: impl FnOnce(&AppHandle<A>) -> A) -> io::Result<A::Output> {
    let unheard = Rc::new(RefCell::new(String::new()));
    let log = unheard.clone();
    let builder = EventLoop::builder()
        .on_error(move |error| *log.borrow_mut() += &format!("frameloop: {error}\n"));
    let outcome = run_with(builder, make);
    // The terminal may have gone.
    let _ = io::stderr().write_all(unheard.borrow().as_bytes());
    outcome
}

/// Like [`run`], on the loop that `builder` makes. Its panic policy is set to `Propagate`. Give it an
/// error hook, since the default one would print over the app.
///
/// # Errors
///
/// Also if the loop cannot be built.
#[track_caller]
pub fn run_with<A: App>(
    builder: Builder,
    make: impl FnOnce(&AppHandle<A>) -> A,
) -> io::Result<A::Output> {
    if Handle::try_current().is_some() {
        return Err(io::Error::other(
            "this app makes a loop of its own. Run it from a plain `fn main`, not inside another",
        ));
    }
    if !io::stdout().is_terminal() {
        return Err(io::Error::other("this app needs a terminal, and standard output is not one"));
    }
    if modes::are_entered() {
        return Err(io::Error::other("another app has the terminal"));
    }
    let mut signals = Signals::listen()?;
    let event_loop = builder.panic_policy(PanicPolicy::Propagate).build()?;
    let mut session = Session { tty: Rc::default(), event_loop: None, app: None };
    let event_loop = session.event_loop.insert(event_loop);
    let app = session.app.insert(event_loop.enter(|| AppHandle::start(session.tty.clone(), make)));
    let _until_exit = event_loop.handle().keep_alive();
    signals.run(event_loop, app)?;
    app.take_outcome().unwrap_or_else(|| {
        Err(io::Error::other(match modes::are_entered() {
            true => "the loop quit, but the app gave no output; use `AppHandle::exit`",
            false => "the app ended because a thread panicked",
        }))
    })
}

struct Session<A: App> {
    tty: Rc<Tty>,
    event_loop: Option<EventLoop>,
    app: Option<AppHandle<A>>,
}

impl<A: App> Drop for Session<A> {
    /// The terminal comes first, so that whatever destructors print can be read.
    fn drop(&mut self) {
        self.app.iter().for_each(AppHandle::release_for_good);
        self.tty.release();
        self.event_loop.take();
        self.app.iter().for_each(AppHandle::drop_app);
    }
}
