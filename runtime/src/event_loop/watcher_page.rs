//! A page has no thread that could watch a loop, and `build` refuses the option that needs one.

use std::io;

use crate::core::Core;
use crate::util::instant::Instant;

pub enum Watcher {}

impl Watcher {
    pub fn start(_: &Core, _: impl Fn() + Send + 'static) -> io::Result<Watcher> {
        Err(io::ErrorKind::Unsupported.into())
    }

    pub fn recall(&self, _: &Core) {
        match *self {}
    }

    pub fn watch(&self, _: Instant) {
        match *self {}
    }
}
