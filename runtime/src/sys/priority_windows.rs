//! A thread's priority on Windows.
#![allow(unsafe_code)]

use windows_sys::Win32::System::Threading::{
    GetCurrentThread, GetThreadPriority, SetThreadPriority, THREAD_PRIORITY,
    THREAD_PRIORITY_LOWEST, THREAD_PRIORITY_NORMAL,
};

/// Background mode would also lower the thread's I/O and the pages that it touches.
const LOWERED: THREAD_PRIORITY = THREAD_PRIORITY_LOWEST;

fn set_priority(priority: THREAD_PRIORITY) {
    // SAFETY: the handle of the current thread is always valid, and need not be closed.
    unsafe { SetThreadPriority(GetCurrentThread(), priority) };
}

pub fn lower() {
    set_priority(LOWERED);
}

pub fn restore() {
    set_priority(THREAD_PRIORITY_NORMAL);
}

pub fn is_lowered() -> bool {
    // SAFETY: as in `set_priority`.
    unsafe { GetThreadPriority(GetCurrentThread()) == LOWERED }
}

pub fn shorten_slice() {}
