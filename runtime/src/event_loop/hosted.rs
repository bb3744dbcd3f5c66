//! The calls for a host that owns the thread, and runs the loop a little at a time.

use std::panic::Location;
use std::time::Duration;

use super::running::EventLoop;
use super::turn;
use crate::core::Core;
use crate::event_loop::idle;
use crate::reactor::{events, intake, sleep};
use crate::sched::run;
use crate::sched::selector::PriorityMask;
use crate::util::instant::Instant;
use crate::web::frame::{self, Frame, Surface, Visibility};
use crate::web::node_phases::{self, Iteration};
use crate::web::profile::Profile;

const INPUT_POLL_INTERVAL: Duration = Duration::from_micros(50);

/// The state of the loop after a [`turn`](EventLoop::turn).
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum TurnStatus {
    /// There is work to do now.
    Ready,
    /// Work is pending, but waits for a deadline, I/O or another thread.
    Waiting,
    /// Nothing keeps the loop alive: `run` would return.
    Finished,
    /// [`quit`](crate::quit) was called. It is reported once.
    Quit,
}

impl EventLoop {
    /// Takes one step, for callers who own the outer loop: at most one task, one frame and one
    /// piece of idle work. In the Node profile, a step is once round the phases.
    ///
    /// If that leaves nothing to do, it sleeps for up to `timeout` on the loop's clock, or until
    /// something arrives. `Duration::ZERO` never blocks.
    #[track_caller]
    pub fn turn(&self, timeout: Duration) -> TurnStatus {
        self.inside("turn", |core| {
            self.check_for_urgent_work();
            self.step(core.now() + timeout);
            self.status()
        })
    }

    /// Runs what is ready for up to `budget` on the loop's clock, and never sleeps.
    ///
    /// It takes at least one [step](Self::turn), and returns early once nothing is ready or the host
    /// has [input waiting](crate::Builder::pending_input). No task is interrupted, but
    /// [`should_yield`](crate::scheduler::should_yield) and idle deadlines go by the budget.
    #[track_caller]
    pub fn run_for(&self, budget: Duration) -> TurnStatus {
        self.inside("run_for", |core| {
            self.check_for_urgent_work();
            let end = (core.now() + budget).min(Instant::NEVER - Duration::from_nanos(1));
            self.run_until_needed(end, || {
                self.step(Instant::ZERO);
                if core.wants_quit() {
                    return false;
                }
                if self.is_ready() {
                    return true;
                }
                self.check_for_urgent_work();
                self.is_ready()
            });
            self.status()
        })
    }

    /// When the loop next needs a turn unless something arrives first, on its own clock. That is
    /// the present if there is work to do, and `None` if there is no deadline.
    pub fn next_deadline(&self) -> Option<Instant> {
        Some(self.deadline().unless_never()?.max(self.core.clock().now()))
    }

    /// Draws the default surface's wanted frame now, for a host that must draw within its own redraw
    /// event. Returns whether there was one.
    ///
    /// The `Control` and `Input` tasks that are waiting run first. After a frame that took over half
    /// an interval, so do any others, until they have had a quarter of one. The host's waiting input
    /// does not shorten that.
    ///
    /// Neither vsync nor the frame rate cap is waited for; to keep the loop from drawing at other
    /// times, install an [`ExternalVsync`](frame::ExternalVsync) and never tick it.
    #[track_caller]
    pub fn render_now(&self) -> bool {
        self.inside("render_now", |core| {
            self.run_ahead_of_frame();
            let surface = frame::default_surface();
            let is_wanted = surface.frame_due().is_some();
            if is_wanted {
                frame::update::render(core, &surface, None);
            }
            is_wanted
        })
    }

    /// Like [`render_now`](Self::render_now), for any surface and for a host that does drawing of its
    /// own. `paint` is called after the renderer's paint step, and is timed as a part of the frame.
    ///
    /// It draws whether or not a frame was wanted, unless the surface is hidden. Returns whether it did.
    ///
    /// # Panics
    ///
    /// Also if the surface is another loop's. A panic in `paint` goes to the error hook.
    #[track_caller]
    pub fn render_with(&self, surface: &Surface, paint: impl FnOnce(Frame)) -> bool {
        let location = Location::caller();
        surface.assert_belongs_to(&self.core);
        self.inside("render_with", |core| {
            self.run_ahead_of_frame();
            let is_visible = surface.visibility() == Visibility::Visible;
            if is_visible {
                frame::update::render(core, surface, Some((location, Box::new(paint))));
            }
            is_visible
        })
    }

