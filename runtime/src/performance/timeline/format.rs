//! From records to Chrome's Trace Event format.

use std::collections::{HashMap, HashSet};
use std::fmt::{self, Display};
use std::io::Write;
use std::sync::{Arc, LazyLock};
use std::time::Duration;
use std::{process, thread};

use super::record::Record;
use crate::core::{Core, Location};
use crate::performance::label::Kind;
use crate::performance::stall::Stall;
use crate::task::LoopId;
use crate::util::instant::Instant;

pub const CLOSING: &[u8] = b"\n]}\n";

const FIRST_LINE: &str = r#"{"traceEvents":["#;

/// The start of a file. Every event that follows begins with a comma.
pub fn opening() -> String {
    let program = std::env::current_exe().unwrap_or_default();
    let name = escaped(&program.file_stem().unwrap_or_default().to_string_lossy());
    let (name, id) = (unreserved(name, "process"), process::id());
    let fields = format!(r#""ph":"M","ts":0,"pid":{id},"tid":0,"args":{{"name":"{name}"}}"#);
    format!("{FIRST_LINE}\n{{\"name\":\"process_name\",\"cat\":\"__metadata\",{fields}}}")
}

/// Whether `text` starts with what some run got from [`opening`], in any order of the fields.
pub fn is_opening(text: &str) -> bool {
    let (mut lines, fields) = (text.lines(), [r#""name":"process_name""#, r#""tid":0"#]);
    lines.next() == Some(FIRST_LINE)
        && lines.next().is_some_and(|event| fields.iter().all(|field| event.contains(field)))
}

/// The loop that a timeline belongs to.
#[derive(Clone)]
pub struct Track {
    pub owner: LoopId,
    thread_name: String,
}

impl Track {
    pub fn of(core: &Core) -> Track {
        Track {
            owner: core.id(),
            thread_name: thread::current().name().unwrap_or("loop").to_owned(),
        }
    }
}

/// A row of the chart. Slices on a row must nest, so those that only overlap tasks get other rows.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Row {
    Main(u64),
    Idle,
    Stalls,
    OtherThreads,
    /// Measures that overlap each other go on different rows.
    Measures(u64),
    /// Polls of offloaded futures that overlap each other go on different rows.
    Offloaded(u64),
}

const ROWS_PER_LOOP: u64 = 64;
/// A loop's rows of offloaded polls are numbered this far above its others.
const OFFLOADED_ROWS: u64 = 1 << 30;

/// The fields that an event's prefix records give it.
#[derive(Default)]
struct Prefix {
    name: Option<Vec<u8>>,
    queue: Option<Vec<u8>>,
    post: Option<(Row, Instant)>,
}

/// How an event is drawn, which the format calls its phase.
#[derive(Clone, Copy)]
enum Shape {
    Slice([Instant; 2]),
    Instant(Instant),
    /// Each end of an arrow has the arrow's id.
    ArrowTail(Instant, u64),
    ArrowHead(Instant, u64),
    Metadata,
}

pub struct Formatter {
    pub output: Vec<u8>,
    track: Track,
    process: u32,
    named_rows: HashSet<Row>,
    /// For each row of measures, when its last one ended.
    measures_end: Vec<Instant>,
    offloaded_end: Vec<Instant>,
    /// Each location in short and in full, as the insides of JSON strings.
    locations: HashMap<usize, Arc<[String; 2]>>,
    prefix: Prefix,
    arrows: u64,
}

impl Formatter {
    pub fn new(track: Track) -> Formatter {
        let mut formatter = Formatter {
            output: Vec::new(),
            track,
            process: process::id(),
            named_rows: HashSet::new(),
            measures_end: Vec::new(),
            offloaded_end: Vec::new(),
            locations: HashMap::new(),
            prefix: Prefix::default(),
            arrows: 0,
        };
        formatter.named_row(formatter.main_row(), "");
        formatter
    }

    /// `is_in_file` says whether another loop has a track in the same file.
    pub fn add(&mut self, record: &Record, is_in_file: impl FnOnce(LoopId) -> bool) {
        let time = record.times()[0];
        match record.label().kind {
            Kind::Name => record.append_text(self.prefix.name.get_or_insert_default()),
            Kind::QueueName => record.append_text(self.prefix.queue.get_or_insert_default()),
            Kind::PostFromThread if is_in_file(LoopId(record.number())) => {
                self.prefix.post = Some((Row::Main(record.number()), time));
            }
            Kind::PostFromThread => {
                self.prefix.post =
                    Some((self.named_row(Row::OtherThreads, ": other threads"), time));
            }
            Kind::Post => self.prefix.post = Some((self.main_row(), time)),
            _ => self.add_event(record),
        }
    }

    fn add_event(&mut self, record: &Record) {
        let Prefix { name, queue, post } = std::mem::take(&mut self.prefix);
        let [name, queue] =
            [name, queue].map(|text| text.map(|text| escaped(&String::from_utf8_lossy(&text))));
        let (label, times, main) = (record.label(), record.times(), self.main_row());
        let place = record.location.map(|location| self.location(location)).unwrap_or_default();
        let [short, full] = &*place;
        let given = |category| unreserved(name.clone().unwrap_or_default(), category);
        let (none, located) = (format_args!(""), format_args!(r#""location":"{full}""#));
        let at = |what| format!("{what} {short}");
        let (row, shape) = match label.kind {
            Kind::IdlePeriod => (self.named_row(Row::Idle, ": idle periods"), Shape::Slice(times)),
            Kind::Measure => {
                let row = Row::Measures(free_row(&mut self.measures_end, times));
                (self.named_row(row, ": measures"), Shape::Slice(times))
            }
            Kind::Offloaded => {
                let row = Row::Offloaded(free_row(&mut self.offloaded_end, times));
                (self.named_row(row, ": offloaded"), Shape::Slice(times))
            }
            Kind::Mark | Kind::Vsync | Kind::Boost => (main, Shape::Instant(times[0])),
            _ => (main, Shape::Slice(times)),
        };
        if label.kind == Kind::PostedTask {
            self.arrow((main, times[0] - Duration::from_nanos(record.number())), times[0]);
        } else if let Some(from) = post {
            self.arrow(from, times[0]);
        }
        let mut write = |name: &str, category, args: fmt::Arguments<'_>| {
            self.write(row, shape, name, category, args)
        };
        match label.kind {
            Kind::Task | Kind::PostedTask | Kind::Offloaded => {
                let (queue, priority) = (queue.as_deref().unwrap_or("default"), label.priority());
                let waited = (record.number() + 500) / 1_000;
                let args = format_args!(
                    r#"{located},"priority":"{priority:?}","queue":"{queue}","waited_us":{waited}"#
                );
                write(&if name.is_some() { given("task") } else { at("Task") }, "task", args);
            }
            Kind::Callback => write(&at("Callback"), "callback", located),
            Kind::Resumed => write(&given("callback"), "callback", none),
            Kind::Checkpoint => write("Run microtasks", "checkpoint", none),
            Kind::Microtask => write(&at("Microtask"), "microtask", located),
            Kind::Tick => write(&at("Tick"), "microtask", located),
            Kind::Frame => write("Update the rendering", "frame", none),
            Kind::Phase => {
                // DevTools reads `args.data` of any event that is named `Paint`.
                write(
                    &format!("{:?}", label.phase()),
                    "frame_phase",
                    format_args!(r#""data":{{}}"#),
                )
            }
            Kind::Named => write(&given("span"), "span", located),
            Kind::Intake => write("Take in", "intake", none),
            Kind::IdlePeriod => write("Idle period", "idle", none),
            Kind::Measure => write(&given("measure"), "measure", none),
            Kind::Mark => write(&given("mark"), "mark", none),
            Kind::Vsync => write("Vsync", "vsync", format_args!(r#""missed":{}"#, record.number())),
            Kind::Boost => {
                let name = name.as_ref().map_or("null".to_owned(), |name| format!(r#""{name}""#));
                let priority = label.priority();
                let args = format_args!(r#"{located},"name":{name},"priority":"{priority:?}""#);
                write("Priority boost", "boost", args);
            }
            Kind::Name | Kind::QueueName | Kind::Post | Kind::PostFromThread => {}
        }
    }

    pub fn add_stall(&mut self, stall: &Stall, times: [Instant; 2]) {
        let text = stall.to_string();
        let message = escaped(text.lines().next().unwrap_or_default());
        let quoted = |call: &String| format!(r#""{}""#, escaped(call));
        let backtrace = stall
            .backtrace
            .iter()
            .map(|frame| quoted(&frame.to_string()))
            .collect::<Vec<_>>()
            .join(",");
        let [_, location] = &*self.location(stall.location);
        let args = format_args!(
            r#""location":"{location}","message":"{message}","backtrace":[{backtrace}]"#
        );
        let row = self.named_row(Row::Stalls, ": stalls");
        self.write(row, Shape::Slice(times), "Stall", "stall", args);
    }

    fn location(&mut self, location: Location) -> Arc<[String; 2]> {
        let texts = || {
            // The file's name and the line are what fits on a slice.
            let file = location.file().rsplit(['/', '\\']).next().unwrap_or_default();
            Arc::new(
                [format!("{file}:{}", location.line()), location.to_string()]
                    .map(|text| escaped(&text)),
            )
        };
        self.locations.entry(std::ptr::from_ref(location).addr()).or_insert_with(texts).clone()
    }

    fn main_row(&self) -> Row {
        Row::Main(self.track.owner.0)
    }

    fn named_row(&mut self, row: Row, suffix: &str) -> Row {
        if self.named_rows.insert(row) {
            let name = unreserved(escaped(&self.track.thread_name), "thread");
            let args = format_args!(r#""name":"{name}{suffix}""#);
            self.write(row, Shape::Metadata, "thread_name", "__metadata", args);
        }
        row
    }

    fn arrow(&mut self, (from, posted_at): (Row, Instant), start: Instant) {
        self.arrows += 1;
        // The id is unique in the file, and small enough for JavaScript's numbers.
        let id = ((self.track.owner.0 % (1 << 20)) << 32) | (self.arrows % (1 << 32));
        let time = posted_at.min(start);
        // DevTools ties each end of an arrow to an event of the same time and category, and
        // Perfetto to a slice that is open then.
        let anchor = match from {
            Row::OtherThreads => Shape::Slice([time, time + RESOLUTION]),
            _ => Shape::Instant(time),
        };
        let head = (self.main_row(), Shape::ArrowHead(start, id));
        for (row, shape) in [(from, anchor), (from, Shape::ArrowTail(time, id)), head] {
            self.write(row, shape, "Post", "task", format_args!(""));
        }
    }

    /// Writes one line of the file. `name` and `args` must be escaped already.
    fn write(
        &mut self,
        row: Row,
        shape: Shape,
        name: &str,
        category: &str,
        args: fmt::Arguments<'_>,
    ) {
        let own = self.track.owner.0 * ROWS_PER_LOOP;
        let thread = match row {
            Row::Main(owner) => owner * ROWS_PER_LOOP + 1,
            Row::Idle => own + 2,
            Row::Stalls => own + 3,
            Row::Measures(number) => own + 4 + number,
            Row::Offloaded(number) => OFFLOADED_ROWS + own + number,
            Row::OtherThreads => own + ROWS_PER_LOOP,
        };
        let process = self.process;
        // Writing to a `Vec` cannot fail.
        let _ = write!(
            self.output,
            ",\n{{\"name\":\"{name}\",\"cat\":\"{category}\",{shape},\
             \"pid\":{process},\"tid\":{thread},\"args\":{{{args}}}}}"
        );
    }
}

/// The first row that is free from `start` on, or the last if there can be no more. `ends` says when
/// each row's last slice ended.
fn free_row(ends: &mut Vec<Instant>, [start, end]: [Instant; 2]) -> u64 {
    let free = ends.iter().position(|&last_end| last_end <= start);
    let number = free.unwrap_or(ends.len().min(ROWS_PER_LOOP as usize - 5));
    ends.resize(ends.len().max(number + 1), end);
    ends[number] = end;
    number as u64
}

impl Display for Shape {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let ts = |time| Microseconds(rounded(time));
        match *self {
            Shape::Slice([start, end]) => {
                let length = Microseconds(rounded(end).saturating_sub(rounded(start)));
                write!(f, r#""ph":"X","ts":{},"dur":{length}"#, ts(start))
            }
            Shape::Instant(time) => write!(f, r#""ph":"I","ts":{},"s":"t""#, ts(time)),
            Shape::ArrowTail(time, id) => write!(f, r#""ph":"s","ts":{},"id":{id}"#, ts(time)),
            Shape::ArrowHead(time, id) => {
                write!(f, r#""ph":"f","ts":{},"bp":"e","id":{id}"#, ts(time))
            }
            Shape::Metadata => f.write_str(r#""ph":"M","ts":0"#),
        }
    }
}

/// The inside of the JSON string for `text`.
fn escaped(text: &str) -> String {
    let quoted = nojson::Json(text).to_string();
    // DevTools takes a file that has this word anywhere for another format.
    quoted[1..quoted.len() - 1].replace("enhancedTraceVersion", r"enhancedTrace\u0056ersion")
}

/// Adds `category` to a name that DevTools would take for one of Chromium's events or threads, or for
/// a property of every JavaScript object. It would look for fields that we lack, and refuse the file.
/// `tests/page/devtools.mjs` checks the list against the installed Chromium.
fn unreserved(name: String, category: &str) -> String {
    static RESERVED: LazyLock<HashSet<&str>> =
        LazyLock::new(|| include_str!("reserved_names.txt").split(',').map(str::trim).collect());
    if RESERVED.contains(&*name) { format!("{name} ({category})") } else { name }
}

/// An eighth of a microsecond, which floating point holds exactly. Otherwise a start plus a length
/// can overshoot the next start, and DevTools then drops the slice.
const RESOLUTION: Duration = Duration::from_nanos(125);

fn rounded(time: Instant) -> Duration {
    let time = time.since_epoch();
    time - Duration::from_nanos((time.subsec_nanos() % RESOLUTION.subsec_nanos()).into())
}

struct Microseconds(Duration);

impl Display for Microseconds {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{:03}", self.0.as_micros() as u64, self.0.subsec_nanos() % 1_000)
    }
}
