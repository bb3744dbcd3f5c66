//! The loop's one probe, which passes each event on to the diagnostics that are enabled.

use std::cell::{Cell, OnceCell, RefCell};
use std::io;
use std::path::PathBuf;
use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use super::backtrace;
use super::entry::{DroppedFrames, Entry, Mark, Measure};
use super::feed::Feed;
use super::label::{Kind, Span};
use super::meter::Counters;
use super::open_spans::OpenSpans;
use super::options::{DEFAULT_RECORDER_BYTES, Options};
use super::outstanding::explain_deadlock;
use super::reporter::Reporter;
use super::timeline::{Cause, FlightRecorder, Record, Stream};
use super::tracing_spans::{self, TracingSpans};
use super::watchdog::Watchdog;
use crate::core::errors;
use crate::core::probe::{Note, Probe, TaskInfo};
use crate::core::{Core, Location, context};
use crate::sched::priority::Priority;
use crate::util::instant::Instant;

/// The watchdog's limit in a loop that saves flights and has set no limit of its own.
const DEFAULT_STALL: Duration = Duration::from_secs(1);
/// However low the threshold for long tasks, the watchdog checks at most once a millisecond for them.
const EARLIEST_SAMPLE: Duration = Duration::from_millis(8);

/// One poll of an offloaded future.
pub struct OffloadedPoll {
    pub priority: Priority,
    pub ready_at: Instant,
    /// Its start and its end.
    pub times: [Instant; 2],
}

pub struct Monitor {
    pub(super) feed: Rc<Feed>,
    reporter: RefCell<Reporter>,
    /// This is set once the meter has been started.
    pub(super) counters: OnceCell<Arc<Counters>>,
    pub(super) recorder: Option<FlightRecorder>,
    stream: Option<Stream>,
    /// This is set if there is a watchdog or a flight recorder.
    open: Option<Arc<OpenSpans>>,
    watchdog: RefCell<Option<Watchdog>>,
    tracing: TracingSpans,
    panics_seen: Cell<u64>,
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
        let open = (watchdog.is_some() || recorder_bytes.is_some()).then(Arc::<OpenSpans>::default);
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
            counters: if options.records_wait_times {
                Arc::<Counters>::default().into()
            } else {
                OnceCell::new()
            },
            recorder,
            stream,
            open,
            watchdog: RefCell::new(watchdog.transpose()?),
            tracing: TracingSpans::default(),
            panics_seen: Cell::new(0),
        }));
        core.probe().note(Note::Review);
        Ok(())
    }

    /// The loop that a page starts by itself gets its monitor here, on first use.
    pub(super) fn of(core: &Core) -> &Monitor {
        #[cfg(target_family = "wasm")]
        if core.probe().get().is_none() {
            Monitor::attach(core, Options::default()).expect("the default options open nothing");
        }
        core.probe().get().expect("every loop is built with a monitor").monitor()
    }

    /// Where the loop's timeline goes and that file's limit, so that the threads that it starts can
    /// join it.
    pub fn trace_file(core: &Core) -> Option<(PathBuf, u64)> {
        let stream = Monitor::of(core).stream.as_ref().filter(|stream| stream.is_open());
        stream.map(Stream::destination).map(|(path, limit)| (path.to_owned(), limit))
    }

    /// Counts and records polls that took place on other threads.
    pub fn offloaded(core: &Core, location: Location, polls: &[OffloadedPoll]) {
        let monitor = Monitor::of(core);
        for &OffloadedPoll { priority, ready_at, times } in polls {
            if let Some(counters) = monitor.counters.get() {
                counters.count_run(priority, ready_at, times);
            }
            let span =
                Span { label: Kind::Offloaded.at(priority), location: Some(location), name: None };
            monitor.write_span(span, times, times[0].nanos_since(ready_at));
        }
    }

    /// Gives `entry` to `tracing`, the timeline and the observers.
    pub(super) fn publish(&self, core: &Core, entry: Entry) {
        core.isolate(std::panic::Location::caller(), || tracing_spans::entry(&entry));
        match &entry {
            Entry::LongTask(_) => self.save_because(Cause::LongTask),
            Entry::DroppedFrames(_) => self.save_because(Cause::DroppedFrames),
            Entry::Mark(Mark { name, time }) => {
                self.write_span(Span::new(Kind::Mark, None, Some(name)), [*time; 2], 0);
            }
            Entry::Measure(Measure { name, start, duration }) => {
                let times = [*start, *start + *duration];
                self.write_span(Span::new(Kind::Measure, None, Some(name)), times, 0);
            }
            _ => {}
        }
        self.feed.publish(core, entry);
    }

    /// Passes a note on, and returns the entry that it makes, if any.
    fn handle(&self, core: &Core, note: Note<'_>) -> Option<Entry> {
        let write =
            |kind, times, number| self.write_span(Span::new(kind, None, None), times, number);
        self.tracing.note(core, note);
        match note {
            Note::TaskRan(task, start) => {
                return self.reporter.borrow_mut().task_ran(core, task, start);
            }
            Note::SpanRan(span, start) => {
                return self.reporter.borrow_mut().span_ran(core, span, start);
            }
            Note::TookIn(start) => {
                write(Kind::Intake, [start, core.now()].map(|time| core.probe().edge(time)), 0);
                return self.reporter.borrow_mut().took_in(core, start);
            }
            Note::FrameBegan(timestamp, count) => {
                write(Kind::Vsync, [timestamp; 2], count);
                return (count > 0)
                    .then_some(Entry::DroppedFrames(DroppedFrames { timestamp, count }));
            }
            Note::IdlePeriod(start, end) => write(Kind::IdlePeriod, [start, end], 0),
            Note::Boosted(task, priority) => {
                let (name, location) = (core.tasks().name(task), Some(core.tasks().location(task)));
                let span =
                    Span { label: Kind::Boost.at(priority), location, name: name.as_deref() };
                self.write_span(span, [core.clock().now(); 2], 0);
            }
            Note::FallingAsleep => self.pause(core, Stream::submit),
            Note::Leaving => self.pause(core, Stream::flush),
            Note::Awake => {
                if let Some(watchdog) = &*self.watchdog.borrow() {
                    watchdog.resume();
                }
            }
            Note::Deadlocked => panic!("frameloop: {}", explain_deadlock(core)),
            Note::SeemsDeadlocked => errors::print(&explain_deadlock(core)),
            Note::Review => {
                if let Some(open) =
                    self.open.as_ref().filter(|_| core.clock().as_virtual().is_some())
                {
                    open.note_virtual_time();
                }
                self.check_periodically(core);
                self.choose_interest(core);
            }
            Note::Finished => self.finish(core),
        }
        None
    }

    #[inline]
    fn has_timeline(&self) -> bool {
        !cfg!(target_family = "wasm")
            && (self.recorder.is_some() || self.stream.as_ref().is_some_and(Stream::is_open))
    }

    #[inline(always)]
    fn write(&self, record: Record) {
        if let Some(recorder) = &self.recorder {
            recorder.push(record);
        }
        if let Some(stream) = &self.stream {
            stream.push(record);
        }
    }

    fn write_span(&self, span: Span<'_>, times: [Instant; 2], number: u64) {
        if self.has_timeline() {
            for record in Record::of_span(span, times, number) {
                self.write(record);
            }
        }
    }

    #[inline(never)]
    fn write_with_prefix(&self, task: &TaskInfo<'_>, start: Instant, end: Instant) {
        for record in Record::prefix_of(task) {
            self.write(record);
        }
        self.write(Record::of_task(task, [start, end]));
    }

    #[inline(always)]
    fn close(&self) {
        self.tracing.exit();
        if let Some(open) = &self.open {
            open.close();
        }
    }

    /// Prepares for the loop to sleep or for its thread to leave it.
    fn pause(&self, core: &Core, write: fn(&Stream)) {
        if let Some(watchdog) = &*self.watchdog.borrow() {
            watchdog.pause();
        }
        if let Some(stream) = &self.stream {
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
        if let Some(recorder) = &self.recorder {
            recorder.retry_deferred_save();
        }
    }

    fn save_because(&self, cause: Cause) {
        if let Some(recorder) = &self.recorder {
            recorder.save_because(cause);
        }
    }

    /// Tells the core which events are needed, since reporting them costs time.
    fn choose_interest(&self, core: &Core) {
        let is_tracing = self.tracing.review();
        let wants_spans = is_tracing
            || self.feed.has_observers()
            || self.counters.get().is_some()
            || self.open.is_some()
            || self.has_timeline();
        let least = self.reporter.borrow().least_of_interest();
        if core.probe().is_watching() != wants_spans && core.clock().as_virtual().is_none() {
            core.remote().set_times_posts(wants_spans);
        }
        core.probe().set_interest(wants_spans, if is_tracing { Duration::ZERO } else { least });
    }

    fn finish(&self, core: &Core) {
        self.watchdog.take();
        self.check_periodically(core);
        // A panic in `block_on`'s own future goes to no hook.
        if std::thread::panicking() {
            self.save_because(Cause::Panic);
        }
        if let Some(recorder) = &self.recorder {
            recorder.finish();
        }
        if let Some(stream) = &self.stream {
            stream.flush();
        }
    }
}

