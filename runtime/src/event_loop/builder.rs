//! The options of a loop.

use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::pin::pin;
use std::rc::Rc;
use std::time::Duration;
use std::{fmt, io};

use super::embedding::{Embedding, WakeCallback};
use super::running::EventLoop;
use crate::core::errors::{LoopError, PanicPolicy, Reporter};
use crate::core::host::HostInput;
use crate::core::{Core, Settings, context, shutdown};
use crate::event_loop::pacing;
use crate::performance::{self, Monitor, Stall};
use crate::reactor::OnDeadlock;
use crate::sched::priority::Priority;
use crate::sched::selector::StarvationLimit;
use crate::task::MAX_TASKS;
use crate::util::clock::Clock;
use crate::util::instant::Instant;
#[cfg(not(target_family = "wasm"))]
use crate::virtual_time::shared_clock::Membership;
use crate::web::profile::{self, Profile};

const NOT_IN_A_PAGE: &str = "a page has no threads and no files, which `on_wake`, the watchdog, \
    the trace file and the flight recorder need";

const DEFAULT_SLICE: Duration = Duration::from_millis(5);
const DEFAULT_ON_DEADLOCK: OnDeadlock = OnDeadlock::WarnAfter(Duration::from_secs(5));

/// Runs `future` to its end on a new loop with default settings, and then drops the loop.
///
/// The future need not be `'static` or `Send`. Tasks that it leaves behind are dropped.
///
/// # Panics
///
/// If the future does, inside another loop, or if the loop cannot be [built](Builder::build).
#[track_caller]
pub fn block_on<F: IntoFuture>(future: F) -> F::Output {
    EventLoop::builder().build_or_panic().drive_future(pin!(future.into_future()))
}

impl EventLoop {
    /// Starts building a loop.
    pub fn builder() -> Builder {
        Builder {
            time: Time::Real,
            profile: Profile::default(),
            frame_rate: pacing::DEFAULT_RATE,
            starvation_limit: StarvationLimit::DEFAULT,
            slice: None,
            min_shares: [0.0; Priority::COUNT],
            spin: Duration::ZERO,
            on_deadlock: DEFAULT_ON_DEADLOCK,
            inbox_capacity: None,
            task_limit: MAX_TASKS,
            shutdown_timeout: Duration::MAX,
            errors: Reporter::default(),
            wake: None,
            host_input: None,
            diagnostics: performance::Options::default(),
            #[cfg(feature = "tokio")]
            tokio: None,
        }
    }
}

/// Builds an [`EventLoop`]. Every option has a working default.
#[must_use = "a builder does nothing until `build`"]
pub struct Builder {
    time: Time,
    profile: Profile,
    frame_rate: f64,
    starvation_limit: StarvationLimit,
    slice: Option<Duration>,
    min_shares: [f64; Priority::COUNT],
    spin: Duration,
    on_deadlock: OnDeadlock,
    inbox_capacity: Option<usize>,
    task_limit: usize,
    shutdown_timeout: Duration,
    errors: Reporter,
    wake: Option<WakeCallback>,
    host_input: Option<HostInput>,
    diagnostics: performance::Options,
    #[cfg(feature = "tokio")]
    tokio: Option<super::tokio::Options>,
}

enum Time {
    Real,
    Virtual,
    Seeded(u64),
    #[cfg(not(target_family = "wasm"))]
    Shared(std::sync::Arc<Membership>),
}

impl Time {
    fn clock(&self) -> Clock {
        match self {
            Time::Real => Clock::real(),
            Time::Virtual => Clock::virtual_from(Instant::real_now()),
            Time::Seeded(seed) => Clock::virtual_from(Instant::real_now()).seeded(*seed),
            #[cfg(not(target_family = "wasm"))]
            Time::Shared(membership) => Clock::virtual_from(membership.now()),
        }
    }
}

