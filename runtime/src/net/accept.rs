//! Accepting connections through a shortage of descriptors, and past those that failed.

use std::future::poll_fn;
use std::io;
use std::time::Duration;

use crate::core::waiting::{Direction, Source};
use crate::ground::sys::{self, Resource};
use crate::time::sleep;

/// How long to wait before trying again, where no event will say when to.
pub(super) const RETRY_PAUSE: Duration = Duration::from_millis(10);

pub(super) async fn accept<L: Resource, T>(
    listener: &Source<L>,
    accept: fn(&L) -> io::Result<T>,
) -> io::Result<T> {
    loop {
        match poll_fn(|cx| listener.poll_io(cx, Direction::Read, accept)).await {
            // The connection stays in the backlog, and the pause lets handlers close theirs.
            Err(error) if sys::is_resource_shortage(&error) => {
                tracing::warn!(target: "frameloop", %error, "cannot accept for now");
                sleep(RETRY_PAUSE).await;
            }
            Err(error) if sys::is_lost_connection(&*listener.get(), &error) => {}
            result => return result,
        }
    }
}
