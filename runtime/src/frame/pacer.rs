//! When the next frame is: the four gates of a rendering opportunity.

use std::cell::{Cell, RefCell};
use std::error::Error;
use std::fmt;
use std::rc::Rc;
use std::sync::Weak;
use std::time::Duration;

use crate::core::locals::Local;
use crate::core::{Core, Location, Visibility, context};
use crate::ground::instant::Instant;
use crate::ground::vsync::{Grid, Period};

pub(crate) const DEFAULT_RATE: f64 = 60.0;

/// One frame. Every callback of the frame gets the same value.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Frame {
    timestamp: Instant,
    number: u64,
    missed: u64,
    interval: Duration,
}

impl Frame {
    /// The time of the frame's vsync tick, which animations should go by.
    pub fn timestamp(&self) -> Instant {
        self.timestamp
    }

    /// How many frames the loop has drawn, this one included.
    pub fn number(&self) -> u64 {
        self.number
    }

    /// How many ticks went by unused while this frame was wanted.
    pub fn missed(&self) -> u64 {
        self.missed
    }

    /// The time between vsync ticks.
    pub fn interval(&self) -> Duration {
        self.interval
    }
}

/// The error for a frame rate that is not a positive, finite number.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct InvalidFrameRate(f64);

impl fmt::Display for InvalidFrameRate {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "a frame rate must be a positive, finite number of hertz, not {}", self.0)
    }
}

impl Error for InvalidFrameRate {}

pub(crate) fn period_of(hertz: f64) -> Result<Period, InvalidFrameRate> {
    Period::from_rate(hertz).ok_or(InvalidFrameRate(hertz))
}

/// Sets how many vsync ticks there are a second, from the latest tick on.
///
/// With an [`ExternalVsync`](super::ExternalVsync) it tells the loop what rate to expect.
///
/// # Errors
///
/// Unless `hertz` is positive and finite. The rate then stays as it was.
///
/// # Panics
///
/// Outside a loop.
#[track_caller]
pub fn set_frame_rate(hertz: f64) -> Result<(), InvalidFrameRate> {
    let period = period_of(hertz)?;
    context::with("set_frame_rate", |core| core.local::<Pacer>().set_period(core, period));
    Ok(())
}

/// Draws at most `hertz` frames a second by skipping ticks, or with `None` lifts the cap.
///
/// This is for a window that is covered, or a machine that is saving power. Skipped ticks do not
/// count as missed.
///
/// # Errors
///
/// Unless `hertz` is positive and finite. The cap then stays as it was.
///
/// # Panics
///
/// Outside a loop.
#[track_caller]
pub fn set_frame_rate_cap(hertz: Option<f64>) -> Result<(), InvalidFrameRate> {
    let cap = hertz.map(period_of).transpose()?;
    context::with("set_frame_rate_cap", |core| {
        let pacer = core.local::<Pacer>();
        if pacer.cap.replace(cap) != cap {
            pacer.replan(core);
        }
    });
    Ok(())
}

/// Whether the loop has a use for vsync ticks. See [`ExternalVsync`](super::ExternalVsync).
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum VsyncDemand {
    /// A frame is wanted. This is said again after every tick that leaves one wanted.
    Wanted,
    /// No frame is wanted, so the source may stop.
    Unwanted,
}

/// Stands in for the timer.
pub(super) struct External {
    pub on_demand: Box<dyn Fn(VsyncDemand)>,
    pub location: Location,
    pub source: Weak<dyn Send + Sync>,
}

impl External {
    pub fn is_dropped(&self) -> bool {
        self.source.strong_count() == 0
    }
}

pub(crate) struct Pacer {
    grid: Cell<Grid>,
    cap: Cell<Option<Period>>,
    pub(super) external: RefCell<Option<Rc<External>>>,
    /// The two reasons for a frame. The first can be withdrawn by cancelling.
    pub(super) has_callbacks: Cell<bool>,
    has_other_work: Cell<bool>,
    is_updating: Cell<bool>,
    last_frame: Cell<Option<Instant>>,
    /// Of the external ticks that the wanted frame could have used, the latest and how many.
    external_ticks: Cell<Option<(Instant, u64)>>,
    pub drawn: Cell<u64>,
    pub missed: Cell<u64>,
}

impl Local for Pacer {
    fn new(core: &Core) -> Self {
        let period = Period::from_rate(DEFAULT_RATE).expect("the default rate is valid");
        Pacer {
            grid: Cell::new(Grid { origin: core.clock.now(), period }),
            cap: Cell::new(None),
            external: RefCell::new(None),
            has_callbacks: Cell::new(false),
            has_other_work: Cell::new(false),
            is_updating: Cell::new(false),
            last_frame: Cell::new(None),
            external_ticks: Cell::new(None),
            drawn: Cell::new(0),
            missed: Cell::new(0),
        }
    }
}

/// Asks for a frame on behalf of one of its steps.
pub(crate) fn request(core: &Core) {
    let pacer = core.local::<Pacer>();
    pacer.has_other_work.set(true);
    pacer.review(core);
}

