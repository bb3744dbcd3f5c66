//! `scheduler.yield()`, and the context that it inherits.

use std::fmt;
use std::panic::Location;
use std::time::Duration;

use super::promised;
use crate::core::context;
use crate::sched::AbortReason;
use crate::sched::selector::Precedence;
use crate::sched::{Link, Placement, Scope, current};
use crate::task::LoopId;
use crate::web::promise::Promise;

/// Lets more urgent work run, and then goes on ahead of the other tasks of its own priority.
///
/// The continuation is queued by this call. It has the priority and the abort signal of the
/// current [`SchedulingContext`], and the promise is rejected if that signal aborts. In a queue with a
/// [weight](super::TaskQueue::set_weight) it waits its turn like any task.
///
/// # Panics
///
/// Outside a loop.
#[track_caller]
#[doc(alias = "yield", alias = "scheduler.yield")]
#[must_use = "nothing is yielded unless this is awaited"]
pub fn yield_to_higher() -> Promise<(), AbortReason> {
    let location = Location::caller();
    context::with("yield_to_higher", |core| {
        let scope = current::scope(core);
        // Going ahead of the other queues would take more than the weight's share.
        let is_weighted = scope.queue.as_ref().is_some_and(|queue| queue.is_weighted());
        let placement = Placement {
            scope,
            precedence: if is_weighted { Precedence::Ordinary } else { Precedence::Continuation },
            name: core.running().task().and_then(|task| core.tasks().name(task)),
            link: current::task(core).map_or(Link::None, Link::Child),
        };
        promised::post(core, placement, Duration::ZERO, location, |_, resolver| {
            resolver.resolve(());
        })
    })
}

/// The priority and abort signal that [`yield_to_higher`] and async functions inherit.
///
/// A task has its own, an idle callback has `Background`, and timers, messages, listeners and frame
/// callbacks have the default. A microtask or promise reaction has the context in which it was
/// *registered*. All that happens by itself: this type is for a script engine, which keeps its own
/// promise reactions and so must carry their context.
#[derive(Clone)]
pub struct SchedulingContext {
    owner: LoopId,
    scope: Scope,
}

impl SchedulingContext {
    /// The context of the running code.
    ///
    /// # Panics
    ///
    /// Outside a loop.
    #[track_caller]
    pub fn current() -> SchedulingContext {
        context::with("SchedulingContext::current", |core| SchedulingContext {
            owner: core.id(),
            scope: current::scope(core),
        })
    }

    /// Runs `f` in this context.
    ///
    /// # Panics
    ///
    /// Outside the loop that the context came from.
    #[track_caller]
    pub fn run<R>(&self, f: impl FnOnce() -> R) -> R {
        context::with("SchedulingContext::run", |core| {
            assert!(
                self.owner == core.id(),
                "frameloop: a `SchedulingContext` was used in a loop other than the one that made it"
            );
            core.running().within(self.scope.clone(), f)
        })
    }
}

impl fmt::Debug for SchedulingContext {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("SchedulingContext").finish_non_exhaustive()
    }
}
