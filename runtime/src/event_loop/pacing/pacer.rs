//! Decides when one surface's next frame is, from its vsync, visibility, pending work and rate cap.

use std::cell::{Cell, RefCell};
use std::rc::Rc;
use std::sync::Weak;
use std::time::Duration;

use super::frame::Frame;
use super::grid::{Grid, Period};
use super::schedule::{FrameSchedule, Plan, SurfaceId};
use crate::core::callbacks::Isolated;
use crate::core::keep_alive::Hold;
use crate::core::{Core, Local, Location};
use crate::sched::run;
use crate::util::instant::Instant;
use crate::web::frame::update;

pub const DEFAULT_RATE: f64 = 60.0;

/// A frame gets ready this long before its tick and then waits for it, so that it starts on time.
/// This covers a short task, or a frame's own bookkeeping when the CPU's caches have gone cold.
const HEAD_START: Duration = Duration::from_micros(40);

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

/// An external source of vsync ticks, which replaces the timer.
pub struct External {
    pub on_demand: Isolated<Box<dyn Fn(VsyncDemand)>>,
    pub source: Weak<dyn Send + Sync>,
}

impl External {
    fn is_dropped(&self) -> bool {
        self.source.strong_count() == 0
    }
}

/// How much a surface's callbacks need a frame.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Need {
    None,
    /// They want one, but do not keep the loop alive for it.
    WhileAlive,
    KeepsAlive,
}

/// A frame that is wanted.
struct Wanted {
    since: Instant,
    hold: Option<Hold>,
}

/// Paces one surface. The loop's `Local` of this type paces the default surface.
pub struct Pacer {
    id: SurfaceId,
    schedule: Rc<FrameSchedule>,
    grid: Cell<Grid>,
    cap: Cell<Option<Period>>,
    visibility: Cell<Visibility>,
    external: RefCell<Option<Rc<External>>>,
    /// The time of the latest external tick that the wanted frame could have used, and the number
    /// of such ticks.
    external_ticks: Cell<Option<(Instant, u64)>>,

    /// What the frame callbacks need, which falls again if they are cancelled.
    callbacks: Cell<Need>,
    /// Whether damage, input or an observer needs a frame.
    has_other_work: Cell<bool>,
    /// Set while there is a reason for a frame and the surface is visible.
    wanted: RefCell<Option<Wanted>>,
    /// When the wanted frame begins, once that is known, and how long that is before its tick.
    next_frame: Cell<Instant>,
    head_start: Cell<Duration>,
    /// The tick of the last request that a task withdrew, and the number of that poll.
    withdrawn: Cell<Option<(Instant, u64)>>,

    /// When the frame that is being drawn began.
    updating_since: Cell<Option<Instant>>,
    last_frame: Cell<Option<Instant>>,
    /// How many ticks the last frame overran. They count as missed if the next frame is requested
    /// by this time.
    overrun: Cell<Option<(u64, Instant)>>,
    drawn: Cell<u64>,
}

impl Local for Pacer {
    fn new(core: &Core) -> Self {
        let period = Period::from_rate(DEFAULT_RATE).expect("the default rate is valid");
        let schedule = core.local::<FrameSchedule>();
        schedule.count_visible(core, 1);
        schedule.render.set(update::render_unless_preempted);
        let pacer = Pacer {
            id: schedule.new_id(),
            grid: Cell::new(Grid { origin: schedule.origin, period }),
            schedule,
            cap: Cell::new(None),
            visibility: Cell::default(),
            external: RefCell::new(None),
            external_ticks: Cell::new(None),
            callbacks: Cell::new(Need::None),
            has_other_work: Cell::new(false),
            wanted: RefCell::new(None),
            next_frame: Cell::new(Instant::NEVER),
            head_start: Cell::new(Duration::ZERO),
            withdrawn: Cell::new(None),
            updating_since: Cell::new(None),
            last_frame: Cell::new(None),
            overrun: Cell::new(None),
            drawn: Cell::new(0),
        };
        #[cfg(target_family = "wasm")]
        crate::event_loop::page::frames::adopt(core, &pacer);
        pacer
    }

    /// Drops the external source's callback now, since a panic in its destructor cannot be reported
    /// after the loop is gone.
    fn release(&self, _: &Core) {
        self.external.take();
    }
}

/// Asks for a frame of the default surface, on behalf of one of its steps.
pub fn request_frame(core: &Core) {
    core.local::<Pacer>().request_frame(core);
}

/// Calls a listener, an observer or a renderer's step. Within a frame, it first waits for the
/// frame's tick.
pub fn call(core: &Core, location: Location, f: impl FnOnce()) {
    let schedule = core.local::<FrameSchedule>();
    run::callback(core, location, || {
        schedule.await_tick(core);
        f();
    });
}

