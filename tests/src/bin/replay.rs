//! Runs the scenarios of a JSON Lines file, and prints the log of each.

use std::error::Error;
use std::fs::File;
use std::io::{self, BufReader, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use clap::Parser;
use frameloop_tests::conformance;

/// Runs ordering scenarios on frameloop, on virtual time.
///
/// Prints one line a scenario: the JSON array of its log lines. Stops at the first malformed line.
#[derive(Parser)]
#[command(name = "replay")]
struct Arguments {
    /// One scenario a line, in the format of tests/conformance/README.md
    file: PathBuf,
}

fn main() -> ExitCode {
    let Arguments { file } = Arguments::parse();
    let Err(error) = print_logs(&file) else { return ExitCode::SUCCESS };
    // Unlike `eprintln!`, this does not panic if nobody is reading.
    let _ = writeln!(io::stderr(), "replay: {}: {error}", file.display());
    ExitCode::FAILURE
}

fn print_logs(file: &Path) -> Result<(), Box<dyn Error>> {
    let mut output = io::stdout().lock();
    for log in conformance::replay(BufReader::new(File::open(file)?)) {
        match writeln!(output, "{}", serde_json::to_string(&log?)?) {
            Err(error) if error.kind() == io::ErrorKind::BrokenPipe => break,
            written => written.map_err(|error| format!("cannot print a log: {error}"))?,
        }
    }
    Ok(())
}
