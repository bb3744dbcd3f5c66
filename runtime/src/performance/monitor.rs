//! The loop's one probe, which passes what it hears to each facility that is on.

use std::cell::{Cell, RefCell};
use std::io;
use std::path::PathBuf;
use std::rc::Rc;
use std::time::Duration;

use tracing::span::EnteredSpan;

use super::activity::{Activity, Moment};
use super::entry::Entry;
use super::feed::Feed;
use super::reporter::Reporter;
use super::spans;
use super::timeline::Timeline;
use super::wait_times::WaitHistograms;
use super::watchdog::{Report, Watchdog};
use crate::core::errors::LoopError;
use crate::core::probe::{Note, Probe, Span};
use crate::core::threads::send;
use crate::core::{Core, Location, Presence, context};
use crate::ground::instant::Instant;

const TRACE_VARIABLE: &str = "FRAMELOOP_TRACE";

pub(crate) struct Options {
    pub long_task_threshold: Duration,
    pub records_wait_times: bool,
    pub watchdog: Option<(Duration, Report)>,
    pub trace_file: Option<PathBuf>,
}

impl Default for Options {
    fn default() -> Options {
        Options {
            long_task_threshold: Duration::from_millis(50),
            records_wait_times: false,
            watchdog: None,
            trace_file: std::env::var_os(TRACE_VARIABLE)
                .filter(|v| !v.is_empty())
                .map(PathBuf::from),
        }
    }
}

/// What must be done when a span ends.
struct Open {
    traced: Option<EnteredSpan>,
    microtask: Option<(Location, Instant)>,
}

pub(crate) struct Monitor {
    feed: Rc<Feed>,
    reporter: RefCell<Reporter>,
    pub(super) wait_times: Option<RefCell<WaitHistograms>>,
    watchdog: RefCell<Option<Watchdog>>,
    timeline: RefCell<Option<Timeline>>,
    is_tracing: Cell<bool>,
    open: RefCell<Vec<Open>>,
}

impl Monitor {
    pub fn attach(core: &Core, options: Options) -> io::Result<()> {
        let timeline = options.trace_file.map(|path| Timeline::start(core, &path)).transpose()?;
        let watchdog = options.watchdog.map(|(limit, report)| Watchdog::start(limit, report));
        let monitor = Box::new(Monitor {
            feed: core.local(),
            reporter: RefCell::new(Reporter::new(options.long_task_threshold)),
            wait_times: options.records_wait_times.then(|| RefCell::new(WaitHistograms::new())),
            watchdog: RefCell::new(watchdog.transpose()?),
            timeline: RefCell::new(timeline),
            is_tracing: Cell::new(false),
            open: RefCell::default(),
        });
        core.probe().attach(monitor);
        core.probe().review();
        Ok(())
    }

    pub(super) fn of(core: &Core) -> &Monitor {
        core.probe().get().expect("every loop is built with a monitor")
    }

    /// Where the loop's timeline goes, so that the threads that it starts can join it.
    pub fn trace_file(core: &Core) -> Option<PathBuf> {
        Monitor::of(core).timeline.borrow().as_ref().map(|timeline| timeline.path().to_owned())
    }

    pub fn during<R>(core: &Core, activity: Activity<'_>, f: impl FnOnce() -> R) -> R {
        struct End<'a>(&'a Core);