impl Pacer {
    /// A pacer for a further surface, at this one's rate.
    pub fn sibling(&self, core: &Core) -> Pacer {
        Pacer { grid: self.grid.clone(), ..Pacer::new(core) }
    }

    pub fn id(&self) -> SurfaceId {
        self.id
    }

    pub fn interval(&self) -> Duration {
        self.grid.get().period.duration()
    }

    pub fn visibility(&self) -> Visibility {
        self.visibility.get()
    }

    pub fn wants_frame(&self) -> bool {
        self.wanted.borrow().is_some()
    }

    /// When the wanted frame begins, or `NEVER`.
    pub fn next_frame(&self) -> Instant {
        self.next_frame.get()
    }

    /// The first tick that the rate and the cap leave for another frame.
    pub fn first_free_tick(&self) -> Instant {
        let grid = self.grid.get();
        let after = |last| grid.time_of(grid.tick_at(last).saturating_add(self.stride()));
        self.last_frame.get().map_or(Instant::ZERO, after)
    }

    pub fn has_external(&self) -> bool {
        self.external.borrow().as_ref().is_some_and(|external| !external.is_dropped())
    }

    /// Whether the rate cap skips a tick at `time`. Real ticks jitter, so the tick nearest to the
    /// end of the cap is allowed.
    pub fn caps_tick_at(&self, time: Instant) -> bool {
        self.end_of_cap().is_some_and(|due| time + self.interval() / 2 < due)
    }

    fn end_of_cap(&self) -> Option<Instant> {
        Some(self.last_frame.get()? + self.cap.get()?.duration())
    }

    /// When a host that keeps to the frame rate would have drawn the wanted frame, at the latest.
    fn expected_of_host(&self) -> Option<Instant> {
        let since = self.wanted.borrow().as_ref()?.since;
        Some((since + self.interval()).max(self.end_of_cap().unwrap_or(Instant::ZERO)))
    }

    pub fn set_period(&self, core: &Core, period: Period) {
        let old = self.grid.get();
        if old.period != period {
            let now = core.clock().now();
            self.grid.set(Grid { origin: old.time_of(old.tick_at(now)), period });
            self.replan(core, now);
        }
    }

    pub fn set_cap(&self, core: &Core, cap: Option<Period>) {
        if self.cap.replace(cap) != cap {
            self.replan(core, core.clock().now());
        }
    }

    pub fn set_visibility(&self, core: &Core, visibility: Visibility) {
        if self.visibility.replace(visibility) != visibility {
            self.schedule
                .count_visible(core, if visibility == Visibility::Visible { 1 } else { -1 });
            self.overrun.set(None);
            self.review(core);
        }
    }

    pub fn request_frame(&self, core: &Core) {
        self.has_other_work.set(true);
        self.review(core);
    }

    pub fn set_need_of_callbacks(&self, core: &Core, need: Need) {
        self.callbacks.set(need);
        self.review(core);
    }

    pub fn set_external(&self, core: &Core, external: External) {
        self.external.replace(Some(Rc::new(external)));
        self.replan(core, core.clock().now());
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
        if self.caps_tick_at(time) {
            return self.announce_demand(core);
        }
        let earlier = self.external_ticks.get().map_or(0, |(_, count)| count);
        self.external_ticks.set(Some((time, earlier + count)));
        self.set_next_frame(core, self.next_frame().min(time));
        core.next_check().check_by(Instant::ZERO);
    }

    /// Brings a frame that waits for the timer's tick forward to now.
    pub fn skip_vsync(&self, core: &Core) {
        let now = core.synchronize();
        if self.next_frame().unless_never().is_some_and(|due| due > now) {
            self.tick(core, now, 1);
        }
    }

    /// Plans the wanted frame afresh, unless its tick has come by `now`.
    fn replan(&self, core: &Core, now: Instant) {
        self.withdrawn.take();
        if self.next_frame() + self.head_start.get() > now {
            self.set_next_frame(core, Instant::NEVER);
        }
        self.review(core);
    }

    /// Updates the plan after a change to anything that it depends on. During a frame, that is left
    /// to `end_frame`.
    fn review(&self, core: &Core) {
        if self.updating_since.get().is_none() {
            self.plan_after(core, core.clock().now());
        }
    }

