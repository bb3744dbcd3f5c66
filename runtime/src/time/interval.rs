//! A stream of evenly spaced ticks.

use std::future::poll_fn;
use std::pin::Pin;
use std::task::{Context, Poll, ready};
use std::time::Duration;

use futures_core::Stream;

use super::{Instant, Sleep, sleep};
use crate::core::context;

/// Ticks every `period`, first one period from now.
///
/// The ticks lie on a fixed grid, so they do not drift. After a delay there is one late tick, and
/// the others that were missed are skipped.
pub fn interval(period: Duration) -> Interval {
    Interval { period, next: sleep(period) }
}

/// The ticks of [`interval()`], each the instant at which it was due. It panics when [`Sleep`] would.
#[derive(Debug)]
pub struct Interval {
    period: Duration,
    next: Sleep,
}

impl Interval {
    /// Waits for the next tick. This is cancel safe: dropping the future loses no tick.
    pub fn tick(&mut self) -> impl Future<Output = Instant> + Send + Sync + Unpin {
        poll_fn(|cx| self.poll_tick(cx))
    }

    /// Moves the grid, so that the next tick is one period from now.
    pub fn reset(&mut self) {
        self.next.reset(Instant::now() + self.period);
    }

    fn poll_tick(&mut self, cx: &mut Context<'_>) -> Poll<Instant> {
        ready!(Pin::new(&mut self.next).poll(cx));
        let due = self.next.deadline();
        // A zero period has no grid, and must not make a virtual clock jump a nanosecond at a time.
        let next = match self.period {
            Duration::ZERO => context::try_with(|core| Some(core?.clock().as_virtual()?.tick())),
            period => Some(due.next_on_grid(period, Instant::now())),
        };
        self.next.reset(next.unwrap_or_else(Instant::now));
        Poll::Ready(due)
    }
}

impl Stream for Interval {
    type Item = Instant;

    fn poll_next(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Option<Instant>> {
        self.poll_tick(cx).map(Some)
    }
}
