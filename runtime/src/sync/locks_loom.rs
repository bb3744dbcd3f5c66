//! loom's check of the locks between threads, over every interleaving and memory ordering.
//!
//! loom's own cell fails the test if two threads reach it without one having synchronised with the
//! other, and a lost wake shows as a deadlock.

use std::pin::pin;
use std::sync::Arc;
use std::task::{Context, Poll, Wake, Waker};

use loom::cell::Cell;
use loom::sync::Notify;
use loom::thread;

use super::{Mutex, Semaphore};

struct Alarm(Notify);

impl Wake for Alarm {
    fn wake(self: Arc<Self>) {
        self.0.notify();
    }
}

fn block_on<F: Future>(future: F) -> F::Output {
    let (alarm, mut future) = (Arc::new(Alarm(Notify::new())), pin!(future));
    loop {
        match future.as_mut().poll(&mut Context::from_waker(&alarm.clone().into())) {
            Poll::Ready(output) => return output,
            Poll::Pending => alarm.0.wait(),
        }
    }
}

/// Runs the first of `threads` here and the others beside it, and returns what they shared.
fn race<T: 'static>(shared: T, threads: &[fn(&T)]) -> Arc<T> {
    let shared = Arc::new(shared);
    let start = |&run: &fn(&T)| {
        let shared = shared.clone();
        thread::spawn(move || run(&shared))
    };
    let others: Vec<_> = threads[1..].iter().map(start).collect();
    threads[0](&shared);
    for thread in others {
        thread.join().unwrap();
    }
    shared
}

fn check(model: fn()) {
    let mut builder = loom::model::Builder::new();
    builder.preemption_bound = Some(2);
    builder.check(model);
}

fn count(mutex: &Mutex<Cell<u32>>) {
    let guard = block_on(mutex.lock());
    guard.set(guard.get() + 1);
}

#[test]
fn three_threads_each_have_the_value_to_themselves() {
    check(|| {
        let mutex = race(Mutex::new(Cell::new(0)), &[count, count, count]);
        assert_eq!(mutex.try_lock().unwrap().get(), 3);
    });
}

#[test]
fn a_waiter_that_leaves_as_it_is_served_passes_the_lock_on() {
    check(|| {
        let give_up = |mutex: &Mutex<_>| {
            drop(pin!(mutex.lock()).poll(&mut Context::from_waker(Waker::noop())))
        };
        let mutex = race(Mutex::new(Cell::new(0)), &[count, give_up, count]);
        assert_eq!(mutex.try_lock().unwrap().get(), 2);
    });
}

#[test]
fn no_permit_is_lost_or_made_up() {
    check(|| {
        let hold = |semaphore: &Semaphore| drop(block_on(semaphore.acquire()));
        let use_up = |semaphore: &Semaphore| block_on(semaphore.acquire()).forget();
        let semaphore =
            race(Semaphore::new(1), &[hold, use_up, |semaphore| semaphore.add_permits(1)]);
        assert_eq!(semaphore.available_permits(), 1);
    });
}
