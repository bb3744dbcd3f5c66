//! Accepts connections, and retries after a shortage of descriptors or a connection that failed.

use std::io;
use std::task::{Context, Poll, ready};

use crate::reactor::{Direction, Source, retry_later};
use crate::sys::{self, Resource};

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
