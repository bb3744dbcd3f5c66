//! Whether this thread has child processes.

/// Returns `None` if there are none, and otherwise a value that changes when they do. Only Linux
/// tells one thread's children from another's.
#[cfg(unix)]
#[allow(unsafe_code)]
pub fn child_processes() -> Option<Vec<u8>> {
    #[cfg(target_os = "linux")]
    const OWN_THREAD: libc::c_int = libc::__WNOTHREAD;
    #[cfg(not(target_os = "linux"))]
    const OWN_THREAD: libc::c_int = 0;

    let mut info = std::mem::MaybeUninit::<libc::siginfo_t>::zeroed();
    let options = libc::WEXITED | libc::WNOHANG | libc::WNOWAIT | OWN_THREAD;
    // SAFETY: `info` is valid for writing. With these options the call neither blocks nor reaps.
    let has_children = unsafe { libc::waitid(libc::P_ALL, 0, info.as_mut_ptr(), options) } == 0;
    has_children.then(|| std::fs::read("/proc/thread-self/children").unwrap_or(vec![0]))
}

/// Windows keeps no list of a process's children.
#[cfg(windows)]
pub fn child_processes() -> Option<Vec<u8>> {
    None
}
