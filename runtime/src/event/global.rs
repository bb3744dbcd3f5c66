//! The target at which the loop dispatches its own events.

use super::{EventTarget, Outcome};
use crate::core::{Core, Local, context};
use crate::promise::rejection::News;
use crate::promise::{RejectionHandled, UnhandledRejection};

struct Global(EventTarget);

impl Local for Global {
    fn new(_: &Core) -> Self {
        Global(EventTarget::new())
    }
}

/// The current loop's own target, which the web calls `window`.
///
/// The loop dispatches these at it: [`UnhandledRejection`], [`RejectionHandled`],
/// [`Resize`](crate::frame::Resize), [`ResizeLoopError`](crate::frame::ResizeLoopError) and
/// [`VisibilityChange`](crate::frame::VisibilityChange).
///
/// # Panics
///
/// Outside a loop.
#[track_caller]
#[doc(alias = "window")]
pub fn global() -> EventTarget {
    context::with("event::global", target)
}

pub(crate) fn target(core: &Core) -> EventTarget {
    core.local::<Global>().0.clone()
}

pub(crate) fn announce_rejection(core: &Core, news: News) {
    match news {
        News::Handled(rejection) => drop(target(core).fire(core, RejectionHandled(rejection))),
        News::Unhandled(rejection) => {
            if target(core).fire(core, UnhandledRejection(rejection.clone())) == Outcome::Proceed {
                rejection.report(core);
            }
        }
    }
}
