//! A failure from another thread, whose caller may no longer be waiting for it.

use std::io;

use super::{Caught, LoopError, print};
use crate::core::Core;
use crate::remote;
use crate::task::LoopId;

/// Holds a failure until a caller takes it. If it is dropped first, the failure goes to the error
/// hook.
///
/// The loop is named by id, so that holding a failure does not count as a way to wake the loop.
pub struct Unreported<F: Failure> {
    owner: LoopId,
    /// This is `None` only after the failure has been taken.
    failure: Option<F>,
}

pub trait Failure: Send + 'static {
    fn describe(&self) -> String;
    fn report(self, core: &Core);
}

impl Failure for io::Error {
    fn describe(&self) -> String {
        self.to_string()
    }

    fn report(self, core: &Core) {
        core.errors().report(LoopError::UnreportedIo { error: self });
    }
}

impl Failure for Caught {
    fn describe(&self) -> String {
        self.panic().to_string()
    }

    fn report(self, core: &Core) {
        core.errors().report_panic(self);
    }
}

impl<F: Failure> Unreported<F> {
    pub fn new(owner: LoopId, failure: F) -> Unreported<F> {
        Unreported { owner, failure: Some(failure) }
    }

    pub fn take(mut self) -> F {
        self.failure.take().expect("a failure is taken only once")
    }
}

impl<F: Failure> Drop for Unreported<F> {
    fn drop(&mut self) {
        let Some(failure) = self.failure.take() else { return };
        let text = failure.describe();
        let is_sent = remote::find(self.owner)
            .is_some_and(|remote| remote::send::command(&remote, |core| failure.report(core)));
        if !is_sent {
            print(&text);
        }
    }
}
