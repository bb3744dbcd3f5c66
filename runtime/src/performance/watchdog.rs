//! A thread that reports a stuck loop while it is still stuck.

use std::io;
use std::sync::{Arc, LazyLock};
use std::time::Duration;

use parking_lot::{Condvar, Mutex, MutexGuard};

use super::backtrace::{Sample, Sampler};
use super::open_spans::OpenSpans;
use super::stall::{LazyStall, Stall};
use super::timeline::{Cause, FlightRecorder};
use crate::core::errors::{self, catch};
use crate::sys::threads::{self, Thread};
use crate::util::instant::Instant;

pub type Report = Box<dyn FnMut(&Stall) + Send>;

/// How often an awake loop is checked within the time to its first sample.
const CHECKS_PER_SAMPLE: u32 = 8;

/// What the loop is doing, as the watchdog's thread needs to know it.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Mode {
    Asleep,
    /// The loop is asleep, and the watchdog's thread waits with no deadline.
    Parked,
    Awake,
    Stopped,
}

type Shared = (Mutex<Mode>, Condvar);

pub struct Watchdog {
    shared: Arc<Shared>,
    thread: Option<Thread>,
}

impl Watchdog {
    /// Watches the calling thread. Work that lasts is sampled for `recorder` after `first_sample`, if
    /// there is one, and each time that its length has doubled. At `limit` it is reported.
    pub fn start(
        open: Arc<OpenSpans>,
        (limit, report): (Duration, Report),
        first_sample: Option<Duration>,
        recorder: Option<FlightRecorder>,
    ) -> io::Result<Watchdog> {
        let shared = Arc::new((Mutex::new(Mode::Asleep), Condvar::new()));
        let sampler = Sampler::of_this_thread();
        let first_sample = first_sample.unwrap_or(limit).min(limit);
        let checker =
            Checker { open, first_sample, limit, report, recorder, sampler, watched: None };
        let theirs = shared.clone();
        let thread = threads::spawn("frameloop-watchdog", move || checker.run(&theirs))?;
        Ok(Watchdog { shared, thread: Some(thread) })
    }

    pub fn pause(&self) {
        let mut mode = self.shared.0.lock();
        if *mode == Mode::Awake {
            *mode = Mode::Asleep;
        }
    }

    pub fn resume(&self) {
        if std::mem::replace(&mut *self.shared.0.lock(), Mode::Awake) == Mode::Parked {
            self.shared.1.notify_one();
        }
    }
}

impl Drop for Watchdog {
    fn drop(&mut self) {
        *self.shared.0.lock() = Mode::Stopped;
        self.shared.1.notify_one();
        if let Some(thread) = self.thread.take() {
            thread.join();
        }
    }
}

struct Checker {
    open: Arc<OpenSpans>,
    first_sample: Duration,
    limit: Duration,
    report: Report,
    recorder: Option<FlightRecorder>,
    sampler: Sampler,
    watched: Option<Watched>,
}

/// The task or frame that the last check found.
struct Watched {
    began: Instant,
    checked_at: Instant,
    /// Its time so far, without that for which the process was stopped.
    elapsed: Duration,
    /// The `elapsed` at which it is next sampled.
    next_sample: Duration,
}

impl Checker {
    fn run(mut self, (mode, changed): &Shared) {
        let mut mode = mode.lock();
        loop {
            match *mode {
                Mode::Stopped => return,
                Mode::Asleep | Mode::Parked => {
                    *mode = Mode::Parked;
                    changed.wait(&mut mode);
                }
                Mode::Awake => {
                    MutexGuard::unlocked(&mut mode, || self.check());
                    if *mode == Mode::Awake {
                        changed.wait_for(&mut mode, self.first_sample / CHECKS_PER_SAMPLE);
                    }
                }
            }
        }
    }

    fn check(&mut self) {
        let (now, open) = (Instant::real_now(), self.open.read());
        let Some(outermost) = open.first() else { return };
        let began = outermost.real_start;
        self.watched.take_if(|watched| watched.began != began);
        let watched = self.watched.get_or_insert(Watched {
            began,
            checked_at: began,
            elapsed: Duration::ZERO,
            next_sample: self.first_sample,
        });
        // If this thread is far behind its own schedule, the whole process was stopped.
        watched.elapsed +=
            (now - watched.checked_at).min(self.first_sample / CHECKS_PER_SAMPLE * 2);
        watched.checked_at = now;
        let elapsed = watched.elapsed;
        if elapsed < watched.next_sample {
            return;
        }
        // Between a frame's callbacks there is nothing to blame, so a later check reports it.
        let Some(stall) = Stall::diagnose(&open, now) else { return };
        let is_at_limit = elapsed >= self.limit;
        watched.next_sample = if is_at_limit { Duration::MAX } else { self.limit.min(2 * elapsed) };
        let times = [outermost.start, self.open.now(&open)];
        // The thread may have moved on to other work before its stack was copied.
        let is_stuck = || self.open.read().first().is_some_and(|span| span.real_start == began);
        let sample = self.sampler.sample().filter(|_| is_stuck());
        if sample.is_none() && !is_at_limit {
            return;
        }
        let stall: LazyStall = Arc::new(LazyLock::new(Box::new(move || Stall {
            elapsed,
            backtrace: sample.map(Sample::backtrace).unwrap_or_default(),
            ..stall
        })));
        if let Some(recorder) = &self.recorder {
            recorder.record_stall(stall.clone(), times);
        }
        if is_at_limit {
            self.report(&stall);
        }
    }

    fn report(&mut self, stall: &LazyStall) {
        if let Some(recorder) = &self.recorder {
            recorder.save_because(Cause::Stall);
        }
        // The loop is stuck, so its error hook cannot be called.
        if let Err(caught) = catch(stall.location, || (self.report)(stall)) {
            let panic = caught.panic();
            errors::print(&format_args!("the watchdog's report panicked: {}", panic.message()));
        }
    }
}