impl Builder {
    /// Runs the loop on a virtual clock, for tests.
    ///
    /// The clock stands still while tasks run, jumps to the next deadline when the loop would
    /// sleep, and can be [advanced](crate::time::advance) by hand. It drives timers, vsync and idle
    /// deadlines alike, and workers share it. It waits for blocking jobs, and for about a second of
    /// real time for a socket, a worker or a child process that may answer. For anything else it
    /// waits only within [`hold_clock`](crate::time::hold_clock).
    ///
    /// So that code which spins on the clock still ends, the clock starts to creep after 100,000
    /// queries at one instant, in the same way on every run. After as many steps of work, it creeps
    /// by about what they really cost.
    pub fn virtual_time(self) -> Builder {
        match self.time {
            Time::Real => Builder { time: Time::Virtual, ..self },
            _ => self,
        }
    }

    /// Runs the loop on [virtual time](Self::virtual_time), where `seed` varies what real life does.
    ///
    /// That is how long each step of work takes, up to 8 ms, and when blocking jobs, file operations
    /// and offloaded work answer. All of it together stays under half a second, plus a twentieth of
    /// the time slept. One seed always gives the same run, unless that depends on a socket, a worker
    /// or a thread that is not ours. [`testing::explore`](crate::testing::explore) tries many.
    pub fn seed(self, seed: u64) -> Builder {
        Builder { time: Time::Seeded(seed), ..self }
    }

    /// Puts a worker's loop on its parent's virtual clock.
    #[cfg(not(target_family = "wasm"))]
    pub(crate) fn share_clock(self, membership: Option<std::sync::Arc<Membership>>) -> Builder {
        // tokio's clock belongs to one runtime, and cannot follow another loop's.
        #[cfg(feature = "tokio")]
        let membership = membership.filter(|_| self.tokio.is_none());
        match (membership, &self.time) {
            (Some(membership), Time::Real) => {
                Builder { time: Time::Shared(membership), on_deadlock: OnDeadlock::Wait, ..self }
            }
            _ => self,
        }
    }

    /// Sets how long, in real time, a loop on virtual time waits when it has no deadline left,
    /// before it panics with a [list of its tasks](performance::outstanding).
    ///
    /// `#[frameloop::test]` sets 5 s. By default the loop prints that list once, after 5 s, and goes
    /// on waiting, since a thread that it cannot see may yet wake it.
    ///
    /// It waits in silence with `None`, while its clock is [held](crate::time::hold_clock), and
    /// while a worker or a [`Handle`](crate::Handle) could still give it work.
    pub fn deadlock_timeout(self, limit: Option<Duration>) -> Builder {
        Builder { on_deadlock: limit.map_or(OnDeadlock::Wait, OnDeadlock::FailAfter), ..self }
    }

    /// Chooses whose ordering the loop follows. The default is the browser's.
    pub fn profile(self, profile: Profile) -> Builder {
        Builder { profile, ..self }
    }

    /// Sets the vsync rate, which is 60 Hz by default and
    /// [can be changed](crate::frame::set_frame_rate) later.
    pub fn frame_rate(self, hertz: f64) -> Builder {
        Builder { frame_rate: hertz, ..self }
    }

    /// Sets how long a priority other than `Idle` may be passed over before it gets 5% of the thread.
    /// The default is 100 ms. `None` gives Chromium's strict order.
    pub fn starvation_limit(self, limit: Option<Duration>) -> Builder {
        Builder { starvation_limit: StarvationLimit::new(limit), ..self }
    }

    /// Gives `priority` at least `share` of the thread's time while it has work, however busy those
    /// above it are. By default no priority has a share.
    ///
    /// The time is earned by waiting and spent in short pieces, or in one task if that is
    /// longer. It never goes ahead of `Control`, `Input` or a due frame, and within a piece
    /// [`should_yield`](crate::scheduler::should_yield) is true only for those.
    pub fn min_share(mut self, priority: Priority, share: f64) -> Builder {
        self.min_shares[priority.rank()] = share;
        self
    }