/// When the wanted frame will probably begin, or `NEVER`.
pub(crate) fn expected_frame(core: &Core) -> Instant {
    let planned = core.schedule.next_frame.get();
    if planned < Instant::NEVER || !core.schedule.frame_wanted.get() {
        return planned;
    }
    // An external tick is awaited. If it is overdue, the source has stalled and sets no bound.
    let pacer = core.local::<Pacer>();
    let expected = pacer.last_frame.get().map(|last| last + pacer.interval());
    expected.filter(|&time| time > core.now.get()).unwrap_or(Instant::NEVER)
}

impl Pacer {
    pub fn interval(&self) -> Duration {
        self.grid.get().period.duration()
    }

    pub fn set_period(&self, core: &Core, period: Period) {
        let old = self.grid.get();
        if old.period != period {
            self.grid.set(Grid { origin: old.time_of(old.tick_at(core.clock.now())), period });
            self.replan(core);
        }
    }

    /// Plans the wanted frame afresh.
    pub(super) fn replan(&self, core: &Core) {
        if core.schedule.next_frame.get() > core.clock.now() {
            core.schedule.next_frame.set(Instant::NEVER);
        }
        self.review(core);
    }

    /// Opens or shuts the gates, after anything that they depend on has changed.
    pub(super) fn review(&self, core: &Core) {
        if !self.is_updating.get() {
            self.plan_after(core, core.clock.now());
        }
    }

    fn plan_after(&self, core: &Core, time: Instant) {
        let schedule = &core.schedule;
        let is_wanted = (self.has_callbacks.get() || self.has_other_work.get())
            && core.visibility.get() == Visibility::Visible;
        if !is_wanted {
            schedule.next_frame.set(Instant::NEVER);
            self.external_ticks.set(None);
        } else if schedule.next_frame.get() == Instant::NEVER && self.external.borrow().is_none() {
            let grid = self.grid.get();
            let capped = self.last_frame.get().map_or(0, |last| grid.tick_at(last) + self.stride());
            let tick = grid.time_of(capped.max(grid.tick_at(time) + 1));
            schedule
                .next_frame
                .set(tick.unless_never().map_or(tick, |tick| tick - schedule.head_start));
        }
        if schedule.frame_wanted.replace(is_wanted) != is_wanted {
            self.announce_demand(core);
        }
    }

    /// How many ticks there are from one frame to the next, at least.
    fn stride(&self) -> u64 {
        self.cap.get().map_or(1, |cap| self.grid.get().period.count_to_cover(cap))
    }

    pub(super) fn announce_demand(&self, core: &Core) {
        let external = self.external.borrow().clone();
        let Some(external) = external else { return };
        let is_wanted = core.schedule.frame_wanted.get();
        let demand = if is_wanted { VsyncDemand::Wanted } else { VsyncDemand::Unwanted };
        core.isolate(external.location, || (external.on_demand)(demand));
    }

    /// Takes in `count` external ticks, the last of which came at `time`.
    pub(super) fn tick(&self, core: &Core, time: Instant, count: u64) {
        if !core.schedule.frame_wanted.get() {
            return;
        }
        // Real ticks jitter, so one that is nearer to the cap's due time than the next will do.
        let due =
            self.last_frame.get().zip(self.cap.get()).map(|(last, cap)| last + cap.duration());
        if due.is_some_and(|due| time + self.interval() / 2 < due) {
            return self.announce_demand(core);
        }
        let earlier = self.external_ticks.get().map_or(0, |(_, count)| count);
        self.external_ticks.set(Some((time, earlier + count)));
        core.schedule.next_frame.set(core.schedule.next_frame.get().min(time));
        core.schedule.check_by(Instant::DAWN);
    }

    pub(super) fn begin_frame(&self, core: &Core) -> Frame {
        let (now, grid) = (core.now.get(), self.grid.get());
        let due = core.schedule.next_frame.replace(Instant::NEVER);
        let (timestamp, ticks_passed) = match self.external_ticks.take() {
            Some((time, count)) => (time, count - 1),
            // The host has asked for it out of turn.
            _ if due > now => (now, 0),
            _ => {
                let [latest, wanted] =
                    [now, due].map(|time| grid.tick_at(time + core.schedule.head_start));
                let tick = grid.time_of(latest);
                core.schedule.awaited_tick.set((tick > now).then_some(tick));
                (tick, latest - wanted)
            }
        };
        let missed = ticks_passed / self.stride();
        self.is_updating.set(true);
        self.last_frame.set(Some(timestamp));
        self.drawn.set(self.drawn.get() + 1);
        self.missed.set(self.missed.get().saturating_add(missed));
        Frame { timestamp, number: self.drawn.get(), missed, interval: self.interval() }
    }

    /// `has_work_left` is whether any step but the frame callbacks needs another frame.
    pub(super) fn end_frame(&self, core: &Core, frame: Frame, has_work_left: bool) {
        core.schedule.await_tick();
        core.schedule.tasks_own_until.set(core.synchronize() + self.interval() / 4);
        self.is_updating.set(false);
        self.has_other_work.set(has_work_left);
        // From the frame's own tick, so that ticks which a slow frame overran count as missed.
        self.plan_after(core, frame.timestamp);
        if core.schedule.frame_wanted.get() {
            self.announce_demand(core);
        }
    }
}
