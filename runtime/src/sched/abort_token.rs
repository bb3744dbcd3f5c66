//! The state behind an `AbortSignal`, which tasks and listeners share.
//!
//! A source owns the signals that depend on it, and a timer owns the signal that it will abort.
//! Both release a signal once nothing could observe its abort: no token, callback or dependent
//! signal.

use std::cell::{Cell, OnceCell, RefCell};
use std::rc::{Rc, Weak};
use std::time::Duration;

use super::abort_reason::AbortReason;
use crate::core::callbacks::{CallbackHandle, CallbackList, Key, Registry};
use crate::core::{Core, Location, context};
use crate::sched::Scope;
use crate::task::CallbackTask;
use crate::util::btree::BTreeMap;

/// A signal made from one that has at most this many sources depends on those directly, so that a
/// chain which is extended repeatedly does not grow.
const FEW_SOURCES: usize = 4;

thread_local! {
    static LAST_SERIAL: Cell<u64> = const { Cell::new(0) };
}

type Callbacks = Registry<Box<dyn FnOnce(&AbortReason)>>;

struct State {
    /// Signals that abort together do so in the order they were made.
    serial: u64,
    reason: OnceCell<AbortReason>,
    /// The runtime's own reactions to an abort, which go before the app's callbacks.
    algorithms: Callbacks,
    callbacks: Callbacks,
    has_token: Cell<bool>,
    sources: RefCell<Vec<Weak<State>>>,
    dependents: RefCell<BTreeMap<u64, Rc<State>>>,
    timer: Cell<Option<Rc<CallbackTask>>>,
    /// Listens to the JavaScript signal that this one follows.
    #[cfg(target_family = "wasm")]
    listener: Cell<Option<Box<dyn std::any::Any>>>,
}

impl State {
    /// Marks this signal and all its dependents, and only then runs their callbacks.
    fn abort(self: &Rc<Self>, reason: &AbortReason) {
        let (mut reached, mut marked) = (vec![self.clone()], Vec::new());
        while let Some(state) = reached.pop() {
            if state.reason.set(reason.clone()).is_ok() {
                reached.extend(state.dependents.take().into_values());
                marked.push(state);
            }
        }
        marked.sort_by_key(|state| state.serial);
        for state in marked {
            for source in state.leave_sources() {
                source.release_if_unobserved();
            }
            for callback in
                [&state.algorithms, &state.callbacks].into_iter().flat_map(Registry::drain)
            {
                context::isolate_if_inside(callback.location(), || callback.into_inner()(reason));
            }
        }
    }

    fn release_if_unobserved(self: Rc<Self>) {
        let (mut next, mut later) = (Some(self), Vec::new());
        while let Some(state) = next.take().or_else(|| later.pop()) {
            let is_observed = state.has_token.get()
                || !(state.algorithms.is_empty() && state.callbacks.is_empty())
                || !state.dependents.borrow().is_empty();
            if !is_observed {
                later.extend(state.leave_sources());
                if let Some(timer) = state.timer.take() {
                    timer.cancel();
                }
            }
        }
    }

    /// Unlinks this signal from its sources, and returns them.
    fn leave_sources(&self) -> Vec<Rc<State>> {
        #[cfg(target_family = "wasm")]
        self.listener.take();
        let sources: Vec<_> = self.sources.take().iter().filter_map(Weak::upgrade).collect();
        for source in &sources {
            source.dependents.borrow_mut().remove(&self.serial);
        }
        sources
    }

    /// The signals that another must depend on in order to abort with this one.
    fn origins(self: &Rc<Self>) -> Vec<Rc<State>> {
        let sources = self.sources.borrow();
        match sources.len() {
            1..=FEW_SOURCES => sources.iter().filter_map(Weak::upgrade).collect(),
            _ => vec![self.clone()],
        }
    }
}

impl Drop for State {
    /// Drops the dependents iteratively, so that a long chain cannot overflow the stack.
    fn drop(&mut self) {
        let mut dependents: Vec<_> = self.dependents.take().into_values().collect();
        while let Some(dependent) = dependents.pop() {
            if let Some(dependent) = Rc::into_inner(dependent) {
                dependents.extend(dependent.dependents.take().into_values());
            }
        }
    }
}