    /// Sets how long a task may run before [`should_yield`](crate::scheduler::should_yield) is true
    /// even though nothing more urgent waits. The default is 5 ms, or 50 µs while tokio is driven.
    pub fn time_slice(self, slice: Duration) -> Builder {
        Builder { slice: Some(slice), ..self }
    }

    /// Precise mode: wakes `stretch` before each deadline and spins until it comes.
    ///
    /// Timers and frames are then late by a few microseconds, not tens, at the price of `stretch`
    /// of CPU time each. The stretch must cover the system's own lateness, so try 200 µs on Linux.
    /// I/O and posts still end the wait.
    pub fn spin_before_deadlines(self, stretch: Duration) -> Builder {
        Builder { spin: stretch, ..self }
    }

    /// Lets at most `posts` tasks of each priority from other threads be waiting to run. By default
    /// there is no limit. Wakes are never refused.
    ///
    /// See [`Handle::post_task`](crate::Handle::post_task), which is then refused, and
    /// [`Handle::post_task_blocking`](crate::Handle::post_task_blocking), which waits.
    pub fn inbox_capacity(self, posts: usize) -> Builder {
        Builder { inbox_capacity: Some(posts), ..self }
    }

    /// Sets how long, in real time and in all, dropping the loop waits for
    /// [blocking jobs](crate::spawn_blocking) and [file writes](crate::fs). By default it waits until
    /// they end, which a write to a FIFO may never do.
    ///
    /// If a write is left, the error hook gets a [`LoopError::UnreportedIo`] of kind `TimedOut`.
    pub fn shutdown_timeout(self, limit: Duration) -> Builder {
        Builder { shutdown_timeout: limit, ..self }
    }

    /// Calls `hook` for panics, unhandled rejections and other errors that have no caller to go to.
    /// By default they are printed to standard error.
    pub fn on_error(mut self, hook: impl Fn(&LoopError) + 'static) -> Builder {
        self.errors.set_hook(hook);
        self
    }

    /// Like [`on_error`](Self::on_error), unless a hook has been set. This is for an adapter that
    /// takes its user's builder, and for which printing is the wrong default.
    #[doc(hidden)]
    pub fn on_error_by_default(self, hook: impl Fn(&LoopError) + 'static) -> Builder {
        if self.errors.has_hook() { self } else { self.on_error(hook) }
    }

    /// Chooses whether a panic in a task stops the loop. By default it does not.
    pub fn panic_policy(mut self, policy: PanicPolicy) -> Builder {
        self.errors.set_policy(policy);
        self
    }

    /// For a loop that lives inside another: calls `wake`, from any thread, whenever the loop needs
    /// a [`turn`](EventLoop::turn) and is not in one.
    ///
    /// That covers posts, wakes, timers and sockets, for which a helper thread waits. `wake` should
    /// only notify the host's loop. It may be called needlessly.
    #[track_caller]
    pub fn on_wake(self, wake: impl Fn() + Send + Sync + 'static) -> Builder {
        Builder { wake: Some(WakeCallback::new(wake)), ..self }
    }

    /// For a loop that lives inside another: lets it ask whether the host has input waiting.
    ///
    /// While `is_pending` says so, [`should_yield`](crate::scheduler::should_yield) is true below
    /// `Input`, and [`run_for`](EventLoop::run_for) returns. It is asked about every 50 µs of work,
    /// so it must be quick.
    #[track_caller]
    #[doc(alias = "isInputPending")]
    pub fn pending_input(self, is_pending: impl Fn() -> bool + 'static) -> Builder {
        Builder { host_input: Some((std::panic::Location::caller(), Box::new(is_pending))), ..self }
    }

