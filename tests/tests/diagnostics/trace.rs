//! Reading a trace file, and checking what holds for every one.

use std::collections::{BTreeMap, HashSet};
use std::fs;
use std::path::Path;

use frameloop::Builder;
use serde::Deserialize;
use serde_json::Value;

#[derive(Debug, Deserialize)]
pub struct Event {
    pub name: String,
    pub cat: String,
    pub ph: char,
    pub pid: u32,
    pub tid: u64,
    ts: f64,
    #[serde(default)]
    dur: f64,
    pub id: Option<Value>,
    #[serde(default)]
    pub args: Value,
}

impl Event {
    /// In nanoseconds, so that times compare exactly.
    pub fn start(&self) -> u64 {
        (self.ts * 1e3).round() as u64
    }

    pub fn end(&self) -> u64 {
        self.start() + (self.dur * 1e3).round() as u64
    }

    pub fn milliseconds(&self) -> u64 {
        (self.end() - self.start()) / 1_000_000
    }

    pub fn holds(&self, other: &Event) -> bool {
        self.tid == other.tid && self.start() <= other.start() && other.end() <= self.end()
    }
}

#[derive(Debug, Deserialize)]
pub struct Trace {
    #[serde(rename = "traceEvents")]
    pub events: Vec<Event>,
}

impl Trace {
    /// Fails unless the file is JSON, its slices nest and its arrows pair up.
    pub fn read(path: &Path) -> Trace {
        let trace = Trace::read_unfinished(path);
        trace.arrows();
        trace
    }

    /// For a file that may stop within a task, whose arrow is written before its slice.
    pub fn read_unfinished(path: &Path) -> Trace {
        let trace: Trace = serde_json::from_slice(&fs::read(path).unwrap()).unwrap();
        trace.assert_slices_nest();
        trace
    }

    /// The trace of `script`, in the loop that `builder` makes.
    pub fn of(builder: Builder, script: impl FnOnce()) -> Trace {
        let directory = tempfile::tempdir().unwrap();
        let path = directory.path().join("trace.json");
        crate::common::run(builder.trace_file(&path), script);
        Trace::read(&path)
    }

    /// By track and then by time, outermost first.
    pub fn slices(&self) -> Vec<&Event> {
        let mut slices: Vec<_> = self.events.iter().filter(|event| event.ph == 'X').collect();
        // A slice is written when it ends, so of two equal ones the later holds the earlier.
        slices.reverse();
        slices.sort_by_key(|slice| (slice.tid, slice.start(), u64::MAX - slice.end()));
        slices
    }

    pub fn all(&self, name: &str) -> Vec<&Event> {
        self.events.iter().filter(|event| event.name == name).collect()
    }

    #[track_caller]
    pub fn the(&self, name: &str) -> &Event {
        let [event] = self.all(name)[..] else { panic!("not one {name:?} in {self:#?}") };
        event
    }

    pub fn track_of(&self, event: &Event) -> &str {
        let names = self.all("thread_name");
        let name = names.iter().find(|name| (name.pid, name.tid) == (event.pid, event.tid));
        name.expect("every track has a name").args["name"].as_str().unwrap()
    }

    /// Each arrow's tail and head.
    pub fn arrows(&self) -> Vec<[&Event; 2]> {
        let mut ends = BTreeMap::<_, Vec<_>>::new();
        for end in self.events.iter().filter(|event| matches!(event.ph, 's' | 'f')) {
            ends.entry(end.id.as_ref().unwrap().to_string()).or_default().push(end);
        }
        let slices = self.slices();
        // DevTools ties an end only to an event of the same time, track and category.
        let anchor = |event: &Event| (event.start(), event.tid, event.cat.clone());
        let anchors = self.events.iter().filter(|event| matches!(event.ph, 'X' | 'I'));
        let anchors: HashSet<_> = anchors.map(anchor).collect();
        let pair = |ends: Vec<_>| {
            let [tail, head]: [&Event; 2] = ends.try_into().expect("an arrow has two ends");
            assert_eq!((tail.ph, &tail.name, &tail.cat), ('s', &head.name, &head.cat));
            assert!(head.ph == 'f' && tail.start() <= head.start(), "{tail:?} {head:?}");
            for end in [tail, head] {
                assert!(slices.iter().any(|slice| slice.holds(end)), "{end:?} dangles");
                assert!(anchors.contains(&anchor(end)), "{end:?} has no anchor");
            }
            [tail, head]
        };
        ends.into_values().map(pair).collect()
    }

    /// Each slice, with how many others it is in.
    pub fn nested(&self) -> Vec<(usize, &Event)> {
        let mut open: Vec<&Event> = Vec::new();
        let place = |slice| {
            let slice: &Event = slice;
            open.retain(|outer| outer.tid == slice.tid && outer.end() > slice.start());
            assert!(open.iter().all(|outer| outer.holds(slice)), "{slice:?} straddles {open:?}");
            open.push(slice);
            (open.len() - 1, slice)
        };
        self.slices().into_iter().map(place).collect()
    }

    fn assert_slices_nest(&self) {
        for (_, slice) in self.nested() {
            assert!(!self.track_of(slice).is_empty());
        }
    }
}
