//! The sockets that a signal's handler writes to, in a list that it can walk without a lock.

use std::os::fd::{AsRawFd, RawFd};
use std::os::unix::net::UnixStream;
use std::sync::OnceLock;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicI32, AtomicUsize};
use std::{process, thread};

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
            let slot = Slot { socket: VACANT.into(), writers: 0.into(), next: OnceLock::new() };
            *free_list.last.insert(*end.get_or_init(|| Box::leak(Box::new(slot))))
        });
        slot.socket.store(socket.as_raw_fd(), SeqCst);
        Subscriber { list: self, slot, _socket: socket }
    }

    /// Writes the process's id to each socket, and says whether there was any. It is async-signal-safe.
    #[allow(unsafe_code)]
    pub fn notify(&self) -> bool {
        let (id, mut is_delivered) = (process::id().to_ne_bytes(), false);
        for slot in std::iter::successors(self.first.get(), |slot| slot.next.get()) {
            slot.writers.fetch_add(1, SeqCst);
            let socket = slot.socket.load(SeqCst);
            if socket != VACANT {
                // SAFETY: the buffer has that length, and the socket stays open while `writers`
                // counts us. If the socket is full, its reader has a signal pending already.
                unsafe { libc::send(socket, id.as_ptr().cast(), id.len(), libc::MSG_NOSIGNAL) };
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
