//! The target at which the loop dispatches its own events.

use super::EventTarget;
use crate::core::{Core, context};
use crate::web::Web;

/// The current loop's own target, which the web calls `window`.
///
/// The loop dispatches these at it: [`UnhandledRejection`](crate::promise::UnhandledRejection),
/// [`RejectionHandled`](crate::promise::RejectionHandled),
/// [`Resize`](crate::frame::Resize), [`ResizeLoopError`](crate::frame::ResizeLoopError) and
/// [`VisibilityChange`](crate::frame::VisibilityChange).
///
/// # Panics
///
/// Outside a loop.
#[track_caller]
#[doc(alias = "window")]
pub fn global() -> EventTarget {
    // A page reports its visibility only to a loop that has a pacer.
    #[cfg(target_family = "wasm")]
    context::with("event::global", Core::local::<crate::event_loop::pacing::Pacer>);
    context::with("event::global", target)
}

pub(crate) fn target(core: &Core) -> EventTarget {
    Web::of(core).global.clone()
}
