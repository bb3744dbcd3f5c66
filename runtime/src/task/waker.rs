//! A task's waker: nothing but the numbers of its loop and its task.
//!
//! It owns nothing, so cloning and dropping are free, it cannot dangle, and it can never drop a
//! future on another thread. A stale one at worst polls some task needlessly.
#![allow(unsafe_code)]

use std::mem::ManuallyDrop;
use std::ptr;
use std::task::{RawWaker, RawWakerVTable, Waker};

use super::id::{LoopId, WakerId};
use super::wake;
use crate::core::{Core, context};
use crate::remote;

static VTABLE: RawWakerVTable =
    RawWakerVTable::new(|word| RawWaker::new(word, &VTABLE), wake_word, wake_word, |_| {});

/// The waker of a task. It owns nothing, so `ManuallyDrop` saves the call to drop it.
#[inline]
pub fn new(owner: LoopId, task: WakerId) -> ManuallyDrop<Waker> {
    let word = ptr::without_provenance(task.pack(owner.tag()));
    // SAFETY: the functions in `VTABLE` never dereference `word`, and are safe to call on any
    // thread at any time.
    ManuallyDrop::new(unsafe { Waker::new(word, &VTABLE) })
}

/// The task of `owner` that `waker` wakes, unless it is some other kind of waker.
#[inline]
pub fn task_of(waker: &Waker, owner: LoopId) -> Option<WakerId> {
    let (tag, task) = WakerId::unpack(waker.data().addr());
    (ptr::eq(waker.vtable(), &VTABLE) && tag == owner.tag()).then_some(task)
}

/// Wakes a waker that may be user code, and reports its panic.
pub fn wake_foreign(core: &Core, waker: Waker) {
    core.isolate(std::panic::Location::caller(), || waker.wake());
}

/// Wakes the future that is being polled, which is yielding.
#[inline(always)]
pub fn wake_after_yield(waker: &Waker) {
    #[cfg(target_family = "wasm")]
    crate::event_loop::page::wake_after_yield(waker);
    #[cfg(not(target_family = "wasm"))]
    waker.wake_by_ref();
}

fn wake_word(word: *const ()) {
    let (tag, task) = WakerId::unpack(word.addr());
    context::try_with(
        #[inline(always)]
        |core| match core {
            Some(core) if core.id().tag() == tag => wake::future(core, task),
            #[cfg(target_family = "wasm")]
            _ if crate::event_loop::page::wake(tag, task) => {}
            _ => remote::wake(tag, task),
        },
    );
}
