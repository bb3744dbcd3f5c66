//! Hiding and showing.

use std::panic::Location;

use super::pacer::Pacer;
use crate::core::{Visibility, context};
use crate::event;
use crate::ground::priority::Priority;

/// The event for a change of visibility, dispatched at [`event::global`](crate::event::global).
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
#[doc(alias = "visibilitychange")]
pub struct VisibilityChange {
    /// What it changed to.
    pub visibility: Visibility,
}

/// Tells the loop whether anyone can see it. A change takes effect at once, and an `Input` task
/// dispatches [`VisibilityChange`].
///
/// While hidden there are no frames, and requests for one do not keep
/// [`run`](crate::EventLoop::run) going. Delayed web timers fire only on whole seconds, while
/// [`sleep`](crate::time::sleep) and its kin stay exact. On showing, one frame serves all that
/// waited.
///
/// # Panics
///
/// Outside a loop.
#[track_caller]
pub fn set_visibility(visibility: Visibility) {
    let location = Location::caller();
    context::with("set_visibility", |core| {
        if core.visibility.replace(visibility) == visibility {
            return;
        }
        event::input::post_batches(core);
        core.post(Priority::Input, location, move |core| {
            event::global::target(core).fire(core, VisibilityChange { visibility });
        });
        core.local::<Pacer>().review(core);
        // Timers that were held back may be due now.
        core.next_timer();
    });
}

/// Whether the current loop is visible, as it is at first.
///
/// # Panics
///
/// Outside a loop.
#[track_caller]
pub fn visibility() -> Visibility {
    context::with("visibility", |core| core.visibility.get())
}
