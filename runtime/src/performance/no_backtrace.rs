//! The sampler of builds that have no backtraces.

use crate::performance::stall::StackFrame;

pub struct Sampler;

impl Sampler {
    pub fn of_this_thread() -> Sampler {
        Sampler
    }

    pub fn backtrace(&self, _is_wanted: impl FnOnce() -> bool) -> Vec<StackFrame> {
        Vec::new()
    }
}
