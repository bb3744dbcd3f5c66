//! How long the tasks that a request has started have run.
//!
//! Polls that are under way count too, since a request may end on a result that such a poll has sent.

use std::sync::Arc;
use std::time::Duration;

use frameloop::supervision::Place;
use frameloop::time::Instant;
use parking_lot::Mutex;

pub struct RunTimes {
    /// The time on a loop, and the time on the pool.
    totals: Mutex<[Total; 2]>,
    /// The same request's times for a layer further out, which include these.
    outer: Option<Arc<RunTimes>>,
}

/// The run time until `at`, and how many polls have been under way since.
#[derive(Clone, Copy)]
struct Total {
    time: Duration,
    at: Instant,
    polls: u32,
}

impl Total {
    fn until(self, now: Instant) -> Duration {
        self.time + (now - self.at) * self.polls
    }
}

impl RunTimes {
    pub fn within(outer: Option<Arc<RunTimes>>) -> Arc<RunTimes> {
        let total = Total { time: Duration::ZERO, at: Instant::now(), polls: 0 };
        Arc::new(RunTimes { totals: Mutex::new([total; 2]), outer })
    }

    pub fn outer(&self) -> Option<&RunTimes> {
        self.outer.as_deref()
    }

    /// Notes that a poll begins, with a `change` of 1, or ends, with -1.
    pub fn count_poll(&self, place: Place, change: i32) {
        for layer in std::iter::successors(Some(self), |layer| layer.outer()) {
            let total = &mut layer.totals.lock()[usize::from(place == Place::Pool)];
            let (at, polls) = (Instant::now(), total.polls.wrapping_add_signed(change));
            *total = Total { time: total.until(at), at, polls };
        }
    }

    pub fn get(&self) -> [Duration; 2] {
        self.totals.lock().map(|total| total.until(Instant::now()))
    }
}
