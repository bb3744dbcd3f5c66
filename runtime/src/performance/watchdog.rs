//! A thread that reports a stuck loop while it is still stuck.

use std::io;
use std::sync::Arc;
use std::thread::{self, JoinHandle};
use std::time::Duration;

use parking_lot::{Condvar, Mutex, MutexGuard};

use super::backtrace::Sampler;
use super::open_spans::OpenSpans;
use super::stall::Stall;
use crate::core::errors::{self, catch};
use crate::ground::instant::Instant;

pub type Report = Box<dyn FnMut(&Stall) + Send>;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Mode {
    Asleep,
    /// Asleep, and the thread waits with no deadline.
    Unwatched,
    Awake,
    Stopped,
}

type Shared = (Mutex<Mode>, Condvar);

pub struct Watchdog {
    shared: Arc<Shared>,
    thread: Option<JoinHandle<()>>,
}

impl Watchdog {
    /// Watches the calling thread.
    pub fn start(open: Arc<OpenSpans>, limit: Duration, report: Report) -> io::Result<Watchdog> {
        let shared = Arc::new((Mutex::new(Mode::Asleep), Condvar::new()));
        let watch =
            Watch { open, limit, report, sampler: Sampler::of_this_thread(), reported: None };
        let (theirs, thread) =
            (shared.clone(), thread::Builder::new().name("frameloop-watchdog".into()));
        Ok(Watchdog { shared, thread: Some(thread.spawn(move || watch.run(&theirs))?) })
    }

    pub fn fall_asleep(&self) {
        let mut mode = self.shared.0.lock();
        if *mode == Mode::Awake {
            *mode = Mode::Asleep;
        }
    }

    pub fn wake_up(&self) {
        if std::mem::replace(&mut *self.shared.0.lock(), Mode::Awake) == Mode::Unwatched {
            self.shared.1.notify_one();
        }
    }
}

impl Drop for Watchdog {
    fn drop(&mut self) {
        *self.shared.0.lock() = Mode::Stopped;
        self.shared.1.notify_one();
        // If the report's destructor panicked, that has been printed.
        let _ = self.thread.take().map(JoinHandle::join);
    }
}

struct Watch {
    open: Arc<OpenSpans>,
    limit: Duration,
    report: Report,
    sampler: Sampler,
    /// When the last task or frame to be reported began.
    reported: Option<Instant>,
}

impl Watch {
    fn run(mut self, (mode, changed): &Shared) {
        let mut mode = mode.lock();
        loop {
            match *mode {
                Mode::Stopped => return,
                Mode::Asleep | Mode::Unwatched => {
                    *mode = Mode::Unwatched;
                    changed.wait(&mut mode);
                }
                Mode::Awake => {
                    let wait = MutexGuard::unlocked(&mut mode, || self.look());
                    if *mode == Mode::Awake {
                        changed.wait_for(&mut mode, wait);
                    }
                }
            }
        }
    }

    /// Returns how long to wait before the next look.
    fn look(&mut self) -> Duration {
        let (now, open) = (Instant::real_now(), self.open.read());
        let began = open.first().map(|span| span.real_start);
        let Some(began) = began.filter(|_| began != self.reported) else { return self.limit };
        let Some(mut stall) =
            Stall::diagnose(&open, now).filter(|stall| stall.elapsed >= self.limit)
        else {
            // Between a frame's callbacks there is nobody to blame, so look again shortly.
            return self.limit.saturating_sub(now - began).max(self.limit / 16);
        };
        self.reported = Some(began);
        let is_still_stuck =
            || self.open.read().first().is_some_and(|span| span.real_start == began);
        stall.backtrace = self.sampler.backtrace(is_still_stuck);
        // The loop is stuck, so its hook cannot be told.
        if let Err(caught) = catch(stall.location, || (self.report)(&stall)) {
            errors::print(&format_args!(
                "the watchdog's report panicked: {}",
                caught.panic().message()
            ));
        }
        Duration::ZERO
    }
}
