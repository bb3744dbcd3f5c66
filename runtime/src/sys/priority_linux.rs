//! A thread's priority on Linux, where each thread has its own nice value and policy.
#![allow(unsafe_code)]

use libc::{SYS_sched_getattr, SYS_sched_setattr};
use rustix::process::{getpriority_process, setpriority_process};

/// Such a thread weighs 15 against an ordinary one's 1,024. Under `SCHED_IDLE` it would weigh 3, and
/// on a busy machine would keep a lock five times as long.
const LOWERED_NICE: i32 = 19;
/// The shortest that Linux grants. Before 6.12 it ignores the request.
const SHORT_SLICE_NANOS: u64 = 100_000;
const SCHED_OTHER: u32 = 0;
const SCHED_BATCH: u32 = 3;
const SCHED_IDLE: u32 = 5;
const SCHED_FLAG_RESET_ON_FORK: u64 = 1;

/// The first version of the kernel's `sched_attr`, which libc does not have for every target.
#[derive(Default)]
#[repr(C)]
struct Attributes {
    size: u32,
    policy: u32,
    flags: u64,
    nice: i32,
    priority: u32,
    runtime: u64,
    deadline: u64,
    period: u64,
}

impl Attributes {
    fn of_this_thread() -> Option<Attributes> {
        let mut attributes = Attributes::default();
        // SAFETY: the kernel writes at most the given size to `attributes`, which holds only numbers.
        let status = unsafe {
            libc::syscall(SYS_sched_getattr, 0, &raw mut attributes, size_of::<Attributes>(), 0)
        };
        (status == 0).then_some(attributes)
    }

    fn apply(self) {
        // SAFETY: the kernel only reads `self`, up to the size that it wrote there itself.
        unsafe { libc::syscall(SYS_sched_setattr, 0, &raw const self, 0) };
    }
}

pub fn lower() {
    _ = setpriority_process(None, LOWERED_NICE);
    // A batch thread does not preempt the thread that wakes it.
    if let Some(old) = Attributes::of_this_thread().filter(|old| old.policy != SCHED_IDLE) {
        Attributes { policy: SCHED_BATCH, priority: 0, runtime: 0, ..old }.apply();
    }
}

/// Linux allows this only with `CAP_SYS_NICE`, or a high enough `RLIMIT_NICE`.
pub fn restore() {
    if let Some(old) = Attributes::of_this_thread() {
        Attributes { policy: SCHED_OTHER, nice: 0, runtime: 0, ..old }.apply();
    }
}

pub fn is_lowered() -> bool {
    getpriority_process(None) == Ok(LOWERED_NICE)
}

/// A thread that wakes preempts one with a longer slice than its own.
///
/// The flag keeps the slice from new threads and processes. It would also take a negative nice
/// value or a real-time policy from them, so a thread that has either is left alone.
pub fn shorten_slice() {
    if let Some(old) = Attributes::of_this_thread()
        && old.policy == SCHED_OTHER
        && (0..LOWERED_NICE).contains(&old.nice)
    {
        Attributes { flags: SCHED_FLAG_RESET_ON_FORK, runtime: SHORT_SLICE_NANOS, ..old }.apply();
    }
}
