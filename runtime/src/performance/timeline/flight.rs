//! The flight recorder: saving a loop's last moments, on request or when something goes wrong.

use std::collections::VecDeque;
use std::fs;
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, ready};
use std::time::Duration;
use std::{fmt, process};

use futures_core::Stream;
use parking_lot::Mutex;

use super::file;
use super::format::{CLOSING, Formatter, Track, opening};
use super::record::Record;
use super::ring::Ring;
use crate::core::errors::Unreported;
use crate::core::{Core, context};
use crate::performance::label::Span;
use crate::performance::monitor::Monitor;
use crate::performance::open_spans::OpenSpans;
use crate::performance::stall::LazyStall;
use crate::sys::threads::{self, Thread};
use crate::util::explain::explain;
use crate::util::instant::Instant;

/// A ring up to this size is copied by the thread that asks for a save, before the loop can overwrite
/// it. A larger one would delay that thread, and lasts until the saving thread has started.
const LARGEST_COPIED_AT_ONCE: usize = 1 << 20;
const FILES_KEPT: usize = 16;
const STALLS_KEPT: usize = 64;
/// How many stalls and panics in a row are saved without waiting for the gap between saves.
const MOST_EARLY_SAVES: u32 = 8;

type Saved = Result<(), Unreported<io::Error>>;

pub struct AutoSave {
    pub directory: PathBuf,
    pub least_gap: Duration,
}

#[derive(Clone, Copy)]
pub enum Cause {
    LongTask,
    DroppedFrames,
    Stall,
    Panic,
}

/// The current loop's flight recorder, if it was [built with one](crate::Builder::flight_recorder).
///
/// # Panics
///
/// Outside a loop.
#[track_caller]
pub fn flight_recorder() -> Option<FlightRecorder> {
    context::with("performance::flight_recorder", |core| Monitor::of(core).recorder.clone())
}

/// Saves the last moments of one loop, from any thread, even while the loop is stuck or after it
/// has gone. See [`flight_recorder`].
#[derive(Clone)]
pub struct FlightRecorder(Arc<Recorder>);

struct Recorder {
    ring: Ring,
    open: Arc<OpenSpans>,
    track: Track,
    auto_save: Option<AutoSave>,
    history: Mutex<History>,
    /// Held while a file is written, since two saves may name the same one.
    writing: Mutex<()>,
}

#[derive(Default)]
struct History {
    last_saved: Option<Instant>,
    early_saves: u32,
    /// A stall or panic that no flight shows yet. It is saved once the gap has passed.
    deferred: Option<Cause>,
    count: u64,
    files: VecDeque<PathBuf>,
    stalls: VecDeque<RecordedStall>,
    threads: Vec<Thread>,
}

impl History {
    fn has_gap_passed(&self, gap: Duration) -> bool {
        self.last_saved.is_none_or(|last| Instant::real_now() >= last + gap)
    }
}

#[derive(Clone)]
struct RecordedStall {
    stall: LazyStall,
    times: [Instant; 2],
    is_saved: bool,
}

impl FlightRecorder {
    pub(in crate::performance) fn new(
        core: &Core,
        bytes: usize,
        open: Arc<OpenSpans>,
        auto_save: Option<AutoSave>,
    ) -> io::Result<FlightRecorder> {
        if let Some(AutoSave { directory, .. }) = &auto_save {
            fs::create_dir_all(directory)
                .map_err(|error| explain("save flights in", directory.display(), error))?;
        }
        let (ring, track) = (Ring::new(bytes)?, Track::of(core));
        Ok(FlightRecorder(Arc::new(Recorder {
            ring,
            open,
            track,
            auto_save,
            history: Mutex::default(),
            writing: Mutex::default(),
        })))
    }

    /// Starts a thread that writes what the recorder holds to `path`, as a
    /// [timeline](crate::Builder::trace_file). Work that is under way is shown up to now.
    ///
    /// Dropping the loop waits for saves that have started. A save replaces only an empty file or an
    /// earlier timeline, and otherwise fails with `AlreadyExists`.
    pub fn save(&self, path: impl Into<PathBuf>) -> Saving {
        let (report, result) = async_channel::bounded(1);
        // An error that nobody receives is dropped with the channel, and so is reported.
        self.start_saving(path.into(), move |saved| drop(report.try_send(saved)));
        Saving(Box::pin(result))
    }

    #[inline(always)]
    pub(in crate::performance) fn push(&self, record: Record) {
        self.0.ring.push(record);
    }

    /// Keeps `stall` for the next flight.
    pub(in crate::performance) fn record_stall(&self, stall: LazyStall, times: [Instant; 2]) {
        let mut history = self.0.history.lock();
        if history.stalls.len() == STALLS_KEPT {
            history.stalls.pop_front();
        }
        history.stalls.push_back(RecordedStall { stall, times, is_saved: false });
        history.deferred.get_or_insert(Cause::Stall);
    }

