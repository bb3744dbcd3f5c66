//! Small allocations kept for reuse.
//!
//! Tasks and microtasks come and go in bursts, which overflow the allocator's own small cache, and
//! it then costs more than all the rest of a spawn. These are ordinary boxes from the global
//! allocator, so one that is dropped instead of being given back is simply freed.
#![allow(unsafe_code)]

use std::alloc::{Layout, dealloc};
use std::cell::Cell;
use std::pin::Pin;
use std::ptr::NonNull;

/// A free block, which holds the link to the next of its size.
struct Block {
    next: Option<NonNull<Block>>,
}

const WORD: usize = size_of::<Block>();
const LARGEST_WORDS: usize = 32;
const MOST_BYTES: usize = 1 << 20;

pub struct Pool {
    /// By size in words. Every block has the layout of that many words, and is the pool's alone.
    free: [Cell<Option<NonNull<Block>>>; LARGEST_WORDS + 1],
    bytes: Cell<usize>,
}

/// Rust's sizes are multiples of the alignment, so this is exact.
#[inline]
fn words_of(layout: Layout) -> Option<usize> {
    let words = layout.size() / WORD;
    (layout.align() == WORD && (1..=LARGEST_WORDS).contains(&words)).then_some(words)
}

impl Pool {
    pub fn new() -> Pool {
        Pool { free: [const { Cell::new(None) }; LARGEST_WORDS + 1], bytes: Cell::new(0) }
    }

    #[inline]
    pub fn boxed<T>(&self, value: T) -> Box<T> {
        let Some(block) = words_of(Layout::new::<T>()).and_then(|words| self.take(words)) else {
            return Box::new(value);
        };
        let block = block.cast::<T>();
        // SAFETY: the block came from the global allocator with the layout of `T`, and is now ours.
        unsafe {
            block.write(value);
            Box::from_raw(block.as_ptr())
        }
    }

    /// Moves the value out, and keeps the box.
    #[inline]
    pub fn unbox<T>(&self, boxed: Box<T>) -> T {
        let Some(words) = self.room_for(Layout::new::<T>()) else { return *boxed };
        let block = NonNull::from(Box::leak(boxed));
        // SAFETY: the value is read once, which leaves an unused block of that many words.
        unsafe {
            let value = block.read();
            self.keep(block.cast(), words);
            value
        }
    }

    /// Drops the value where it is, and keeps the box.
    #[inline]
    pub fn discard<T: ?Sized>(&self, boxed: Pin<Box<T>>) {
        /// The block must not be lost if the destructor panics.
        struct Keep<'a>(&'a Pool, NonNull<Block>, usize);

        impl Drop for Keep<'_> {
            #[inline]
            fn drop(&mut self) {
                // SAFETY: the value has been dropped, which leaves an unused block of that size.
                unsafe { self.0.keep(self.1, self.2) };
            }
        }

        let Some(words) = self.room_for(Layout::for_value::<T>(&boxed)) else { return };
        // SAFETY: the value is not moved, and is dropped once, before its memory is used again.
        unsafe {
            let value = NonNull::from(Box::leak(Pin::into_inner_unchecked(boxed)));
            let _keep = Keep(self, value.cast(), words);
            value.drop_in_place();
        }
    }

    #[inline]
    fn room_for(&self, layout: Layout) -> Option<usize> {
        words_of(layout).filter(|_| self.bytes.get() < MOST_BYTES)
    }

    #[inline]
    fn take(&self, words: usize) -> Option<NonNull<Block>> {
        let block = self.free[words].get()?;
        // SAFETY: `keep` wrote a `Block` there, and nothing else has had the memory since.
        self.free[words].set(unsafe { block.read() }.next);
        self.bytes.set(self.bytes.get() - words * WORD);
        Some(block)
    }

    /// # Safety
    ///
    /// `block` must be from the global allocator, of `words` words, and used by nothing else.
    #[inline]
    unsafe fn keep(&self, block: NonNull<Block>, words: usize) {
        // SAFETY: it is at least one word, aligned to one, and ours.
        unsafe { block.write(Block { next: self.free[words].replace(Some(block)) }) };
        self.bytes.set(self.bytes.get() + words * WORD);
    }
}

impl Drop for Pool {
    fn drop(&mut self) {
        for words in 1..=LARGEST_WORDS {
            let layout = Layout::from_size_align(words * WORD, WORD).expect("a block is small");
            while let Some(block) = self.take(words) {
                // SAFETY: it came from the global allocator with this layout, and is now ours.
                unsafe { dealloc(block.as_ptr().cast(), layout) };
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use std::panic::{AssertUnwindSafe, catch_unwind};
    use std::rc::Rc;

    use super::*;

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
        assert_eq!((Rc::strong_count(&witness), pool.bytes.get()), (1, WORD));
    }

    #[test]
    fn it_keeps_only_so_much_and_nothing_odd() {
        let pool = Pool::new();
        pool.unbox(Box::new(()));
        pool.discard(Box::pin([0_usize; LARGEST_WORDS + 1]));
        assert_eq!(pool.bytes.get(), 0);
        for _ in 0..10_000 {
            pool.discard(Box::pin([0_usize; LARGEST_WORDS]));
        }
        assert_eq!(pool.bytes.get(), MOST_BYTES);
    }
}