    /// Runs a tokio runtime on the loop's thread, with its own tasks at `priority`.
    ///
    /// tokio's sockets, timers, signals, processes and `spawn` then work in the loop's tasks, which
    /// resume at their own priority, and this crate's functions work in tokio's tasks. Mark bulk
    /// work there with [`with_priority`](crate::scheduler::with_priority).
    ///
    /// ```
    /// use frameloop::{EventLoop, Priority};
    ///
    /// let event_loop = EventLoop::builder().drive_tokio(Priority::UserBlocking).build()?;
    /// event_loop.block_on(async {
    ///     let priority = tokio::spawn(async { frameloop::scheduler::current_priority() });
    ///     assert_eq!(priority.await.unwrap(), Priority::UserBlocking);
    /// });
    /// # Ok::<(), std::io::Error>(())
    /// ```
    ///
    /// The loop's tasks get tokio's cooperative budget and its panics for blocking calls, and
    /// blocking jobs get its context. [`run`](EventLoop::run) waits for tokio's tasks too. Dropping
    /// the loop drops its own tasks, then tokio's, and then waits for blocking jobs up to the
    /// [limit](Self::shutdown_timeout).
    ///
    /// Listeners, microtasks, and frame and idle callbacks may run outside any task, where tokio does
    /// not catch a blocking call. Long tasks and timelines show tokio's work as the task `tokio`, a few
    /// of its own tasks at a time.
    ///
    /// [`build`](Self::build) fails inside another tokio runtime, and on virtual time without the
    /// feature `tokio-test-util`.
    #[cfg(feature = "tokio")]
    #[track_caller]
    pub fn drive_tokio(self, priority: Priority) -> Builder {
        let location = std::panic::Location::caller();
        Builder { tokio: Some(super::tokio::Options { priority, location }), ..self }
    }

    /// Sets how long a task or a frame must take to be [reported](crate::performance). The default
    /// is 50 ms.
    pub fn long_task_threshold(mut self, threshold: Duration) -> Builder {
        self.diagnostics.long_task_threshold = threshold;
        self
    }

    /// Records how long each task is queued, for
    /// [`Metrics::wait_times`](crate::performance::Metrics::wait_times).
    pub fn record_wait_times(mut self) -> Builder {
        self.diagnostics.records_wait_times = true;
        self
    }

    /// Starts a thread that calls `report`, once, when a task or frame has gone on for `limit` of
    /// real time and has still not ended. The thread rests while the loop sleeps.
    ///
    /// A limit under a millisecond counts as one.
    ///
    /// It blames the innermost piece of work that accounts for half of the time. Time for which the whole
    /// process was stopped, as by Ctrl-Z or a debugger, counts as at most a quarter of the limit.
    pub fn watchdog(
        mut self,
        limit: Duration,
        report: impl FnMut(&Stall) + Send + 'static,
    ) -> Builder {
        self.diagnostics.watchdog = Some((limit.max(Duration::from_millis(1)), Box::new(report)));
        self
    }

    /// Writes a timeline to `path`, in the format that DevTools' Performance panel and Perfetto
    /// open. Setting the variable `FRAMELOOP_TRACE` to a path does the same for every loop.
    ///
    /// Loops of one process that name one file each get a track in it, as do this loop's workers
    /// and compositors. The file is valid JSON at all times.
    ///
    /// Events are written when the loop sleeps or the thread leaves it, and by a helper thread when they
    /// come faster than one in 50 µs. If that falls 64 MiB behind, the loop waits. A write that fails
    /// goes to the error hook, once, and ends that loop's timeline.
    ///
    /// Only an empty file or an earlier timeline is replaced. If another process is writing `t.json`, as
    /// when a child inherits the variable, the trace goes beside it to `t.PID.json`.
    pub fn trace_file(mut self, path: impl Into<PathBuf>) -> Builder {
        self.diagnostics.trace_file = Some(path.into());
        self
    }

