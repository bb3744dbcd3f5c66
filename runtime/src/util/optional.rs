//! Parts of the core that a page links only if the program can turn them on.
//!
//! Each has a flag that only the code which turns it on sets. If that code is never called,
//! link-time optimisation sees a constant, and removes whatever the flag guards.

use std::cell::Cell;

#[derive(Clone, Copy)]
pub enum Optional {
    Probe,
    Timers,
    VirtualTime,
    Weights,
}

thread_local! {
    static FLAGS: [Cell<bool>; 4] = const { [const { Cell::new(false) }; 4] };
}

impl Optional {
    #[inline(always)]
    pub fn turn_on(self) {
        if cfg!(target_family = "wasm") {
            FLAGS.with(|flags| flags[self as usize].set(true));
        }
    }

    /// Natively this is always true.
    #[inline(always)]
    pub fn may_be_on(self) -> bool {
        !cfg!(target_family = "wasm") || FLAGS.with(|flags| flags[self as usize].get())
    }
}
