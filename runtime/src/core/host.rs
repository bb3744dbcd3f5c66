//! The deadline and the input check that an embedding host gives the loop.

use std::cell::{Cell, OnceCell};

use crate::util::Location;
use crate::util::instant::Instant;

/// Says whether the host has input waiting.
pub type HostInput = (Location, Box<dyn Fn() -> bool>);

pub struct Host {
    /// When the host wants its thread back.
    deadline: Cell<Instant>,
    input: OnceCell<HostInput>,
}

impl Host {
    pub fn new() -> Host {
        Host { deadline: Cell::new(Instant::NEVER), input: OnceCell::new() }
    }

    #[inline]
    pub fn deadline(&self) -> Instant {
        self.deadline.get()
    }

    pub fn set_deadline(&self, time: Instant) {
        self.deadline.set(time);
    }

    pub fn input(&self) -> Option<&HostInput> {
        self.input.get()
    }

    pub fn set_input(&self, is_pending: HostInput) {
        self.input.get_or_init(|| is_pending);
    }
}
