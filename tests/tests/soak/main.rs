//! Long, bounded runs after which nothing may be lost, run twice or left over.
//!
//! `cargo test --release -p frameloop-tests --test soak -- --ignored --nocapture`
#![cfg(unix)]

#[path = "../counts/allocator.rs"]
mod allocator;
mod churn;
mod loops;

use std::sync::{Mutex, MutexGuard, PoisonError};

/// What the whole process holds.
#[derive(Debug)]
struct Held {
    bytes: isize,
    descriptors: usize,
}

impl Held {
    fn now() -> Held {
        let descriptors = std::fs::read_dir("/dev/fd").unwrap().count();
        Held { bytes: allocator::process_bytes(), descriptors }
    }

    /// A byte lost for each operation would exceed the slack, which is for tables that round up.
    fn assert_flat_since(earlier: &Held) {
        let now = Held::now();
        println!("after warming up: {earlier:?}\nat the end:       {now:?}");
        assert_eq!(now.descriptors, earlier.descriptors);
        assert!(now.bytes - earlier.bytes < 90_000);
    }
}

/// The counts are the process's, so the runs take turns.
fn alone() -> MutexGuard<'static, ()> {
    static TURN: Mutex<()> = Mutex::new(());
    TURN.lock().unwrap_or_else(PoisonError::into_inner)
}
