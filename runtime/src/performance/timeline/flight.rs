//! The flight recorder: saving a loop's last moments, on request or when something goes wrong.

use std::collections::VecDeque;
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, ready};
use std::{fmt, fs};

use futures_core::Stream;
use parking_lot::Mutex;

use super::auto_save::{AutoSave, Cause};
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
const STALLS_KEPT: usize = 64;

type Saved = Result<(), Unreported<io::Error>>;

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
    auto_save: Option<Mutex<AutoSave>>,
    stalls: Mutex<VecDeque<RecordedStall>>,
    /// The threads of the saves that may still be under way.
    threads: Mutex<Vec<Thread>>,
    /// Held while a file is written, since two saves may name the same one.
    writing: Mutex<()>,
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
            auto_save: auto_save.map(Mutex::new),
            stalls: Mutex::default(),
            threads: Mutex::default(),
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
        let mut stalls = self.0.stalls.lock();
        if stalls.len() == STALLS_KEPT {
            stalls.pop_front();
        }
        stalls.push_back(RecordedStall { stall, times, is_saved: false });
        self.auto_save(|auto_save| auto_save.defer(Cause::Stall));
    }

    /// Saves a flight if the loop saves by itself, and the gap between saves allows it.
    pub(in crate::performance) fn save_because(&self, cause: Cause) {
        let path = self.auto_save(|auto_save| auto_save.next_path(self.0.track.owner, cause));
        let (Some(path), this) = (path.flatten(), self.clone()) else { return };
        self.start_saving(path.clone(), move |saved| {
            if saved.is_ok()
                && let Some(oldest) = this.auto_save(|auto_save| auto_save.keep(path)).flatten()
            {
                // The user may have removed the file already.
                let _ = fs::remove_file(oldest);
            }
        });
    }

    pub(in crate::performance) fn retry_deferred_save(&self) {
        if let Some(cause) = self.auto_save(|auto_save| auto_save.due()).flatten() {
            self.save_because(cause);
        }
    }

    /// Starts any deferred save, whatever the gap, and waits for all saves.
    pub(in crate::performance) fn finish(&self) {
        self.auto_save(AutoSave::end_gap);
        self.retry_deferred_save();
        let threads = std::mem::take(&mut *self.0.threads.lock());
        for thread in threads {
            thread.join();
        }
    }

    /// Calls `f` if the loop saves by itself.
    fn auto_save<R>(&self, f: impl FnOnce(&mut AutoSave) -> R) -> Option<R> {
        Some(f(&mut self.0.auto_save.as_ref()?.lock()))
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
                let mut threads = self.0.threads.lock();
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
        let mut stalls = self.stalls.lock();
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
