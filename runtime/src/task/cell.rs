//! The allocation of a spawned future, which its loop and its handle share across threads.
//!
//! The payload belongs to the loop's [`Body`] until the header says that the task has finished, and
//! to the handle from then on. While the handle stays on the loop's thread, that takes only plain
//! loads and stores. A handle elsewhere sends the loop a [`CellRef`] with each request.
#![allow(unsafe_code)]

use std::any::Any;
use std::cell::{Cell, UnsafeCell};
use std::marker::PhantomData;
use std::mem::ManuallyDrop;
use std::pin::Pin;
use std::ptr::NonNull;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicU32};
use std::task::{Context, Poll, ready};

use super::body::{Body, Runnable};
use super::id::LoopTag;
use crate::core::errors::{JoinError, Panic};
use crate::core::pool::Pool;
use crate::core::{Core, Location, context};
#[cfg(target_family = "wasm")]
use crate::event_loop::page::failure::LeakOnFailure;
use crate::remote::{self, send};
use crate::sched::priority::Priority;
use crate::sys::HAS_THREADS;

// These values of `Header::slot` are not indexes.
const FINISHED: u32 = u32::MAX;
const IN_INBOX: u32 = u32::MAX - 1;
const UNLISTED: u32 = u32::MAX - 2;

const NO_JOINER: u32 = u32::MAX;

pub struct Header {
    /// The index of the task's slot, while it has one.
    slot: AtomicU32,
    /// How many `CellRef`s exist. Only the loop's thread takes it to zero before the task finishes.
    refs: AtomicU32,
    /// The key of the waker that awaits the handle. Only the loop's thread uses it.
    joiner: Cell<u32>,
    owner: LoopTag,
    content: Cell<Content>,
    pub(super) aborts_on_drop: AtomicBool,
}

/// Which field of the payload is set. An enum would cost the smallest tasks a larger allocation.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Content {
    Future,
    Output,
    Panic,
    Nothing,
}

union Payload<F: Future> {
    future: ManuallyDrop<F>,
    output: ManuallyDrop<F::Output>,
    panic: ManuallyDrop<Panic>,
}

/// How a future from another thread asked to be run.
pub type Origin = (Priority, Location);

#[repr(C)]
struct TaskCell<F: Future, O> {
    header: Header,
    payload: UnsafeCell<Payload<F>>,
    /// This is an `Origin` for a future from another thread, and otherwise `()`.
    origin: O,
}

/// A `TaskCell` of any type. Only the owner of the payload may call the unsafe methods.
pub trait Joinable: Runnable {
    fn origin(&self) -> Option<Origin>;

    /// Drops whatever the payload holds.
    unsafe fn clear(&self);

    unsafe fn set_panic(&self, panic: Panic);

    /// Moves the result out. An output goes into `output`, which is an `Option` of its type.
    unsafe fn take_result(&self, output: &mut dyn Any) -> Result<(), JoinError>;
}

impl Header {
    #[inline]
    pub(super) fn has_future(&self) -> bool {
        self.content.get() == Content::Future
    }

    #[inline]
    pub(super) fn joiner(&self) -> Option<usize> {
        Some(self.joiner.get()).filter(|&key| key != NO_JOINER).map(|key| key as usize)
    }

    #[inline]
    pub(super) fn take_joiner(&self) -> Option<usize> {
        let joiner = self.joiner();
        self.joiner.set(NO_JOINER);
        joiner
    }

    /// Passes the allocation to the handle, if there is one. Returns whether there is.
    ///
    /// # Safety
    ///
    /// The caller must be the body. If this returns true, another thread may free the header at once.
    #[inline]
    pub(super) unsafe fn finish(header: NonNull<Header>) -> bool {
        // SAFETY: the header is valid until the store.
        let (refs, slot) = unsafe { (&(*header.as_ptr()).refs, &(*header.as_ptr()).slot) };
        let has_handle = refs.load(Acquire) > 0;
        slot.store(FINISHED, Release);
        has_handle
    }
}

impl<F: Future, O> TaskCell<F, O> {
    #[inline]
    fn new(future: F, origin: O, owner: LoopTag, slot: u32, refs: u32) -> Self {
        let header = Header {
            slot: slot.into(),
            refs: refs.into(),
            joiner: NO_JOINER.into(),
            owner,
            content: Content::Future.into(),
            aborts_on_drop: false.into(),
        };
        TaskCell { header, payload: Payload { future: ManuallyDrop::new(future) }.into(), origin }
    }

