//! One loop's timeline, in Chrome's Trace Event format.

use std::collections::HashMap;
use std::io::{self, Write};
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;
use std::{process, thread};

use serde_json::{Value, json};

use super::activity::{Activity, Moment};
use super::entry::{Entry, Measure};
use super::trace_file::TraceFile;
use crate::core::probe::{Note, Span, TaskInfo};
use crate::core::scheduling::MicrotaskKind;
use crate::core::tasks::TaskId;
use crate::core::{Core, Location};
use crate::ground::instant::Instant;

const FLUSH_AT_BYTES: usize = 64 * 1024;

/// Idle periods and measures overlap tasks without holding them, so they get tracks of their own.
#[derive(Clone, Copy)]
enum Track {
    Main,
    Idle,
    /// Measures that overlap each other go on different ones.
    Measures(usize),
}

const TRACKS_PER_LOOP: usize = 64;

impl Track {
    fn number(self) -> u64 {
        match self {
            Track::Main => 1,
            Track::Idle => 2,
            Track::Measures(row) => 3 + row as u64,
        }
    }
}

/// A span that is written once its end is known.
struct Slice {
    start: Instant,
    name: String,
    category: &'static str,
    args: Value,
}

pub struct Timeline {
    file: Arc<TraceFile>,
    buffer: Vec<u8>,
    process: u32,
    loop_number: u64,
    thread_name: String,
    has_idle_track: bool,
    /// For each track of measures, when its last one ended.
    measures_end: Vec<Instant>,
    open: Vec<Slice>,
    /// When each task was last posted from within a slice, by its slot. The arrow is written when
    /// the task runs, so that a cancelled one leaves none dangling.
    posts: HashMap<u32, (TaskId, Instant)>,
    last_id: u64,
}

impl Timeline {
    pub fn start(core: &Core, path: &Path) -> io::Result<Timeline> {
        let mut timeline = Timeline {
            file: TraceFile::open(path)?,
            buffer: Vec::new(),
            process: process::id(),
            loop_number: core.id().0,
            thread_name: thread::current().name().unwrap_or("loop").to_owned(),
            has_idle_track: false,
            measures_end: Vec::new(),
            open: Vec::new(),
            posts: HashMap::new(),
            last_id: 0,
        };
        timeline.name_track(Track::Main, timeline.thread_name.clone());
        Ok(timeline)
    }

    pub fn path(&self) -> &Path {
        self.file.path()
    }

    pub fn enter(&mut self, core: &Core, span: Activity<'_>) {
        let start = core.clock().now();
        let located = |what: &str, location: Location| {
            (format!("{what} {}", short(location)), json!({ "location": location.to_string() }))
        };
        let (category, (name, args)) = match span {
            Activity::Core(Span::Task(task)) => ("task", self.begin_task(task, start)),
            Activity::Core(Span::Callback(location)) => ("callback", located("Callback", location)),
            Activity::Core(Span::Resumed(name)) => ("callback", (name.to_owned(), json!({}))),
            Activity::Core(Span::Checkpoint) => {
                ("checkpoint", ("Run microtasks".to_owned(), json!({})))
            }
            Activity::Core(Span::Microtask(MicrotaskKind::Ordinary, at)) => {
                ("microtask", located("Microtask", at))
            }
            Activity::Core(Span::Microtask(MicrotaskKind::Tick, at)) => {
                ("microtask", located("Tick", at))
            }
            Activity::Frame => ("frame", ("Update the rendering".to_owned(), json!({}))),
            Activity::Phase(phase) => ("frame_phase", (format!("{phase:?}"), json!({}))),
        };
        self.open.push(Slice { start, name, category, args });
    }

    pub fn exit(&mut self, core: &Core) {
        if let Some(slice) = self.open.pop() {
            self.write_slice(Track::Main, &slice, core.clock().now());
        }
    }

    pub fn note(&mut self, core: &Core, note: Moment<'_>) {
        match note {
            Moment::Core(Note::Posted(task)) if !self.open.is_empty() => {
                self.posts.insert(task.index, (task, core.clock().now()));
            }
            Moment::Core(Note::TookIn(start)) => {
                let slice = Slice {
                    start,
                    name: "Take in".to_owned(),
                    category: "intake",
                    args: json!({}),
                };
                self.write_slice(Track::Main, &slice, core.now());
            }
            Moment::Core(Note::Borrowed(task, priority)) => {
                let args = json!({
                    "location": core.tasks().location(task).to_string(),
                    "name": core.tasks().name(task).as_deref(),
                    "priority": format!("{priority:?}"),
                });
                self.write_instant("Priority loan", "loan", core.clock().now(), &args);
            }
            Moment::FrameBegan(tick, missed) => {
                self.write_instant("Vsync", "vsync", tick, &json!({ "missed": missed }));
            }
            Moment::IdlePeriod(start, end) => {
                if !std::mem::replace(&mut self.has_idle_track, true) {
                    self.name_track(Track::Idle, format!("{}: idle periods", self.thread_name));
                }
                let name = "Idle period".to_owned();
                self.write_slice(
                    Track::Idle,
                    &Slice { start, name, category: "idle", args: json!({}) },
                    end,
                );
            }
            _ => {}
        }
    }

