//! Making virtual time wait for something real.

use std::panic::Location;
use std::pin::Pin;
use std::task::{Context, Poll};

use pin_project_lite::pin_project;

use crate::core::callbacks::{Key, Registry};
use crate::core::keep_alive::Hold;
use crate::core::{Core, Local, context};
use crate::remote::send;
use crate::task::LoopId;

/// Keeps [virtual time](crate::Builder::virtual_time) from jumping while `future` is pending.
///
/// Put it around a wait for a plain thread or for one of tokio's sockets, which would otherwise lose
/// at once to any timer, or for a reply that takes over a second. The hold lasts from the first poll until the future ends or is dropped. Other
/// tasks go on running, and [`advance`](super::advance) still moves the clock. `future` must not
/// depend on a timer of this loop, which would never fire.
///
/// On real time, and outside a loop, it changes nothing. It is as cancel safe as `future`.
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
#[track_caller]
pub fn hold_clock<F: IntoFuture>(future: F) -> impl Future<Output = F::Output> {
    HoldClock { future: future.into_future(), hold: None, location: Location::caller() }
}

pin_project! {
    struct HoldClock<F> {
        #[pin]
        future: F,
        hold: Option<ClockHold>,
        location: &'static Location<'static>,
    }
}

impl<F: Future> Future for HoldClock<F> {
    type Output = F::Output;

    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<F::Output> {
        let this = self.project();
        let polled = this.future.poll(cx);
        context::try_with(|core| {
            let to_hold =
                core.filter(|core| polled.is_pending() && core.clock().as_virtual().is_some());
            if to_hold.map(Core::id) != this.hold.as_ref().map(|hold| hold.owner) {
                *this.hold = to_hold.map(|core| ClockHold::new(core, this.location));
            }
        });
        polled
    }
}

/// The key of a hold in a loop's `ClockHolds`. Unlike a `Hold`, it may be dropped on any thread.
struct ClockHold {
    owner: LoopId,
    key: Key,
}

impl ClockHold {
    fn new(core: &Core, location: &'static Location<'static>) -> ClockHold {
        let hold = core.clock_holds().hold(("`hold_clock`", None));
        let key = core.local::<ClockHolds>().0.insert(location, hold);
        ClockHold { owner: core.id(), key }
    }
}

impl Drop for ClockHold {
    fn drop(&mut self) {
        let key = self.key;
        send::now_or_soon(self.owner, move |core| drop(core.local::<ClockHolds>().0.remove(key)));
    }
}

struct ClockHolds(Registry<Hold>);

impl Local for ClockHolds {
    fn new(_: &Core) -> Self {
        ClockHolds(Registry::default())
    }
}
