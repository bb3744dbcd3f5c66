//! `AbortController` and `AbortSignal`.

use std::fmt;
use std::future::poll_fn;
use std::panic::Location;
use std::task::Poll;
use std::time::Duration;

use crate::core::callbacks::CallbackHandle;
use crate::core::context;
use crate::sched::coop;
use crate::sched::{AbortReason, AbortToken};

/// Aborts whatever was given its signal. Dropping it aborts nothing.
#[derive(Clone, Debug, Default)]
pub struct AbortController {
    signal: AbortSignal,
}

impl AbortController {
    /// A controller that has not aborted.
    pub fn new() -> AbortController {
        AbortController::default()
    }

    /// The signal to hand to tasks and listeners.
    pub fn signal(&self) -> &AbortSignal {
        &self.signal
    }

    /// Aborts with [`AbortReason::Aborted`].
    pub fn abort(&self) {
        self.abort_with(AbortReason::Aborted);
    }

    /// Aborts. The signal and every signal that follows it are marked first. Then, signal by
    /// signal, tasks and listeners are removed and callbacks run, all before this returns. Only
    /// the first abort counts.
    pub fn abort_with(&self, reason: AbortReason) {
        self.signal.0.abort(&reason);
    }
}

/// Tells whether and why something was aborted. The default one never is.
#[derive(Clone, Default)]
pub struct AbortSignal(pub(crate) AbortToken);

impl AbortSignal {
    /// A signal that aborts with [`AbortReason::TimedOut`], in a task, after `delay`.
    ///
    /// Its timer does not keep [`run`](crate::EventLoop::run) going, so a generous limit does not
    /// hold up a program that has finished.
    ///
    /// # Panics
    ///
    /// Outside a loop.
    #[track_caller]
    pub fn timeout(delay: Duration) -> AbortSignal {
        let location = Location::caller();
        let token = |core: &_| AbortToken::timeout(core, delay, location);
        AbortSignal(context::with("AbortSignal::timeout", token))
    }

    /// A signal that aborts as soon as one of `signals` does, for the same reason.
    pub fn any<'a>(signals: impl IntoIterator<Item = &'a AbortSignal>) -> AbortSignal {
        let tokens: Vec<_> = signals.into_iter().map(|signal| &signal.0).collect();
        AbortSignal(AbortToken::any(&tokens))
    }

    /// Why it was aborted, if it was.
    pub fn reason(&self) -> Option<AbortReason> {
        self.0.reason().cloned()
    }

    /// Whether it was aborted.
    pub fn is_aborted(&self) -> bool {
        self.0.reason().is_some()
    }

    /// Calls `f` during the abort. As on the web, it is never called if the abort is past.
    #[track_caller]
    #[doc(alias = "onabort")]
    pub fn on_abort(&self, f: impl FnOnce(&AbortReason) + 'static) -> CallbackHandle {
        match self.is_aborted() {
            true => CallbackHandle::NOTHING,
            false => self.0.add_callback(Location::caller(), f),
        }
    }

    /// Waits for the abort, and gives the reason. It is cancel safe.
    pub fn aborted(&self) -> impl Future<Output = AbortReason> + Unpin + use<> {
        let (signal, mut listener) = (self.clone(), None);
        poll_fn(move |cx| {
            if let Some(reason) = signal.reason() {
                // A wait that has been woken ends even if an earlier branch has spent the budget.
                let has_waited = listener.take().is_some();
                return if has_waited {
                    Poll::Ready(reason)
                } else {
                    coop::poll_ready(cx, || reason)
                };
            }
            let waker = cx.waker().clone();
            listener.replace(signal.0.listen(Location::caller(), move |_| waker.wake()));
            Poll::Pending
        })
    }
}

impl fmt::Debug for AbortSignal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("AbortSignal").field("reason", &self.0.reason()).finish()
    }
}
