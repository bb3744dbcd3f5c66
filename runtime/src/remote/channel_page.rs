//! The part of crossbeam's unbounded channel that the inbox uses, in far less code. A page has no
//! threads that could contend for it.

use std::collections::VecDeque;
use std::sync::Arc;

use crate::util::sync::Mutex;

/// This is `None` once the receiver is gone.
type Queue<T> = Arc<Mutex<Option<VecDeque<T>>>>;

pub struct Sender<T>(Queue<T>);
pub struct Receiver<T>(Queue<T>);
pub struct SendError<T>(pub T);

pub fn unbounded<T>() -> (Sender<T>, Receiver<T>) {
    let queue = Arc::new(Mutex::new(Some(VecDeque::new())));
    (Sender(queue.clone()), Receiver(queue))
}

impl<T> Sender<T> {
    pub fn is_empty(&self) -> bool {
        self.0.lock().as_ref().is_none_or(VecDeque::is_empty)
    }

    pub fn send(&self, value: T) -> Result<(), SendError<T>> {
        let Some(queue) = &mut *self.0.lock() else { return Err(SendError(value)) };
        queue.push_back(value);
        Ok(())
    }
}

impl<T> Receiver<T> {
    pub fn len(&self) -> usize {
        self.0.lock().as_ref().map_or(0, VecDeque::len)
    }

    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    pub fn try_recv(&self) -> Result<T, ()> {
        self.0.lock().as_mut().and_then(VecDeque::pop_front).ok_or(())
    }

    pub fn try_iter(&self) -> impl Iterator<Item = T> {
        std::iter::from_fn(|| self.try_recv().ok())
    }
}

impl<T> Drop for Receiver<T> {
    fn drop(&mut self) {
        // The values are dropped only once the queue is unlocked.
        let _left = self.0.lock().take();
    }
}
