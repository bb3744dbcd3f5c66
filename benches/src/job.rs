//! One workload on one runtime.

use std::fmt;
use std::io;
use std::panic::{self, UnwindSafe};
use std::time::Duration;

use clap::ValueEnum;
use serde::{Deserialize, Serialize};

use crate::failure::Failure;
use crate::runtimes::{AsyncRuntime, Frameloop, Remote, Runtime, Setting, Smol, Tokio, Toolkit};
#[cfg(all(feature = "linux-peers", target_os = "linux"))]
use crate::runtimes::{Compio, Glommio, Monoio};
use crate::workloads::latency::{Delays, Load, Probe, Trial};
use crate::workloads::remote::Form;
use crate::workloads::saturation::{self, Arrangement};
use crate::workloads::service::{SecondThread, Service};
use crate::workloads::throughput::Throughput;
use crate::workloads::toolkit::Tool;
use crate::workloads::web::Web;
use crate::workloads::{jobs, memory, pooled, remote, scale};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum Contender {
    Frameloop,
    Tokio,
    Smol,
    Glommio,
    Monoio,
    Compio,
    #[serde(rename = "async-runtime")]
    AsyncRuntime,
    /// tokio, with the load in a second runtime on another thread.
    #[serde(rename = "two-tokios")]
    TwoTokios,
    /// Multi-thread tokio, with the load on its workers.
    #[serde(rename = "tokio-shared")]
    TokioShared,
    /// tokio, with the load in a second, multi-thread runtime.
    #[serde(rename = "tokio-split")]
    TokioSplit,
    /// The same, with that runtime's threads at nice 19.
    #[serde(rename = "tokio-niced")]
    TokioNiced,
    Node,
}

impl Contender {
    /// The contenders that run Rust futures.
    pub const RUNTIMES: &[Self] = &[
        Self::Frameloop,
        Self::Tokio,
        Self::Smol,
        Self::Glommio,
        Self::Monoio,
        Self::Compio,
        Self::AsyncRuntime,
    ];

    /// The contenders for a load that fills every core.
    pub const THREADED: &[Self] =
        &[Self::Frameloop, Self::TokioShared, Self::TokioSplit, Self::TokioNiced];

    fn supports(self, workload: Workload) -> bool {
        match workload {
            Workload::Latency(trial) if trial.load.fills_cores() => Self::THREADED.contains(&self),
            Workload::Service(Service::Throughput) => matches!(self, Self::Frameloop | Self::Tokio),
            Workload::Service(_) => matches!(self, Self::Frameloop | Self::Tokio | Self::TwoTokios),
            Workload::Latency(Trial { load: Load::Loaded, .. }) if self == Self::TwoTokios => true,
            _ if self == Self::TwoTokios => false,
            Workload::Post { .. } if self == Self::AsyncRuntime => true,
            Workload::Post { .. } | Workload::Tool(_) | Workload::Hyper => {
                matches!(self, Self::Frameloop | Self::Tokio | Self::Smol)
            }
            Workload::Latency(Trial { load: Load::Sockets, .. }) => self != Self::AsyncRuntime,
            Workload::Channel { .. } | Workload::Latency(Trial { probe: Probe::Wake, .. }) => {
                self != Self::Monoio
            }
            // monoio fires timers only when no task is runnable.
            Workload::Latency(Trial { probe, load: Load::Loaded, .. }) => {
                self != Self::Monoio || probe == Probe::Input
            }
            Workload::Queues { .. } => self == Self::Frameloop,
            Workload::Web { .. } => matches!(self, Self::Frameloop | Self::Node),
            _ => true,
        }
    }
}

