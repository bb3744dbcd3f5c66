//! The sampler of builds that have no backtraces.

use super::stall::StackFrame;

pub const IS_SUPPORTED: bool = false;

pub struct Sampler;

pub enum Sample {}

impl Sampler {
    pub fn of_this_thread() -> Sampler {
        Sampler
    }

    pub fn sample(&self) -> Option<Sample> {
        None
    }
}

impl Sample {
    pub fn backtrace(self) -> Vec<StackFrame> {
        match self {}
    }
}
