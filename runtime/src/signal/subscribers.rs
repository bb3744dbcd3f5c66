//! The sockets that a signal's handler writes to, in a list that it can walk without a lock.

use std::os::fd::{AsRawFd, RawFd};
use std::os::unix::net::UnixStream;
use std::sync::OnceLock;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicI32, AtomicUsize};
use std::thread;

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
}

impl Subscribers {
    pub const fn new() -> Subscribers {
        Subscribers { first: OnceLock::new() }
    }

    /// Puts `socket`, which must be non-blocking, in the first vacant slot.
    pub fn add(&self, socket: UnixStream) -> Subscriber {
        let vacant = || Slot { socket: VACANT.into(), writers: 0.into(), next: OnceLock::new() };
        let mut link = &self.first;
        loop {
            let slot = *link.get_or_init(|| Box::leak(Box::new(vacant())));
            if slot.socket.compare_exchange(VACANT, socket.as_raw_fd(), SeqCst, SeqCst).is_ok() {
                return Subscriber { slot, _socket: socket };
            }
            link = &slot.next;
        }
    }

    /// Writes a byte to each socket, and says whether there was any. It is async-signal-safe.
    #[allow(unsafe_code)]
    pub fn notify(&self) -> bool {
        let mut is_delivered = false;
        for slot in std::iter::successors(self.first.get(), |slot| slot.next.get()) {
            slot.writers.fetch_add(1, SeqCst);
            let socket = slot.socket.load(SeqCst);
            if socket != VACANT {
                // SAFETY: the buffer holds one byte, and the socket stays open while `writers`
                // counts us. If the socket is full, its reader has a signal pending already.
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
    slot: &'static Slot,
    _socket: UnixStream,
}

impl Drop for Subscriber {
    fn drop(&mut self) {
        self.slot.socket.store(VACANT, SeqCst);
        // The socket must outlive any write in progress, since its number may be reused once it is
        // closed.
        while self.slot.writers.load(SeqCst) != 0 {
            thread::yield_now();
        }
    }
}
