//! The loop's one probe, which passes each event on to the diagnostics that are enabled.

use std::cell::{Cell, OnceCell, RefCell};
use std::io;
use std::path::PathBuf;
use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use super::backtrace;
use super::counters::Counters;
use super::entry::Entry;
use super::feed::Feed;
use super::label::{Kind, SpanInfo};
use super::moment::{Moment, OffloadedPoll};
use super::open_spans::OpenSpans;
use super::options::{DEFAULT_RECORDER_BYTES, Options};
use super::outstanding::explain_deadlock;
use super::reporter::Reporter;
use super::spans::{self, Spans};
use super::timeline::{Cause, FlightRecorder, Journal, Stream};
use super::watchdog::Watchdog;
use crate::core::errors;
use crate::core::errors::LoopError;
use crate::core::probe::{Note, Probe, Span, TaskInfo};
use crate::core::{Core, Location, context};
use crate::util::instant::Instant;

/// The watchdog's limit in a loop that saves flights and has set no limit of its own.
const DEFAULT_STALL: Duration = Duration::from_secs(1);
/// However low the threshold for long tasks, the watchdog checks at most once a millisecond for them.
const EARLIEST_SAMPLE: Duration = Duration::from_millis(8);

pub(crate) struct Monitor {
    pub(super) feed: Rc<Feed>,
    reporter: RefCell<Reporter>,
    /// This is set once the meter has been started.
    pub(super) counters: OnceCell<Arc<Counters>>,
    pub(super) journal: Journal,
    /// This is set if there is a watchdog or a flight recorder.
    open: Option<Arc<OpenSpans>>,
    watchdog: RefCell<Option<Watchdog>>,
    spans: Spans,
    panics_seen: Cell<u64>,
    /// A pointer, so that a page that never makes a monitor does not link the diagnostics.
    handle: fn(&Monitor, &Core, Moment<'_>),
}

impl Monitor {
    pub fn attach(core: &Core, options: Options) -> io::Result<()> {
        let options = options.supported();
        let Options { mut watchdog, auto_save, recorder_bytes, .. } = options;
        let recorder_bytes = recorder_bytes.or(auto_save.as_ref().map(|_| DEFAULT_RECORDER_BYTES));
        if auto_save.is_some() {
            watchdog.get_or_insert_with(|| (DEFAULT_STALL, Box::new(|_| {})));
        }
        // On virtual time, a task's real length says nothing of whether it is long.
        let is_virtual = core.clock().as_virtual().is_some();
        let first_sample = (auto_save.is_some() && backtrace::IS_SUPPORTED && !is_virtual)
            .then_some(options.long_task_threshold.max(EARLIEST_SAMPLE));
        let open = (watchdog.is_some() || recorder_bytes.is_some())
            .then(|| Arc::new(OpenSpans::new(is_virtual)));
        let recorder = recorder_bytes.zip(open.clone());
        let recorder = recorder
            .map(|(bytes, open)| FlightRecorder::new(core, bytes, open, auto_save))
            .transpose()?;
        let stream = options
            .trace_file
            .map(|path| Stream::start(core, &path, options.trace_limit))
            .transpose()?;
        let watchdog = watchdog.zip(open.clone());
        let watchdog = watchdog
            .map(|(options, open)| Watchdog::start(open, options, first_sample, recorder.clone()));
        core.probe().attach(Box::new(Monitor {
            feed: core.local(),
            reporter: RefCell::new(Reporter::new(options.long_task_threshold)),
            counters: options
                .records_wait_times
                .then(Arc::default)
                .map(OnceCell::from)
                .unwrap_or_default(),
            journal: Journal { recorder, stream },
            open,
            watchdog: RefCell::new(watchdog.transpose()?),
            spans: Spans::default(),
            panics_seen: Cell::new(0),
            handle: Monitor::handle,
        }));
        core.probe().review();
        Ok(())
    }

