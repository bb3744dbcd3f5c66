//! A loop on the OS clock, for tests of real sockets and threads.

use std::time::Duration;

use frameloop::{Builder, time};
use futures_lite::future;

/// Turns a hang into a failure. No test that passes comes near it.
pub const PATIENCE: Duration = Duration::from_secs(60);

/// A builder whose loop fails the test if anything reaches its error hook.
pub fn builder() -> Builder {
    frameloop_tests::support::strict_real_builder()
}

/// Runs `test` on a new loop.
pub fn run<T>(test: impl Future<Output = T>) -> T {
    builder().build().unwrap().block_on(unless_stuck(test))
}

/// The timer is polled first, so that its wake cannot stand in for one that was lost.
pub async fn unless_stuck<T>(test: impl Future<Output = T>) -> T {
    let give_up = async {
        time::sleep(PATIENCE).await;
        panic!("the test is stuck");
    };
    future::or(give_up, test).await
}

/// Bytes in which any loss, repeat or swap shows.
pub fn pattern(length: usize) -> Vec<u8> {
    (0_u32..).flat_map(u32::to_le_bytes).take(length).collect()
}
