//! Animation frame callbacks, and their future form.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::fmt;
use std::pin::Pin;
use std::task::{Context, Poll, ready};

use super::pacer::{Frame, Pacer};
use crate::core::locals::Local;
use crate::core::resume::Awaited;
use crate::core::{Core, Location, WeakCore, context};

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
            core.schedule.await_tick();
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
    serial: u64,
}

impl AnimationFrameHandle {
    /// Drops the callback, even within its frame. Harmless once it has run.
    #[doc(alias = "cancelAnimationFrame")]
    pub fn cancel(&self) {
        self.core.update(|core| core.existing_local::<Callbacks>()?.withdraw(core, self.serial));
    }
}

impl fmt::Debug for AnimationFrameHandle {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("AnimationFrameHandle").field(&self.serial).finish()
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
            core.schedule.await_tick();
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
struct Callbacks {
    waiting: RefCell<BTreeMap<u64, (Location, Callback)>>,
    last_serial: Cell<u64>,
}

impl Local for Callbacks {
    fn new(_: &Core) -> Self {
        Callbacks::default()
    }

    fn release(&self, core: &Core) {
        for (location, callback) in self.waiting.take().into_values() {
            core.isolate(location, || drop(callback));
        }
    }
}

impl Callbacks {
    fn withdraw(&self, core: &Core, serial: u64) -> Option<(Location, Callback)> {
        let callback = self.waiting.borrow_mut().remove(&serial)?;
        self.tell_pacer(core);
        Some(callback)
    }

    fn oldest(&self) -> Option<u64> {
        self.waiting.borrow().keys().next().copied()
    }

    fn tell_pacer(&self, core: &Core) {
        let pacer = core.local::<Pacer>();
        pacer.has_callbacks.set(self.oldest().is_some());
        pacer.review(core);
    }
}

fn request(core: &Core, location: Location, callback: Callback) -> AnimationFrameHandle {
    let callbacks = core.local::<Callbacks>();
    let serial = callbacks.last_serial.get() + 1;
    callbacks.last_serial.set(serial);
    callbacks.waiting.borrow_mut().insert(serial, (location, callback));
    callbacks.tell_pacer(core);
    AnimationFrameHandle { core: core.this.clone(), serial }
}

/// Runs the callbacks requested so far. Those that they request have higher serials, and wait.
pub(super) fn run(core: &Core, frame: Frame) {
    let callbacks = core.local::<Callbacks>();
    let last = callbacks.last_serial.get();
    while let Some(serial) = callbacks.oldest().filter(|&serial| serial <= last)
        && let Some((location, callback)) = callbacks.withdraw(core, serial)
    {
        core.call_ahead_of_tick(location, || callback(core, frame));
    }
}
