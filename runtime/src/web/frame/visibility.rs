//! Hiding and showing.

use std::panic::Location;

use super::surface::{State, Surface};
use crate::event_loop::pacing::Visibility;
use crate::sched::priority::Priority;
use crate::task::spawn;
use crate::web::event::input;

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

/// Whether the current loop is visible, as it is at first.
///
/// # Panics
///
/// Outside a loop.
#[track_caller]
pub fn visibility() -> Visibility {
    Surface::default_for("visibility").visibility()
}

impl Surface {
    /// As [`set_visibility`]. Web timers are throttled only while every
    /// surface is hidden.
    #[track_caller]
    pub fn set_visibility(&self, visibility: Visibility) {
        let (location, State { core, pacer, events, .. }) = (Location::caller(), &*self.0);
        core.update(|core| {
            if pacer.visibility() != visibility {
                input::post_batches(core);
                let target = events.clone();
                spawn::post(core, Priority::Input, location, move |core| {
                    target.fire(core, VisibilityChange { visibility });
                });
                pacer.set_visibility(core, visibility);
            }
        });
    }

    /// As [`visibility()`].
    pub fn visibility(&self) -> Visibility {
        self.0.pacer.visibility()
    }
}