impl fmt::Display for Contender {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.pad(self.to_possible_value().expect("no variant is hidden").get_name())
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Workload {
    Throughput { work: Throughput, batches: u64 },
    SteadySwitch { tasks: u64, yields: u64 },
    TimerExpiry { timers: u32 },
    Sleepers { tasks: usize, spread: Duration },
    Hyper,
    Service(Service),
    Post { form: Form, bursts: u64 },
    Channel { bursts: u64 },
    ParkedTask,
    SecondBurst,
    Latency(Trial),
    Queues { queues: usize },
    Tool(Tool),
    Web { work: Web, batches: u64 },
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Measurement {
    /// In the unit that the workload documents.
    Figure(f64),
    Delays(Delays),
}

pub type Outcome = Result<Measurement, Failure>;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Job {
    pub contender: Contender,
    pub workload: Workload,
    /// Applies to frameloop alone.
    pub setting: Setting,
}

impl Job {
    pub fn new(contender: Contender, workload: Workload) -> Self {
        Self { contender, workload, setting: Setting::Default }
    }

    /// How long a run may take before it counts as hung. Only glommio under load is expected to
    /// hang, so only it is cut short promptly.
    pub fn time_limit(self) -> Duration {
        let expected_to_hang = self.contender == Contender::Glommio && self.workload.is_loaded();
        let grace = Duration::from_secs(if expected_to_hang { 1 } else { 60 });
        match self.workload {
            Workload::Latency(trial) => trial.length + grace,
            _ => grace,
        }
    }

    /// Finds out, without doing the work, whether the contender can do it here.
    pub fn check(self) -> Result<(), Failure> {
        if !self.contender.supports(self.workload) {
            return Err(Failure::Unsupported);
        }
        let trifle = Workload::Throughput { work: Throughput::Spawn { tasks: 1 }, batches: 1 };
        Self { workload: trifle, ..self }.run().map(drop)
    }

    /// Runs the workload on a new runtime on this thread.
    pub fn run(self) -> Outcome {
        let workload = self.workload;
        match self.contender {
            contender if !contender.supports(workload) => Err(Failure::Unsupported),
            Contender::TwoTokios => workload.run_on_two_tokios(),
            Contender::TokioShared => workload.run_on_threaded_tokio(Arrangement::Shared),
            Contender::TokioSplit => workload.run_on_threaded_tokio(Arrangement::Split),
            Contender::TokioNiced => workload.run_on_threaded_tokio(Arrangement::Niced),
            Contender::Frameloop => match workload {
                Workload::Latency(trial) if trial.load.fills_cores() => {
                    Ok(Measurement::Delays(saturation::on_frameloop(trial)?))
                }
                Workload::Service(service) => Ok(Measurement::Figure(service.on_frameloop()?)),
                _ => workload.run_on_frameloop(&Frameloop::start(self.setting)?),
            },
            Contender::Tokio => match workload {
                Workload::Service(service) => Ok(Measurement::Figure(service.on_tokio()?)),
                _ => workload.run_with_toolkit(&start(Tokio::start)?),
            },
            Contender::AsyncRuntime => workload.run_on_async_runtime(),
            Contender::Smol => workload.run_with_toolkit(&Smol::default()),
            #[cfg(all(feature = "linux-peers", target_os = "linux"))]
            Contender::Glommio => workload.run(&start(|| Glommio::start(workload.is_loaded()))?),
            #[cfg(all(feature = "linux-peers", target_os = "linux"))]
            Contender::Monoio => workload.run(&start(Monoio::start)?),
            #[cfg(all(feature = "linux-peers", target_os = "linux"))]
            Contender::Compio => workload.run(&start(Compio::start)?),
            #[cfg(not(all(feature = "linux-peers", target_os = "linux")))]
            Contender::Glommio | Contender::Monoio | Contender::Compio => {
                Err(Failure::Skipped("it needs Linux and `--features linux-peers`".into()))
            }
            Contender::Node => workload.run_on_node(),
        }
    }
}

/// Starts a peer. Some panic, rather than return an error, where the kernel refuses io_uring.
fn start<R>(start: impl FnOnce() -> io::Result<R> + UnwindSafe) -> Result<R, Failure> {
    match panic::catch_unwind(start) {
        Ok(started) => started.map_err(|error| Failure::Skipped(error.to_string())),
        Err(_) => Err(Failure::Skipped("it panicked while starting".into())),
    }
}

impl Workload {
    /// Whether background work competes with the work that is measured.
    pub fn is_loaded(self) -> bool {
        matches!(self, Self::Latency(Trial { load: Load::Loaded | Load::Sockets, .. }))
    }

    fn run_on_two_tokios(self) -> Outcome {
        match self {
            Self::Service(service) => Ok(Measurement::Figure(service.on_two_tokios()?)),
            Self::Latency(trial) => {
                let _load = SecondThread::under_load()?;
                Self::Latency(Trial { load: Load::Idle, ..trial }).run(&Tokio::start()?)
            }
            _ => Err(Failure::Unsupported),
        }
    }

    fn run_on_threaded_tokio(self, arrangement: Arrangement) -> Outcome {
        match self {
            Self::Latency(trial) if trial.load.fills_cores() => {
                saturation::on_tokio(trial, arrangement).map(Measurement::Delays)
            }
            _ => Err(Failure::Unsupported),
        }
    }

    fn run_on_async_runtime(self) -> Outcome {
        match self {
            Self::Latency(trial) if trial.load == Load::Loaded => {
                Ok(Measurement::Delays(pooled::loaded(trial)?))
            }
            Self::Post { form, bursts } => {
                Ok(Measurement::Figure(remote::post(&AsyncRuntime::default(), form, bursts)))
            }
            _ => self.run(&AsyncRuntime::default()),
        }
    }

    fn run_on_node(self) -> Outcome {
        match self {
            Self::Web { work, batches } => work.on_node(batches).map(Measurement::Figure),
            _ => Err(Failure::Unsupported),
        }
    }

    fn run_on_frameloop(self, runtime: &Frameloop) -> Outcome {
        Ok(Measurement::Figure(match self {
            Self::Queues { queues } => scale::switch_among_queues(runtime, queues),
            Self::Web { work, batches } => work.on_frameloop(runtime, batches),
            _ => return self.run_with_toolkit(runtime),
        }))
    }

    fn run_with_toolkit(self, runtime: &(impl Remote + Toolkit)) -> Outcome {
        match self {
            Self::Post { form, bursts } => {
                Ok(Measurement::Figure(remote::post(runtime, form, bursts)))
            }
            Self::Hyper => Ok(Measurement::Figure(jobs::hyper(runtime)?)),
            Self::Tool(tool) => Ok(Measurement::Figure(tool.measure(runtime)?)),
            _ => self.run(runtime),
        }
    }

    fn run(self, runtime: &impl Runtime) -> Outcome {
        Ok(Measurement::Figure(match self {
            Self::Throughput { work, batches } => work.measure(runtime, batches)?,
            Self::SteadySwitch { tasks, yields } => scale::steady_switch(runtime, tasks, yields),
            Self::TimerExpiry { timers } => scale::timer_expiry(runtime, timers),
            Self::Sleepers { tasks, spread } => jobs::sleepers(runtime, tasks, spread)?,
            Self::Channel { bursts } => remote::channel(runtime, bursts),
            Self::ParkedTask => memory::parked_task(runtime)?,
            Self::SecondBurst => memory::second_burst(runtime)?,
            Self::Latency(trial) => return Ok(Measurement::Delays(trial.measure(runtime)?)),
            Self::Post { .. }
            | Self::Hyper
            | Self::Service(_)
            | Self::Tool(_)
            | Self::Queues { .. }
            | Self::Web { .. } => {
                return Err(Failure::Unsupported);
            }
        }))
    }
}
