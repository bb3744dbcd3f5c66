//! `Date` and `performance` on the loop's clock, so that they follow virtual time.

use std::time::{Duration, SystemTime};

use boa_engine::context::time::{Clock, JsInstant};
use frameloop::time::Instant;

pub struct LoopClock {
    origin: Instant,
    origin_since_epoch: Duration,
}

impl LoopClock {
    pub fn start() -> LoopClock {
        let origin_since_epoch = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default();
        LoopClock { origin: Instant::now(), origin_since_epoch }
    }
}

impl Clock for LoopClock {
    fn now(&self) -> JsInstant {
        let elapsed = self.origin.elapsed();
        JsInstant::new(elapsed.as_secs(), elapsed.subsec_nanos())
    }

    fn system_time_millis(&self) -> i64 {
        (self.origin_since_epoch + self.origin.elapsed()).as_millis() as i64
    }
}
