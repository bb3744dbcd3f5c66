//! `EventLoop`, and the ways into it.

use std::fmt;
use std::panic::Location;
use std::pin::{Pin, pin};
use std::rc::Rc;
use std::time::Duration;

use super::embedding::Embedding;
use super::turn;
use crate::core::probe::Note;
use crate::core::{Core, Presence, context};
use crate::event_loop::pacing::FrameSchedule;
use crate::reactor::intake;
use crate::remote::Handle;
use crate::remote::receive;
use crate::sched::{checkpoint, run};
use crate::task::root;
use crate::util::instant::Instant;
use crate::web::node_phases::Iteration;
use crate::web::profile::Profile;

/// An event loop. It stays on the thread that built it; use its [`Handle`] from others.
///
/// Dropping it drops each pending closure and future once, on this thread. It then waits for
/// blocking jobs that have started and for file writes, up to a
/// [limit](crate::Builder::shutdown_timeout).
///
/// Errors during that wait reach the error hook, and a busy worker gets 250 ms to pass on its own. The
/// hook may itself feed a job. So a hook that owns anything is dropped once only jobs have been left for
/// 2 s, and later errors go to standard error.
///
/// # Panics
///
/// A thread is inside one loop at a time, so the calls that run it or draw panic
/// inside any loop, and `enter` inside a different one. Both loops stay usable. They all pass on a
/// task's panic under [`PanicPolicy::Propagate`](crate::PanicPolicy::Propagate).
pub struct EventLoop {
    pub(super) core: Rc<Core>,
    pub(super) schedule: Rc<FrameSchedule>,
    pub(super) profile: Profile,
    pub(super) embedding: Embedding,
    /// The core holds this callback weakly, so that it can be dropped before any job is awaited.
    pub(super) host_input: Option<Rc<dyn Fn() -> bool>>,
    pub(super) shutdown_timeout: Duration,
    /// A pointer, so that a page whose loop never ends does not link the code that ends one.
    pub(super) shut_down: fn(&Core, Duration),
    #[cfg(feature = "tokio")]
    pub(super) tokio: Option<Rc<super::tokio::Tokio>>,
}

impl EventLoop {
    /// A second way into a loop, which leaves it running when it is dropped.
    #[cfg(target_family = "wasm")]
    pub(super) fn borrowing(core: Rc<Core>, profile: Profile) -> EventLoop {
        EventLoop {
            schedule: core.local(),
            core,
            profile,
            embedding: Embedding::default(),
            host_input: None,
            shutdown_timeout: Duration::ZERO,
            shut_down: |_, _| {},
        }
    }

    /// The loop's handle, for other threads.
    pub fn handle(&self) -> Handle {
        Handle::of(&self.core)
    }

    /// Runs the loop until `future` ends. Other work stays pending for the next call.
    ///
    /// The future is a task of the default priority, and need not be `'static` or `Send`. A panic
    /// in it goes on from here.
    #[track_caller]
    pub fn block_on<F: IntoFuture>(&self, future: F) -> F::Output {
        self.drive_future(pin!(future.into_future()))
    }

    #[track_caller]
    pub(super) fn drive_future<F: Future>(&self, future: Pin<&mut F>) -> F::Output {
        let location = Location::caller();
        let result = self.inside("block_on", |core| {
            root::run(core, future, location, |has_ended| self.turn_until(Goal::Flag(has_ended)))
        });
        let result = result.expect("only a panic that propagates ends `block_on` early");
        result.unwrap_or_else(|caught| caught.resume())
    }

    /// Runs the loop until nothing keeps it alive, or until [`quit`](crate::quit).
    ///
    /// Queued work, spawned futures, timers, idle callbacks, frame requests while visible, blocking
    /// jobs and [`KeepAlive`](crate::KeepAlive) guards keep it alive. Handles, wakers, listeners
    /// and unsettled promises do not.
    #[track_caller]
    pub fn run(&self) {
        self.inside("run", |core| {
            self.turn_until(Goal::QuitOrNothingLeft);
            core.take_quit();
        });
    }

