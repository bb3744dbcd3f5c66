//! The one way to start a program on every target.

use std::fmt;
use std::process::{ExitCode, Termination};

use super::builder::Builder;

impl Builder {
    /// Builds the loop and runs `main` on it, in the way that the target allows. When `main` ends,
    /// the loop is dropped with any tasks that are left.
    ///
    /// Natively that is [`block_on`](crate::EventLoop::block_on), and the result is `main`'s. In a page or a
    /// web worker, which cannot block, it returns at once, and a failure of `main` goes to the console.
    /// Until `main` ends, calls from JavaScript use this loop.
    ///
    /// # Panics
    ///
    /// If `main` does, or the loop cannot be [built](Self::build).
    #[track_caller]
    pub fn launch<F>(self, main: F) -> ExitCode
    where
        F: Future<Output: Termination + fmt::Debug> + 'static,
    {
        #[cfg(target_family = "wasm")]
        return super::page::launch(self, main);
        #[cfg(not(target_family = "wasm"))]
        self.build_or_panic().block_on(main).report()
    }
}