    fn plan_after(&self, core: &Core, time: Instant) {
        let need = if self.has_other_work.get() { Need::KeepsAlive } else { self.callbacks.get() };
        let is_wanted = need != Need::None && self.visibility() == Visibility::Visible;
        let has_changed = self.wants_frame() != is_wanted;
        if has_changed {
            self.wanted.replace(is_wanted.then_some(Wanted { since: time, hold: None }));
        }
        if let Some(Wanted { hold, .. }) = &mut *self.wanted.borrow_mut() {
            let new = || core.liveness().hold(("a wanted frame", None));
            *hold = (need == Need::KeepsAlive).then(|| hold.take().unwrap_or_else(new));
        }
        let this_poll = core.running().task().map(|_| core.running().polls());
        if !is_wanted {
            if let Some(due) = self.next_frame().unless_never() {
                self.withdrawn.set(this_poll.map(|poll| (due + self.head_start.get(), poll)));
            }
            self.set_next_frame(core, Instant::NEVER);
            self.external_ticks.set(None);
        } else if self.next_frame() == Instant::NEVER {
            let grid = self.grid.get();
            let next = || grid.time_of(grid.tick_at(time) + 1).max(self.first_free_tick());
            // A select in a loop asks afresh on each pass, and must not lose a tick that comes between.
            let withdrawn = self.withdrawn.take().filter(|&(_, poll)| Some(poll) == this_poll);
            let tick = withdrawn.map_or_else(next, |(tick, _)| tick);
            let tick = tick.unless_never().filter(|_| self.external.borrow().is_none());
            // Virtual time is exact already, and a page's clock is too coarse to spin on.
            let is_needed = core.clock().as_virtual().is_none() && !cfg!(target_family = "wasm");
            let head_start = if is_needed { HEAD_START } else { Duration::ZERO };
            self.set_next_frame(core, tick.map_or(Instant::NEVER, |at| at - head_start));
            self.head_start.set(head_start);
        }
        if has_changed {
            self.announce_demand(core);
        }
    }

    fn set_next_frame(&self, core: &Core, due: Instant) {
        self.next_frame.set(due);
        self.head_start.take();
        let awaited = || Some(Plan::Awaited(self.expected_of_host()?, self.interval()));
        self.schedule.set_plan(core, self.id, due.unless_never().map(Plan::At).or_else(awaited));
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

    pub fn begin_frame(&self, core: &Core) -> Frame {
        let (now, due, grid) = (core.now(), self.next_frame(), self.grid.get());
        let wanted_since = self.wanted.borrow().as_ref().map_or(now, |wanted| wanted.since);
        let overran = self.overrun.take().filter(|&(_, by)| wanted_since <= by);
        let overran = overran.map_or(0, |(ticks, _)| ticks);
        let (timestamp, ticks_passed) = match self.external_ticks.take() {
            Some((time, count)) => (time, overran.max(count - 1)),
            // The host is drawing before the planned tick.
            _ if due > now => {
                let late =
                    self.expected_of_host().map(|expected| self.ticks_between(expected, now));
                (now, overran + late.unwrap_or(0))
            }
            _ => {
                let [latest, wanted] =
                    [now, due].map(|time| grid.tick_at(time + self.head_start.get()));
                let tick = grid.time_of(latest);
                self.schedule.awaited_tick.set((tick > now).then_some(tick));
                (tick, overran + latest - wanted)
            }
        };
        self.set_next_frame(core, Instant::NEVER);
        let missed = ticks_passed / self.stride();
        self.updating_since.set(Some(now));
        self.last_frame.set(Some(timestamp));
        self.drawn.set(self.drawn.get() + 1);
        self.schedule.count_frame(missed);
        Frame { timestamp, number: self.drawn.get(), missed, interval: self.interval() }
    }

    /// Plans the next frame. `has_work_left` says whether any step but the frame callbacks needs
    /// one.
    pub fn end_frame(&self, core: &Core, frame: Frame, has_work_left: bool) {
        self.schedule.await_tick(core);
        let (began, ended) =
            (self.updating_since.take().unwrap_or(frame.timestamp), core.synchronize());
        self.schedule.give_tasks_their_time([began, ended], self.interval());
        self.has_other_work.set(has_work_left);
        // Planning starts from the frame's own tick, so that ticks which it overran count as missed.
        if let Some(wanted) = &mut *self.wanted.borrow_mut() {
            wanted.since = frame.timestamp;
        }
        self.plan_after(core, frame.timestamp);
        if self.wants_frame() {
            self.announce_demand(core);
        } else {
            // No request could be made while this frame ran, so one that follows soon has missed
            // these ticks.
            let ticks = (ended - began).div_duration_f64(self.interval()) as u64;
            self.overrun.set(Some((ticks, ended + self.interval())));
        }
    }

    /// Counts the ticks between two times. A host's ticks jitter, so an interval counts once most
    /// of it has passed.
    fn ticks_between(&self, from: Instant, to: Instant) -> u64 {
        ((to - from).div_duration_f64(self.interval()) + 0.125) as u64
    }
}
