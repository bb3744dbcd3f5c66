//! Reading the terminal's events, in a way that can be stopped for another program.

use std::cell::RefCell;
use std::rc::Rc;
use std::sync::Arc;
use std::task::{Context, Poll, Wake, Waker};

use crossterm::event::EventStream;
use frameloop::scheduler::TaskBuilder;
use frameloop::time::Instant;
use frameloop::{AbortOnDrop, Priority};
use futures_lite::StreamExt;
use futures_lite::future::poll_fn;
use parking_lot::Mutex;

use crate::screen::Listener;

/// Reads until it is dropped.
pub struct Keyboard {
    events: Rc<RefCell<Option<EventStream>>>,
    _task: AbortOnDrop<()>,
}

impl Keyboard {
    pub fn listen(listener: Listener) -> Keyboard {
        let events = Rc::new(RefCell::new(Some(EventStream::new())));
        let task = TaskBuilder::new().name("terminal input").priority(Priority::Input);
        Keyboard { _task: task.spawn(forward(events.clone(), listener)).abort_on_drop(), events }
    }
}

impl Drop for Keyboard {
    /// The task is dropped only later, by when the stream could have taken another program's key.
    fn drop(&mut self) {
        self.events.take();
    }
}

async fn forward(events: Rc<RefCell<Option<EventStream>>>, listener: Listener) {
    let task = poll_fn(|cx| Poll::Ready(cx.waker().clone())).await;
    let stamp = Arc::new(Stamp { task, time: Mutex::new(None) });
    let waker = Waker::from(stamp.clone());
    let next = |_: &mut Context<'_>| match &mut *events.borrow_mut() {
        Some(events) => events.poll_next(&mut Context::from_waker(&waker)),
        None => Poll::Ready(None),
    };
    while let Some(event) = poll_fn(next).await {
        let time = stamp.time.lock().take();
        listener(event, time.unwrap_or_else(Instant::now));
        frameloop::yield_now().await;
    }
}

/// crossterm's thread wakes this as soon as it has read an event.
struct Stamp {
    task: Waker,
    time: Mutex<Option<Instant>>,
}

impl Wake for Stamp {
    fn wake(self: Arc<Self>) {
        self.time.lock().replace(Instant::now());
        self.task.wake_by_ref();
    }
}
