//! Animation frame callbacks, and their future form.

use std::cell::RefCell;
use std::collections::BTreeSet;
use std::future::poll_fn;
use std::rc::Rc;
use std::task::{Poll, ready};

use super::parts::Parts;
use crate::core::callbacks::{CallbackHandle, CallbackList, Key, Registry};
use crate::core::context::{self, WeakCore};
use crate::core::{Core, Location};
use crate::event_loop::pacing::{Frame, FrameSchedule, Need, Pacer};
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
    let location = std::panic::Location::caller();
    context::with("request_animation_frame", |core| {
        Parts::default(core).callbacks.request_closure(core, location, f)
    })
}

/// Waits for the next frame, and resumes among its callbacks whatever the task's priority.
///
/// The first poll requests the frame, and dropping the future withdraws the request.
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
pub(super) fn next_frame_of(surface: Option<Rc<Parts>>) -> impl Future<Output = Frame> + Unpin {
    let (location, mut awaited) = (std::panic::Location::caller(), Awaited::new());
    poll_fn(move |cx| {
        context::with("next_frame", |core| {
            let surface = surface.clone().unwrap_or_else(|| Parts::default(core));
            assert!(surface.belongs_to(core), "frameloop: this surface is another loop's");
            let callbacks = &surface.callbacks;
            let frame =
                ready!(awaited.poll(core, cx, |resume| callbacks.request(core, location, resume)));
            core.local::<FrameSchedule>().await_tick();
            Poll::Ready(frame)
        })
    })
}

type Callback = Box<dyn FnOnce(&Core, Frame)>;

/// The frame callbacks of one surface.
pub(super) struct Callbacks {
    core: WeakCore,
    waiting: Registry<Callback>,
    /// The keys in `waiting` whose callbacks do not keep the loop alive.
    unheld: RefCell<BTreeSet<Key>>,
    pacer: Rc<Pacer>,
}

impl CallbackList for Callbacks {
    fn cancel(self: Rc<Self>, key: Key) {
        self.core.update(|core| {
            let _cancelled = self.waiting.remove(key);
            self.unheld.borrow_mut().remove(&key);
            self.tell_pacer(core);
        });
    }

    fn contains(&self, key: Key) -> bool {
        self.waiting.contains(key)
    }

    fn set_keep_alive(&self, key: Key, keep_alive: bool) {
        match keep_alive || !self.contains(key) {
            true => self.unheld.borrow_mut().remove(&key),
            false => self.unheld.borrow_mut().insert(key),
        };
        self.core.update(|core| self.tell_pacer(core));
    }
}

impl Callbacks {
    pub fn new(core: &Core, pacer: Rc<Pacer>) -> Callbacks {
        let (waiting, unheld) = Default::default();
        Callbacks { core: WeakCore::of(core), waiting, unheld, pacer }
    }

    pub fn request_closure(
        self: &Rc<Self>,
        core: &Core,
        location: Location,
        f: impl FnOnce(Frame) + 'static,
    ) -> CallbackHandle {
        let callback = |core: &Core, frame| {
            core.local::<FrameSchedule>().await_tick();
            f(frame);
        };
        self.request(core, location, Box::new(callback))
    }

    fn request(
        self: &Rc<Self>,
        core: &Core,
        location: Location,
        callback: Callback,
    ) -> CallbackHandle {
        let key = self.waiting.insert(location, callback);
        self.tell_pacer(core);
        CallbackHandle::of_entry(self, key)
    }

    /// Runs the callbacks requested so far. Each waits for the frame's tick itself, so that the
    /// set-up is done before the tick.
    pub fn run(&self, core: &Core, frame: Frame) {
        for callback in self.waiting.drain() {
            run::callback(core, callback.location(), || callback.into_inner()(core, frame));
        }
        self.unheld.borrow_mut().retain(|&key| self.waiting.contains(key));
        self.tell_pacer(core);
    }

    pub fn clear(&self) {
        self.waiting.clear();
    }

    fn tell_pacer(&self, core: &Core) {
        let need = match self.waiting.len() {
            0 => Need::None,
            waiting if waiting <= self.unheld.borrow().len() => Need::WhileAlive,
            _ => Need::KeepsAlive,
        };
        self.pacer.set_need_of_callbacks(core, need);
    }
}
