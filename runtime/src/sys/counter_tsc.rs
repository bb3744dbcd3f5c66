//! The time-stamp counter of x86-64.
#![allow(unsafe_code)]

use std::arch::x86_64::{__cpuid, _rdtsc};

const HIGHEST_EXTENDED_LEAF: u32 = 0x8000_0000;
const POWER_MANAGEMENT_LEAF: u32 = 0x8000_0007;
const INVARIANT_TSC: u32 = 1 << 8;

#[derive(Clone, Copy)]
pub struct CycleCounter(());

impl CycleCounter {
    /// The counter, or `None` if its rate changes with the CPU's frequency.
    pub fn steady() -> Option<CycleCounter> {
        #[allow(unused_unsafe, reason = "older compilers need it")]
        // SAFETY: every x86-64 CPU has the instruction, and it touches no memory.
        let ask = |leaf| unsafe { __cpuid(leaf) };
        let is_steady = ask(HIGHEST_EXTENDED_LEAF).eax >= POWER_MANAGEMENT_LEAF
            && ask(POWER_MANAGEMENT_LEAF).edx & INVARIANT_TSC != 0;
        is_steady.then_some(CycleCounter(()))
    }

    #[inline]
    pub fn read(self) -> u64 {
        // SAFETY: the CPU has said that it has the counter, and reading it touches no memory.
        unsafe { _rdtsc() }
    }
}
