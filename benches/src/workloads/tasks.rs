//! Spawning, switching and round trips.
//!
//! The `instructions` program includes this file too, so it imports nothing from the crate.

use futures_channel::mpsc;
use futures_lite::StreamExt;
use futures_lite::future::yield_now;

/// All that these workloads need from a runtime.
pub trait Spawner {
    /// Starts a task and returns its join handle.
    fn start<F: Future + 'static>(&self, future: F) -> impl Future<Output = F::Output>;
}

pub async fn spawn(spawner: &impl Spawner, tasks: u64) {
    let handles: Vec<_> = (0..tasks).map(|task| spawner.start(async move { task })).collect();
    for (task, handle) in (0..).zip(handles) {
        assert_eq!(handle.await, task);
    }
}

pub async fn switches(spawner: &impl Spawner, tasks: u64, yields: u64) {
    join((0..tasks).map(|_| spawner.start(switch(yields))).collect()).await
}

pub async fn switch(yields: u64) {
    for _ in 0..yields {
        yield_now().await;
    }
}

pub async fn round_trips(spawner: &impl Spawner, trips: u64) {
    let (ping, mut pings) = mpsc::unbounded();
    let (pong, mut pongs) = mpsc::unbounded();
    let responder = spawner.start(async move {
        while let Some(number) = pings.next().await {
            pong.unbounded_send(number).expect("the other task listens");
        }
    });
    let initiator = spawner.start(async move {
        for number in 0..trips {
            ping.unbounded_send(number).expect("the other task listens");
            assert_eq!(pongs.next().await, Some(number));
        }
    });
    initiator.await;
    responder.await;
}

pub async fn join(handles: Vec<impl Future<Output = ()>>) {
    for handle in handles {
        handle.await;
    }
}
