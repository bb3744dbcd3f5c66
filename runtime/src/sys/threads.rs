//! Lowering a thread, starting threads that do not inherit that, and waiting for them.

use std::cell::Cell;
use std::io;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex, OnceLock, PoisonError, mpsc};
use std::thread::{Builder, JoinHandle};

use super::{PerProcess, priority};

type Request = Box<dyn FnOnce() + Send>;

/// Reaches an ordinary thread that starts others on behalf of lowered ones. A thread inherits the
/// priority of the one that starts it, and on Linux it cannot raise that.
static STARTER: PerProcess<OnceLock<mpsc::Sender<Request>>> = PerProcess::new(OnceLock::new);
static HAS_LOWERED_ANY: AtomicBool = AtomicBool::new(false);

thread_local! {
    static HAS_LOWERED_ITSELF: Cell<bool> = const { Cell::new(false) };
    static IS_OURS: Cell<bool> = const { Cell::new(false) };
    static HAS_ASKED_FOR_SLICE: Cell<bool> = const { Cell::new(false) };
}

/// Lowers the calling thread, unless the system refuses.
pub fn lower() {
    // Without a starter, urgent work could end up on a thread that this one has started.
    if STARTER.get().get().is_some() || start_starter().is_ok() {
        HAS_LOWERED_ANY.store(true, Relaxed);
        HAS_LOWERED_ITSELF.set(true);
        priority::lower();
    }
}

/// Whether the calling thread has ever been through [`lower`]. Asking takes no system call.
pub fn has_lowered_itself() -> bool {
    HAS_LOWERED_ITSELF.get()
}

/// Whether [`spawn`] started the calling thread, which therefore inherited no lowering.
pub fn is_ours() -> bool {
    IS_OURS.get()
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
pub fn spawn(name: &str, main: impl FnOnce() + Send + 'static) -> io::Result<Thread> {
    let (builder, main) = (Builder::new().name(name.to_owned()), Main::new(main));
    let theirs = main.clone();
    let start = move || {
        builder.spawn(move || {
            IS_OURS.set(true);
            theirs.run();
        })
    };
    let handle = match STARTER.get().get().filter(|_| priority::is_lowered()) {
        None => start()?,
        Some(starter) => {
            let (reply, started) = mpsc::channel();
            _ = starter.send(Box::new(move || _ = reply.send(start())));
            started.recv().map_err(io::Error::other)??
        }
    };
    Ok(Thread { handle, main })
}

/// A thread from [`spawn`]. Dropping this detaches it.
pub struct Thread {
    handle: JoinHandle<()>,
    main: Main,
}

impl Thread {
    /// Waits until the thread's function has ended. A panic in it has been printed, and goes no further.
    ///
    /// On Windows no thread can start or end while another's thread-locals are dropped, as the
    /// caller's may be. So there this does not wait for the thread itself, and it runs a function that
    /// has not started.
    pub fn join(self) {
        if cfg!(windows) { self.main.run() } else { drop(self.handle.join()) }
    }

    pub fn is_finished(&self) -> bool {
        self.handle.is_finished()
    }
}

/// A thread's function. It stays locked while it runs.
#[derive(Clone)]
struct Main(Arc<Mutex<Option<Request>>>);

impl Main {
    fn new(main: impl FnOnce() + Send + 'static) -> Main {
        Main(Arc::new(Mutex::new(Some(Box::new(main)))))
    }

    /// Runs the function, or waits for the thread that is running it.
    fn run(&self) {
        let mut main = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(main) = main.take() {
            _ = catch_unwind(AssertUnwindSafe(main));
        }
    }
}

/// Has the calling thread preempt lowered ones as soon as it wakes. In a process that has lowered
/// none, it leaves the thread as it is.
#[inline]
pub fn prepare_to_sleep() {
    if HAS_LOWERED_ANY.load(Relaxed) && !HAS_ASKED_FOR_SLICE.replace(true) {
        priority::shorten_slice();
    }
}
