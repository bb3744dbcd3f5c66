//! Accepts connections, and retries after a shortage of descriptors or a connection that failed.

use std::io;
use std::task::{Context, Poll, ready};
use std::time::Duration;

use crate::core::context;
use crate::reactor::{Direction, Source, TimerClass, alarms};
use crate::sched::current;
use crate::sys::{self, Resource};

/// How long to wait before a retry, when no event will signal that one could succeed.
pub(super) const RETRY_PAUSE: Duration = Duration::from_millis(10);

pub(super) fn poll_accept<L: Resource, T>(
    listener: &Source<L>,
    cx: &Context<'_>,
    accept: fn(&L) -> io::Result<T>,
) -> Poll<io::Result<T>> {
    loop {
        match ready!(listener.poll_io(cx, Direction::Read, accept)) {
            // The connection stays in the backlog, and the pause lets handlers close theirs.
            Err(error) if sys::is_resource_shortage(&error) => {
                tracing::warn!(target: "frameloop", %error, "cannot accept for now");
                return retry_later(cx);
            }
            Err(error) if sys::is_lost_connection(&*listener.get(), &error) => {}
            result => return Poll::Ready(result),
        }
    }
}

pub(super) fn retry_later<T>(cx: &Context<'_>) -> Poll<T> {
    context::current(|core| {
        let class = TimerClass::exact(current::priority(core));
        core.arm(core.clock().now() + RETRY_PAUSE, class, alarms::waking(core, cx.waker()));
    });
    Poll::Pending
}
