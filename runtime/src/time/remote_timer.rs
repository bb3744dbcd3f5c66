//! A timer of a loop's that is set from another thread.

use std::panic::{RefUnwindSafe, UnwindSafe};
use std::sync::Arc;
use std::task::{Poll, Wake, Waker};

use parking_lot::Mutex;

use super::Instant;
use crate::reactor::{Alarm, TimerClass, TimerId};
use crate::remote::{OffLoop, Remote, send};

/// Dropping it cancels the timer.
pub struct RemoteTimer(Arc<Shared>);

// No user code runs under its locks, and `Sleep` must keep these traits.
impl UnwindSafe for RemoteTimer {}
impl RefUnwindSafe for RemoteTimer {}

struct Shared {
    remote: Arc<Remote>,
    /// Only the loop's thread uses this.
    timer: Mutex<Option<TimerId>>,
    /// `None` once the timer has fired.
    waker: Mutex<Option<Waker>>,
}

impl RemoteTimer {
    pub fn arm(context: &OffLoop, deadline: Instant, waker: &Waker) -> RemoteTimer {
        let (remote, class) = (context.remote.clone(), TimerClass::exact(context.priority));
        let shared =
            Arc::new(Shared { remote, timer: None.into(), waker: Some(waker.clone()).into() });
        let theirs = shared.clone();
        send::command(&shared.remote, move |core| {
            let alarm = Alarm::Waker { waker: theirs.clone().into(), keeps_alive: false };
            *theirs.timer.lock() = Some(core.arm(deadline, class, alarm));
        });
        RemoteTimer(shared)
    }

    pub fn poll(&self, waker: &Waker) -> Poll<()> {
        let mut waker = waker.clone();
        let has_fired =
            self.0.waker.lock().as_mut().map(|old| std::mem::swap(old, &mut waker)).is_none();
        if has_fired { Poll::Ready(()) } else { Poll::Pending }
    }

    /// Cancels the timer, and wakes whoever waits for it.
    pub fn cancel_and_wake(self) {
        let waker = self.0.waker.lock().clone();
        if let Some(waker) = waker {
            waker.wake();
        }
    }
}

impl Wake for Shared {
    fn wake(self: Arc<Self>) {
        let waker = self.waker.lock().take();
        if let Some(waker) = waker {
            waker.wake();
        }
    }
}

impl Drop for RemoteTimer {
    fn drop(&mut self) {
        let waker = self.0.waker.lock().take();
        if waker.is_some() {
            let shared = self.0.clone();
            send::command(&self.0.remote, move |core| {
                let timer = shared.timer.lock().take();
                drop(timer.map(|timer| core.timers().disarm(timer)));
            });
        }
    }
}
