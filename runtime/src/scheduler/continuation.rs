//! `scheduler.yield()`, and the context that it inherits.

use std::fmt;
use std::panic::Location;
use std::time::Duration;

use super::promised;
use crate::core::abort::AbortReason;
use crate::core::context;
use crate::core::scope::Scope;
use crate::core::tasks::Placement;
use crate::ground::prune::prune_if_full;
use crate::ground::selector::Track;
use crate::promise::Promise;

/// Lets more urgent work run, and then goes on ahead of the other tasks of its own priority.
///
/// The continuation is queued by this call. It has the priority and the abort signal of the
/// current [`SchedulingContext`], and the promise is rejected if that signal aborts.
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
        let name_of = |index| core.table.borrow().extras(index)?.name.clone();
        let name = core.running.get().and_then(|owner| name_of(owner.index));
        let placement = Placement { scope: core.scope(), track: Track::Continuation, name };
        let (promise, ticket) =
            promised::post(core, placement, Duration::ZERO, location, |_, resolver| {
                resolver.resolve(());
            });
        if let Some((owner, ticket)) = core.running.get().zip(ticket) {
            let mut table = core.table.borrow_mut();
            let continuations = &mut table.extras_mut(owner.index).continuations;
            prune_if_full(continuations, |earlier| earlier.task().is_none());
            continuations.push(ticket);
        }
        promise
    })
}

/// The priority and abort signal that [`yield_to_higher`] and async functions inherit.
///
/// A task has its own, an idle callback has `Background`, and timers, messages, listeners and frame
/// callbacks have the default. A microtask or promise reaction has the context in which it was
/// *registered*. All that happens by itself: this type is for a script engine, which keeps its own
/// promise reactions and so must carry their context.
#[derive(Clone)]
pub struct SchedulingContext(Scope);

impl SchedulingContext {
    /// The context of the running code.
    ///
    /// # Panics
    ///
    /// Outside a loop.
    #[track_caller]
    pub fn current() -> SchedulingContext {
        context::with("SchedulingContext::current", |core| SchedulingContext(core.scope()))
    }

    /// Runs `f` in this context.
    ///
    /// # Panics
    ///
    /// Outside the loop that the context came from.
    #[track_caller]
    pub fn run<R>(&self, f: impl FnOnce() -> R) -> R {
        context::with("SchedulingContext::run", |core| {
            self.0.queue.assert_belongs_to(core, "SchedulingContext");
            core.within(self.0.clone(), f)
        })
    }
}

impl fmt::Debug for SchedulingContext {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("SchedulingContext").finish_non_exhaustive()
    }
}
