//! Blocking signals on the calling thread.

#![allow(unsafe_code)]

use std::{mem, ptr};

/// Keeps signals from cutting this thread's writes short, and `SIGTTOU` from stopping the process.
pub fn block_all_signals() {
    // SAFETY: all zeroes is a valid set, and both calls get pointers to it.
    unsafe {
        let mut all = mem::zeroed();
        libc::sigfillset(&mut all);
        libc::pthread_sigmask(libc::SIG_BLOCK, &all, ptr::null_mut());
    }
}

/// Calls `f` with `signal` blocked. If the signal is then pending, it is delivered before the return.
pub fn while_blocked<R>(signal: libc::c_int, f: impl FnOnce() -> R) -> R {
    // SAFETY: all zeroes is a valid set, and each call gets pointers to such sets.
    let previous = unsafe {
        let (mut set, mut previous) = (mem::zeroed(), mem::zeroed());
        libc::sigemptyset(&mut set);
        libc::sigaddset(&mut set, signal);
        libc::pthread_sigmask(libc::SIG_BLOCK, &set, &mut previous);
        previous
    };
    let result = f();
    // SAFETY: `previous` is the set that the system gave.
    unsafe { libc::pthread_sigmask(libc::SIG_SETMASK, &previous, ptr::null_mut()) };
    result
}

/// Sends `signal` to the calling thread.
pub fn raise(signal: libc::c_int) {
    // SAFETY: `raise` has no preconditions.
    unsafe { libc::raise(signal) };
}