/// What the clones of one token share.
struct Interest(Rc<State>);

impl Drop for Interest {
    fn drop(&mut self) {
        self.0.has_token.set(false);
        self.0.clone().release_if_unobserved();
    }
}

#[derive(Clone)]
pub struct AbortToken(Rc<Interest>);

impl Default for AbortToken {
    fn default() -> AbortToken {
        LAST_SERIAL.set(LAST_SERIAL.get() + 1);
        AbortToken(Rc::new(Interest(Rc::new(State {
            serial: LAST_SERIAL.get(),
            reason: OnceCell::new(),
            algorithms: Registry::default(),
            callbacks: Registry::default(),
            has_token: Cell::new(true),
            sources: RefCell::default(),
            dependents: RefCell::default(),
            timer: Cell::new(None),
            #[cfg(target_family = "wasm")]
            listener: Cell::new(None),
        }))))
    }
}

impl AbortToken {
    /// A token that is aborted as soon as one of `tokens` is.
    pub fn any(tokens: &[&AbortToken]) -> AbortToken {
        let any = AbortToken::default();
        if let Some(reason) = tokens.iter().find_map(|token| token.reason()) {
            any.abort(reason);
            return any;
        }
        let state = any.state();
        for source in tokens.iter().flat_map(|token| token.state().origins()) {
            if source.dependents.borrow_mut().insert(state.serial, state.clone()).is_none() {
                state.sources.borrow_mut().push(Rc::downgrade(&source));
            }
        }
        any
    }

    /// A token that is aborted in a task after `delay`. That task does not keep the loop alive.
    pub fn timeout(core: &Core, delay: Duration, location: Location) -> AbortToken {
        let token = AbortToken::default();
        let state = token.state().clone();
        let abort = move |_: &_| state.abort(&AbortReason::TimedOut);
        let timer = CallbackTask::once(core, Scope::default().into(), location, abort);
        timer.set_keep_alive(false);
        timer.schedule_after(core, delay);
        token.state().timer.set(Some(timer));
        token
    }

    /// Gives `listen` a function that aborts this token, and keeps what it returns for as long as
    /// anything could notice that abort.
    #[cfg(target_family = "wasm")]
    pub fn follow<L: 'static>(&self, listen: impl FnOnce(Box<dyn Fn(&AbortReason)>) -> L) {
        let state = self.state().clone();
        let listener = listen(Box::new(move |reason| state.abort(reason)));
        self.state().listener.set(Some(Box::new(listener)));
    }

    pub fn reason(&self) -> Option<&AbortReason> {
        self.state().reason.get()
    }

    pub fn abort(&self, reason: &AbortReason) {
        self.state().abort(reason);
    }

    /// Registers a callback of the app's. The token must not be aborted yet.
    pub fn add_callback(
        &self,
        location: Location,
        f: impl FnOnce(&AbortReason) + 'static,
    ) -> CallbackHandle {
        CallbackHandle::of_entry(self.state(), self.state().callbacks.insert(location, Box::new(f)))
    }

    /// Registers one of the runtime's own reactions, for as long as the result lives.
    pub fn listen(
        &self,
        location: Location,
        f: impl FnOnce(&AbortReason) + 'static,
    ) -> AbortListener {
        let key = self.state().algorithms.insert(location, Box::new(f));
        AbortListener(Rc::downgrade(self.state()), key)
    }

    fn state(&self) -> &Rc<State> {
        &self.0.0
    }
}

impl CallbackList for State {
    fn cancel(self: Rc<Self>, key: Key) {
        let _callback = self.callbacks.remove(key);
        self.release_if_unobserved();
    }

    fn contains(&self, key: Key) -> bool {
        self.callbacks.contains(key)
    }

    fn set_keep_alive(&self, key: Key, keep_alive: bool) {
        self.callbacks.hold_current_loop(key, keep_alive, "an abort callback");
    }
}

/// Removes its reaction when it is dropped.
pub struct AbortListener(Weak<State>, Key);

impl Drop for AbortListener {
    fn drop(&mut self) {
        if let Some(state) = self.0.upgrade() {
            let _reaction = state.algorithms.remove(self.1);
            state.release_if_unobserved();
        }
    }
}
