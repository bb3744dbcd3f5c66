//! The system's allocator, with counts. Most are per thread, so that tests can run side by side.
#![allow(unsafe_code, dead_code, reason = "two suites share this, and each reads its own counts")]

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;
use std::sync::atomic::{AtomicIsize, Ordering::Relaxed};

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Usage {
    pub allocations: usize,
    /// Bytes allocated less bytes freed.
    pub growth: isize,
}

thread_local!(static USAGE: Cell<Usage> = const { Cell::new(Usage { allocations: 0, growth: 0 }) });
static PROCESS_BYTES: AtomicIsize = AtomicIsize::new(0);

struct Counting;

#[global_allocator]
static ALLOCATOR: Counting = Counting;

fn record(allocations: usize, growth: isize) {
    let so_far = USAGE.get();
    USAGE.set(Usage {
        allocations: so_far.allocations + allocations,
        growth: so_far.growth + growth,
    });
    PROCESS_BYTES.fetch_add(growth, Relaxed);
}

// SAFETY: it passes every call on to `System`, and the counting allocates nothing.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        record(1, layout.size() as isize);
        // SAFETY: the caller's promises are those that `System` needs.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        record(0, -(layout.size() as isize));
        // SAFETY: as above.
        unsafe { System.dealloc(pointer, layout) }
    }
}

/// What this thread allocates during `f`.
pub fn measure(f: impl FnOnce()) -> Usage {
    let before = USAGE.get();
    f();
    let after = USAGE.get();
    Usage {
        allocations: after.allocations - before.allocations,
        growth: after.growth - before.growth,
    }
}

/// The bytes that all threads hold.
pub fn process_bytes() -> isize {
    PROCESS_BYTES.load(Relaxed)
}