    /// # Safety
    ///
    /// The caller must own the payload.
    #[inline]
    unsafe fn drop_content(&self) {
        let payload = self.payload.get();
        // SAFETY: `content` says which field is set. It changes first, in case a destructor panics.
        unsafe {
            match self.header.content.replace(Content::Nothing) {
                Content::Future => ManuallyDrop::drop(&mut (*payload).future),
                Content::Output => ManuallyDrop::drop(&mut (*payload).output),
                Content::Panic => ManuallyDrop::drop(&mut (*payload).panic),
                Content::Nothing => {}
            }
        }
    }
}

impl<F: Future, O> Drop for TaskCell<F, O> {
    #[inline]
    fn drop(&mut self) {
        // SAFETY: nothing else refers to the cell.
        unsafe { self.drop_content() };
    }
}

impl<F: Future + 'static, O: Any> Runnable for TaskCell<F, O> {
    fn poll(&self, cx: &mut Context<'_>) -> Poll<()> {
        /// Stores the output even if the future's destructor panics.
        struct Store<'a, F: Future, O>(&'a TaskCell<F, O>, ManuallyDrop<F::Output>);

        impl<F: Future, O> Drop for Store<'_, F, O> {
            #[inline(always)]
            fn drop(&mut self) {
                let Store(cell, output) = self;
                // SAFETY: the payload is empty by now, and `output` is read only here.
                unsafe { (&raw mut (*cell.payload.get()).output).copy_from(output, 1) };
                cell.header.content.set(Content::Output);
            }
        }

        if self.header.has_future() {
            // SAFETY: only the body polls, and the future stays in place until it is dropped.
            let future = unsafe { Pin::new_unchecked(&mut *(*self.payload.get()).future) };
            let _store = Store(self, ManuallyDrop::new(ready!(future.poll(cx))));
            self.header.content.set(Content::Nothing);
            // SAFETY: the payload held the future, and is now marked as empty.
            unsafe { ManuallyDrop::drop(&mut (*self.payload.get()).future) };
        }
        Poll::Ready(())
    }

    fn as_joinable(&self) -> Option<&dyn Joinable> {
        Some(self)
    }
}

impl<F: Future + 'static, O: Any> Joinable for TaskCell<F, O> {
    fn origin(&self) -> Option<Origin> {
        (&self.origin as &dyn Any).downcast_ref().copied()
    }

    unsafe fn clear(&self) {
        // SAFETY: the caller owns the payload.
        unsafe { self.drop_content() };
    }

    unsafe fn set_panic(&self, panic: Panic) {
        // SAFETY: the caller owns the payload.
        unsafe {
            self.drop_content();
            (*self.payload.get()).panic = ManuallyDrop::new(panic);
        }
        self.header.content.set(Content::Panic);
    }

    unsafe fn take_result(&self, output: &mut dyn Any) -> Result<(), JoinError> {
        let (payload, output) = (self.payload.get(), output.downcast_mut::<Option<F::Output>>());
        // SAFETY: the caller owns the payload, and `content` says which field is set.
        unsafe {
            match (self.header.content.replace(Content::Nothing), output) {
                (Content::Output, Some(output)) => {
                    *output = Some(ManuallyDrop::take(&mut (*payload).output));
                    Ok(())
                }
                (Content::Panic, _) => {
                    Err(JoinError::Panicked(ManuallyDrop::take(&mut (*payload).panic)))
                }
                _ => Err(JoinError::Cancelled),
            }
        }
    }
}

/// The body of a future that has no handle.
#[inline]
pub fn detached<F: Future + 'static>(core: &Core, future: F) -> Body {
    #[cfg(target_family = "wasm")]
    let future = LeakOnFailure::new(future);
    Body::new(core.pool().boxed(TaskCell::new(future, (), core.id().tag(), UNLISTED, 0)))
}

/// The cell of a future that has neither a slot nor a handle yet. It is two words, and so is passed
/// in registers.
pub struct NewCell(NonNull<dyn Joinable>);

