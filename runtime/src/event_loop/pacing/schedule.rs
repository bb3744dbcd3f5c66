//! Combines the plans of a loop's surfaces: when the first frame is, and how long tasks run after
//! one.

use std::cell::{Cell, RefCell};
use std::time::Duration;

use crate::core::{Core, Local};
use crate::reactor::{FrameDeadline, alarms};
use crate::sched::selector::PriorityMask;
use crate::util::btree::{BTreeMap, BTreeSet};
use crate::util::instant::Instant;

/// However high the frame rate, waiting tasks get this long after each frame.
const LEAST_TIME_FOR_TASKS: Duration = Duration::from_micros(50);

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct SurfaceId(u64);

/// When a surface's wanted frame comes.
#[derive(Clone, Copy)]
pub enum Plan {
    /// The loop draws the frame at this time.
    At(Instant),
    /// A host or an external tick starts the frame, probably at this time or whole intervals later.
    Awaited(Instant, Duration),
}

pub struct FrameSchedule {
    /// The origin of every surface's grid, so that surfaces of one rate tick together.
    pub(super) origin: Instant,
    /// Draws the frames that are due. The first pacer sets it, so that a page with no frames does
    /// not link the rendering.
    pub render: Cell<fn(&Core, &FrameSchedule)>,
    last_id: Cell<u64>,
    plans: RefCell<BTreeMap<SurfaceId, Plan>>,
    /// Each `Plan::At`, in order of time.
    timed: RefCell<BTreeSet<(Instant, SurfaceId)>>,
    /// The first of those.
    next_frame: Cell<Instant>,
    /// How many surfaces are visible.
    visible: Cell<usize>,
    /// After a frame, waiting tasks run ahead of the next frame until this time.
    tasks_precede_frame_until: Cell<Instant>,
    /// After a slow frame, tasks also run ahead of a frame that the host requests until this time.
    tasks_precede_host_until: Cell<Instant>,
    /// The tick of the latest frame that had a head start, until its first callback.
    pub(super) awaited_tick: Cell<Option<Instant>>,
    drawn: Cell<u64>,
    missed: Cell<u64>,
}

impl Local for FrameSchedule {
    fn new(core: &Core) -> Self {
        FrameSchedule {
            origin: core.clock().now(),
            render: Cell::new(|_, _| {}),
            last_id: Cell::new(0),
            plans: RefCell::default(),
            timed: RefCell::default(),
            next_frame: Cell::new(Instant::NEVER),
            visible: Cell::new(0),
            tasks_precede_frame_until: Cell::new(Instant::ZERO),
            tasks_precede_host_until: Cell::new(Instant::ZERO),
            awaited_tick: Cell::new(None),
            drawn: Cell::new(0),
            missed: Cell::new(0),
        }
    }
}

impl FrameSchedule {
    pub fn wants_frame(&self) -> bool {
        !self.plans.borrow().is_empty()
    }

    #[inline]
    pub fn is_frame_due(&self, core: &Core) -> bool {
        let now = core.now();
        now >= self.next_frame.get()
            && (now >= self.tasks_precede_frame_until.get()
                || !core.tasks().has_runnable(PriorityMask::AboveIdle))
    }

    /// The surfaces that the loop should have drawn by `now`, oldest first.
    pub fn due_by(&self, now: Instant) -> Vec<SurfaceId> {
        let plans = self.plans.borrow();
        let due = plans.iter().filter(|(_, plan)| matches!(plan, Plan::At(due) if *due <= now));
        due.map(|(&surface, _)| surface).collect()
    }

    /// When the first frame is due even though tasks wait.
    pub fn overrides_tasks_at(&self) -> Instant {
        self.next_frame.get().max(self.tasks_precede_frame_until.get())
    }

    pub fn tasks_precede_host_until(&self) -> Instant {
        self.tasks_precede_host_until.get()
    }

    /// When the first wanted frame is or was due, whoever draws it, or `NEVER`.
    pub fn first_due(&self) -> Instant {
        self.earliest(|(Plan::At(due) | Plan::Awaited(due, _))| due)
    }

    /// When a frame will probably next begin, or `NEVER`. An overdue one that the loop cannot draw
    /// itself is expected at its next tick.
    pub fn expected_frame(&self, now: Instant) -> Instant {
        self.earliest(|plan| match plan {
            Plan::Awaited(due, interval) if due <= now => due.next_on_grid(interval, now),
            Plan::At(due) | Plan::Awaited(due, _) => due,
        })
    }

    pub fn frames_drawn(&self) -> u64 {
        self.drawn.get()
    }

    pub fn frames_missed(&self) -> u64 {
        self.missed.get()
    }

    /// Spins out what is left of the frame's head start.
    #[inline]
    pub fn await_tick(&self, core: &Core) {
        let Some(tick) = self.awaited_tick.take() else { return };
        // A driver may have paused the clock since the frame was planned.
        if let Some(clock) = core.clock().as_virtual() {
            clock.jump_to(tick);
        }
        while core.clock().now() < tick {
            std::hint::spin_loop();
        }
    }

    fn earliest(&self, time_of: impl Fn(Plan) -> Instant) -> Instant {
        self.plans.borrow().values().copied().map(time_of).min().unwrap_or(Instant::NEVER)
    }

    pub(super) fn new_id(&self) -> SurfaceId {
        SurfaceId(self.last_id.replace(self.last_id.get() + 1))
    }

    pub(super) fn set_plan(&self, core: &Core, surface: SurfaceId, plan: Option<Plan>) {
        let old = match plan {
            Some(plan) => self.plans.borrow_mut().insert(surface, plan),
            None => self.plans.borrow_mut().remove(&surface),
        };
        let mut timed = self.timed.borrow_mut();
        if let Some(Plan::At(due)) = old {
            timed.remove(&(due, surface));
        }
        if let Some(Plan::At(due)) = plan {
            timed.insert((due, surface));
        }
        let due = timed.iter().next().map_or(Instant::NEVER, |&(due, _)| due);
        self.next_frame.set(due);
        core.next_check()
            .set_frame_deadline(FrameDeadline { due, overdue: self.overrides_tasks_at() });
    }

    /// Web timers are throttled while no surface is visible.
    pub(super) fn count_visible(&self, core: &Core, change: isize) {
        let before = self.visible.replace(self.visible.get().wrapping_add_signed(change));
        if (before == 0) != (self.visible.get() == 0) {
            alarms::set_throttled(core, self.visible.get() == 0);
        }
    }

    pub(super) fn count_frame(&self, missed: u64) {
        self.drawn.set(self.drawn.get() + 1);
        self.missed.set(self.missed.get().saturating_add(missed));
    }

    pub(super) fn give_tasks_their_time(&self, [began, ended]: [Instant; 2], interval: Duration) {
        self.tasks_precede_frame_until.set(ended + (interval / 4).max(LEAST_TIME_FOR_TASKS));
        let was_slow = ended - began > interval / 2;
        self.tasks_precede_host_until.set(if was_slow {
            self.tasks_precede_frame_until.get()
        } else {
            ended
        });
    }
}
