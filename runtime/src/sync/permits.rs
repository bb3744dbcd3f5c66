//! The permits of a lock. While one holder at a time comes and goes, each step is one atomic
//! exchange. A second, or a waiter, moves the lock to its full state until all have left.

use std::sync::{Arc, OnceLock};
use std::task::{Poll, Waker};

use super::lending::{self, Shared};
use super::party::{Asker, Party};
use super::state::{Effects, Key, State};
use crate::core::context;
use crate::core::tasks::Shift;
use crate::ground::instant::Instant;
use crate::ground::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};
use crate::ground::sync::atomic::{AtomicU8, AtomicUsize};
use crate::ground::sync::{Mutex, const_unless_loom};

/// Nobody holds a permit, and there is one to take.
const FREE: u8 = 0;
/// One permit is held, of which the full state knows nothing.
const HELD_ONCE: u8 = 1;
/// The full state says how things stand. Only whoever has locked it changes the mode from this.
const TRACKED: u8 = 2;

pub struct Permits {
    mode: AtomicU8,
    /// Who holds it once. That holder alone writes these, and only its own loop goes by them.
    first_party: [AtomicUsize; 2],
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
                first_party: [AtomicUsize::new(Party::NOBODY), AtomicUsize::new(Party::NOBODY)],
                initial: permits,
                state: OnceLock::new(),
            }
        }
    }

    #[inline]
    pub fn try_take(&self) -> Option<Key> {
        self.try_take_first().or_else(|| {
            let party = context::try_with(Party::running);
            self.change(|state, _| state.try_take(party))
        })
    }

    /// `waiter` is set while it waits, and must be given to `stop_waiting` if it is left so.
    #[inline]
    pub fn poll_take(&self, waiter: &mut Option<Key>, waker: &Waker) -> Poll<Key> {
        if waiter.is_none()
            && let Some(holding) = self.try_take_first()
        {
            return Poll::Ready(holding);
        }
        self.poll_tracked(waiter, waker)
    }

    #[inline]
    pub fn give_back(&self, holding: Key) {
        if holding == Key::FIRST {
            // First, so that whoever looks next cannot take this holder for a later one.
            self.set_first_party(None);
            if self.mode.compare_exchange(HELD_ONCE, FREE, Release, Relaxed).is_ok() {
                return;
            }
        }
        self.end_holding(holding, 1);
    }

    pub fn forget(&self, holding: Key) {
        self.end_holding(holding, 0);
    }

    /// A permit that it had been granted goes to the next in line.
    pub fn stop_waiting(&self, waiter: Key) {
        self.change(|state, effects| {
            if let Some(holder) = state.remove_waiter(waiter, effects) {
                state.remove_holder(holder, effects);
                state.add(1, now, effects);
            }
        });
    }

    /// Returns false, and adds none, if that would make too many.
    pub fn add(&self, permits: usize) -> bool {
        self.change(|state, effects| {
            let has_room = permits <= Permits::MOST - state.permits();
            has_room.then(|| state.add(permits, now, effects)).is_some()
        })
    }

    pub fn available(&self) -> usize {
        self.change(|state, _| state.free)
    }

    /// Has loans for `holding` go to `party`.
    pub fn transfer(&self, holding: Key, party: Option<Party>) {
        self.change(|state, effects| state.set_party(key_of(state, holding), party, effects));
    }

    #[inline]
    fn try_take_first(&self) -> Option<Key> {
        self.mode.compare_exchange(FREE, HELD_ONCE, Acquire, Relaxed).ok()?;
        self.set_first_party(context::try_with(Party::running));
        Some(Key::FIRST)
    }

    #[inline]
    fn set_first_party(&self, party: Option<Party>) {
        for (word, value) in self.first_party.iter().zip(Party::to_words(party)) {
            word.store(value, Relaxed);
        }
    }

    #[inline(never)]
    fn poll_tracked(&self, waiter: &mut Option<Key>, waker: &Waker) -> Poll<Key> {
        context::try_with(|core| {
            let (asker, mut waker) = (Asker::running(core), Some(waker.clone()));
            let (mut is_new_to_task, old_key) = (true, waiter.take());
            let taken = self.change(|state, effects| {
                let Some(key) = old_key else {
                    return state.try_take(asker.party).or_else(|| {
                        *waiter = waker.take().map(|waker| state.add_waiter(asker, waker, effects));
                        None
                    });
                };
                let Some(old) = state.asker(key) else {
                    let holder = state.remove_waiter(key, effects)?;
                    if state.holder(holder)?.party != asker.party {
                        state.set_party(holder, asker.party, effects);
                    }
                    return Some(holder);
                };
                (*waiter, is_new_to_task) = (Some(key), old.party != asker.party);
                if old != asker {
                    state.set_asker(key, asker, Shift::Other, effects);
                }
                state.set_waker(key, waker.take()?, effects);
                None
            });
            if let Some(((core, party), key)) =
                core.zip(asker.party).zip(*waiter).filter(|_| is_new_to_task)
            {
                lending::follow(core, party.task, self.shared(), key);
            }
            taken.map_or(Poll::Pending, Poll::Ready)
        })
    }

    #[inline(never)]
    fn end_holding(&self, holding: Key, permits_back: usize) {
        self.change(|state, effects| {
            state.remove_holder(key_of(state, holding), effects);
            if holding == Key::FIRST {
                self.set_first_party(None);
            }
            state.add(permits_back, now, effects);
        });
    }

    fn change<R>(&self, f: impl FnOnce(&mut State, &mut Effects) -> R) -> R {
        lending::change(self.shared(), |state, effects| {
            if self.mode.load(Acquire) != TRACKED && self.mode.swap(TRACKED, AcqRel) == HELD_ONCE {
                let words = self.first_party.each_ref().map(|word| word.load(Relaxed));
                state.first_holder = state.try_take(Party::from_words(words));
            }
            let result = f(state, effects);
            if state.is_unused() && state.free > 0 {
                self.mode.store(FREE, Release);
            }
            result
        })
    }

    fn shared(&self) -> &Shared {
        self.state.get_or_init(|| Arc::new(Mutex::new(State::new(self.initial))))
    }
}

fn key_of(state: &State, holding: Key) -> Key {
    match holding {
        Key::FIRST => state.first_holder.expect("the full state has taken in its first holder"),
        key => key,
    }
}

fn now() -> Instant {
    context::try_with(|core| core.map_or_else(Instant::real_now, |core| core.clock().now()))
}