    /// The loop that a page starts by itself gets its monitor here, on first use.
    pub(super) fn of(core: &Core) -> &Monitor {
        #[cfg(target_family = "wasm")]
        if core.probe().get::<Monitor>().is_none() {
            Monitor::attach(core, Options::default()).expect("the default options open nothing");
        }
        core.probe().get().expect("every loop is built with a monitor")
    }

    /// Where the loop's timeline goes and that file's limit, so that the threads that it starts can
    /// join it.
    pub fn trace_file(core: &Core) -> Option<(PathBuf, u64)> {
        let stream = Monitor::of(core).journal.stream.as_ref().filter(|stream| stream.is_open());
        stream.map(Stream::destination).map(|(path, limit)| (path.to_owned(), limit))
    }

    /// Calls `f` inside `span`.
    pub fn during<R>(core: &Core, span: SpanInfo<'_>, f: impl FnOnce() -> R) -> R {
        struct End<'a>(&'a Core, &'a Monitor, SpanInfo<'a>, Instant);

        impl Drop for End<'_> {
            fn drop(&mut self) {
                let End(core, monitor, span, start) = *self;
                monitor.end(span, [start, core.probe().close(core.clock().now())]);
            }
        }

        let mut _end = None;
        if core.probe().is_watching()
            && let Some(monitor) = core.probe().get::<Monitor>()
        {
            let start = core.probe().open(core.clock().now());
            monitor.begin(span, start);
            _end = Some(End(core, monitor, span, start));
        }
        f()
    }

    /// Counts and records polls that took place on other threads.
    pub fn offloaded(core: &Core, location: Location, polls: &[OffloadedPoll]) {
        let monitor = Monitor::of(core);
        for poll @ &OffloadedPoll { priority, ready_at, times: [start, end] } in polls {
            if let Some(counters) = monitor.counters.get() {
                counters.wait_times[priority.rank()].record(start.nanos_since(ready_at));
                counters.run_times[priority.rank()].record(end.nanos_since(start));
            }
            if monitor.journal.is_kept() {
                monitor.journal.offloaded(location, poll);
            }
        }
    }

    pub fn tell(core: &Core, moment: Moment<'_>) {
        if let Some(monitor) = core.probe().get::<Monitor>() {
            (monitor.handle)(monitor, core, moment);
        }
    }

    pub(super) fn record(core: &Core, entry: Entry) {
        let monitor = Monitor::of(core);
        core.isolate(std::panic::Location::caller(), || spans::entry(&entry));
        monitor.journal.entry(&entry);
        match entry {
            Entry::LongTask(_) => monitor.save_because(Cause::LongTask),
            Entry::DroppedFrames(_) => monitor.save_because(Cause::DroppedFrames),
            _ => {}
        }
        monitor.feed.publish(core, entry);
    }
}

impl Monitor {
    fn begin(&self, span: SpanInfo<'_>, start: Instant) {
        if let Some(open) = &self.open {
            open.open(span, start);
        }
        self.spans.enter(|| spans::of_span(span));
    }

    fn end(&self, span: SpanInfo<'_>, times: [Instant; 2]) {
        self.close();
        if let (Kind::Microtask | Kind::Tick, Some(location)) = (span.label.kind, span.location) {
            self.reporter.borrow_mut().callback_ran(location, times);
        }
        if self.journal.is_kept() {
            self.journal.span(span, times);
        }
    }

    #[inline(always)]
    fn close(&self) {
        self.spans.exit();
        if let Some(open) = &self.open {
            open.close();
        }
    }

