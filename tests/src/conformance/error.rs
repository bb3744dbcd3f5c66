//! Why a line has no log.

use std::error::Error;
use std::{fmt, io};

use super::limits::Limit;

#[derive(Debug)]
pub struct LineError {
    /// Counted from 1, blank lines included.
    pub line: usize,
    pub fault: Fault,
}

#[derive(Debug)]
pub enum Fault {
    Io(io::Error),
    NoStack(io::Error),
    /// Not JSON, or not a scenario.
    Syntax(serde_json::Error),
    /// An op stands where it cannot, or its fields contradict each other. This is the rule.
    Invalid(&'static str),
    Unbound(String),
    WrongKind {
        name: String,
        wanted: &'static str,
    },
    Over(Limit),
    /// Its listeners dispatch events to themselves without end.
    Bottomless,
    /// The runtime refused a call.
    Runtime(String),
}

impl fmt::Display for LineError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "line {}: {}", self.line, self.fault)
    }
}

impl Error for LineError {}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Fault::Io(error) => error.fmt(f),
            Fault::NoStack(error) => write!(f, "no stack for a scenario this deep: {error}"),
            // The parser sees one line at a time, so its own line number would mislead.
            Fault::Syntax(error) => {
                f.write_str(&error.to_string().replace(" at line 1 column ", " at column "))
            }
            Fault::Invalid(rule) => f.write_str(rule),
            Fault::Unbound(name) => write!(f, "the name {name:?} is not bound"),
            Fault::WrongKind { name, wanted } => write!(f, "{name:?} is not {wanted}"),
            Fault::Over(limit) => limit.fmt(f),
            Fault::Bottomless => write!(
                f,
                "listeners keep dispatching events to each other, past the nesting limit of {} levels",
                super::SPARE_LEVELS
            ),
            Fault::Runtime(message) => f.write_str(message),
        }
    }
}
