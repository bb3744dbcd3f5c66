//! The cost of running closures sent from another thread.

use std::cell::Cell;
use std::thread;

use futures_channel::{mpsc, oneshot};
use futures_lite::StreamExt;
use serde::{Deserialize, Serialize};

use super::time_batches;
use crate::runtimes::{Remote, Runtime};

/// Closures in one burst.
pub const BURST: u64 = 500_000;

thread_local! {
    /// How many closures of this burst have run, and who waits for the last. The closures find it
    /// here, because sharing it through an `Arc` would add contention of the benchmark's own.
    static RAN: Cell<u64> = const { Cell::new(0) };
    static FINISHED: Cell<Option<oneshot::Sender<()>>> = const { Cell::new(None) };
}

/// A closure that carries a word of data, as a real one would.
fn work(number: u64) -> impl FnOnce() + Send {
    move || {
        std::hint::black_box(number);
        RAN.set(RAN.get() + 1);
        if RAN.get() == BURST {
            FINISHED
                .take()
                .and_then(|finished| finished.send(()).ok())
                .expect("a burst is awaited");
        }
    }
}

/// Runs `send` on a new thread, and waits until all that it sent has run on this one.
async fn burst(send: impl FnOnce() + Send + 'static) {
    let (finished, all_ran) = oneshot::channel();
    RAN.set(0);
    FINISHED.set(Some(finished));
    let sender = thread::spawn(send);
    all_ran.await.expect("the last closure reports");
    sender.join().expect("the sender finishes");
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Form {
    Closure,
    /// With a join handle, which is dropped.
    Future,
}

/// Nanoseconds a closure, each posted as a task of its own.
pub fn post<R: Remote>(runtime: &R, form: Form, bursts: u64) -> f64 {
    runtime.serve_posts(time_batches(bursts, BURST, async || {
        let poster = runtime.poster();
        let post = move |number| match form {
            Form::Closure => R::post(&poster, work(number)),
            Form::Future => R::spawn_remotely(&poster, work(number)),
        };
        burst(move || (0..BURST).for_each(post)).await;
    }))
}

/// Nanoseconds a closure, all sent over a channel to one task that calls them.
pub fn channel(runtime: &impl Runtime, bursts: u64) -> f64 {
    runtime.block_on(time_batches(bursts, BURST, async || {
        let (sender, receiver) = mpsc::unbounded::<Box<dyn FnOnce() + Send>>();
        let caller = runtime.spawn(receiver.for_each(|work| work()));
        let send = move |number| sender.unbounded_send(Box::new(work(number))).expect("it is open");
        burst(move || (0..BURST).for_each(send)).await;
        caller.await;
    }))
}