    fn handle(&self, core: &Core, moment: Moment<'_>) {
        self.spans.note(core, moment);
        if self.journal.is_kept() {
            self.journal.moment(core, moment);
        }
        match moment {
            Moment::Core(Note::FallingAsleep) => self.pause(core, Stream::submit),
            Moment::Core(Note::Leaving) => self.pause(core, Stream::flush),
            Moment::Core(Note::Awake) => {
                if let Some(watchdog) = &*self.watchdog.borrow() {
                    watchdog.resume();
                }
            }
            Moment::Core(Note::Deadlocked) => panic!("frameloop: {}", explain_deadlock(core)),
            Moment::Core(Note::SeemsDeadlocked) => errors::print(&explain_deadlock(core)),
            _ => {
                let entry = self.reporter.borrow_mut().note(core, moment);
                if let Some(entry) = entry {
                    Monitor::record(core, entry);
                }
            }
        }
    }

    /// Prepares for the loop to sleep or for its thread to leave it.
    fn pause(&self, core: &Core, write: fn(&Stream)) {
        if let Some(watchdog) = &*self.watchdog.borrow() {
            watchdog.pause();
        }
        if let Some(stream) = &self.journal.stream {
            write(stream);
        }
        self.check_periodically(core);
    }

    /// Does the checks that are too slow, or too rarely needed, to follow every task.
    fn check_periodically(&self, core: &Core) {
        if let Some(counters) = self.counters.get() {
            counters.refresh(core);
        }
        if self.panics_seen.replace(core.errors().panics()) < core.errors().panics() {
            self.save_because(Cause::Panic);
        }
        if let Some(recorder) = &self.journal.recorder {
            recorder.retry_deferred_save();
        }
    }

    fn save_because(&self, cause: Cause) {
        if let Some(recorder) = &self.journal.recorder {
            recorder.save_because(cause);
        }
    }

    /// Tells the core which events are needed, since reporting them costs time.
    fn choose_interest(&self, core: &Core) {
        let is_tracing = self.spans.review();
        let wants_spans = is_tracing
            || self.feed.has_observers()
            || self.counters.get().is_some()
            || self.open.is_some()
            || self.journal.is_kept();
        let least = self.reporter.borrow().least_of_interest();
        if core.probe().is_watching() != wants_spans && core.clock().as_virtual().is_none() {
            core.remote().set_times_posts(wants_spans);
        }
        core.probe().set_interest(wants_spans, if is_tracing { Duration::ZERO } else { least });
    }
}

impl Probe for Monitor {
    fn begin_task(&self, task: &TaskInfo, start: Instant) {
        if let Some(open) = &self.open {
            let (label, location) = (Kind::Task.at(task.priority), Some(task.location));
            open.open(SpanInfo { label, location, name: task.name.as_deref() }, start);
        }
        self.spans.enter(|| Some(spans::of_task(task, start)));
    }

    fn end_task(&self, task: &TaskInfo, start: Instant, end: Instant) {
        self.close();
        if let Some(counters) = self.counters.get() {
            let rank = task.priority.rank();
            counters.wait_times[rank].record(start.nanos_since(task.arrival.ready_at));
            counters.run_times[rank].record(end.nanos_since(start));
        }
        if self.journal.is_kept() {
            self.journal.task(task, [start, end]);
        }
    }

    fn discard_task(&self) {
        self.close();
    }

    fn enter(&self, span: Span<'_>, start: Instant) {
        self.begin(span.into(), start);
    }

    fn exit(&self, span: Span<'_>, start: Instant, end: Instant) {
        self.end(span.into(), [start, end]);
    }

    fn note(&self, note: Note<'_>) {
        context::current(|core| self.handle(core, Moment::Core(note)));
    }

    fn review(&self) {
        context::current(|core| {
            self.check_periodically(core);
            self.choose_interest(core);
        });
    }

    fn finish(&self) {
        self.watchdog.take();
        context::current(|core| {
            self.check_periodically(core);
            // A panic in `block_on`'s own future goes to no hook.
            if std::thread::panicking() {
                self.save_because(Cause::Panic);
            }
            if let Some(recorder) = &self.journal.recorder {
                recorder.finish();
            }
            if let Some(Err(error)) = self.journal.stream.as_ref().map(Stream::finish) {
                core.errors().report(LoopError::UnreportedIo { error });
            }
        });
    }
}
