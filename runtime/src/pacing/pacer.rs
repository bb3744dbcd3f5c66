//! When the next frame is: the four gates of a rendering opportunity.

use std::cell::{Cell, RefCell};
use std::rc::Rc;
use std::sync::Weak;
use std::time::Duration;

use super::frame::Frame;
use super::grid::{Grid, Period};
use crate::core::callbacks::Isolated;
use crate::core::holds::Hold;
use crate::core::scheduling::run;
use crate::core::waiting::{Appointment, alarms};
use crate::core::{Core, Local, Location};
use crate::ground::instant::Instant;
use crate::ground::selector::Reach;

pub const DEFAULT_RATE: f64 = 60.0;

/// A frame's own bookkeeping takes up to this long when the CPU's caches have gone cold.
const LONGEST_HEAD_START: Duration = Duration::from_micros(40);

/// However high the frame rate, waiting tasks get this long after each frame.
const LEAST_TIME_FOR_TASKS: Duration = Duration::from_micros(50);

/// Whether anyone can see what the loop draws.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
#[doc(alias = "visibilityState")]
pub enum Visibility {
    /// Frames are drawn.
    #[default]
    Visible,
    /// No frames are drawn, and web timers fire on whole seconds only.
    Hidden,
}

/// Whether the loop has a use for vsync ticks. See [`ExternalVsync`](crate::frame::ExternalVsync).
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum VsyncDemand {
    /// A frame is wanted. This is said again after every tick that leaves one wanted.
    Wanted,
    /// No frame is wanted, so the source may stop.
    Unwanted,
}

/// Stands in for the timer.
pub struct External {
    pub on_demand: Isolated<Box<dyn Fn(VsyncDemand)>>,
    pub source: Weak<dyn Send + Sync>,
}

impl External {
    fn is_dropped(&self) -> bool {
        self.source.strong_count() == 0
    }
}

pub struct Pacer {
    grid: Cell<Grid>,
    cap: Cell<Option<Period>>,
    visibility: Cell<Visibility>,
    external: RefCell<Option<Rc<External>>>,
    /// Of the external ticks that the wanted frame could have used, the latest and how many.
    external_ticks: Cell<Option<(Instant, u64)>>,

    /// The two reasons for a frame. The first can be withdrawn by cancelling.
    has_callbacks: Cell<bool>,
    has_other_work: Cell<bool>,
    /// Set while there is a reason for a frame and the loop is visible.
    wanted: RefCell<Option<Hold>>,
    /// The vsync tick of the wanted frame, once it is known.
    next_frame: Cell<Instant>,
    /// After a frame, waiting tasks have the thread until this.
    tasks_own_until: Cell<Instant>,

    /// In precise mode a frame gets ready this long before its tick, and then waits for it.
    head_start: Duration,
    /// The tick of the latest frame that had a head start, until its first callback.
    awaited_tick: Cell<Option<Instant>>,

    is_updating: Cell<bool>,
    last_frame: Cell<Option<Instant>>,
    drawn: Cell<u64>,
    missed: Cell<u64>,
}

impl Local for Pacer {
    fn new(core: &Core) -> Self {
        let period = Period::from_rate(DEFAULT_RATE).expect("the default rate is valid");
        Pacer {
            grid: Cell::new(Grid { origin: core.clock().now(), period }),
            cap: Cell::new(None),
            visibility: Cell::default(),
            external: RefCell::new(None),
            external_ticks: Cell::new(None),
            has_callbacks: Cell::new(false),
            has_other_work: Cell::new(false),
            wanted: RefCell::new(None),
            next_frame: Cell::new(Instant::NEVER),
            tasks_own_until: Cell::new(Instant::DAWN),
            head_start: core.parker().spin().min(LONGEST_HEAD_START),
            awaited_tick: Cell::new(None),
            is_updating: Cell::new(false),
            last_frame: Cell::new(None),
            drawn: Cell::new(0),
            missed: Cell::new(0),
        }
    }

    /// The driver keeps the pacer beyond the loop's end, when there is nobody to hear of a panic.
    fn release(&self, _: &Core) {
        self.external.take();
    }
}

/// Asks for a frame on behalf of one of its steps.
pub fn request_frame(core: &Core) {
    let pacer = core.local::<Pacer>();
    pacer.has_other_work.set(true);
    pacer.review(core);
}

/// Calls a listener, an observer or a renderer's step, and in a frame not before its tick.
pub fn call(core: &Core, location: Location, f: impl FnOnce()) {
    let pacer = core.local::<Pacer>();
    run::callback(core, location, || {
        pacer.await_tick();
        f();
    });
}

/// How things stand.
impl Pacer {
    pub fn interval(&self) -> Duration {
        self.grid.get().period.duration()
    }

    pub fn visibility(&self) -> Visibility {
        self.visibility.get()
    }

    pub fn wants_frame(&self) -> bool {
        self.wanted.borrow().is_some()
    }

    /// The tick of the wanted frame, or `NEVER`.
    pub fn next_frame(&self) -> Instant {
        self.next_frame.get()
    }

    #[inline]
    pub fn is_frame_due(&self, core: &Core) -> bool {
        let now = core.now();
        now >= self.next_frame.get()
            && (now >= self.tasks_own_until.get() || !core.tasks().has_runnable(Reach::AboveIdle))
    }

    /// When the wanted frame is due even though tasks wait.
    pub fn overrides_tasks_at(&self) -> Instant {
        self.next_frame.get().max(self.tasks_own_until.get())
    }

    /// When the wanted frame will probably begin, or `NEVER`.
    pub fn expected_frame(&self, core: &Core) -> Instant {
        if self.next_frame() < Instant::NEVER || !self.wants_frame() {
            return self.next_frame();
        }
        // An external tick is awaited. If it is overdue, the source has stalled and sets no bound.
        let expected = self.last_frame.get().map(|last| last + self.interval());
        expected.filter(|&time| time > core.now()).unwrap_or(Instant::NEVER)
    }

