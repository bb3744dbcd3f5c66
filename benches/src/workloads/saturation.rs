//! Delays beside bulk work that fills every core, in calls of 50 ms that never yield.

use std::hint::black_box;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, LazyLock, Mutex};
use std::time::{Duration, Instant};
use std::{io, thread};

use cpu_time::ThreadTime;
use frameloop::scheduler::with_priority;
use frameloop::{EventLoop, Priority};
use tokio::runtime::Builder;

use super::latency::{Delays, Load, Probe, Trial};
use super::nanoseconds;
use crate::failure::Failure;
use crate::runtimes::{Frameloop, Runtime, Tokio};

const JOB: Duration = Duration::from_millis(50);
const JOBS_PER_CORE: usize = 4;
/// Lets every thread start before anything is timed.
const WARM_UP: Duration = Duration::from_millis(60);
/// In the trials of the lock, a job holds it for this long at a time.
const HOLD: Duration = Duration::from_micros(100);

pub(super) static SHARED_LOCK: Mutex<()> = Mutex::new(());

/// How long a step takes on a core of its own.
static STEP: LazyLock<Duration> = LazyLock::new(|| {
    let time = |_| {
        let start = Instant::now();
        step();
        start.elapsed()
    };
    (0..200).map(time).min().expect("some steps were timed")
});

/// A fixed amount of arithmetic, some microseconds long.
fn step() {
    let mix = |state: u64, _| (state ^ state >> 29).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    black_box((0..10_000).fold(black_box(1), mix));
}

fn steps_in(duration: Duration) -> u64 {
    duration.div_duration_f64(*STEP).ceil() as u64
}

/// Does as much work as takes `duration` on a core of its own. Unlike a spin on the clock, it takes
/// longer if the thread is preempted.
pub(super) fn compute(duration: Duration) {
    for _ in 0..steps_in(duration) {
        step();
    }
}

/// How a tokio user can arrange bulk work.
#[derive(Clone, Copy, PartialEq)]
pub enum Arrangement {
    /// One multi-thread runtime does everything.
    Shared,
    /// The measured task has a runtime and a thread of its own.
    Split,
    /// The same, with the bulk runtime's threads at nice 19.
    Niced,
}

struct Bulk {
    trial: Trial,
    cores: usize,
    steps: AtomicU64,
    is_stopped: AtomicBool,
}

impl Bulk {
    fn new(trial: Trial) -> io::Result<Arc<Bulk>> {
        LazyLock::force(&STEP);
        let cores = thread::available_parallelism()?.get();
        let bulk = Arc::new(Bulk { trial, cores, steps: 0.into(), is_stopped: false.into() });
        if trial.load == Load::Contended {
            for bulk in vec![bulk.clone(); cores] {
                thread::spawn(move || {
                    while bulk.goes_on() {
                        step();
                    }
                });
            }
        }
        Ok(bulk)
    }

    fn goes_on(&self) -> bool {
        !self.is_stopped.load(Relaxed)
    }

    fn for_each_job(self: &Arc<Self>) -> Vec<Arc<Bulk>> {
        vec![self.clone(); JOBS_PER_CORE * self.cores]
    }

    fn job(&self) {
        let stretch = steps_in(HOLD);
        // A contended job is seldom on a core, and a short trial must still catch it with the lock.
        let period = if self.trial.load == Load::Contended { 2 } else { 10 };
        for number in (0..steps_in(JOB) / stretch).take_while(|_| self.goes_on()) {
            // Jobs do not wait for each other, or they would leave cores idle.
            let takes_lock = self.trial.probe == Probe::Lock && number % period == 0;
            let _held = takes_lock.then(|| SHARED_LOCK.try_lock());
            compute(HOLD);
            self.steps.fetch_add(stretch, Relaxed);
        }
    }

    async fn jobs(self: Arc<Self>) {
        while self.goes_on() {
            self.job();
            futures_lite::future::yield_now().await;
        }
    }

    fn blocking_jobs(&self) {
        while self.goes_on() {
            self.job();
        }
    }

    async fn observe<R: Runtime>(self: Arc<Self>) -> io::Result<Delays> {
        R::sleep(WARM_UP).await;
        let (start, cpu_start) = (Instant::now(), ThreadTime::try_now()?);
        self.steps.store(0, Relaxed);
        let delays = self.trial.delays::<R>().await;
        let (elapsed, steps) = (start.elapsed(), self.steps.load(Relaxed) as f64);
        self.is_stopped.store(true, Relaxed);
        let step_nanoseconds = nanoseconds(elapsed) / steps.max(1.0);
        Ok(Delays {
            nanoseconds: delays?,
            background_share: 100.0 * nanoseconds(*STEP) / step_nanoseconds / self.cores as f64,
            cpu_share: 100.0 * cpu_start.try_elapsed()?.div_duration_f64(elapsed),
            step_nanoseconds: Some(step_nanoseconds),
        })
    }
}

pub fn on_frameloop(trial: Trial) -> io::Result<Delays> {
    let event_loop = EventLoop::builder().build()?;
    let bulk = Bulk::new(trial)?;
    event_loop.block_on(async {
        let start = async {
            for bulk in bulk.for_each_job() {
                match trial.load {
                    Load::Blocking => frameloop::spawn_blocking(move || bulk.blocking_jobs()),
                    _ => frameloop::offload(Priority::Background, bulk.jobs()),
                };
            }
        };
        with_priority(Priority::Background, start).await;
        let observer = frameloop::spawn_at(Priority::Input, bulk.observe::<Frameloop>());
        observer.await.map_err(io::Error::other)?
    })
}

pub fn on_tokio(trial: Trial, arrangement: Arrangement) -> Result<Delays, Failure> {
    let mut builder = Builder::new_multi_thread();
    match arrangement {
        // By default a worker would look at sockets and timers only after 61 jobs.
        Arrangement::Shared => builder.enable_all().event_interval(1).global_queue_interval(1),
        Arrangement::Split => &mut builder,
        #[cfg(target_os = "linux")]
        Arrangement::Niced => builder.on_thread_start(|| {
            rustix::process::setpriority_process(None, 19).expect("a thread may lower itself");
        }),
        #[cfg(not(target_os = "linux"))]
        Arrangement::Niced => return Err(Failure::Skipped("it needs Linux".into())),
    };
    let (workers, own) = (builder.build()?, Tokio::start()?);
    let bulk = Bulk::new(trial)?;
    for bulk in bulk.for_each_job() {
        match trial.load {
            Load::Blocking => workers.spawn_blocking(move || bulk.blocking_jobs()),
            _ => workers.spawn(bulk.jobs()),
        };
    }
    // `block_on` polls on this thread, so the measured task never queues behind a job.
    Ok(match arrangement {
        Arrangement::Shared => workers.block_on(bulk.observe::<Tokio>()),
        Arrangement::Split | Arrangement::Niced => own.block_on(bulk.observe::<Tokio>()),
    }?)
}
