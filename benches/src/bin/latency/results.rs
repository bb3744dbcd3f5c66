//! The cases of the report and their percentiles, as data and as Markdown.

use std::collections::HashMap;
use std::fmt;
use std::time::Duration;

use clap::ValueEnum;
use frameloop_benches::job::{Contender, Job, Measurement, Workload};
use frameloop_benches::report::{self, Table, count, figure, microseconds_at};
use frameloop_benches::runner::Runs;
use frameloop_benches::workloads::latency::{Load, Probe, Trial};
use hdrhistogram::Histogram;
use serde::Serialize;

#[derive(Clone, Copy, PartialEq, Serialize, ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum Event {
    Input,
    Timers,
    Frames,
    Wake,
}

impl Event {
    pub fn title(self) -> &'static str {
        match self {
            Self::Input => "Socket input to its handler",
            Self::Timers => "Timer lateness",
            Self::Frames => "Error of 60 Hz frame intervals",
            Self::Wake => "Wake from another thread",
        }
    }
}

/// Every contender of the report, each once.
pub fn contenders() -> impl Iterator<Item = &'static Contender> {
    let threaded = Contender::THREADED.iter().filter(|it| !Contender::RUNTIMES.contains(it));
    Contender::RUNTIMES.iter().chain(threaded)
}

pub fn load_name(load: Load) -> &'static str {
    match load {
        Load::Idle => "idle",
        Load::Loaded | Load::Sockets => "loaded",
        Load::Saturated | Load::Blocking | Load::Contended => "saturated",
    }
}

/// One line of the table, and one curve of the plot.
#[derive(Clone, Copy, Serialize)]
pub struct Case {
    pub event: Event,
    pub load: Load,
    pub runtime: Contender,
    #[serde(skip)]
    turn: Duration,
}

impl Case {
    pub fn all(turn: Duration) -> Vec<Self> {
        let mut cases = Vec::new();
        for &event in Event::value_variants() {
            for load in [Load::Idle, Load::Loaded, Load::Saturated] {
                let runtimes =
                    if load.fills_cores() { Contender::THREADED } else { Contender::RUNTIMES };
                let case = |&runtime| Self { event, load, runtime, turn };
                cases.extend(runtimes.iter().map(case));
            }
        }
        cases
    }

    pub fn label(self) -> String {
        format!("{}, {}", self.event.title(), load_name(self.load))
    }

    pub fn job(self) -> Job {
        let (probe, length) = match self.event {
            Event::Input => (Probe::Input, self.turn),
            Event::Timers => (Probe::Timer, self.turn),
            // Frames are few, so they get more time.
            Event::Frames => (Probe::FrameInterval, 2 * self.turn),
            Event::Wake => (Probe::Wake, self.turn),
        };
        Job::new(self.runtime, Workload::Latency(Trial { probe, load: self.load, length }))
    }
}

#[derive(Serialize)]
pub struct Results {
    pub cases: Vec<CaseResult>,
    notes: Vec<String>,
}

#[derive(Serialize)]
pub struct CaseResult {
    #[serde(flatten)]
    pub case: Case,
    #[serde(flatten)]
    pub summary: Option<Summary>,
    /// Why there is no summary.
    missing: Option<&'static str>,
}

/// The delays of all of a case's turns together.
#[derive(Serialize)]
pub struct Summary {
    #[serde(skip)]
    pub histogram: Histogram<u64>,
    samples: u64,
    p50_us: f64,
    p90_us: f64,
    p99_us: f64,
    p99_9_us: f64,
    max_us: f64,
    background_percent: Option<f64>,
}

impl Results {
    pub fn new(cases: &[Case], runs: &HashMap<Job, Runs>, notes: Vec<String>) -> Self {
        let result = |&case: &Case| {
            let runs = &runs[&case.job()];
            let summary = Summary::new(&runs.measurements, case.load);
            CaseResult { case, missing: summary.is_none().then(|| runs.placeholder()), summary }
        };
        Self { cases: cases.iter().map(result).collect(), notes }
    }

    /// The cases, grouped by event.
    pub fn events(&self) -> impl Iterator<Item = (Event, &[CaseResult])> {
        let groups = self.cases.chunk_by(|left, right| left.case.event == right.case.event);
        groups.map(|group| (group[0].case.event, group))
    }
}

impl Summary {
    fn new(turns: &[Measurement], load: Load) -> Option<Self> {
        let turns = turns.iter().map(|turn| match turn {
            Measurement::Delays(delays) => delays,
            Measurement::Figure(_) => unreachable!("a trial gives delays"),
        });
        let histogram = report::histogram(turns.clone().flat_map(|turn| &turn.nanoseconds));
        let share =
            turns.clone().map(|turn| turn.background_share).sum::<f64>() / turns.len() as f64;
        let at = |percentile| microseconds_at(&histogram, percentile);
        (!histogram.is_empty()).then(|| Self {
            samples: histogram.len(),
            p50_us: at(50.0),
            p90_us: at(90.0),
            p99_us: at(99.0),
            p99_9_us: at(99.9),
            max_us: at(100.0),
            background_percent: (load != Load::Idle).then_some(share),
            histogram: histogram.clone(),
        })
    }

    fn cells(&self) -> [String; 7] {
        let tail = |value, samples_needed| {
            figure(value) + if self.samples < samples_needed { "†" } else { "" }
        };
        [
            count(self.samples),
            figure(self.p50_us),
            tail(self.p90_us, 10),
            tail(self.p99_us, 100),
            tail(self.p99_9_us, 1_000),
            figure(self.max_us),
            self.background_percent.map(|share| figure(share) + " %").unwrap_or_default(),
        ]
    }
}

impl fmt::Display for Results {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        const HEADER: [&str; 9] =
            ["Thread", "Runtime", "Samples", "p50", "p90", "p99", "p99.9", "Max", "Background"];
        let line = |result: &CaseResult| {
            let mut line =
                vec![load_name(result.case.load).into(), result.case.runtime.to_string()];
            match &result.summary {
                Some(summary) => line.extend(summary.cells()),
                None => line.extend(result.missing.map(String::from)),
            }
            line.resize(HEADER.len(), String::new());
            line
        };
        for (event, cases) in self.events() {
            let (header, rows) =
                (HEADER.map(String::from).to_vec(), cases.iter().map(line).collect());
            let table = Table { text_columns: 2, header, rows };
            writeln!(formatter, "## {}, µs\n\n{table}", event.title())?;
        }
        writeln!(
            formatter,
            "Loaded: beside 1,000 tasks that spin in 20 µs slices. Saturated: beside four jobs for \
             each core that compute for 50 ms at a time. Background: the load's share of the thread, \
             or of all cores.\n† Too few samples to tell this percentile from the maximum; raise --duration.\n"
        )?;
        self.notes.iter().try_for_each(|note| writeln!(formatter, "- {note}"))
    }
}