    /// Sets the size at which the [trace file](Self::trace_file) ends, which is 256 MiB by default.
    /// The error hook then gets a [`LoopError::UnreportedIo`] of kind `FileTooLarge`.
    pub fn trace_file_limit(mut self, bytes: u64) -> Builder {
        self.diagnostics.trace_limit = bytes;
        self
    }

    /// Keeps the loop's last moments in a ring of this size, at about 32 bytes a task. It is cheap
    /// enough to leave on. [`flight_recorder`](performance::flight_recorder) gives the handle that
    /// saves them.
    pub fn flight_recorder(mut self, bytes: usize) -> Builder {
        self.diagnostics.recorder_bytes = Some(bytes);
        self
    }

    /// Has the flight recorder save by itself in `directory`, after a long task, dropped frames, a
    /// stall or a panic. Only a stall or a panic is saved within `least_gap` of real time after the
    /// last save. The latest 16 files are kept. With the feature `backtrace`, on Linux, a flight has
    /// the backtraces of long tasks and frames.
    ///
    /// Unless they are set, the recorder gets 1 MiB and a [stall](Self::watchdog) is one second.
    /// Setting the variable `FRAMELOOP_FLIGHTS` to a directory does this for every loop, with a gap
    /// of 10 s.
    ///
    /// After eight early saves in a row, further ones share a flight, which is saved when the loop next
    /// runs after the gap, or is dropped.
    ///
    /// On the real clock, a backtrace is sampled when a task or frame reaches the long task threshold,
    /// and each time that its length has doubled, up to the watchdog's limit. The latest 64 are kept.
    pub fn save_flights(mut self, directory: impl Into<PathBuf>, least_gap: Duration) -> Builder {
        self.diagnostics.auto_save = Some(performance::AutoSave::new(directory.into(), least_gap));
        self
    }

    #[track_caller]
    pub(super) fn build_or_panic(self) -> EventLoop {
        match self.build() {
            Ok(event_loop) => event_loop,
            Err(error) => panic!("frameloop: cannot build an event loop: {error}"),
        }
    }

    /// Errors go to `forward` unless a hook is set.
    pub(crate) fn forward_errors(mut self, forward: impl Fn(LoopError) + 'static) -> Builder {
        self.errors.set_fallback(forward);
        self
    }

    /// Lowers the limit on tasks, since tests cannot reach the real one.
    #[cfg(test)]
    pub(super) fn task_limit(self, task_limit: usize) -> Builder {
        Builder { task_limit, ..self }
    }

