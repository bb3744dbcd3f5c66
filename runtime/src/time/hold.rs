//! Making virtual time wait for something real.

use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};

use pin_project_lite::pin_project;

use crate::core::context;
use crate::remote::{OffLoop, Remote, send};

/// Keeps [virtual time](crate::Builder::virtual_time) from jumping while `future` is pending.
///
/// Put it around a wait for a plain thread or for one of tokio's sockets, which would otherwise lose
/// at once to any timer, or for a reply that takes over a second. The hold lasts from the first poll
/// until the future ends or is dropped. Other tasks go on running, and [`advance`](super::advance)
/// still moves the clock. `future` must not depend on a timer of this loop, which would never fire.
///
/// On real time, and outside both a loop and an offloaded future, it changes nothing. It is as cancel
/// safe as `future`.
///
/// ```
/// use std::time::Duration;
///
/// use frameloop::{EventLoop, time};
///
/// let (sender, replies) = async_channel::bounded(1);
/// std::thread::spawn(move || sender.send_blocking(42));
/// let reply = EventLoop::builder().virtual_time().build()?.block_on(async {
///     time::timeout(Duration::from_secs(1), time::hold_clock(replies.recv())).await
/// });
/// assert_eq!(reply, Ok(Ok(42)));
/// # Ok::<(), std::io::Error>(())
/// ```
pub fn hold_clock<F: IntoFuture>(future: F) -> impl Future<Output = F::Output> {
    HoldClock { future: future.into_future(), hold: None }
}

pin_project! {
    struct HoldClock<F> {
        #[pin]
        future: F,
        hold: Option<ClockHold>,
    }
}

impl<F: Future> Future for HoldClock<F> {
    type Output = F::Output;

    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<F::Output> {
        let this = self.project();
        let polled = this.future.poll(cx);
        let to_hold = if polled.is_pending() { own_loop() } else { None };
        if to_hold.as_ref().map(|remote| remote.id()) != this.hold.as_ref().map(|hold| hold.0.id())
        {
            *this.hold = to_hold.map(ClockHold::new);
        }
        polled
    }
}

/// The loop that runs the caller or has offloaded it. Its clock may be paused at any time.
fn own_loop() -> Option<Arc<Remote>> {
    context::try_with(|core| match core {
        Some(core) => Some(core.remote().clone()),
        None => OffLoop::current().map(|it| it.remote.clone()),
    })
}

/// Counts among a loop's clock holds. Both ends are commands, which keep their order on any thread.
struct ClockHold(Arc<Remote>);

impl ClockHold {
    fn new(remote: Arc<Remote>) -> ClockHold {
        send::command(&remote, |core| core.clock_holds().acquire());
        ClockHold(remote)
    }
}

impl Drop for ClockHold {
    fn drop(&mut self) {
        send::command(&self.0, |core| core.clock_holds().release());
    }
}