    /// Saves a flight if the loop saves by itself, and the gap between saves allows it.
    pub(in crate::performance) fn save_because(&self, cause: Cause) {
        let Some(AutoSave { directory, least_gap }) = &self.0.auto_save else { return };
        let mut history = self.0.history.lock();
        match cause {
            _ if history.has_gap_passed(*least_gap) => history.early_saves = 0,
            Cause::LongTask | Cause::DroppedFrames => return,
            _ if history.early_saves < MOST_EARLY_SAVES => history.early_saves += 1,
            _ => return history.deferred = Some(cause),
        }
        history.last_saved = Some(Instant::real_now());
        history.deferred = None;
        history.count += 1;
        let cause = match cause {
            Cause::LongTask => "long-task",
            Cause::DroppedFrames => "dropped-frames",
            Cause::Stall => "stall",
            Cause::Panic => "panic",
        };
        let name = format!(
            "flight-{}-{}-{}-{cause}.json",
            process::id(),
            self.0.track.owner.0,
            history.count
        );
        drop(history);
        let (path, this) = (directory.join(name), self.0.clone());
        self.start_saving(path.clone(), move |saved| {
            let mut history = this.history.lock();
            if saved.is_ok() {
                history.files.push_back(path);
            }
            let is_over_limit = history.files.len() > FILES_KEPT;
            let oldest = if is_over_limit { history.files.pop_front() } else { None };
            drop(history);
            if let Some(oldest) = oldest {
                // The user may have removed the file already.
                let _ = fs::remove_file(oldest);
            }
        });
    }

    pub(in crate::performance) fn retry_deferred_save(&self) {
        let Some(AutoSave { least_gap, .. }) = self.0.auto_save else { return };
        let history = self.0.history.lock();
        let due = history.deferred.filter(|_| history.has_gap_passed(least_gap));
        drop(history);
        if let Some(cause) = due {
            self.save_because(cause);
        }
    }

    /// Starts any deferred save, whatever the gap, and waits for all saves.
    pub(in crate::performance) fn finish(&self) {
        self.0.history.lock().last_saved = None;
        self.retry_deferred_save();
        let threads = std::mem::take(&mut self.0.history.lock().threads);
        for thread in threads {
            thread.join();
        }
    }

    fn start_saving(&self, path: PathBuf, done: impl FnOnce(Saved) + Clone + Send + 'static) {
        let (this, unstarted, owner) = (self.0.clone(), done.clone(), self.0.track.owner);
        let records = (this.ring.bytes() <= LARGEST_COPIED_AT_ONCE).then(|| this.records());
        let started = threads::spawn("frameloop-flight", move || {
            let written = this.write(&records.unwrap_or_else(|| this.records()), &path);
            let explained = |error| explain("save the flight to", path.display(), error);
            done(written.map_err(|error| Unreported::new(owner, explained(error))));
        });
        match started {
            Ok(thread) => {
                let threads = &mut self.0.history.lock().threads;
                threads.retain(|thread| !thread.is_finished());
                threads.push(thread);
            }
            Err(error) => unstarted(Err(Unreported::new(owner, error))),
        }
    }
}

impl Recorder {
    fn records(&self) -> Vec<Record> {
        let (mut records, open) = (self.ring.copy(), self.open.read());
        let now = self.open.now(&open);
        for span in open.iter().rev() {
            let info =
                Span { label: span.label, location: span.location, name: span.name.as_deref() };
            records.extend(Record::of_span(info, [span.start, now], 0));
        }
        records
    }

    /// The stalls within the time that `records` cover, and any that no flight has shown yet.
    fn stalls_for(&self, records: &[Record]) -> VecDeque<RecordedStall> {
        let oldest = records.iter().find(|record| !record.is_prefix()).map(|it| it.times()[0]);
        let stalls = &mut self.history.lock().stalls;
        stalls.retain_mut(|recorded| {
            let was_saved = std::mem::replace(&mut recorded.is_saved, true);
            !was_saved || Some(recorded.times[1]) >= oldest
        });
        stalls.clone()
    }

    fn write(&self, records: &[Record], path: &Path) -> io::Result<()> {
        let _writing = self.writing.lock();
        let mut file = BufWriter::new(file::create_flight(path)?);
        let mut formatter = Formatter::new(self.track.clone());
        file.write_all(opening().as_bytes())?;
        for record in records {
            formatter.add(record, |_| false);
            file.write_all(&formatter.output)?;
            formatter.output.clear();
        }
        for RecordedStall { stall, times, .. } in self.stalls_for(records) {
            formatter.add_stall(&stall, times);
        }
        file.write_all(&[&formatter.output, CLOSING].concat())?;
        file.flush()
    }
}

impl fmt::Debug for FlightRecorder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("FlightRecorder").field("bytes", &self.0.ring.bytes()).finish()
    }
}

/// A [save](FlightRecorder::save) that is under way. Await it, or [`wait`](Self::wait). If it is
/// dropped the save goes on, and a failure goes to the loop's error hook.
#[derive(Debug)]
pub struct Saving(Pin<Box<async_channel::Receiver<Saved>>>);

impl Saving {
    /// Blocks until the file is written.
    ///
    /// # Errors
    ///
    /// If it could not be.
    #[cfg(not(target_family = "wasm"))]
    pub fn wait(self) -> io::Result<()> {
        self.0.recv_blocking().map_err(io::Error::other)?.map_err(Unreported::take)
    }
}

impl Future for Saving {
    type Output = io::Result<()>;

    fn poll(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        let saved = ready!(self.0.as_mut().poll_next(cx));
        Poll::Ready(
            saved
                .expect("frameloop: a save was polled after it returned")
                .map_err(Unreported::take),
        )
    }
}
