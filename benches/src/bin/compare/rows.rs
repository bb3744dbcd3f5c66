//! What a row of the comparison is made of.

use clap::ValueEnum;
use frameloop_benches::job::{Contender, Job, Measurement, Workload};
use frameloop_benches::report;
use frameloop_benches::runtimes::Setting;
use frameloop_benches::workloads::latency::Delays;
use serde::Serialize;

#[derive(Clone, Copy, PartialEq, Serialize, ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum Topic {
    /// How long input, frames and timers wait, beside the other runtimes
    Latency,
    /// The same beside long jobs that fill every core, against tokio with threads
    Saturated,
    /// axum and reqwest on frameloop and on tokio
    Service,
    /// The CPU time of whole jobs, beside the other runtimes
    Jobs,
    /// The cost of single operations, beside the other runtimes
    Peers,
    /// Locks, blocking jobs and files beside tokio's and smol's
    Toolkit,
    /// Microtasks, promises and message channels beside Node
    Web,
    /// How costs grow with the number of tasks, timers, queues and connections
    Scale,
    /// What precise mode gains and costs
    Precise,
    /// What each diagnostics facility, and the Node profile, adds to a task switch
    Overhead,
}

/// One table.
pub struct Section {
    pub topic: Topic,
    pub title: &'static str,
    pub contenders: Vec<Contender>,
    pub rows: Vec<Row>,
}

impl Section {
    /// A job for each cell, labelled with its row's name.
    pub fn jobs(&self) -> impl Iterator<Item = (String, Job)> {
        self.rows.iter().flat_map(|row| {
            self.contenders.iter().map(|&contender| (row.name.clone(), row.job(contender)))
        })
    }
}

pub struct Row {
    /// What `--row` calls it.
    pub name: String,
    pub title: String,
    pub workload: Workload,
    pub setting: Setting,
    pub reading: Reading,
    pub goal: Goal,
}

impl Row {
    /// A row with no goal, on the default settings.
    pub fn new(name: &str, title: &str, workload: Workload, reading: Reading) -> Self {
        let (name, title) = (name.to_owned(), title.to_owned());
        Self { name, title, workload, setting: Setting::Default, reading, goal: Goal::None }
    }

    pub fn goal(self, goal: Goal) -> Self {
        Self { goal, ..self }
    }

    pub fn setting(self, setting: Setting) -> Self {
        Self { setting, ..self }
    }

    pub fn job(&self, contender: Contender) -> Job {
        Job { contender, workload: self.workload, setting: self.setting }
    }
}

/// Which number a row takes from a measurement.
#[derive(Clone, Copy)]
pub enum Reading {
    Nanoseconds,
    Bytes,
    Percent,
    DelayAt {
        percentile: f64,
    },
    /// How many of the delays, laid end to end, fit in a second.
    PerSecond,
    StepTime,
    BackgroundShare,
    CpuShare,
}

impl Reading {
    pub fn unit(self) -> &'static str {
        match self {
            Self::Nanoseconds | Self::StepTime => "ns",
            Self::PerSecond => "Hz",
            Self::Bytes => "B",
            Self::DelayAt { .. } => "µs",
            Self::Percent | Self::BackgroundShare | Self::CpuShare => "%",
        }
    }

    pub fn of(self, measurement: &Measurement) -> f64 {
        match (self, measurement) {
            (Self::Nanoseconds | Self::Bytes | Self::Percent, Measurement::Figure(value)) => *value,
            (Self::DelayAt { percentile }, Measurement::Delays(delays)) => {
                report::microseconds_at(&report::histogram(&delays.nanoseconds), percentile)
            }
            (Self::PerSecond, Measurement::Delays(Delays { nanoseconds, .. })) => {
                1e9 * nanoseconds.len() as f64 / nanoseconds.iter().sum::<u64>() as f64
            }
            (Self::StepTime, Measurement::Delays(Delays { step_nanoseconds: Some(time), .. })) => {
                *time
            }
            (Self::BackgroundShare, Measurement::Delays(delays)) => delays.background_share,
            (Self::CpuShare, Measurement::Delays(delays)) => delays.cpu_share,
            _ => panic!("the row's reading does not fit its workload"),
        }
    }
}

/// What frameloop's figure is held against.
pub enum Goal {
    None,
    /// The best rival's figure is at least this many times frameloop's.
    Lead(f64),
    /// frameloop's figure is at most this many percent above the best rival's.
    Level(f64),
    /// frameloop's figure is at most this, and below every rival's.
    AheadAndAtMost(f64),
    AtLeast(f64),
    AtMost(f64),
    /// frameloop's figure as a multiple of its figure in another row, perhaps with a limit.
    Relative {
        to: String,
        limit: Option<f64>,
    },
}
