//! Hiding and showing.

use super::surface::Surface;
use crate::core::{Core, Location, context};
use crate::event_loop::pacing::{Pacer, Visibility};
use crate::sched::priority::Priority;
use crate::task::spawn;
use crate::web::event::{self, EventTarget};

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
/// [`sleep`](crate::time::sleep) and the other timer futures stay exact. When the loop is shown
/// again, one frame serves all requests that waited.
///
/// # Panics
///
/// Outside a loop.
#[track_caller]
pub fn set_visibility(visibility: Visibility) {
    Surface::default_for("set_visibility").set_visibility(visibility);
}

pub(super) fn set(
    core: &Core,
    pacer: &Pacer,
    target: EventTarget,
    location: Location,
    visibility: Visibility,
) {
    if pacer.visibility() != visibility {
        event::input::post_batches(core);
        spawn::post(core, Priority::Input, location, move |core| {
            target.fire(core, VisibilityChange { visibility });
        });
        pacer.set_visibility(core, visibility);
    }
}

/// Whether the current loop is visible, as it is at first.
///
/// # Panics
///
/// Outside a loop.
#[track_caller]
pub fn visibility() -> Visibility {
    context::with("visibility", |core| core.local::<Pacer>().visibility())
}
