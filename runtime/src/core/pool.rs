//! Small allocations kept for reuse.
//!
//! Tasks, microtasks and promises come and go in bursts, which overflow the allocator's own small
//! cache, and it then costs more than all the rest of a spawn. These are ordinary `Box`es and
//! `Rc`s, so one that is dropped instead of being given back is simply freed.
#![allow(unsafe_code)]

use std::alloc::Layout;
use std::cell::Cell;
use std::mem::MaybeUninit;
use std::pin::Pin;
use std::ptr::NonNull;
use std::rc::Rc;

use crate::sys::{HAS_FAST_PATHS, valgrind};

/// A free block, which holds the link to the next of its list.
struct Block {
    next: Option<NonNull<Block>>,
}

const WORD: usize = size_of::<Block>();
const LARGEST_WORDS: usize = if HAS_FAST_PATHS { 32 } else { 0 };
/// Each list has its own limit, so that a size which is freed but never reused displaces no other.
const MOST_BYTES: usize = 128 << 10;

/// Free blocks of one size.
struct FreeList {
    first: Cell<Option<NonNull<Block>>>,
    room: Cell<usize>,
}

impl FreeList {
    fn new(words: usize) -> FreeList {
        FreeList { first: Cell::new(None), room: Cell::new(MOST_BYTES / (words * WORD)) }
    }

    #[inline]
    fn take<T>(&self) -> Option<NonNull<T>> {
        let block = self.first.get()?;
        valgrind::allow(block, size_of::<T>());
        // SAFETY: `keep` wrote a `Block` there, and nothing else has had the memory since.
        self.first.set(unsafe { block.read() }.next);
        self.room.set(self.room.get() + 1);
        Some(block.cast())
    }

    /// # Safety
    ///
    /// `block` must be of this list's size and origin, and used by nothing else.
    #[inline]
    unsafe fn keep(&self, block: NonNull<Block>, bytes: usize) {
        // SAFETY: it is at least one word, aligned to one, and ours.
        unsafe { block.write(Block { next: self.first.replace(Some(block)) }) };
        valgrind::forbid(block, bytes);
        // A destructor may have used up the room since it was checked.
        self.room.set(self.room.get().saturating_sub(1));
    }
}

/// Keeps a block once its value has been dropped, even if the destructor panics.
struct Keep<'a>(&'a FreeList, NonNull<Block>, usize);

impl Drop for Keep<'_> {
    #[inline]
    fn drop(&mut self) {
        // SAFETY: the value has been dropped, which leaves an unused block of that size.
        unsafe { self.0.keep(self.1, self.2) };
    }
}

/// The list at index `n` has blocks of `n + 1` words.
type BySize = [FreeList; LARGEST_WORDS];

/// Rust's sizes are multiples of the alignment, so a list's blocks have exactly this layout.
#[inline]
fn list_for(lists: &BySize, layout: Layout) -> Option<&FreeList> {
    if layout.align() != WORD {
        return None;
    }
    lists.get((layout.size() / WORD).wrapping_sub(1))
}

#[inline]
fn list_with_room(lists: &BySize, layout: Layout) -> Option<&FreeList> {
    list_for(lists, layout).filter(|list| list.room.get() > 0)
}

#[inline]
fn take_block<T>(lists: &BySize) -> Option<NonNull<T>> {
    list_for(lists, Layout::new::<T>())?.take()
}

pub struct Pool {
    boxes: BySize,
    /// Each block is the value of an `Rc` that has no other reference.
    rcs: BySize,
}

impl Pool {
    pub fn new() -> Pool {
        let lists = || std::array::from_fn(|index| FreeList::new(index + 1));
        Pool { boxes: lists(), rcs: lists() }
    }

    #[inline]
    pub fn boxed<T>(&self, value: T) -> Box<T> {
        let Some(block) = take_block::<T>(&self.boxes) else { return Box::new(value) };
        // SAFETY: the block came from a box with the layout of `T`, and is now ours.
        unsafe {
            block.write(value);
            Box::from_raw(block.as_ptr())
        }
    }

    /// Moves the value out, and keeps the box.
    #[inline]
    pub fn unbox<T>(&self, boxed: Box<T>) -> T {
        let Some(list) = list_with_room(&self.boxes, Layout::new::<T>()) else { return *boxed };
        let block = NonNull::from(Box::leak(boxed));
        // SAFETY: the value is read once, which leaves an unused block of the list's size.
        unsafe {
            let value = block.read();
            list.keep(block.cast(), size_of::<T>());
            value
        }
    }

    /// Drops the value where it is, and keeps the box.
    #[inline]
    pub fn discard<T: ?Sized>(&self, boxed: Pin<Box<T>>) {
        let layout = Layout::for_value::<T>(&boxed);
        let Some(list) = list_with_room(&self.boxes, layout) else { return };
        // SAFETY: the value is not moved, and is dropped once, before its memory is used again.
        unsafe {
            let value = NonNull::from(Box::leak(Pin::into_inner_unchecked(boxed)));
            let _keep = Keep(list, value.cast(), layout.size());
            value.drop_in_place();
        }
    }

    #[inline]
    pub fn shared<T>(&self, value: T) -> Rc<T> {
        let Some(block) = take_block::<T>(&self.rcs) else { return Rc::new(value) };
        // SAFETY: the block came from `Rc::into_raw` for a value with the layout of `T`, and that
        // one reference is now ours.
        unsafe {
            block.write(value);
            Rc::from_raw(block.as_ptr())
        }
    }

