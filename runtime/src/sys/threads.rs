//! Lowering a thread, and starting threads that do not inherit that.

use std::cell::Cell;
use std::io;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{OnceLock, mpsc};
use std::thread::{Builder, JoinHandle};

use super::{PerProcess, priority};

type Request = Box<dyn FnOnce() + Send>;

/// Reaches an ordinary thread that starts others on behalf of lowered ones. A thread inherits the
/// priority of the one that starts it, and on Linux it cannot raise that.
static STARTER: PerProcess<OnceLock<mpsc::Sender<Request>>> = PerProcess::new(OnceLock::new);
static HAS_LOWERED_ANY: AtomicBool = AtomicBool::new(false);

thread_local! {
    static HAS_ASKED_FOR_SLICE: Cell<bool> = const { Cell::new(false) };
}

/// Lowers the calling thread, unless the system refuses.
pub fn lower() {
    // Without a starter, urgent work could end up on a thread that this one has started.
    if STARTER.get().get().is_some() || start_starter().is_ok() {
        HAS_LOWERED_ANY.store(true, Relaxed);
        priority::lower();
    }
}

/// Undoes [`lower`], where the system allows that.
pub fn restore() {
    if priority::is_lowered() {
        priority::restore();
    }
}

fn start_starter() -> io::Result<()> {
    let (sender, requests) = mpsc::channel::<Request>();
    Builder::new().name("frameloop-start".into()).spawn(|| {
        for request in requests {
            request();
        }
    })?;
    // If another thread was first, the sender is dropped and this starter ends.
    _ = STARTER.get().set(sender);
    Ok(())
}

/// Starts a thread of ordinary priority, even from a lowered one.
pub fn spawn(name: &str, main: impl FnOnce() + Send + 'static) -> io::Result<JoinHandle<()>> {
    let builder = Builder::new().name(name.to_owned());
    let Some(starter) = STARTER.get().get().filter(|_| priority::is_lowered()) else {
        return builder.spawn(main);
    };
    let (reply, started) = mpsc::channel();
    _ = starter.send(Box::new(move || _ = reply.send(builder.spawn(main))));
    started.recv().map_err(io::Error::other)?
}

/// Has the calling thread preempt lowered ones as soon as it wakes. In a process that has lowered
/// none, it leaves the thread as it is.
#[inline]
pub fn prepare_to_sleep() {
    if HAS_LOWERED_ANY.load(Relaxed) && !HAS_ASKED_FOR_SLICE.replace(true) {
        priority::shorten_slice();
    }
}
