//! Part two: one thread serves TCP, handles input and animates, with or without background load.

use std::io::{self, IsTerminal, Write};
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::thread;
use std::time::Duration;

use frameloop::net::TcpListener;
use frameloop::scheduler::{TaskBuilder, should_yield, yield_if_needed};
use frameloop::time::Instant;
use frameloop::{Handle, JoinHandle, Priority, idle, offload, spawn_blocking, yield_now};
use frameloop_examples::{FrameStats, animate, compute_for};

use crate::visitor::{self, Latencies};

pub const BUSY_TASKS: usize = 1000;
pub const LONG_JOB: Duration = Duration::from_millis(50);
pub const PHASE: Duration = Duration::from_secs(2);

/// How much work is done between two looks at whether to yield.
const STEP: Duration = Duration::from_micros(20);

/// A millisecond's worth, so that every background task gets a turn within the phase.
const STEPS_PER_TURN: u32 = 50;

#[derive(Clone, Copy)]
pub enum Load {
    /// Tasks on the loop's thread, which yield when they are asked to.
    Sliced,
    /// Long jobs that never yield, on other threads.
    Offloaded,
    Quiet,
}

impl Load {
    pub fn name(self) -> &'static str {
        match self {
            Load::Sliced => "sliced",
            Load::Offloaded => "offloaded",
            Load::Quiet => "quiet",
        }
    }
}

/// Four for each core.
pub fn long_jobs() -> usize {
    4 * thread::available_parallelism().map_or(1, usize::from)
}

pub struct Measurements {
    pub latencies: Latencies,
    pub frames: FrameStats,
    pub background_work: Duration,
    pub idle_work: Option<Duration>,
}

/// Adds up the work that has been done.
#[derive(Clone, Default)]
struct Tally(Arc<AtomicU32>);

impl Tally {
    fn work_one_step(&self) {
        compute_for(STEP);
        self.0.fetch_add(1, Relaxed);
    }

    fn total(&self) -> Duration {
        STEP * self.0.load(Relaxed)
    }
}

pub async fn measure(load: Load) -> io::Result<Measurements> {
    let (background, idle) = (Tally::default(), Tally::default());
    // These never end by themselves. They are aborted when this function returns.
    let _busy: Vec<_> = match load {
        Load::Sliced => (0..BUSY_TASKS)
            .map(|_| spawn("busy", Priority::Background, stay_busy(background.clone())))
            .collect(),
        Load::Offloaded => (0..long_jobs())
            .map(|_| {
                offload(Priority::Background, do_long_jobs(background.clone())).abort_on_drop()
            })
            .collect(),
        Load::Quiet => Vec::new(),
    };
    // Idle work would keep the loop's thread busy, and so take a core from the offloaded jobs.
    let has_chores = !matches!(load, Load::Offloaded);
    let _chores = has_chores.then(|| spawn("chores", Priority::Idle, do_chores(idle.clone())));

    let listener = TcpListener::bind("127.0.0.1:0")?;
    let (address, handle) = (listener.local_addr()?, Handle::current());
    let server = spawn("server", Priority::UserBlocking, echo(listener));
    let visitor = spawn_blocking(move || visitor::visit(address, &handle, PHASE));
    let animation = spawn("animation", Priority::UserVisible, show_progress(load.name()));

    let latencies = visitor.await.map_err(io::Error::other)??;
    server.await.map_err(io::Error::other)??;
    let frames = animation.await.map_err(io::Error::other)?;
    Ok(Measurements {
        latencies,
        frames,
        background_work: background.total(),
        idle_work: has_chores.then(|| idle.total()),
    })
}

/// The name shows in a timeline.
#[track_caller]
fn spawn<F: Future + 'static>(name: &str, priority: Priority, future: F) -> JoinHandle<F::Output> {
    TaskBuilder::new().name(name).priority(priority).spawn(future).abort_on_drop()
}

async fn stay_busy(tally: Tally) {
    loop {
        for _ in 0..STEPS_PER_TURN {
            tally.work_one_step();
            yield_if_needed().await;
        }
        yield_now().await;
    }
}

async fn do_long_jobs(tally: Tally) {
    loop {
        for _ in 0..LONG_JOB.div_duration_f64(STEP) as u32 {
            tally.work_one_step();
        }
        yield_now().await;
    }
}

async fn do_chores(tally: Tally) {
    loop {
        let deadline = idle::next_idle().await;
        while deadline.time_remaining() > STEP && !should_yield() {
            tally.work_one_step();
        }
    }
}

async fn echo(listener: TcpListener) -> io::Result<u64> {
    let (stream, _) = listener.accept().await?;
    stream.set_nodelay(true)?;
    futures_lite::io::copy(&stream, &stream).await
}

/// Animates a progress bar, which shows only in a terminal.
async fn show_progress(label: &str) -> FrameStats {
    const WIDTH: usize = 40;
    let mut out: Box<dyn Write> =
        if io::stdout().is_terminal() { Box::new(io::stdout()) } else { Box::new(io::sink()) };
    // A terminal that has gone away is found out when the report is written.
    let mut show = |line: &str| drop(write!(out, "{line}\r").and_then(|()| out.flush()));

    let start = Instant::now();
    let stats = animate(|frame| {
        let done = frame.timestamp().duration_since(start).div_duration_f64(PHASE);
        let bar = "━".repeat((done.min(1.0) * WIDTH as f64) as usize);
        show(&format!("   {label:9} {bar:·<WIDTH$}"));
        done < 1.0
    })
    .await;
    show(&" ".repeat(WIDTH + 13));
    stats
}
