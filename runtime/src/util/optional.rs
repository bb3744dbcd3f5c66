//! Parts of the core that a page links only if the program can turn them on.
//!
//! Each has a flag that only the code which turns it on sets. If that code is never called,
//! link-time optimisation sees a constant, and removes whatever the flag guards.

use std::cell::Cell;

#[derive(Clone, Copy)]
pub enum Optional {
    Probe,
    VirtualTime,
    Weights,
}

thread_local! {
    static PROBE: Cell<bool> = const { Cell::new(false) };
    static VIRTUAL_TIME: Cell<bool> = const { Cell::new(false) };
    static WEIGHTS: Cell<bool> = const { Cell::new(false) };
}

impl Optional {
    #[inline(always)]
    pub fn turn_on(self) {
        match self {
            _ if !cfg!(target_family = "wasm") => {}
            Optional::Probe => PROBE.with(|flag| flag.set(true)),
            Optional::VirtualTime => VIRTUAL_TIME.with(|flag| flag.set(true)),
            Optional::Weights => WEIGHTS.with(|flag| flag.set(true)),
        }
    }

    /// Natively this is always true.
    #[inline(always)]
    pub fn may_be_on(self) -> bool {
        match self {
            _ if !cfg!(target_family = "wasm") => true,
            Optional::Probe => PROBE.get(),
            Optional::VirtualTime => VIRTUAL_TIME.get(),
            Optional::Weights => WEIGHTS.get(),
        }
    }
}
