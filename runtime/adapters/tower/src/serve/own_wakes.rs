//! Sparing a branch of a task the polls that are meant for its other branches.

use std::future::poll_fn;
use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Release};
use std::task::{Context, Poll, Wake, Waker};

struct Branch {
    is_woken: AtomicBool,
    task: Waker,
}

impl Wake for Branch {
    fn wake(self: Arc<Self>) {
        self.is_woken.store(true, Release);
        self.task.wake_by_ref();
    }
}

/// Polls `future` only after it has asked for that. It must stay in the task that first polls it.
pub async fn only_when_woken<F: Future>(future: F) -> F::Output {
    let task = poll_fn(|cx| Poll::Ready(cx.waker().clone())).await;
    let branch = Arc::new(Branch { is_woken: true.into(), task });
    let (mut future, waker) = (pin!(future), Waker::from(branch.clone()));
    poll_fn(|_| {
        // The load spares most polls the cost of a swap.
        if branch.is_woken.load(Acquire) && branch.is_woken.swap(false, AcqRel) {
            return future.as_mut().poll(&mut Context::from_waker(&waker));
        }
        Poll::Pending
    })
    .await
}