impl Probe for Monitor {
    #[inline(always)]
    fn begin_task(&self, task: TaskInfo<'_>, start: Instant) {
        if let Some(open) = &self.open {
            let (label, location) = (Kind::Task.at(task.priority), Some(task.location));
            open.open(Span { label, location, name: task.name }, start);
        }
        if self.tracing.is_busy() {
            self.tracing.enter(move || Some(tracing_spans::of_task(&task, start)));
        }
    }

    #[inline(always)]
    fn end_task(&self, task: TaskInfo<'_>, start: Instant, end: Instant) {
        self.close();
        if let Some(counters) = self.counters.get() {
            counters.count_run(task.priority, task.arrival.ready_at, [start, end]);
        }
        if self.has_timeline() {
            if Record::is_enough_for(&task) {
                self.write(Record::of_task(&task, [start, end]));
            } else {
                // With a copy, only this path builds the task in memory.
                self.write_with_prefix(&{ task }, start, end);
            }
        }
    }

    fn discard_task(&self) {
        self.close();
    }

    #[inline(never)]
    fn enter(&self, span: Span<'_>, start: Instant) {
        if let Some(open) = &self.open {
            open.open(span, start);
        }
        if self.tracing.is_busy() {
            self.tracing.enter(|| tracing_spans::of_span(span));
        }
    }

    fn exit(&self, span: Span<'_>, start: Instant, end: Instant) {
        self.close();
        if let (Kind::Microtask | Kind::Tick, Some(location)) = (span.label.kind, span.location) {
            self.reporter.borrow_mut().callback_ran(location, [start, end]);
        }
        self.write_span(span, [start, end], 0);
    }

    #[inline(never)]
    fn note(&self, note: Note<'_>) {
        context::current(|core| {
            if let Some(entry) = self.handle(core, note) {
                self.publish(core, entry);
            }
        });
    }

    fn monitor(&self) -> &Monitor {
        self
    }
}
