//! The permits of a lock. While one holder at a time comes and goes, each step is one atomic
//! exchange. A second, or a waiter, moves the lock to its full state until all have left.

use std::sync::{Arc, OnceLock};
use std::task::{Context, Poll, Waker, ready};

use super::inheritance::{self, Shared};
use super::offers;
use super::owner::{LockOwner, OwnerCell, Waiter};
use super::state::{Key, State};
use crate::core::{Core, context};
use crate::sched::coop;
use crate::util::sync::atomic::AtomicU8;
use crate::util::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};
use crate::util::sync::{Mutex, const_unless_loom};

/// Nobody holds a permit, and there is one to take.
const FREE: u8 = 0;
/// One permit is held, of which the full state knows nothing.
const HELD_ONCE: u8 = 1;
/// The full state is authoritative. Only the thread that has locked it may change the mode from
/// this.
const TRACKED: u8 = 2;

pub struct Permits {
    mode: AtomicU8,
    /// The owner of the one permit in the mode `HELD_ONCE`. That holder alone writes this.
    first_owner: OwnerCell,
    initial: usize,
    state: OnceLock<Shared>,
}

impl Permits {
    /// Leaves room for holders to be counted beside the free permits.
    pub const MOST: usize = usize::MAX / 2;

    const_unless_loom! {
        pub fn new(permits: usize) -> Permits {
            Permits {
                mode: AtomicU8::new(if permits > 0 { FREE } else { TRACKED }),
                first_owner: OwnerCell::new(),
                initial: permits,
                state: OnceLock::new(),
            }
        }
    }

    #[inline]
    pub fn try_take(&self, permits: usize) -> Option<Key> {
        context::try_with(|core| {
            let owner = || LockOwner::running(core);
            let tracked = || self.change(|state| state.try_take(permits, owner().as_ref()));
            self.try_take_first(core, permits).or_else(tracked)
        })
    }

    /// Takes permits or waits for them, and gives `None` if the lock is closed. `key` is set during
    /// the wait, and a caller that gives up must pass it to `end`.
    #[inline(always)]
    pub fn poll_take(
        &self,
        key: &mut Option<Key>,
        permits: usize,
        cx: &Context<'_>,
    ) -> Poll<Option<Key>> {
        context::try_with(|core| {
            if key.is_none() {
                ready!(coop::poll_proceed_cheaply(core, cx));
                if let Some(holder) = self.try_take_first(core, permits) {
                    return Poll::Ready(Some(holder));
                }
            }
            self.poll_tracked(key, permits, cx.waker())
        })
    }

    #[inline]
    pub fn give_back(&self, holder: Key) {
        if holder == Key::FIRST {
            // The owner is cleared first, so that no other thread mistakes it for the next holder.
            self.first_owner.clear();
            if self.mode.compare_exchange(HELD_ONCE, FREE, Release, Relaxed).is_ok() {
                return;
            }
        }
        self.end(holder);
    }

    pub fn forget(&self, holder: Key) {
        self.change(|state| state.forget(key_of(state, holder)));
        self.give_back(holder);
    }

    /// Removes a waiter or a holder. Any permits that it has go to the next in line.
    #[inline(never)]
    pub fn end(&self, key: Key) {
        // The waker is dropped here, where the state is no longer locked.
        let _waker = self.change(|state| state.end(key_of(state, key)));
    }

    /// Returns false, and adds none, if that would make too many.
    pub fn add(&self, permits: usize) -> bool {
        self.change(|state| {
            let has_room = permits <= Permits::MOST - state.free - state.held;
            if has_room {
                state.add(permits);
            }
            has_room
        })
    }

    pub fn available(&self) -> usize {
        self.change(|state| state.free)
    }

    pub fn close(&self) {
        self.change(State::close);
    }

    pub fn is_closed(&self) -> bool {
        self.change(|state| state.is_closed)
    }

    /// Makes `owner` the task that inherits priorities through this permit.
    pub fn transfer(&self, holder: Key, owner: LockOwner) {
        self.change(|state| state.set_owner(key_of(state, holder), Some(&owner)));
    }

    #[inline]
    fn try_take_first(&self, core: Option<&Core>, permits: usize) -> Option<Key> {
        if permits != 1 {
            return None;
        }
        self.mode.compare_exchange(FREE, HELD_ONCE, Acquire, Relaxed).ok()?;
        self.first_owner.set_running(core);
        Some(Key::FIRST)
    }

    #[inline(never)]
    fn poll_tracked(
        &self,
        key: &mut Option<Key>,
        permits: usize,
        waker: &Waker,
    ) -> Poll<Option<Key>> {
        context::try_with(|core| {
            if let Some(key) = key.take_if(|key| offers::accept(core, self.shared(), *key)) {
                return Poll::Ready(Some(key));
            }
            let (waiter, mut waker) = (Waiter::running(core), Some(waker.clone()));
            let polled = self.change(|state| {
                if let Some(core) = core {
                    state.set_starvation_limit(core.tasks().starvation_limit());
                }
                state.poll(key, permits, &waiter, &mut waker)
            });
            if let Some(refused) = key.take_if(|_| polled.is_ready()) {
                self.end(refused);
            }
            polled
        })
    }

    #[inline]
    fn change<R>(&self, f: impl FnOnce(&mut State) -> R) -> R {
        inheritance::change(self.shared(), |state| {
            if self.mode.load(Acquire) != TRACKED && self.mode.swap(TRACKED, AcqRel) == HELD_ONCE {
                state.first_holder = state.try_take(1, self.first_owner.get().as_ref());
            }
            let result = f(state);
            if state.is_unused() && state.free > 0 && !state.is_closed {
                self.mode.store(FREE, Release);
            }
            result
        })
    }

    #[inline]
    fn shared(&self) -> &Shared {
        self.state.get_or_init(|| Arc::new(Mutex::new(State::new(self.initial))))
    }
}

#[inline]
fn key_of(state: &State, key: Key) -> Key {
    match key {
        Key::FIRST => state.first_holder.expect("the state has taken in its first holder"),
        key => key,
    }
}