    /// Drops the reference, and keeps the allocation if it was the last.
    #[inline(always)]
    pub fn release<T>(&self, mut shared: Rc<T>) {
        let list = Rc::get_mut(&mut shared).and(list_with_room(&self.rcs, Layout::new::<T>()));
        let Some(list) = list else { return };
        // SAFETY: no other reference can reach the value. It is dropped once, before its memory is
        // used again.
        unsafe {
            let value = NonNull::new_unchecked(Rc::into_raw(shared).cast_mut());
            let _keep = Keep(list, value.cast(), size_of::<T>());
            value.drop_in_place();
        }
    }
}

impl Drop for Pool {
    fn drop(&mut self) {
        for (words, (boxes, rcs)) in (1..).zip(self.boxes.iter().zip(&self.rcs)) {
            let whole = |start: NonNull<MaybeUninit<Block>>| {
                NonNull::slice_from_raw_parts(start, words).as_ptr()
            };
            while let Some(block) = boxes.take() {
                // SAFETY: it came from a box with this layout, and is now ours.
                drop(unsafe { Box::from_raw(whole(block)) });
            }
            while let Some(block) = rcs.take() {
                // SAFETY: it came from `Rc::into_raw` with this layout, and is now ours.
                drop(unsafe { Rc::from_raw(whole(block)) });
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use std::panic::{AssertUnwindSafe, catch_unwind};

    use super::*;

    fn bytes_kept(pool: &Pool) -> usize {
        let lists = (1..).zip(&pool.boxes).chain((1..).zip(&pool.rcs));
        let kept = |words, list: &FreeList| FreeList::new(words).room.get() - list.room.get();
        lists.map(|(words, list)| kept(words, list) * words * WORD).sum()
    }

    #[test]
    fn a_box_is_reused_only_for_its_own_layout() {
        let pool = Pool::new();
        let first = pool.boxed([1_usize, 2]);
        let address = (&raw const *first).addr();
        assert_eq!(pool.unbox(first), [1, 2]);

        let (longer, less_aligned) = (pool.boxed([0_usize; 3]), pool.boxed([0_u8; 2 * WORD]));
        assert_ne!((&raw const *longer).addr(), address);
        assert_ne!((&raw const *less_aligned).addr(), address);
        let same = pool.boxed((7_usize, Rc::new(8)));
        assert_eq!(((&raw const *same).addr(), same.0, *same.1), (address, 7, 8));
    }

    #[test]
    #[ignore = "needs valgrind"]
    fn valgrind_forbids_a_block_while_it_is_kept() {
        let pool = Pool::new();
        let boxed = pool.boxed([0_usize; 3]);
        let last_word = (&raw const boxed[2]).addr();
        pool.unbox(boxed);
        assert_eq!(valgrind::is_forbidden(last_word), Some(true));
        let _reused = pool.boxed([0_usize; 3]);
        assert_eq!(valgrind::is_forbidden(last_word), Some(false));
    }

    #[test]
    fn an_rc_is_reused_only_after_its_last_reference() {
        let (pool, witness) = (Pool::new(), Rc::new(()));
        let first = pool.shared(witness.clone());
        let (address, weak) = (Rc::as_ptr(&first).addr(), Rc::downgrade(&first));
        pool.release(first.clone());
        drop(weak);
        assert_eq!((Rc::strong_count(&witness), bytes_kept(&pool)), (2, 0));
        pool.release(first);
        assert_eq!(Rc::strong_count(&witness), 1);

        assert_ne!((&raw const *pool.boxed(0_usize)).addr(), address);
        let same = pool.shared(7_usize);
        assert_eq!((Rc::as_ptr(&same).addr(), Rc::strong_count(&same), *same), (address, 1, 7));

        let weak = Rc::downgrade(&same);
        pool.release(same);
        assert_eq!((weak.upgrade(), bytes_kept(&pool)), (None, 0));
        pool.release(Rc::new(0_usize));
    }

    #[test]
    fn discarding_drops_once_even_if_the_destructor_panics() {
        struct Bomb(#[expect(dead_code)] Rc<()>);

        impl Drop for Bomb {
            fn drop(&mut self) {
                panic!("in a destructor");
            }
        }

        let (pool, witness) = (Pool::new(), Rc::new(()));
        let bomb: Pin<Box<dyn std::any::Any>> = Box::pin(Bomb(witness.clone()));
        assert!(catch_unwind(AssertUnwindSafe(|| pool.discard(bomb))).is_err());
        assert_eq!((Rc::strong_count(&witness), bytes_kept(&pool)), (1, WORD));
    }

    #[test]
    fn it_keeps_only_so_much_and_nothing_odd() {
        let pool = Pool::new();
        pool.unbox(Box::new(()));
        pool.discard(Box::pin([0_usize; LARGEST_WORDS + 1]));
        assert_eq!(bytes_kept(&pool), 0);
        for _ in 0..10_000 {
            pool.discard(Box::pin([0_usize; LARGEST_WORDS]));
        }
        assert_eq!(bytes_kept(&pool), MOST_BYTES);
        pool.unbox(Box::new(0_usize));
        assert_eq!(bytes_kept(&pool), MOST_BYTES + WORD);
    }
}
