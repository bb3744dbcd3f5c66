//! The sockets that a signal's handler writes to, in a list that it can walk without a lock.

use std::os::fd::{AsRawFd, RawFd};
use std::os::unix::net::UnixStream;
use std::sync::OnceLock;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicI32, AtomicUsize};
use std::thread;

use parking_lot::Mutex;

const VACANT: RawFd = -1;

/// A link of the list. It is reused but never freed, since a handler may be passing through it.
struct Slot {
    socket: AtomicI32,
    /// Whether a signal has come to this process. A byte cannot say, since a fork shares the socket.
    is_pending: AtomicBool,
    /// How many handlers may have read `socket` and not yet written to it.
    writers: AtomicUsize,
    next: OnceLock<&'static Slot>,
}

pub struct Subscribers {
    first: OnceLock<&'static Slot>,
    /// A signal handler never takes this lock.
    free_list: Mutex<FreeList>,
}

struct FreeList {
    last: Option<&'static Slot>,
    vacant: Vec<&'static Slot>,
}

impl Subscribers {
    pub const fn new() -> Subscribers {
        let free_list = Mutex::new(FreeList { last: None, vacant: Vec::new() });
        Subscribers { first: OnceLock::new(), free_list }
    }

    /// `socket` must be non-blocking.
    pub fn add(&'static self, socket: UnixStream) -> Subscriber {
        let mut free_list = self.free_list.lock();
        let slot = free_list.vacant.pop().unwrap_or_else(|| {
            let end = free_list.last.map_or(&self.first, |last| &last.next);
            let (is_pending, writers, next) = Default::default();
            let slot = Slot { socket: VACANT.into(), is_pending, writers, next };
            *free_list.last.insert(*end.get_or_init(|| Box::leak(Box::new(slot))))
        });
        slot.is_pending.store(false, SeqCst);
        slot.socket.store(socket.as_raw_fd(), SeqCst);
        Subscriber { list: self, slot, _socket: socket }
    }

    /// Writes a byte to each socket, and says whether there was any. It is async-signal-safe.
    #[allow(unsafe_code)]
    pub fn notify(&self) -> bool {
        let mut is_delivered = false;
        for slot in std::iter::successors(self.first.get(), |slot| slot.next.get()) {
            slot.writers.fetch_add(1, SeqCst);
            let socket = slot.socket.load(SeqCst);
            if socket != VACANT {
                slot.is_pending.store(true, SeqCst);
                // SAFETY: the buffer holds one byte, and the socket stays open while `writers`
                // counts us. If the socket is full, its reader has been woken already.
                unsafe { libc::send(socket, [0_u8].as_ptr().cast(), 1, libc::MSG_NOSIGNAL) };
                is_delivered = true;
            }
            slot.writers.fetch_sub(1, SeqCst);
        }
        is_delivered
    }
}

/// Keeps a socket open, and in the list.
pub struct Subscriber {
    list: &'static Subscribers,
    slot: &'static Slot,
    _socket: UnixStream,
}

impl Subscriber {
    /// Whether a signal has come since the last call.
    pub fn take_signal(&self) -> bool {
        self.slot.is_pending.swap(false, SeqCst)
    }
}

impl Drop for Subscriber {
    fn drop(&mut self) {
        self.slot.socket.store(VACANT, SeqCst);
        // The socket must outlive any write in progress, since its number may be reused once it is
        // closed.
        while self.slot.writers.load(SeqCst) != 0 {
            thread::yield_now();
        }
        self.list.free_list.lock().vacant.push(self.slot);
    }
}
