//! Signals that end the app, and job control.

use std::cell::{Cell, RefCell};
use std::io;
use std::rc::{Rc, Weak};
use std::task::{Context, Poll};

use frameloop::signal::{self, Signal};
use frameloop::{EventLoop, Priority};
use futures_lite::StreamExt;
use futures_lite::future::poll_fn;
use rustix::process;

use super::mask;
use crate::app::{App, AppHandle};
use crate::terminal;

const ENDING: [Signal; 4] = [Signal::Interrupt, Signal::Quit, Signal::Terminate, Signal::Hangup];
const JOB_CONTROL: [Signal; 2] = [Signal::Suspend, Signal::Continue];

/// Requests to stop the process. It stops outside the loop, so that the time is no task's.
#[derive(Default)]
pub struct JobControl {
    request: Cell<Option<Stop>>,
    stops: Cell<u64>,
}

#[derive(Clone, Copy)]
enum Stop {
    Process,
    /// The whole process group, as the terminal itself would if it were not in raw mode.
    Job,
}

impl JobControl {
    pub fn stop_job(self: Rc<Self>) -> impl Future<Output = ()> {
        self.stop(Stop::Job)
    }

    /// The future ends once the process has been continued.
    fn stop(self: Rc<Self>, stop: Stop) -> impl Future<Output = ()> {
        let stops = self.stops.get();
        async move {
            // Requests that waited together for the terminal give one stop.
            if self.stops.get() == stops {
                self.request.set(Some(stop));
                frameloop::quit();
                frameloop::yield_now().await;
            }
        }
    }
}

/// Until this is dropped, none of these signals has its default effect.
pub struct Signals(Rc<RefCell<Listeners>>);

struct Listeners {
    ending: signal::Signals,
    /// `None` while the process stops.
    job_control: Option<signal::Signals>,
}

impl Signals {
    pub fn listen() -> io::Result<Signals> {
        let (ending, job_control) = (signal::listen(&ENDING)?, Some(signal::listen(&JOB_CONTROL)?));
        Ok(Signals(Rc::new(RefCell::new(Listeners { ending, job_control }))))
    }

    /// Runs the loop until it quits for some other reason than to stop the process.
    pub fn run<A: App>(
        &mut self,
        event_loop: &EventLoop,
        app: &AppHandle<A>,
        job_control: &Rc<JobControl>,
    ) -> io::Result<()> {
        loop {
            let handler = handle_all(Rc::downgrade(&self.0), app.clone(), job_control.clone());
            let task = event_loop.enter(|| frameloop::spawn_at(Priority::Control, handler));
            event_loop.run();
            task.abort();
            let Some(stop) = job_control.request.take().filter(|_| !app.has_ended()) else {
                return Ok(());
            };
            self.0.borrow_mut().job_control = None;
            stop_until_continued(stop)?;
            job_control.stops.set(job_control.stops.get() + 1);
            self.0.borrow_mut().job_control = Some(signal::listen(&JOB_CONTROL)?);
        }
    }
}

impl Listeners {
    fn poll_next(&mut self, cx: &mut Context<'_>) -> Poll<Option<Signal>> {
        match (self.ending.poll_next(cx), &mut self.job_control) {
            (Poll::Pending, Some(job_control)) => job_control.poll_next(cx),
            (polled, _) => polled,
        }
    }
}

/// A signal to the process may stop it only after the call has returned. One to this thread cannot,
/// and `SIGCONT` discards whichever of the two is still pending.
fn stop_until_continued(stop: Stop) -> io::Result<()> {
    mask::while_blocked(libc::SIGTSTP, || {
        mask::raise(libc::SIGTSTP);
        match stop {
            Stop::Process => Ok(()),
            Stop::Job => Ok(process::kill_current_process_group(process::Signal::TSTP)?),
        }
    })
}

async fn handle_all<A: App>(
    listeners: Weak<RefCell<Listeners>>,
    app: AppHandle<A>,
    job_control: Rc<JobControl>,
) {
    let next = |cx: &mut Context<'_>| match listeners.upgrade() {
        Some(listeners) => listeners.borrow_mut().poll_next(cx),
        None => Poll::Ready(None),
    };
    while let Some(signal) = poll_fn(next).await {
        handle(signal, &app, &job_control);
    }
}

fn handle<A: App>(signal: Signal, app: &AppHandle<A>, job_control: &Rc<JobControl>) {
    match signal {
        Signal::Suspend => {
            let suspend = app.hand_over(job_control.clone().stop(Stop::Process));
            frameloop::spawn_at(Priority::Control, suspend);
        }
        // After a stop that could not be caught, the shell has had the terminal.
        Signal::Continue => drop(app.release()),
        // In a hand-over those keys are the other program's. Once the terminal is back, its input
        // has a listener of its own, which does not receive earlier signals.
        Signal::Interrupt | Signal::Quit
            if app.is_handed_over() || terminal::with(|it| it.is_taken()) == Some(true) => {}
        signal => app.end(Err(ended_by(signal))),
    }
}

pub fn ended_by(signal: Signal) -> io::Error {
    io::Error::new(io::ErrorKind::Interrupted, format!("ended by {}", name(signal)))
}

pub fn name(ending: Signal) -> &'static str {
    match ending {
        Signal::Interrupt => "SIGINT",
        Signal::Quit => "SIGQUIT",
        Signal::Hangup => "SIGHUP",
        _ => "SIGTERM",
    }
}