    pub fn frames_drawn(&self) -> u64 {
        self.drawn.get()
    }

    pub fn frames_missed(&self) -> u64 {
        self.missed.get()
    }

    pub fn has_external(&self) -> bool {
        self.external.borrow().as_ref().is_some_and(|external| !external.is_dropped())
    }
}

/// The gates.
impl Pacer {
    pub fn set_period(&self, core: &Core, period: Period) {
        let old = self.grid.get();
        if old.period != period {
            self.grid.set(Grid { origin: old.time_of(old.tick_at(core.clock().now())), period });
            self.replan(core);
        }
    }

    pub(super) fn set_cap(&self, core: &Core, cap: Option<Period>) {
        if self.cap.replace(cap) != cap {
            self.replan(core);
        }
    }

    pub fn set_visibility(&self, core: &Core, visibility: Visibility) {
        self.visibility.set(visibility);
        alarms::set_throttled(core, visibility == Visibility::Hidden);
        self.review(core);
    }

    pub fn set_has_callbacks(&self, core: &Core, has_callbacks: bool) {
        self.has_callbacks.set(has_callbacks);
        self.review(core);
    }

    pub fn set_external(&self, core: &Core, external: External) {
        self.external.replace(Some(Rc::new(external)));
        self.replan(core);
        if self.wants_frame() {
            self.announce_demand(core);
        }
    }

    /// Goes back to the timer, unless another source has been installed since.
    pub fn forget_dropped_external(&self, core: &Core) {
        let _dropped = self.external.borrow_mut().take_if(|external| external.is_dropped());
        self.review(core);
    }

    /// Takes in `count` external ticks, the last of which came at `time`.
    pub fn tick(&self, core: &Core, time: Instant, count: u64) {
        if !self.wants_frame() {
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
        self.set_next_frame(core, self.next_frame().min(time));
        core.lookout().check_by(Instant::DAWN);
    }

    /// Plans the wanted frame afresh.
    fn replan(&self, core: &Core) {
        if self.next_frame() > core.clock().now() {
            self.set_next_frame(core, Instant::NEVER);
        }
        self.review(core);
    }

    /// Opens or shuts the gates, after anything that they depend on has changed.
    fn review(&self, core: &Core) {
        if !self.is_updating.get() {
            self.plan_after(core, core.clock().now());
        }
    }

    fn plan_after(&self, core: &Core, time: Instant) {
        let is_wanted = (self.has_callbacks.get() || self.has_other_work.get())
            && self.visibility() == Visibility::Visible;
        if !is_wanted {
            self.set_next_frame(core, Instant::NEVER);
            self.external_ticks.set(None);
        } else if self.next_frame() == Instant::NEVER && self.external.borrow().is_none() {
            let grid = self.grid.get();
            let last = self.last_frame.get().map(|last| grid.tick_at(last));
            let capped = last.map_or(0, |last| last.saturating_add(self.stride()));
            let tick = grid.time_of(capped.max(grid.tick_at(time) + 1));
            self.set_next_frame(core, tick.unless_never().map_or(tick, |at| at - self.head_start));
        }
        if self.wants_frame() != is_wanted {
            self.wanted.replace(is_wanted.then(|| core.liveness().hold(("a wanted frame", None))));
            self.announce_demand(core);
        }
    }

    fn set_next_frame(&self, core: &Core, due: Instant) {
        self.next_frame.set(due);
        core.lookout().set_appointment(Appointment { due, overdue: self.overrides_tasks_at() });
    }

    /// How many ticks there are from one frame to the next, at least.
    fn stride(&self) -> u64 {
        self.cap.get().map_or(1, |cap| self.grid.get().period.count_to_cover(cap))
    }

    fn announce_demand(&self, core: &Core) {
        let external = self.external.borrow().clone();
        let Some(external) = external else { return };
        let demand = if self.wants_frame() { VsyncDemand::Wanted } else { VsyncDemand::Unwanted };
        core.isolate(external.on_demand.location(), || (external.on_demand)(demand));
    }
}

/// One frame.
impl Pacer {
    pub fn begin_frame(&self, core: &Core) -> Frame {
        let (now, due, grid) = (core.now(), self.next_frame(), self.grid.get());
        self.set_next_frame(core, Instant::NEVER);
        let (timestamp, ticks_passed) = match self.external_ticks.take() {
            Some((time, count)) => (time, count - 1),
            // The host has asked for it out of turn.
            _ if due > now => (now, 0),
            _ => {
                let [latest, wanted] = [now, due].map(|time| grid.tick_at(time + self.head_start));
                let tick = grid.time_of(latest);
                self.awaited_tick.set((tick > now).then_some(tick));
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

    /// Spins out what is left of the frame's head start.
    #[inline]
    pub fn await_tick(&self) {
        if let Some(tick) = self.awaited_tick.take() {
            while Instant::real_now() < tick {
                std::hint::spin_loop();
            }
        }
    }

    /// `has_work_left` is whether any step but the frame callbacks needs another frame.
    pub fn end_frame(&self, core: &Core, frame: Frame, has_work_left: bool) {
        self.await_tick();
        let time_for_tasks = (self.interval() / 4).max(LEAST_TIME_FOR_TASKS);
        self.tasks_own_until.set(core.synchronize() + time_for_tasks);
        self.is_updating.set(false);
        self.has_other_work.set(has_work_left);
        // From the frame's own tick, so that ticks which a slow frame overran count as missed.
        self.plan_after(core, frame.timestamp);
        if self.wants_frame() {
            self.announce_demand(core);
        }
    }
}
