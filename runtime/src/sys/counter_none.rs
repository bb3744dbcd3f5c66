//! On other CPUs there is no cycle counter, and every reading comes from the OS clock.

#[derive(Clone, Copy)]
pub enum CycleCounter {}

impl CycleCounter {
    pub fn steady() -> Option<CycleCounter> {
        None
    }

    pub fn read(self) -> u64 {
        match self {}
    }
}
