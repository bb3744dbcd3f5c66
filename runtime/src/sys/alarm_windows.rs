//! Ends a wait through a high-resolution timer, because Windows rounds a timeout to about 15 ms.
//!
//! A completion port cannot wait for a timer, so one of the system's wait threads wakes the port.
#![allow(unsafe_code)]

use std::ffi::c_void;
use std::io;
use std::os::windows::io::{AsRawHandle, FromRawHandle, OwnedHandle};
use std::ptr::{null, null_mut};
use std::sync::Arc;
use std::time::Duration;

use mio::{Registry, Token, Waker};
use windows_sys::Win32::Foundation::{HANDLE, INVALID_HANDLE_VALUE};
use windows_sys::Win32::System::Power::{
    DEVICE_NOTIFY_SUBSCRIBE_PARAMETERS, PowerRegisterSuspendResumeNotification,
    PowerUnregisterSuspendResumeNotification,
};
use windows_sys::Win32::System::Threading::{
    CREATE_WAITABLE_TIMER_HIGH_RESOLUTION, CancelWaitableTimer, CreateWaitableTimerExW, INFINITE,
    RegisterWaitForSingleObject, SetWaitableTimer, TIMER_ALL_ACCESS, UnregisterWaitEx,
    WT_EXECUTEINWAITTHREAD,
};
use windows_sys::Win32::UI::WindowsAndMessaging::DEVICE_NOTIFY_CALLBACK;

use crate::util::instant::Instant;

pub struct WaitTimer {
    timer: OwnedHandle,
    wait: HANDLE,
    /// The registration for resumes from suspension, or null if the system refused it. A timer
    /// leaves out suspended time and the clock counts it, so the loop must wake on resuming.
    resumes: *mut c_void,
    /// The callbacks' context.
    _waker: Arc<Waker>,
}

// SAFETY: the two handles may be used on any thread.
unsafe impl Send for WaitTimer {}

impl WaitTimer {
    pub fn new(_: &Registry, _: Token, waker: &Arc<Waker>) -> io::Result<WaitTimer> {
        // Windows has only low-resolution timers before Windows 10 version 1803.
        let timer = create(CREATE_WAITABLE_TIMER_HIGH_RESOLUTION).or_else(|_| create(0))?;
        let (context, mut wait, mut resumes) =
            (Arc::as_ptr(waker).cast_mut().cast(), null_mut(), null_mut());
        let mut recipient =
            DEVICE_NOTIFY_SUBSCRIBE_PARAMETERS { Callback: Some(on_power), Context: context };
        // SAFETY: the timer and the waker outlive both registrations, which `drop` ends.
        unsafe {
            let (timer, flags) = (timer.as_raw_handle(), WT_EXECUTEINWAITTHREAD);
            check(RegisterWaitForSingleObject(
                &mut wait,
                timer,
                Some(on_timer),
                context,
                INFINITE,
                flags,
            ))?;
            PowerRegisterSuspendResumeNotification(
                DEVICE_NOTIFY_CALLBACK,
                (&raw mut recipient).cast(),
                &mut resumes,
            );
        }
        Ok(WaitTimer { timer, wait, resumes, _waker: waker.clone() })
    }

    /// Makes the next wait end at `deadline`, and returns the timeout to give that wait.
    ///
    /// The timer is always set afresh, since it may have fired early by our clock, or been suspended.
    pub fn set(&mut self, deadline: Instant) -> io::Result<Option<Duration>> {
        let (left, timer) = (deadline - Instant::real_now(), self.timer.as_raw_handle());
        if left.is_zero() {
            return Ok(Some(left));
        }
        // A negative due time is relative, in units of 100 ns.
        let due = -i64::try_from(left.as_nanos().div_ceil(100)).unwrap_or(i64::MAX);
        // SAFETY: the timer is open, and is given no routine.
        check(unsafe {
            match deadline.unless_never() {
                Some(_) => SetWaitableTimer(timer, &due, 0, None, null(), 0),
                None => CancelWaitableTimer(timer),
            }
        })?;
        Ok(None)
    }
}

impl Drop for WaitTimer {
    fn drop(&mut self) {
        // SAFETY: both are registered, and each call returns only once its callback is not running.
        unsafe {
            UnregisterWaitEx(self.wait, INVALID_HANDLE_VALUE);
            if !self.resumes.is_null() {
                PowerUnregisterSuspendResumeNotification(self.resumes as _);
            }
        }
    }
}

fn create(flags: u32) -> io::Result<OwnedHandle> {
    // SAFETY: it takes no attributes and no name, and a handle that it returns is ours.
    unsafe {
        let timer = CreateWaitableTimerExW(null(), null(), flags, TIMER_ALL_ACCESS);
        check((!timer.is_null()).into()).map(|()| OwnedHandle::from_raw_handle(timer))
    }
}

fn check(succeeded: i32) -> io::Result<()> {
    if succeeded == 0 { Err(io::Error::last_os_error()) } else { Ok(()) }
}

unsafe extern "system" fn on_timer(waker: *mut c_void, _: bool) {
    // SAFETY: this is the context that `new` registered.
    let _ = unsafe { &*waker.cast::<Waker>() }.wake();
}

unsafe extern "system" fn on_power(waker: *const c_void, _: u32, _: *const c_void) -> u32 {
    // SAFETY: this is the context that `new` registered.
    unsafe { on_timer(waker.cast_mut(), true) };
    0
}
