//! Animation frame callbacks, and their future form.

use std::cell::RefCell;
use std::collections::BTreeSet;
use std::future::poll_fn;
use std::rc::Rc;
use std::task::{Poll, ready};

use super::surface::{State, Surface};
use crate::core::callbacks::{CallbackHandle, CallbackList, Key, Registry};
use crate::core::{Core, Location, context};
use crate::event_loop::pacing::{Frame, FrameSchedule, Need};
use crate::sched::resume::Awaited;
use crate::sched::run;

/// Calls `f` once, in the next frame, before layout and paint.
///
/// A request made by a frame callback waits for the frame after.
///
/// # Panics
///
/// Outside a loop.
#[track_caller]
#[doc(alias = "requestAnimationFrame")]
pub fn request_animation_frame(f: impl FnOnce(Frame) + 'static) -> CallbackHandle {
    Surface::default_for("request_animation_frame").request_animation_frame(f)
}

/// Waits for the next frame, and resumes among its callbacks whatever the task's priority.
///
/// The first poll requests the frame, and dropping the future withdraws the request. A new request in
/// the same poll of the task keeps its tick. In a `select!` loop whose other branches await, or are
/// polled first, keep the future across passes, or frames are lost.
///
/// # Panics
///
/// If it is polled outside a loop.
#[track_caller]
pub fn next_frame() -> impl Future<Output = Frame> + Unpin {
    next_frame_of(None)
}

/// Waits for a frame of `surface`, or with `None` of the default surface.
#[track_caller]
fn next_frame_of(surface: Option<Surface>) -> impl Future<Output = Frame> + Unpin {
    let (location, mut awaited) = (std::panic::Location::caller(), Awaited::new());
    poll_fn(move |cx| {
        context::with("next_frame", |core| {
            let surface = surface.clone().unwrap_or_else(|| Surface::default_of(core));
            surface.assert_belongs_to(core);
            let frame =
                ready!(awaited.poll(core, cx, |resume| surface.request(core, location, resume)));
            core.local::<FrameSchedule>().await_tick(core);
            Poll::Ready(frame)
        })
    })
}

type Callback = Box<dyn FnOnce(&Core, Frame)>;

/// The frame callbacks of one surface.
#[derive(Default)]
pub(super) struct Callbacks {
    pub waiting: Registry<Callback>,
    /// The keys in `waiting` whose callbacks do not keep the loop alive.
    unheld: RefCell<BTreeSet<Key>>,
}

impl Surface {
    /// As [`request_animation_frame`].
    #[track_caller]
    pub fn request_animation_frame(&self, f: impl FnOnce(Frame) + 'static) -> CallbackHandle {
        let location = std::panic::Location::caller();
        let callback = Box::new(|core: &Core, frame| {
            core.local::<FrameSchedule>().await_tick(core);
            f(frame);
        });
        let handle = self.0.core.update(|core| self.request(core, location, callback));
        handle.unwrap_or(CallbackHandle::NOTHING)
    }

    /// As [`next_frame`]. The future keeps the surface, and panics if it is
    /// polled in another loop.
    #[track_caller]
    pub fn next_frame(&self) -> impl Future<Output = Frame> + Unpin + use<> {
        next_frame_of(Some(self.clone()))
    }

    fn request(&self, core: &Core, location: Location, callback: Callback) -> CallbackHandle {
        let key = self.0.callbacks.waiting.insert(location, callback);
        self.0.tell_pacer(core);
        CallbackHandle::of_entry(&self.0, key)
    }

    /// Runs the callbacks requested so far. Each waits for the frame's tick itself, so that the
    /// set-up is done before the tick.
    pub(super) fn run_callbacks(&self, core: &Core, frame: Frame) {
        let Callbacks { waiting, unheld } = &self.0.callbacks;
        for callback in waiting.drain() {
            run::callback(core, callback.location(), || callback.into_inner()(core, frame));
        }
        unheld.borrow_mut().retain(|&key| waiting.contains(key));
        self.0.tell_pacer(core);
    }
}

impl State {
    fn tell_pacer(&self, core: &Core) {
        let need = match self.callbacks.waiting.len() {
            0 => Need::None,
            waiting if waiting <= self.callbacks.unheld.borrow().len() => Need::WhileAlive,
            _ => Need::KeepsAlive,
        };
        self.pacer.set_need_of_callbacks(core, need);
    }
}

impl CallbackList for State {
    fn cancel(self: Rc<Self>, key: Key) {
        self.core.update(|core| {
            let _cancelled = self.callbacks.waiting.remove(key);
            self.callbacks.unheld.borrow_mut().remove(&key);
            self.tell_pacer(core);
        });
    }

    fn contains(&self, key: Key) -> bool {
        self.callbacks.waiting.contains(key)
    }

    fn set_keep_alive(&self, key: Key, keep_alive: bool) {
        match keep_alive || !self.contains(key) {
            true => self.callbacks.unheld.borrow_mut().remove(&key),
            false => self.callbacks.unheld.borrow_mut().insert(key),
        };
        self.core.update(|core| self.tell_pacer(core));
    }
}
