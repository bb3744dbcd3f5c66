//! A failure on its way from another thread to a caller that may have gone.

use std::io;

use super::{Caught, LoopError, print};
use crate::core::Core;
use crate::remote;
use crate::task::LoopId;

/// Holds a failure until a caller hears it. If it is dropped first, its loop's error hook does.
///
/// It names the loop by id, so that holding one does not count as a way to wake that loop.
pub struct Unheard<F: Failure> {
    owner: LoopId,
    /// `None` only once it has been heard.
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

impl<F: Failure> Unheard<F> {
    pub fn new(owner: LoopId, failure: F) -> Unheard<F> {
        Unheard { owner, failure: Some(failure) }
    }

    pub fn hear(mut self) -> F {
        self.failure.take().expect("a failure is heard only once")
    }
}

impl<F: Failure> Drop for Unheard<F> {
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