impl NewCell {
    #[inline]
    pub(super) fn new<F: Future + 'static>(core: &Core, future: F) -> NewCell {
        #[cfg(target_family = "wasm")]
        let future = LeakOnFailure::new(future);
        let cell = core.pool().boxed(TaskCell::new(future, (), core.id().tag(), UNLISTED, 1));
        NewCell(NonNull::from(Box::leak(cell)))
    }

    /// The loop's side of the cell, and the handle's.
    #[inline]
    pub(super) fn split(self) -> (Body, CellRef) {
        let cell = ManuallyDrop::new(self).0;
        // SAFETY: the pointer is a fresh box's, and `self` is used up.
        (unsafe { Body::from_raw(cell) }, CellRef(cell))
    }
}

impl Drop for NewCell {
    fn drop(&mut self) {
        drop(NewCell(self.0).split());
    }
}

/// A counted reference to a cell. The last one frees the cell, or detaches an unfinished task.
pub struct CellRef(NonNull<dyn Joinable>);

// SAFETY: the methods use only atomics, unless they are on the loop's thread or the task has
// finished, when the future is gone. The last reference may then drop the output. But a second
// reference is made only from a `Claim` that has left its loop's thread or is going to that thread,
// so an output that is not `Send` stays there.
unsafe impl Send for CellRef {}

/// How far a task has got.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Progress {
    /// It was spawned from another thread, and has no slot yet.
    InInbox,
    InSlot(u32),
    Finished,
}

impl CellRef {
    #[inline]
    pub(super) fn header(&self) -> &Header {
        // SAFETY: a cell starts with its header, and lasts as long as any reference.
        unsafe { self.0.cast().as_ref() }
    }

    #[inline]
    pub(super) fn owner(&self) -> LoopTag {
        self.header().owner
    }

    pub fn address(&self) -> usize {
        self.0.addr().get()
    }

    #[inline]
    pub(super) fn progress(&self) -> Progress {
        match self.header().slot.load(Acquire) {
            FINISHED => Progress::Finished,
            IN_INBOX | UNLISTED => Progress::InInbox,
            index => Progress::InSlot(index),
        }
    }

    #[inline]
    pub(super) fn set_slot(&self, index: u32) {
        self.header().slot.store(index, Relaxed);
    }

    /// Whether the task is an unfinished one of `core`. Its loop then lives, and so no other has
    /// its tag.
    #[inline]
    pub(super) fn is_unfinished_in(&self, core: &Core) -> bool {
        self.progress() != Progress::Finished && self.owner() == core.id().tag()
    }

    pub(super) fn joiner(&self, core: &Core) -> Option<usize> {
        assert!(self.is_unfinished_in(core));
        self.header().joiner()
    }

    pub(super) fn set_joiner(&self, core: &Core, key: usize) {
        assert!(self.is_unfinished_in(core));
        self.header().joiner.set(key as u32);
    }

    /// The body of a future from another thread, the first time that it is asked for.
    pub(super) fn take_body(&self) -> Option<(Body, Origin)> {
        self.header().slot.compare_exchange(IN_INBOX, UNLISTED, AcqRel, Relaxed).ok()?;
        // SAFETY: the exchange succeeds once, and only for a cell that was made without a body.
        let (cell, body) = unsafe { (self.0.as_ref(), Body::from_raw(self.0)) };
        Some((body, cell.origin()?))
    }

    pub(super) fn share(&self) -> CellRef {
        if self.header().refs.fetch_add(1, Relaxed) > u32::MAX / 2 {
            std::process::abort();
        }
        CellRef(self.0)
    }

    /// Gives up this reference unless it is the last. Returns whether it is.
    #[inline]
    fn is_last(&self) -> bool {
        let others = |refs: u32| (refs > 1).then(|| refs - 1);
        self.header().refs.fetch_update(AcqRel, Acquire, others).is_err()
    }

    /// # Safety
    ///
    /// The task must have finished, and this must be the last reference, and never be used again.
    #[inline]
    unsafe fn take_allocation(&self) -> Pin<Box<dyn Joinable>> {
        // SAFETY: the pointer came from a `Box`, which the body has given up.
        Box::into_pin(unsafe { Box::from_raw(self.0.as_ptr()) })
    }

    /// Drops the last reference inside the task's loop.
    #[inline]
    fn release_in(&self, core: &Core) {
        if self.progress() != Progress::Finished {
            return self.header().refs.store(0, Release);
        }
        // SAFETY: the caller is the destructor of the last reference.
        let cell = unsafe { self.take_allocation() };
        core.isolate(std::panic::Location::caller(), || core.pool().discard(cell));
    }

