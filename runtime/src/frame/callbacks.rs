//! Animation frame callbacks, and their future form.

use std::fmt;
use std::pin::Pin;
use std::task::{Context, Poll, ready};

use crate::core::callbacks::{Key, Registry};
use crate::core::context::{self, WeakCore};
use crate::core::scheduling::resume::Awaited;
use crate::core::scheduling::run;
use crate::core::{Core, Local, Location};
use crate::pacing::{Frame, Pacer};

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
        let callback = |core: &Core, frame| {
            core.local::<Pacer>().await_tick();
            f(frame);
        };
        request(core, location, Box::new(callback))
    })
}

/// Waits for the next frame, and resumes among its callbacks whatever the task's priority.
#[track_caller]
pub fn next_frame() -> NextFrame {
    NextFrame { location: std::panic::Location::caller(), awaited: Awaited::new() }
}

/// Cancels an animation frame callback. Dropping it does not.
#[derive(Clone)]
pub struct AnimationFrameHandle {
    core: WeakCore,
    key: Key,
}

impl AnimationFrameHandle {
    /// Drops the callback, even within its frame. Harmless once it has run.
    #[doc(alias = "cancelAnimationFrame")]
    pub fn cancel(&self) {
        self.core.update(|core| {
            let callbacks = core.local::<Callbacks>();
            let _cancelled = callbacks.0.remove(self.key);
            callbacks.tell_pacer(core);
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
/// If it is polled outside a loop.
#[must_use = "futures do nothing unless awaited"]
pub struct NextFrame {
    location: Location,
    awaited: Awaited<Frame, AnimationFrameHandle>,
}

impl Future for NextFrame {
    type Output = Frame;

    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Frame> {
        let NextFrame { location, awaited } = self.get_mut();
        context::with("next_frame", |core| {
            let frame = ready!(awaited.poll(core, cx, |resume| request(core, location, resume)));
            core.local::<Pacer>().await_tick();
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

#[derive(Default)]
struct Callbacks(Registry<Callback>);

impl Local for Callbacks {
    fn new(_: &Core) -> Self {
        Callbacks::default()
    }
}

impl Callbacks {
    fn tell_pacer(&self, core: &Core) {
        core.local::<Pacer>().set_has_callbacks(core, !self.0.is_empty());
    }
}

fn request(core: &Core, location: Location, callback: Callback) -> AnimationFrameHandle {
    let callbacks = core.local::<Callbacks>();
    let key = callbacks.0.insert(location, callback);
    callbacks.tell_pacer(core);
    AnimationFrameHandle { core: WeakCore::of(core), key }
}

/// Runs the callbacks requested so far. Each awaits the frame's tick itself, as late as it can.
pub(super) fn run(core: &Core, frame: Frame) {
    let callbacks = core.local::<Callbacks>();
    for callback in callbacks.0.drain() {
        run::callback(core, callback.location(), || callback.into_inner()(core, frame));
    }
    callbacks.tell_pacer(core);
}