    /// A descriptor that is readable whenever the loop needs a turn, for a host's `poll` to wait on.
    ///
    /// On Linux that includes deadlines. Elsewhere the host must also wake at
    /// [`next_deadline`](Self::next_deadline). Never read from it.
    ///
    /// # Panics
    ///
    /// If the loop was built with [`on_wake`](crate::Builder::on_wake), whose thread does that waiting.
    #[cfg(unix)]
    #[track_caller]
    pub fn descriptor(&self) -> std::os::fd::BorrowedFd<'_> {
        assert!(
            !self.embedding.has_callback(),
            "frameloop: a loop signals its host through `on_wake` or its descriptor, not both"
        );
        if self.embedding.share_descriptor()
            && self.core.presence() == crate::core::Presence::Outside
        {
            self.hand_back();
        }
        self.core.reactor().descriptor()
    }

    pub(super) fn deadline(&self) -> Instant {
        let core = &*self.core;
        let has_work = sleep::has_work(core)
            || core.wants_quit()
            || self.profile == Profile::Node && node_phases::has_phase_work(core);
        if has_work {
            return Instant::ZERO;
        }
        let deadline = sleep::next_deadline(core).min(idle::next_chance(core));
        #[cfg(feature = "tokio")]
        let deadline =
            self.tokio.iter().map(|tokio| tokio.next_poll_in_host(core)).fold(deadline, Ord::min);
        deadline
    }

    fn check_for_urgent_work(&self) {
        // This also makes the loop's descriptor unreadable again.
        events::poll(&self.core);
        self.take_in_first();
    }

    /// Takes one step in the loop's profile, and sleeps no later than `limit`.
    pub(super) fn step(&self, limit: Instant) {
        let (core, schedule): (&Core, _) = (&self.core, &*self.schedule);
        let was_alive = core.is_alive();
        let is_stopped = || core.wants_quit() || core.errors().has_fatal();
        let is_over = || is_stopped() || was_alive && !core.is_alive();
        match self.profile {
            _ if core.wants_quit() => {}
            Profile::Browser => turn::turn(core, schedule, limit, &is_over),
            Profile::Node => {
                Iteration { core, schedule, is_stopped: &is_stopped, is_over: &is_over }.run(limit)
            }
        }
    }

    /// Repeats `step` until it returns false, `end` passes or the host has input.
    pub(super) fn run_until_needed(&self, end: Instant, step: impl Fn() -> bool) {
        let (core, host) = (&*self.core, self.core.host());
        let mut next_input_poll = Instant::ZERO;
        host.set_deadline(end);
        while step() && !core.errors().has_fatal() {
            if core.now() >= next_input_poll {
                intake::poll_host_input(core);
                let is_virtual = core.clock().as_virtual().is_some();
                next_input_poll =
                    if is_virtual { Instant::ZERO } else { core.now() + INPUT_POLL_INTERVAL };
            }
            if core.now() >= host.deadline() {
                break;
            }
        }
        host.set_deadline(Instant::NEVER);
    }

    fn run_ahead_of_frame(&self) {
        let (core, tasks_end) = (&*self.core, self.schedule.tasks_precede_host_until());
        // The host's input does not cut this short, or a moving mouse would starve every task.
        while core.now() < tasks_end && !core.errors().has_fatal() {
            core.host().set_deadline(tasks_end);
            self.take_in_first();
            run::next(core, PriorityMask::AboveIdle);
            if !core.tasks().has_runnable(PriorityMask::AboveIdle) {
                break;
            }
        }
        core.host().set_deadline(Instant::NEVER);
        self.check_for_urgent_work();
        run::backlog(core, PriorityMask::Urgent, &|| core.errors().has_fatal());
    }

    fn is_ready(&self) -> bool {
        self.core.tasks().has_runnable(PriorityMask::Everything)
            || self.deadline() <= self.core.clock().now()
    }

    fn status(&self) -> TurnStatus {
        if self.core.take_quit() {
            TurnStatus::Quit
        } else if !self.core.is_alive() {
            TurnStatus::Finished
        } else if self.is_ready() {
            TurnStatus::Ready
        } else {
            TurnStatus::Waiting
        }
    }
}
