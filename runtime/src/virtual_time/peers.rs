//! The sockets and child processes whose replies virtual time waits for.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};
use std::net::SocketAddr;

use mio::Token;

use super::LONGEST_WAIT;
use crate::core::{Core, Local};
use crate::sys;
use crate::util::instant::Instant;

/// A peer that lets this many waits in a row run out is not waited for until it sends again.
const MOST_MISSES: u8 = 2;

/// The same, if the loop has sent it something since. A retry often gets a reply, but a heartbeat
/// may never get one.
const MOST_MISSED_REQUESTS: u8 = 10;

/// What is at the two ends of a source.
#[derive(Clone, Copy, Default)]
pub struct Ends {
    pub near: Option<Address>,
    pub far: Option<Address>,
    /// A passive source, such as a listener, is owed no reply until it has sent something or is
    /// awaited under a timeout.
    pub is_passive: bool,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Address {
    /// A TCP port of this machine.
    Port(u16),
    /// One end of a socket pair.
    #[cfg(unix)]
    Paired(u32),
}

impl Ends {
    pub const PASSIVE: Ends = Ends { near: None, far: None, is_passive: true };

    /// The two sides of a new socket pair.
    #[cfg(unix)]
    pub fn pair() -> [Ends; 2] {
        use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

        static NEXT: AtomicU32 = AtomicU32::new(0);
        let [a, b] = [(); 2].map(|()| Some(Address::Paired(NEXT.fetch_add(1, Relaxed))));
        [(a, b), (b, a)].map(|(near, far)| Ends { near, far, is_passive: false })
    }

    pub fn of_tcp(near: Option<SocketAddr>, far: Option<SocketAddr>) -> Ends {
        let is_local = |far: &SocketAddr| {
            far.ip().is_loopback() || near.is_some_and(|near| near.ip() == far.ip())
        };
        let [near, far] =
            [near, far.filter(is_local)].map(|end| end.map(|end| Address::Port(end.port())));
        Ends { near, far, is_passive: false }
    }
}

/// What a source has just done.
#[derive(Clone, Copy)]
pub enum Activity {
    Received,
    Sent,
    Blocked,
}

/// How much longer one peer is waited for.
#[derive(Default)]
struct ReplyWait {
    until: Option<Instant>,
    misses: u8,
}

impl ReplyWait {
    fn expect_reply(&mut self) {
        self.expect_within(MOST_MISSES);
    }

    fn expect_within(&mut self, most_misses: u8) {
        if self.misses < most_misses {
            self.until = Some(Instant::real_now() + LONGEST_WAIT);
        }
    }

    fn note_reply(&mut self) {
        self.misses = 0;
        self.expect_reply();
    }

    fn until(&mut self) -> Option<Instant> {
        let has_run_out = self.until.take_if(|until| *until <= Instant::real_now()).is_some();
        self.misses += u8::from(has_run_out);
        self.until
    }
}

struct Peer {
    ends: Ends,
    wait: ReplyWait,
}

#[derive(Default)]
struct State {
    sources: BTreeMap<Token, Peer>,
    /// Closed sources are forgotten when there are this many.
    prune_at: usize,
    by_address: BTreeSet<(Address, Token)>,
    /// The sources that may be owed a reply.
    active: BTreeSet<Token>,
    /// The source that blocked last, and the number of the poll in which it did.
    last_blocked: Option<(Token, u64)>,
    /// The last result of `sys::child_processes`. A change counts as a reply.
    children: Vec<u8>,
    wait_for_children: ReplyWait,
}

#[derive(Default)]
struct Peers(RefCell<State>);

impl Local for Peers {
    fn new(_: &Core) -> Self {
        Peers::default()
    }
}

/// Records what the source `token` has just done. `ends` is called the first time only.
#[cold]
pub fn note(core: &Core, token: Token, activity: Activity, ends: &dyn Fn() -> Ends) {
    let peers = core.local::<Peers>();
    let state = &mut *peers.0.borrow_mut();
    if state.sources.len() >= state.prune_at {
        state.sources.retain(|&token, _| core.reactor().has_waiters(token).is_some());
        state.by_address.retain(|(_, token)| state.sources.contains_key(token));
        state.active.retain(|token| state.sources.contains_key(token));
        state.prune_at = 2 * state.sources.len() + 16;
    }
    let peer = state.sources.entry(token).or_insert_with(|| {
        let ends = ends();
        state.by_address.extend(ends.near.map(|near| (near, token)));
        Peer { ends, wait: ReplyWait::default() }
    });
    match activity {
        Activity::Received => peer.wait.note_reply(),
        Activity::Sent => {
            peer.ends.is_passive = false;
            peer.wait.expect_within(MOST_MISSED_REQUESTS);
        }
        Activity::Blocked => {
            state.last_blocked = Some((token, core.running().polls()));
            peer.wait.expect_reply();
        }
    }
    if !peer.ends.is_passive {
        state.active.insert(token);
    }
}

/// Notes that the future under a timeout has just been found pending.
#[cold]
pub fn note_timeout(core: &Core) {
    let peers = core.local::<Peers>();
    let state = &mut *peers.0.borrow_mut();
    state.wait_for_children.expect_reply();
    let blocked = state.last_blocked.filter(|&(_, poll)| poll == core.running().polls());
    state.active.extend(blocked.map(|(token, _)| token));
}

/// Notes a wake from another thread, which is how a child process's reply arrives.
pub(super) fn note_wake(core: &Core) {
    core.local::<Peers>().0.borrow_mut().wait_for_children.note_reply();
}

/// The real time until which a reply may still come.
pub(super) fn awaited_until(core: &Core) -> Option<Instant> {
    let peers = core.local::<Peers>();
    let State { sources, by_address, active, children, wait_for_children, .. } =
        &mut *peers.0.borrow_mut();
    // Both ends of a connection within one loop are idle whenever the loop is.
    let is_own = |address| {
        let mut tokens = by_address.range((address, Token(0))..=(address, Token(usize::MAX)));
        tokens.any(|&(_, token)| core.reactor().has_waiters(token).is_some())
    };
    let mut latest = None;
    active.retain(|token| {
        let is_awaited = |peer: &&mut Peer| {
            core.reactor().has_waiters(*token) == Some(true) && !peer.ends.far.is_some_and(is_own)
        };
        let until = sources.get_mut(token).filter(is_awaited).and_then(|peer| peer.wait.until());
        latest = latest.max(until);
        until.is_some()
    });
    let Some(now_running) = sys::child_processes() else {
        children.clear();
        *wait_for_children = ReplyWait::default();
        return latest;
    };
    if std::mem::replace(children, now_running) != *children {
        wait_for_children.note_reply();
    }
    latest.max(wait_for_children.until())
}
