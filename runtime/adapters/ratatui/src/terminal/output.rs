//! Writing to the terminal on a thread, so that a terminal that stops reading blocks nothing else.
//!
//! A non-blocking descriptor would not do: Windows has none for a console, and on Unix a frame that
//! was written in parts could have another writer's bytes inside an escape sequence.

use std::sync::Arc;
use std::task::{Context, Poll, Waker};
use std::time::Duration;
use std::{io, mem, thread};

use parking_lot::{Condvar, Mutex, MutexGuard};

use crate::sys::{self, Device};

/// With more bytes than this unwritten, frames are skipped. Small frames may queue, so that none is
/// lost merely because the thread has not been scheduled yet.
const BACKLOG_LIMIT: usize = 4096;

#[derive(Clone)]
pub struct Output(Arc<Shared>);

#[derive(Default)]
struct Shared {
    queue: Mutex<Queue>,
    changed: Condvar,
}

#[derive(Default)]
struct Queue {
    waiting: Vec<u8>,
    /// The bytes that wait, and those of the write in progress.
    unwritten: usize,
    error: Option<io::Error>,
    flushers: Vec<Waker>,
    is_stopped: bool,
}

impl Output {
    pub fn start(device: Arc<Device>) -> io::Result<Output> {
        let output = Output(Arc::default());
        let shared = output.0.clone();
        thread::Builder::new().name("frameloop-tty".into()).spawn(move || shared.serve(&device))?;
        Ok(output)
    }

    pub fn write(&self, bytes: &[u8]) {
        if !bytes.is_empty() {
            let mut queue = self.0.queue.lock();
            queue.waiting.extend_from_slice(bytes);
            queue.unwritten += bytes.len();
            self.0.changed.notify_all();
        }
    }

    pub fn is_behind(&self) -> bool {
        self.0.queue.lock().unwritten > BACKLOG_LIMIT
    }

    pub fn take_error(&self) -> Option<io::Error> {
        self.0.queue.lock().error.take()
    }

    /// Ready once every write has ended, in success or not.
    pub fn poll_flush(&self, cx: &mut Context<'_>) -> Poll<()> {
        let mut queue = self.0.queue.lock();
        if queue.unwritten == 0 {
            return Poll::Ready(());
        }
        if !queue.flushers.iter().any(|flusher| flusher.will_wake(cx.waker())) {
            queue.flushers.push(cx.waker().clone());
        }
        Poll::Pending
    }

    /// Blocks until every write has ended. Returns false if `limit` passes first.
    pub fn flush(&self, limit: Duration) -> bool {
        let mut queue = self.0.queue.lock();
        self.0.changed.wait_while_for(&mut queue, |queue| queue.unwritten > 0, limit);
        queue.unwritten == 0
    }

    /// Lets the thread end once it has nothing to write.
    pub fn stop(&self) {
        self.0.queue.lock().is_stopped = true;
        self.0.changed.notify_all();
    }
}

impl Shared {
    fn serve(&self, device: &Device) {
        sys::block_all_signals();
        let mut queue = self.queue.lock();
        loop {
            self.changed.wait_while(&mut queue, |queue| queue.unwritten == 0 && !queue.is_stopped);
            let bytes = mem::take(&mut queue.waiting);
            if bytes.is_empty() {
                return;
            }
            if let Err(error) = MutexGuard::unlocked(&mut queue, || device.write_all(&bytes)) {
                queue.error = Some(error);
            }
            queue.unwritten -= bytes.len();
            self.changed.notify_all();
            let flushers = mem::take(&mut queue.flushers);
            MutexGuard::unlocked(&mut queue, || {
                for flusher in flushers {
                    flusher.wake();
                }
            });
        }
    }
}
