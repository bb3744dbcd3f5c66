//! Reports errors that have no caller to return to.

use std::cell::{Cell, RefCell};
use std::fmt;
use std::rc::Rc;

use super::LoopError;
use super::panic::{Caught, Panic, catch};
use crate::sys;
use crate::util::Location;

/// What a panic in a task or callback does after it has been reported to the error hook.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum PanicPolicy {
    /// It ends that task or callback alone.
    #[default]
    Isolate,
    /// It also stops the loop: after the current task or frame, it goes on unwinding from `run`,
    /// `block_on`, `turn` or `enter`.
    Propagate,
}

type Hook = Rc<dyn Fn(&LoopError)>;

#[derive(Default)]
pub struct Reporter {
    hook: RefCell<Option<Hook>>,
    /// Whether the hook owns anything that has a destructor.
    hook_needs_drop: bool,
    /// Where errors go if there is no hook, in place of standard error.
    fallback: Option<Box<dyn Fn(LoopError)>>,
    policy: PanicPolicy,
    is_in_hook: Cell<bool>,
    panics: Cell<u64>,
    /// Whether `fatal` is set. Every turn checks this, and a flag is cheaper to read.
    has_fatal: Cell<bool>,
    fatal: Cell<Option<Caught>>,
}

impl Reporter {
    pub fn set_hook<F: Fn(&LoopError) + 'static>(&mut self, hook: F) {
        self.hook = Some(Rc::new(hook) as Hook).into();
        self.hook_needs_drop = std::mem::needs_drop::<F>();
    }

    pub fn has_hook(&self) -> bool {
        self.hook.borrow().is_some()
    }

    /// Drops the hook if that frees anything. Later errors then go where they would with no hook.
    pub fn release_hook(&self) {
        if self.hook_needs_drop {
            drop(self.hook.take());
        }
    }

    pub fn set_fallback(&mut self, fallback: impl Fn(LoopError) + 'static) {
        self.fallback = Some(Box::new(fallback));
    }

    pub fn policy(&self) -> PanicPolicy {
        self.policy
    }

    pub fn set_policy(&mut self, policy: PanicPolicy) {
        self.policy = policy;
    }

    /// Runs user code, and reports its panic if it has one.
    #[inline(always)]
    pub fn catch<R>(&self, location: Location, f: impl FnOnce() -> R) -> Result<R, Panic> {
        catch(location, f).map_err(|caught| self.report_panic(caught))
    }

    #[cold]
    pub fn report_panic(&self, caught: Caught) -> Panic {
        self.panics.update(|panics| panics + 1);
        let panic = caught.panic().clone();
        self.report(LoopError::Panic(panic.clone()));
        self.apply_policy(caught);
        panic
    }

    /// Passes `error` to the hook. As on the web, an error that the hook itself causes is only
    /// printed, to prevent endless recursion.
    pub fn report(&self, error: LoopError) {
        let hook = self.hook.borrow().clone();
        if let (None, Some(fallback)) = (&hook, &self.fallback) {
            return fallback(error);
        }
        let Some(hook) = hook.filter(|_| !self.is_in_hook.replace(true)) else {
            return print(&error);
        };
        let result = catch(std::panic::Location::caller(), || hook(&error));
        self.is_in_hook.set(false);
        if let Err(caught) = result {
            print(&format_args!("the error hook panicked on: {error}"));
            self.apply_policy(caught);
        }
    }

    /// How many panics have been caught.
    pub fn panics(&self) -> u64 {
        self.panics.get()
    }

    /// Whether a panic is waiting to stop the loop.
    #[inline]
    pub fn has_fatal(&self) -> bool {
        self.has_fatal.get()
    }

    pub fn resume_fatal(&self) {
        self.has_fatal.set(false);
        if let Some(caught) = self.fatal.take() {
            caught.resume();
        }
    }

    fn apply_policy(&self, caught: Caught) {
        if self.policy == PanicPolicy::Propagate && !self.has_fatal.replace(true) {
            self.fatal.set(Some(caught));
        }
    }
}

/// Prints an error that no hook can take.
pub fn print(error: &dyn fmt::Display) {
    sys::print_error(format_args!("frameloop: {error}"));
}
