//! Animation frame callbacks, and their future form.

use std::fmt;
use std::pin::Pin;
use std::rc::{Rc, Weak};
use std::task::{Context, Poll, ready};

use crate::core::callbacks::{Key, Registry};
use crate::core::context::{self, WeakCore};
use crate::core::scheduling::resume::Awaited;
use crate::core::scheduling::run;
use crate::core::{Core, Local, Location};
use crate::pacing::{Agenda, Frame, Pacer};

/// Calls `f` once, in the next frame, before layout and paint.
///
/// A request made by a frame callback waits for the frame after.
///
/// # Panics
///
/// Outside a loop.
#[track_caller]
#[doc(alias = "requestAnimationFrame")]
pub fn request_animation_frame(f: impl FnOnce(Frame) + 'static) -> AnimationFrameHandle {
    let location = std::panic::Location::caller();
    context::with("request_animation_frame", |core| {
        core.local::<Callbacks>().request_closure(core, location, f)
    })
}

/// Waits for the next frame, and resumes among its callbacks whatever the task's priority.
#[track_caller]
pub fn next_frame() -> NextFrame {
    NextFrame { location: std::panic::Location::caller(), surface: None, awaited: Awaited::new() }
}

/// Cancels an animation frame callback. Dropping it does not.
#[derive(Clone)]
pub struct AnimationFrameHandle(Option<(WeakCore, Weak<Callbacks>, Key)>);

impl AnimationFrameHandle {
    pub(super) fn spent() -> AnimationFrameHandle {
        AnimationFrameHandle(None)
    }

    /// Drops the callback, even within its frame. Harmless once it has run.
    #[doc(alias = "cancelAnimationFrame")]
    pub fn cancel(&self) {
        let Some((core, callbacks, key)) = &self.0 else { return };
        core.update(|core| {
            if let Some(callbacks) = callbacks.upgrade() {
                let _cancelled = callbacks.waiting.remove(*key);
                callbacks.tell_pacer(core);
            }
        });
    }
}

impl fmt::Debug for AnimationFrameHandle {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("AnimationFrameHandle").finish_non_exhaustive()
    }
}

/// The future of [`next_frame`]. Its first poll requests the frame, and dropping it withdraws that.
///
/// # Panics
///
/// If it is polled outside a loop, or in one that is not its surface's.
#[must_use = "futures do nothing unless awaited"]
pub struct NextFrame {
    location: Location,
    /// Unless it is the default surface's.
    surface: Option<Rc<dyn HasCallbacks>>,
    awaited: Awaited<Frame, AnimationFrameHandle>,
}

pub(super) trait HasCallbacks {
    /// `None` in a loop that is not the surface's.
    fn callbacks_in(&self, core: &Core) -> Option<Rc<Callbacks>>;
}

impl NextFrame {
    #[track_caller]
    pub(super) fn of(surface: Rc<dyn HasCallbacks>) -> NextFrame {
        NextFrame {
            location: std::panic::Location::caller(),
            surface: Some(surface),
            awaited: Awaited::new(),
        }
    }
}

impl Future for NextFrame {
    type Output = Frame;

    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Frame> {
        let NextFrame { location, surface, awaited } = self.get_mut();
        context::with("next_frame", |core| {
            let callbacks =
                surface.as_ref().map_or_else(|| Some(core.local()), |own| own.callbacks_in(core));
            let callbacks = callbacks.expect("frameloop: this surface is another loop's");
            let frame =
                ready!(awaited.poll(core, cx, |resume| callbacks.request(core, location, resume)));
            core.local::<Agenda>().await_tick();
            Poll::Ready(frame)
        })
    }
}

impl Drop for NextFrame {
    fn drop(&mut self) {
        self.awaited.registration().into_iter().for_each(AnimationFrameHandle::cancel);
    }
}

impl fmt::Debug for NextFrame {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("NextFrame").finish_non_exhaustive()
    }
}

type Callback = Box<dyn FnOnce(&Core, Frame)>;

/// One surface's. The one that is a `Local` is the default surface's.
pub(super) struct Callbacks {
    waiting: Registry<Callback>,
    pacer: Rc<Pacer>,
}

impl Local for Callbacks {
    fn new(core: &Core) -> Self {
        Callbacks::of(core.local())
    }
}

impl Callbacks {
    pub fn of(pacer: Rc<Pacer>) -> Callbacks {
        Callbacks { waiting: Registry::default(), pacer }
    }

    pub fn request_closure(
        self: &Rc<Self>,
        core: &Core,
        location: Location,
        f: impl FnOnce(Frame) + 'static,
    ) -> AnimationFrameHandle {
        let callback = |core: &Core, frame| {
            core.local::<Agenda>().await_tick();
            f(frame);
        };
        self.request(core, location, Box::new(callback))
    }

    fn request(
        self: &Rc<Self>,
        core: &Core,
        location: Location,
        callback: Callback,
    ) -> AnimationFrameHandle {
        let key = self.waiting.insert(location, callback);
        self.tell_pacer(core);
        AnimationFrameHandle(Some((WeakCore::of(core), Rc::downgrade(self), key)))
    }

    /// Runs those requested so far. Each awaits the frame's tick itself, as late as it can.
    pub fn run(&self, core: &Core, frame: Frame) {
        for callback in self.waiting.drain() {
            run::callback(core, callback.location(), || callback.into_inner()(core, frame));
        }
        self.tell_pacer(core);
    }

    pub fn clear(&self) {
        self.waiting.clear();
    }

    fn tell_pacer(&self, core: &Core) {
        self.pacer.set_has_callbacks(core, !self.waiting.is_empty());
    }
}