    #[cold]
    fn release_outside(&self) {
        let is_finished = self.progress() == Progress::Finished;
        if context::enter_local(self.owner(), |core| self.release_in(core)).is_some() {
            return;
        }
        if is_finished {
            // SAFETY: the caller is the destructor of the last reference.
            let cell = unsafe { self.take_allocation() };
            return context::isolate_if_inside(std::panic::Location::caller(), || drop(cell));
        }
        // Only the loop's thread can detach the task without racing its end.
        let last = ManuallyDrop::new(CellRef(self.0));
        let release = move |_: &Core| drop(ManuallyDrop::into_inner(last));
        let is_sent = HAS_THREADS
            && remote::find_tag(self.owner()).is_some_and(|remote| send::command(&remote, release));
        // A loop that refuses commands has finished its tasks.
        if !is_sent && self.progress() == Progress::Finished {
            self.release_outside();
        }
    }
}

impl Drop for CellRef {
    #[inline]
    fn drop(&mut self) {
        if self.is_last() {
            context::try_with(|core| match core {
                Some(core) if core.id().tag() == self.owner() => self.release_in(core),
                _ => self.release_outside(),
            });
        }
    }
}

/// The one reference to a cell that may take its output.
pub struct Claim<T>(CellRef, PhantomData<*const T>);

// SAFETY: a claim lets another thread take or drop the output, and nothing else of the payload.
unsafe impl<T: Send> Send for Claim<T> {}
// SAFETY: a shared claim gives only a `CellRef`, which at most drops the output.
unsafe impl<T: Send> Sync for Claim<T> {}

impl<T> Claim<T> {
    /// The cell must be that of a future with the output `T`, and have no other reference.
    #[inline]
    pub(super) fn new(cell: CellRef) -> Self {
        Claim(cell, PhantomData)
    }

    #[inline]
    pub(super) fn cell(&self) -> &CellRef {
        &self.0
    }
}

impl<T: 'static> Claim<T> {
    /// The result of a task that has finished. `pool` keeps the allocation.
    #[inline]
    pub(super) fn into_result(self, pool: Option<&Pool>) -> Result<T, JoinError> {
        assert!(self.0.progress() == Progress::Finished);
        let (cell, mut output) = (ManuallyDrop::new(self.0), None::<T>);
        // SAFETY: the payload of a finished task belongs to its claim.
        let result = unsafe { cell.0.as_ref().take_result(&mut output) };
        if cell.is_last() {
            // SAFETY: the task has finished, and `cell` is not dropped.
            let cell = unsafe { cell.take_allocation() };
            match pool {
                Some(pool) => pool.discard(cell),
                None => drop(cell),
            }
        }
        result.map(|()| output.expect("a finished future has an output"))
    }
}

/// A future that is being sent to a loop on another thread. Dropping this before the future has a
/// slot cancels it.
pub struct Inbound<F>(CellRef, PhantomData<F>);

impl<F: Future<Output: Send> + Send + 'static> Inbound<F> {
    pub(super) fn new(future: F, origin: Origin, owner: LoopTag) -> (Self, Claim<F::Output>) {
        #[cfg(target_family = "wasm")]
        let future = LeakOnFailure::new(future);
        let cell = Box::new(TaskCell::new(future, origin, owner, IN_INBOX, 2));
        let cell = NonNull::from(Box::leak(cell));
        (Inbound(CellRef(cell), PhantomData), Claim(CellRef(cell), PhantomData))
    }

    pub(super) fn cell(&self) -> &CellRef {
        &self.0
    }

    /// Takes back a future that the loop has refused.
    pub(super) fn into_future(self) -> F {
        let (_body, _) = self.0.take_body().expect("a refused future has no slot");
        // SAFETY: `new` made a cell of this type. Its future was never polled, and the body, which
        // owns the payload, is here.
        unsafe {
            #[cfg(not(target_family = "wasm"))]
            let cell = self.0.0.cast::<TaskCell<F, Origin>>().as_ref();
            #[cfg(target_family = "wasm")]
            let cell = self.0.0.cast::<TaskCell<LeakOnFailure<F>, Origin>>().as_ref();
            cell.header.content.set(Content::Nothing);
            let future = ManuallyDrop::take(&mut (*cell.payload.get()).future);
            #[cfg(target_family = "wasm")]
            let future = *Pin::into_inner_unchecked(future.into_inner());
            future
        }
    }
}

impl<F> Drop for Inbound<F> {
    fn drop(&mut self) {
        drop(self.0.take_body());
    }
}