        impl Drop for End<'_> {
            fn drop(&mut self) {
                Monitor::of(self.0).end(self.0);
            }
        }

        let _end = core.probe().is_watching().then(|| {
            Monitor::of(core).begin(core, activity);
            End(core)
        });
        f()
    }

    pub fn tell(core: &Core, moment: Moment<'_>) {
        Monitor::of(core).hear(core, moment);
    }

    pub(super) fn record(core: &Core, entry: Entry) {
        let monitor = Monitor::of(core);
        core.isolate(std::panic::Location::caller(), || spans::entry(&entry));
        monitor.draw(core, |timeline| timeline.entry(&entry));
        monitor.feed.publish(core, entry);
    }

    fn draw(&self, core: &Core, draw: impl FnOnce(&mut Timeline)) {
        let is_full = self.timeline.borrow_mut().as_mut().is_some_and(|timeline| {
            draw(timeline);
            timeline.is_full()
        });
        if is_full {
            self.flush(core);
        }
    }

    /// A failure is reported once, and ends the timeline.
    fn flush(&self, core: &Core) {
        let flushed = self.timeline.borrow_mut().as_mut().map(Timeline::flush);
        if let Some(Err(error)) = flushed {
            self.timeline.take();
            let error = LoopError::UnreportedIo { error };
            if core.presence() == Presence::Closing {
                return core.errors().report(error);
            }
            // Between tasks, since the loop may be on its way to sleep or in the middle of a span.
            send::command(core.remote(), |core| core.errors().report(error));
        }
    }

    fn alert(&self, alert: impl FnOnce(&Watchdog)) {
        if let Some(watchdog) = &*self.watchdog.borrow() {
            alert(watchdog);
        }
    }

    /// A subscriber is the user's code.
    fn trace<R>(&self, core: &Core, f: impl FnOnce() -> R) -> Option<R> {
        self.is_tracing.get().then(|| core.isolate(std::panic::Location::caller(), f))?
    }
}

impl Monitor {
    fn begin(&self, core: &Core, span: Activity<'_>) {
        self.alert(|watchdog| watchdog.enter(span));
        self.draw(core, |timeline| timeline.enter(core, span));
        let mut microtask = None;
        match (span, &self.wait_times) {
            (Activity::Core(Span::Microtask(_, location)), _) => {
                microtask = Some((location, core.clock().now()))
            }
            (Activity::Core(Span::Task(task)), Some(waits)) => {
                waits.borrow_mut().record(task.priority, task.waited_until(core.now()));
            }
            _ => {}
        }
        let traced = self.trace(core, || spans::enter(core, span)).flatten();
        self.open.borrow_mut().push(Open { traced, microtask });
    }

    fn end(&self, core: &Core) {
        let Some(Open { traced, microtask }) = self.open.borrow_mut().pop() else { return };
        core.isolate(std::panic::Location::caller(), || drop(traced));
        if let Some((location, start)) = microtask {
            self.reporter.borrow_mut().callback_ran(core, location, start);
        }
        self.draw(core, |timeline| timeline.exit(core));
        self.alert(Watchdog::exit);
    }

    fn hear(&self, core: &Core, note: Moment<'_>) {
        self.trace(core, || spans::note(core, note));
        self.draw(core, |timeline| timeline.note(core, note));
        if let Moment::Core(Note::FallingAsleep) = note {
            self.alert(Watchdog::fall_asleep);
            self.flush(core);
        }
        let entry = self.reporter.borrow_mut().note(core, note);
        entry.into_iter().for_each(|entry| Monitor::record(core, entry));
    }

    fn choose_interest(&self, core: &Core) {
        self.is_tracing.set(spans::are_wanted());
        let wants_spans = self.is_tracing.get()
            || self.feed.has_observers()
            || self.wait_times.is_some()
            || self.watchdog.borrow().is_some()
            || self.timeline.borrow().is_some();
        let least = self.reporter.borrow().least_of_interest();
        if core.probe().is_watching() != wants_spans && core.clock().as_virtual().is_none() {
            core.remote().set_times_posts(wants_spans);
        }
        let least = if self.is_tracing.get() { Duration::ZERO } else { least };
        core.probe().set_interest(wants_spans, least);
    }
}

impl Probe for Monitor {
    fn enter(&self, span: Span<'_>) {
        context::current(|core| self.begin(core, Activity::Core(span)));
    }

    fn exit(&self) {
        context::current(|core| self.end(core));
    }

    #[cfg(feature = "tokio")]
    fn discard(&self) {
        self.exit();
    }

    fn note(&self, note: Note<'_>) {
        context::current(|core| self.hear(core, Moment::Core(note)));
    }

    fn review(&self) {
        context::current(|core| self.choose_interest(core));
    }

    fn finish(&self) {
        context::current(|core| self.flush(core));
        drop((self.timeline.take(), self.watchdog.take()));
    }
}
