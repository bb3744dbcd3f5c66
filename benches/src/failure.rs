//! The ways in which a job can go without a result.

use std::process::Output;
use std::{fmt, io};

use serde::{Deserialize, Serialize};

/// Why a job gave no measurement.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Failure {
    /// The contender has no such facility.
    Unsupported,
    /// The contender cannot start here, for this reason.
    Skipped(String),
    Hung,
    Failed(String),
}

impl Failure {
    /// For a process that ended without a result. Its complaint is put on one line.
    pub fn of_process(output: &Output) -> Self {
        let stderr = String::from_utf8_lossy(&output.stderr);
        let stderr = stderr.split_whitespace().collect::<Vec<_>>().join(" ");
        Self::Failed(format!("{}: {stderr}", output.status))
    }

    /// The word that stands in a table in place of the figure.
    pub fn label(&self) -> &'static str {
        match self {
            Self::Unsupported => "n/a",
            Self::Skipped(_) => "skipped",
            Self::Hung => "hung",
            Self::Failed(_) => "failed",
        }
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Unsupported | Self::Hung => formatter.write_str(self.label()),
            Self::Skipped(why) | Self::Failed(why) => write!(formatter, "{}: {why}", self.label()),
        }
    }
}

impl From<io::Error> for Failure {
    fn from(error: io::Error) -> Self {
        Self::Failed(error.to_string())
    }
}
