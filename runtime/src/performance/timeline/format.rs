//! From records to Chrome's Trace Event format.

use std::collections::{HashMap, HashSet};
use std::fmt::{self, Display};
use std::io::Write;
use std::sync::{Arc, LazyLock};
use std::time::Duration;
use std::{process, thread};

use super::record::Record;
use crate::core::tasks::LoopId;
use crate::core::{Core, Location};
use crate::ground::instant::Instant;
use crate::performance::label::Kind;
use crate::performance::stall::Stall;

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
    /// Measures that overlap each other go on different ones.
    Measures(u64),
}

const ROWS_PER_LOOP: u64 = 64;

/// The fields that an event's prefix records give it.
#[derive(Default)]
struct Prefix {
    name: Option<Vec<u8>>,
    queue: Option<Vec<u8>>,
    post: Option<(Row, Instant)>,
}

/// One line of the file. Its name and fields are escaped already.
struct Event<'a> {
    row: Row,
    phase: char,
    name: &'a str,
    category: &'static str,
    time: Instant,
    fields: fmt::Arguments<'a>,
}

pub struct Formatter {
    pub output: Vec<u8>,
    track: Track,
    process: u32,
    named_rows: HashSet<Row>,
    /// For each row of measures, when its last one ended.
    measures_end: Vec<Instant>,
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
        match label.kind {
            Kind::Task | Kind::PostedTask => {
                let waited = Duration::from_nanos(record.number());
                let plain_post =
                    (label.kind == Kind::PostedTask).then_some((main, times[0] - waited));
                if let Some(from) = post.or(plain_post) {
                    self.arrow(from, times[0]);
                }
                let (queue, priority) = (queue.as_deref().unwrap_or("default"), label.priority());
                let waited = (record.number() + 500) / 1_000;
                let args = format_args!(
                    r#"{located},"priority":"{priority:?}","queue":"{queue}","waited_us":{waited}"#
                );
                let name = if name.is_some() { given("task") } else { at("Task") };
                self.slice(main, &name, "task", times, args);
            }
            Kind::Callback => self.slice(main, &at("Callback"), "callback", times, located),
            Kind::Resumed => self.slice(main, &given("callback"), "callback", times, none),
            Kind::Checkpoint => self.slice(main, "Run microtasks", "checkpoint", times, none),
            Kind::Microtask => self.slice(main, &at("Microtask"), "microtask", times, located),
            Kind::Tick => self.slice(main, &at("Tick"), "microtask", times, located),
            Kind::Frame => self.slice(main, "Update the rendering", "frame", times, none),
            Kind::Phase => {
                // DevTools reads `args.data` of any event that is named `Paint`.
                let args = format_args!(r#""data":{{}}"#);
                self.slice(main, &format!("{:?}", label.phase()), "frame_phase", times, args)
            }
            Kind::Named => self.slice(main, &given("span"), "span", times, located),
            Kind::Intake => self.slice(main, "Take in", "intake", times, none),
            Kind::IdlePeriod => {
                let row = self.named_row(Row::Idle, ": idle periods");
                self.slice(row, "Idle period", "idle", times, none);
            }
            Kind::Measure => {
                let row = self.row_for_measure(times);
                self.slice(row, &given("measure"), "measure", times, none);
            }
            Kind::Mark => self.instant(main, &given("mark"), "mark", times[0], none),
            Kind::Vsync => self.instant(
                main,
                "Vsync",
                "vsync",
                times[0],
                format_args!(r#""missed":{}"#, record.number()),
            ),
            Kind::Boost => {
                let name = name.as_ref().map_or("null".to_owned(), |name| format!(r#""{name}""#));
                let priority = label.priority();
                let args = format_args!(r#"{located},"name":{name},"priority":"{priority:?}""#);
                self.instant(main, "Priority loan", "loan", times[0], args);
            }
            Kind::Name | Kind::QueueName | Kind::Post | Kind::PostFromThread => {}
        }
    }

    pub fn add_stall(&mut self, stall: &Stall, times: [Instant; 2]) {
        let text = stall.to_string();
        let message = escaped(text.lines().next().unwrap_or_default());
        let quoted = |frame| format!(r#""{}""#, escaped(&format!("{frame}")));
        let backtrace = stall.backtrace.iter().map(quoted).collect::<Vec<_>>().join(",");
        let [_, location] = &*self.location(stall.location);
        let args = format_args!(
            r#""location":"{location}","message":"{message}","backtrace":[{backtrace}]"#
        );
        let row = self.named_row(Row::Stalls, ": stalls");
        self.slice(row, "Stall", "stall", times, args);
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
            let fields = format_args!(r#""s":"t","args":{{"name":"{name}{suffix}"}}"#);
            self.write(Event {
                row,
                phase: 'M',
                name: "thread_name",
                category: "__metadata",
                time: Instant::DAWN,
                fields,
            });
        }
        row
    }

    /// The first row that is free from `start` on, or the last if there can be no more.
    fn row_for_measure(&mut self, [start, end]: [Instant; 2]) -> Row {
        let free = self.measures_end.iter().position(|&last_end| last_end <= start);
        let number = free.unwrap_or(self.measures_end.len().min(ROWS_PER_LOOP as usize - 5));
        self.measures_end.resize(self.measures_end.len().max(number + 1), end);
        self.measures_end[number] = end;
        self.named_row(Row::Measures(number as u64), ": measures")
    }

    fn arrow(&mut self, (from, posted_at): (Row, Instant), start: Instant) {
        self.arrows += 1;
        // The id is unique in the file, and small enough for JavaScript's numbers.
        let id = ((self.track.owner.0 % (1 << 20)) << 32) | (self.arrows % (1 << 32));
        let (name, category, time) = ("Post", "task", posted_at.min(start));
        // DevTools ties each end of an arrow to an event of the same time and category, and
        // Perfetto to a slice that is open then.
        match from {
            Row::OtherThreads => {
                self.slice(from, name, category, [time, time + RESOLUTION], format_args!(""))
            }
            _ => self.instant(from, name, category, time, format_args!("")),
        }
        let fields = format_args!(r#""id":{id},"args":{{}}"#);
        self.write(Event { row: from, phase: 's', name, category, time, fields });
        let fields = format_args!(r#""bp":"e",{fields}"#);
        self.write(Event { row: self.main_row(), phase: 'f', name, category, time: start, fields });
    }

    fn slice(
        &mut self,
        row: Row,
        name: &str,
        category: &'static str,
        [time, end]: [Instant; 2],
        args: fmt::Arguments<'_>,
    ) {
        let length = Microseconds(rounded(end).saturating_sub(rounded(time)));
        let fields = format_args!(r#""dur":{length},"args":{{{args}}}"#);
        self.write(Event { row, phase: 'X', name, category, time, fields });
    }

    fn instant(
        &mut self,
        row: Row,
        name: &str,
        category: &'static str,
        time: Instant,
        args: fmt::Arguments<'_>,
    ) {
        let fields = format_args!(r#""s":"t","args":{{{args}}}"#);
        self.write(Event { row, phase: 'I', name, category, time, fields });
    }

    fn write(&mut self, Event { row, phase, name, category, time, fields }: Event<'_>) {
        let own = self.track.owner.0 * ROWS_PER_LOOP;
        let thread = match row {
            Row::Main(owner) => owner * ROWS_PER_LOOP + 1,
            Row::Idle => own + 2,
            Row::Stalls => own + 3,
            Row::Measures(number) => own + 4 + number,
            Row::OtherThreads => own + ROWS_PER_LOOP,
        };
        let (time, process) = (Microseconds(rounded(time)), self.process);
        // Writing to a `Vec` cannot fail.
        let _ = write!(
            self.output,
            ",\n{{\"name\":\"{name}\",\"cat\":\"{category}\",\"ph\":\"{phase}\",\"ts\":{time},\
             \"pid\":{process},\"tid\":{thread},{fields}}}"
        );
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
