//! The limits on a file of scenarios. `tests/conformance/README.md` lists them for users.

use std::cell::Cell;
use std::fmt;

use super::Fault;

#[derive(Clone, Copy, Debug)]
pub enum Limit {
    FileSize,
    LineSize,
    StringSize,
    Nesting,
    Steps,
    Text,
    Output,
}

impl Limit {
    pub const fn most(self) -> usize {
        match self {
            Limit::FileSize | Limit::Text => 64 << 20,
            Limit::LineSize => 4 << 20,
            Limit::StringSize => 64 << 10,
            Limit::Nesting => 10_000,
            Limit::Steps => 1_000_000,
            Limit::Output => 16 << 20,
        }
    }

    pub fn check(self, amount: usize) -> Result<(), Fault> {
        if amount <= self.most() { Ok(()) } else { Err(Fault::Over(self)) }
    }
}

impl fmt::Display for Limit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (most, kib, mib) = (self.most(), self.most() >> 10, self.most() >> 20);
        match self {
            Limit::FileSize => write!(f, "the file is over the size limit of {mib} MiB"),
            Limit::LineSize => write!(f, "the line is over the size limit of {mib} MiB"),
            Limit::StringSize => write!(f, "a string is over the size limit of {kib} KiB"),
            Limit::Nesting => write!(f, "the scenario is over the nesting limit of {most} levels"),
            Limit::Steps => {
                write!(f, "the scenario has not ended within the limit of {most} steps")
            }
            Limit::Text => write!(f, "the scenario's values are over the text limit of {mib} MiB"),
            Limit::Output => write!(f, "the log is over the output limit of {mib} MiB"),
        }
    }
}

/// What one scenario has used of the limits that apply while it runs.
#[derive(Default)]
pub struct Usage {
    steps: Cell<usize>,
    text: Cell<usize>,
    output: Cell<usize>,
}

impl Usage {
    pub fn add_steps(&self, steps: usize) -> Result<(), Fault> {
        add(&self.steps, steps, Limit::Steps)
    }

    pub fn add_text(&self, bytes: usize) -> Result<(), Fault> {
        add(&self.text, bytes, Limit::Text)
    }

    pub fn add_output(&self, bytes: usize) -> Result<(), Fault> {
        add(&self.output, bytes, Limit::Output)
    }
}

fn add(used: &Cell<usize>, amount: usize, limit: Limit) -> Result<(), Fault> {
    used.set(used.get().saturating_add(amount));
    limit.check(used.get())
}