    /// Runs `f` inside the loop, and then its microtasks. This is the way in for set-up code and
    /// for a host's callbacks.
    ///
    /// Inside this same loop it only calls `f`. A panic in `f` goes on from here.
    #[track_caller]
    pub fn enter<R>(&self, f: impl FnOnce() -> R) -> R {
        if context::try_with(|current| current.is_some_and(|core| core.id() == self.core.id())) {
            return f();
        }
        let location = Location::caller();
        self.inside("enter", |core| run::entry(core, location, f))
    }

    /// This function is not generic, so that the hot loop is compiled once, with everything
    /// inlined.
    fn turn_until(&self, goal: Goal<'_>) {
        let core = &*self.core;
        self.take_in_first();
        match goal {
            Goal::Flag(flag) => {
                self.turn_unless(&|| flag.get() || core.errors().has_fatal(), || false)
            }
            Goal::QuitOrNothingLeft => {
                self.turn_unless(&|| core.wants_quit() || core.errors().has_fatal(), || {
                    !core.is_alive()
                });
            }
        }
    }

    #[inline(always)]
    fn turn_unless(&self, is_stopped: &impl Fn() -> bool, is_finished: impl Fn() -> bool) {
        let (core, schedule) = (&*self.core, &*self.schedule);
        let is_over = || is_stopped() || is_finished();
        #[cfg(feature = "tokio")]
        if let (Some(tokio), Profile::Browser) = (&self.tokio, self.profile) {
            return tokio.turn_until(core, schedule, &is_over);
        }
        match self.profile {
            Profile::Browser => {
                while !is_over() {
                    turn::turn(core, schedule, Instant::NEVER, &is_over)
                }
            }
            Profile::Node => Iteration { core, schedule, is_stopped, is_over: &is_over }.repeat(),
        }
    }

    /// Takes in what arrived while the thread was outside, so that it competes to be the first
    /// task.
    pub(super) fn take_in_first(&self) {
        match self.profile {
            Profile::Browser => intake::everything(&self.core),
            Profile::Node => intake::from_threads(&self.core),
        }
    }

    pub(super) fn hand_back(&self) {
        context::scoped(&self.core, || {
            receive::joins(&self.core);
            self.core.probe().note(Note::Leaving);
        });
        self.core.set_presence(Presence::Outside);
        self.embedding.hand_back(&self.core, || self.deadline());
    }

    /// Runs `f` with this as the thread's loop.
    #[track_caller]
    pub(super) fn inside<R>(&self, caller: &str, f: impl FnOnce(&Core) -> R) -> R {
        struct HandBack<'a>(&'a EventLoop);

        impl Drop for HandBack<'_> {
            fn drop(&mut self) {
                self.0.hand_back();
            }
        }

        assert!(
            context::try_with(|current| current.is_none()),
            "frameloop: `{caller}` was called inside a running event loop, which it would block. \
             Await or spawn the work instead, or move it to another thread"
        );
        #[cfg(target_family = "wasm")]
        super::page::note_entry(self, caller);
        let core = &*self.core;
        #[cfg(feature = "tokio")]
        let _entered = self.tokio.as_ref().map(|tokio| tokio.enter());
        self.embedding.take_over(core);
        core.set_presence(Presence::Inside);
        let _hand_back = HandBack(self);
        let result = context::scoped(core, || {
            core.synchronize();
            core.probe().note(Note::Review);
            core.probe().note(Note::Awake);
            // Settling a promise from outside leaves its reactions queued.
            checkpoint::perform(core);
            f(core)
        });
        core.errors().resume_fatal();
        result
    }
}

enum Goal<'a> {
    Flag(&'a std::cell::Cell<bool>),
    QuitOrNothingLeft,
}

impl Drop for EventLoop {
    fn drop(&mut self) {
        self.embedding.take_over(&self.core);
        // The host's callbacks may own something that a job is waiting for.
        (self.embedding, self.host_input) = Default::default();
        #[cfg(feature = "tokio")]
        let _entered = self.tokio.as_ref().and_then(|tokio| tokio.enter_to_shut_down());
        (self.shut_down)(&self.core, self.shutdown_timeout);
    }
}

impl fmt::Debug for EventLoop {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("EventLoop").field("profile", &self.profile).finish_non_exhaustive()
    }
}
