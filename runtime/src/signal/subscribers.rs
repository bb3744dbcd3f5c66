//! The sockets that a signal's handler writes to, in a list that it can walk without a lock.

use std::os::fd::{AsRawFd, RawFd};
use std::os::unix::net::UnixStream;
use std::sync::OnceLock;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicI32, AtomicUsize};
use std::thread;

use parking_lot::Mutex;

const VACANT: RawFd = -1;

/// A link of the list. It is reused but never freed, since a handler may be passing through it.
struct Slot {
    socket: AtomicI32,
    /// How many handlers may have read `socket` and not yet written to it.
    writers: AtomicUsize,
    next: OnceLock<&'static Slot>,
}

pub struct Subscribers {
    first: OnceLock<&'static Slot>,
    /// Never locked by a handler.
    stock: Mutex<Stock>,
}

struct Stock {
    last: Option<&'static Slot>,
    vacant: Vec<&'static Slot>,
}

impl Subscribers {
    pub const fn new() -> Subscribers {
        let stock = Mutex::new(Stock { last: None, vacant: Vec::new() });
        Subscribers { first: OnceLock::new(), stock }
    }

    /// `socket` must be non-blocking.
    pub fn add(&'static self, socket: UnixStream) -> Subscriber {
        let mut stock = self.stock.lock();
        let slot = stock.vacant.pop().unwrap_or_else(|| {
            let end = stock.last.map_or(&self.first, |last| &last.next);
            let slot = Slot { socket: VACANT.into(), writers: 0.into(), next: OnceLock::new() };
            *stock.last.insert(*end.get_or_init(|| Box::leak(Box::new(slot))))
        });
        slot.socket.store(socket.as_raw_fd(), SeqCst);
        Subscriber { list: self, slot, _socket: socket }
    }

    /// Writes a byte to each socket, and says whether there was any. It is async-signal-safe.
    #[allow(unsafe_code)]
    pub fn notify(&self) -> bool {
        let mut is_heard = false;
        for slot in std::iter::successors(self.first.get(), |slot| slot.next.get()) {
            slot.writers.fetch_add(1, SeqCst);
            let socket = slot.socket.load(SeqCst);
            if socket != VACANT {
                // SAFETY: the buffer holds one byte, and the socket stays open while `writers`
                // counts us. If it is full, its reader has a signal to hear already.
                unsafe { libc::send(socket, [0_u8].as_ptr().cast(), 1, libc::MSG_NOSIGNAL) };
                is_heard = true;
            }
            slot.writers.fetch_sub(1, SeqCst);
        }
        is_heard
    }
}

/// Keeps a socket open, and in the list.
pub struct Subscriber {
    list: &'static Subscribers,
    slot: &'static Slot,
    _socket: UnixStream,
}

impl Drop for Subscriber {
    fn drop(&mut self) {
        self.slot.socket.store(VACANT, SeqCst);
        // Once it is closed, the socket's number may come to mean any other file.
        while self.slot.writers.load(SeqCst) != 0 {
            thread::yield_now();
        }
        self.list.stock.lock().vacant.push(self.slot);
    }
}