    /// Builds the loop.
    ///
    /// A page runs it for as long as it is kept, unless it is on virtual time or the program turns it.
    ///
    /// # Errors
    ///
    /// With `InvalidInput` for a frame rate that is not positive and finite, an inbox capacity
    /// outside 1 to 2²⁴, minimum shares that are negative or add up to 1 or more, or a flight
    /// recorder under 4 KiB. Also if the trace file or the flights' directory cannot be written,
    /// if the system refuses a descriptor or a thread, or if the process has 65,536 loops already.
    pub fn build(self) -> io::Result<EventLoop> {
        let period = pacing::period_of(self.frame_rate)?;
        check_shares(&self.min_shares)?;
        if cfg!(target_family = "wasm")
            && (self.wake.is_some() || self.diagnostics.need_threads_or_files())
        {
            return Err(io::Error::new(io::ErrorKind::Unsupported, NOT_IN_A_PAGE));
        }
        #[cfg(target_family = "wasm")]
        super::page::failure::record_panics();
        let default_slice = DEFAULT_SLICE;
        #[cfg(feature = "tokio")]
        let default_slice = self.tokio.map_or(default_slice, |_| super::tokio::SLICE);
        let core = Core::new(Settings {
            clock: self.time.clock(),
            starvation_limit: self.starvation_limit,
            slice: self.slice.unwrap_or(default_slice),
            spin: self.spin,
            on_deadlock: self.on_deadlock,
            inbox_capacity: self.inbox_capacity.map(checked_capacity).transpose()?,
            task_limit: self.task_limit,
            errors: self.errors,
        })?;
        // From here on, dropping the loop undoes everything.
        let (schedule, embedding) = (core.local(), Embedding::default());
        let mut event_loop = EventLoop {
            core,
            schedule,
            profile: self.profile,
            embedding,
            host_input: None,
            shutdown_timeout: self.shutdown_timeout,
            shut_down: shutdown::shut_down,
            #[cfg(feature = "tokio")]
            tokio: None,
        };
        let core = &event_loop.core;
        #[cfg(not(target_family = "wasm"))]
        if let Time::Shared(membership) = self.time {
            membership.join(core);
        }
        core.local::<pacing::Pacer>().set_period(core, period);
        if let Some((location, is_pending)) = self.host_input {
            let weak = Rc::downgrade(event_loop.host_input.insert(is_pending.into()));
            let is_pending = move || weak.upgrade().is_some_and(|is_pending| is_pending());
            core.host().set_input((location, Box::new(is_pending)));
        }
        profile::adopt(core, self.profile);
        for (priority, share) in Priority::ALL.into_iter().zip(self.min_shares) {
            if share > 0.0 {
                core.tasks().table().selector.set_min_share(priority, share);
            }
        }
        context::scoped(core, || Monitor::attach(core, self.diagnostics))?;
        #[cfg(feature = "tokio")]
        if let Some(options) = self.tokio {
            let start = || super::tokio::Tokio::start(core, options);
            event_loop.tokio = Some(context::scoped(core, start)?);
        }
        event_loop.embedding = Embedding::new(core, self.wake)?;
        #[cfg(target_family = "wasm")]
        if event_loop.core.clock().as_virtual().is_none() {
            super::page::drive(&event_loop.core);
        }
        event_loop.hand_back();
        Ok(event_loop)
    }
}

/// The loop that a page starts by itself. It has a builder's defaults, but gets frames and
/// diagnostics only on their first use, so that a library which has none does not link them.
#[cfg(target_family = "wasm")]
pub(super) fn default_core() -> Rc<Core> {
    let core = Core::new(Settings {
        clock: Clock::real(),
        starvation_limit: StarvationLimit::DEFAULT,
        slice: DEFAULT_SLICE,
        spin: Duration::ZERO,
        on_deadlock: DEFAULT_ON_DEADLOCK,
        inbox_capacity: None,
        task_limit: MAX_TASKS,
        errors: Reporter::default(),
    });
    let Ok(core) = core else { panic!("frameloop: this page has too many loops to start another") };
    core.probe().set_interest(false, Duration::MAX);
    core
}

pub(crate) fn checked_capacity(posts: usize) -> io::Result<NonZeroUsize> {
    const MOST: usize = 1 << 24;
    NonZeroUsize::new(posts)
        .filter(|_| posts <= MOST)
        .ok_or_else(|| invalid_input(format!("a capacity is from 1 to {MOST}, not {posts}")))
}

fn check_shares(shares: &[f64]) -> io::Result<()> {
    if let Some(share) = shares.iter().find(|share| !(0.0..1.0).contains(*share)) {
        return Err(invalid_input(format!("a minimum share is from 0 to below 1, not {share}")));
    }
    match shares.iter().sum::<f64>() {
        ..1.0 => Ok(()),
        sum => Err(invalid_input(format!("minimum shares must add up to less than 1, not {sum}"))),
    }
}

fn invalid_input(error: String) -> io::Error {
    io::Error::new(io::ErrorKind::InvalidInput, error)
}

impl fmt::Debug for Builder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut fields = f.debug_struct("Builder");
        fields.field("profile", &self.profile).field("frame_rate", &self.frame_rate);
        fields.field("starvation_limit", &self.starvation_limit).finish_non_exhaustive()
    }
}