    pub fn entry(&mut self, entry: &Entry) {
        match entry {
            Entry::Mark(mark) => self.write_instant(&mark.name, "mark", mark.time, &json!({})),
            Entry::Measure(Measure { name, start, duration }) => {
                let track = self.track_for_measure(*start, *start + *duration);
                let slice = Slice {
                    start: *start,
                    name: name.clone(),
                    category: "measure",
                    args: json!({}),
                };
                self.write_slice(track, &slice, *start + *duration);
            }
            _ => {}
        }
    }

    /// The first track that is free from `start` on, or the last if there can be no more.
    fn track_for_measure(&mut self, start: Instant, end: Instant) -> Track {
        let free = self.measures_end.iter().position(|&last_end| last_end <= start);
        let row = free.unwrap_or(self.measures_end.len().min(TRACKS_PER_LOOP - 3));
        if row == self.measures_end.len() {
            self.measures_end.push(end);
            self.name_track(Track::Measures(row), format!("{}: measures", self.thread_name));
        }
        self.measures_end[row] = end;
        Track::Measures(row)
    }

    pub fn is_full(&self) -> bool {
        self.buffer.len() >= FLUSH_AT_BYTES
    }

    pub fn flush(&mut self) -> io::Result<()> {
        if self.buffer.is_empty() { Ok(()) } else { self.file.append(&mut self.buffer) }
    }

    fn begin_task(&mut self, task: &TaskInfo, start: Instant) -> (String, Value) {
        let post = task.id.and_then(|id| self.posts.remove(&id.index).filter(|post| post.0 == id));
        if let Some((_, posted_at)) = post {
            // DevTools ties each end of an arrow to an event of the same time and category.
            self.write_instant("Post", "task", posted_at, &json!({}));
            let id = self.next_id();
            let ends = [
                ('s', posted_at, format!(r#""id":{id}"#)),
                ('f', start, format!(r#""id":{id},"bp":"e""#)),
            ];
            for (phase, time, fields) in ends {
                self.write(Track::Main, phase, ("Post", "task"), time, &fields, &json!({}));
            }
        }
        let unnamed = || format!("Task {}", short(task.location));
        let args = json!({
            "location": task.location.to_string(),
            "queue": task.queue.name(),
            "priority": format!("{:?}", task.priority),
            "waited_us": task.waited_until(start).as_micros() as u64,
        });
        (task.name.as_deref().map_or_else(unnamed, str::to_owned), args)
    }

    /// Unique in the file, and small enough for JavaScript's numbers.
    fn next_id(&mut self) -> u64 {
        self.last_id += 1;
        ((self.loop_number % (1 << 20)) << 32) | (self.last_id % (1 << 32))
    }

    fn name_track(&mut self, track: Track, name: String) {
        let args = json!({ "name": name });
        self.write(track, 'M', ("thread_name", "__metadata"), Instant::DAWN, r#""s":"t""#, &args);
    }

    fn write_slice(&mut self, track: Track, slice: &Slice, end: Instant) {
        let length =
            format!(r#""dur":{}"#, microseconds(rounded(end).saturating_sub(rounded(slice.start))));
        self.write(track, 'X', (&slice.name, slice.category), slice.start, &length, &slice.args);
    }

    fn write_instant(&mut self, name: &str, category: &str, time: Instant, args: &Value) {
        self.write(Track::Main, 'I', (name, category), time, r#""s":"t""#, args);
    }

    /// `fields` is our own JSON. Whatever may hold the user's text goes through serde_json.
    fn write(
        &mut self,
        track: Track,
        phase: char,
        (name, category): (&str, &str),
        time: Instant,
        fields: &str,
        args: &Value,
    ) {
        let (name, time) = (Value::from(name), microseconds(rounded(time)));
        let (process, track) =
            (self.process, self.loop_number * TRACKS_PER_LOOP as u64 + track.number());
        // Writing to a `Vec` cannot fail.
        let _ = write!(
            self.buffer,
            ",\n{{\"name\":{name},\"cat\":\"{category}\",\"ph\":\"{phase}\",\"ts\":{time},\
             \"pid\":{process},\"tid\":{track},{fields},\"args\":{args}}}"
        );
    }
}

/// To an eighth of a microsecond, which floating point holds exactly. Otherwise a start plus a
/// length can overshoot the next start, and DevTools then drops the slice.
fn rounded(time: Instant) -> Duration {
    let time = time.since_epoch();
    time - Duration::from_nanos(u64::from(time.subsec_nanos() % 125))
}

fn microseconds(duration: Duration) -> String {
    format!("{}.{:03}", duration.as_micros(), duration.subsec_nanos() % 1_000)
}

/// The file's name and the line, which is what fits on a slice.
fn short(location: Location) -> String {
    let file = location.file().rsplit(['/', '\\']).next().unwrap_or_default();
    format!("{file}:{}", location.line())
}
