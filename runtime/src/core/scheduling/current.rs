//! The scope and priority of the running code, and whether its time is up.

use super::scope::Scope;
use crate::core::Core;
use crate::core::waiting::intake;
use crate::ground::priority::Priority;
use crate::ground::selector::PIECE;

/// A task's scope is worked out only when someone asks.
#[inline]
pub fn scope(core: &Core) -> Scope {
    let running = core.running();
    let of_task = || Some(core.tasks().scope(running.task()?));
    running.map_scope(Scope::clone).or_else(of_task).unwrap_or_default()
}

#[inline]
pub fn priority(core: &Core) -> Priority {
    let running = core.running();
    let of_task = || core.tasks().priority(running.task()?);
    running.map_scope(|scope| scope.queue.priority()).or_else(of_task).unwrap_or_default()
}

/// Whether the running code has used up its slice, or more urgent work waits.
#[inline]
pub fn should_yield(core: &Core) -> bool {
    let (now, started) = (core.clock().estimate(), core.now());
    // A piece of a minimum share gives way only to what that never goes ahead of.
    let is_on_share = core.running().is_on_share.get() && now < started + PIECE;
    let bar = if is_on_share { Priority::UserBlocking } else { priority(core) };
    now >= started + core.slice() || intake::has_more_urgent_than(core, bar, now)
}
