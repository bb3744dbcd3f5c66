//! A fuzzy picker that answers each key at once, even on a million lines.
//!
//! ```text
//! find . -type f | cargo run --release --example picker -- --preview 'cat -- "$1"'
//! ```
//!
//! Lines come from a pipe or a watched file (`source`) and are matched on another thread
//! (`search`). Child processes preview and edit the selection (`commands`). `app` holds the state and
//! answers keys, and `view` draws it.
//!
//! It counts every match, lists the best 1,000, and takes a query of up to 256 characters. Control
//! characters and bytes that are not UTF-8 are shown as `�`, and a pipe gets the line's own bytes.
//! The preview and the editor need `sh`.

pub mod app;
mod commands;
mod lines;
mod search;
mod source;
mod view;

use std::io::{self, IsTerminal};
use std::path::PathBuf;
use std::process::ExitCode;

use clap::Parser;
use frameloop_ratatui::Options;
use futures_lite::AsyncWriteExt;

use self::app::Picker;
use self::lines::Line;

/// Picks a line and prints it.
///
/// Type to search. Up, Down and the mouse select, Enter chooses, Ctrl-O opens the selection in
/// $EDITOR, and Esc or Ctrl-C gives up with status 130.
#[derive(Parser)]
#[command(name = "picker")]
pub struct Arguments {
    /// Read the lines from this file, and again whenever it changes, in place of standard input
    file: Option<PathBuf>,
    /// Show the output of this shell command, in which "$1" is the selected line
    #[arg(long, value_name = "COMMAND")]
    preview: Option<String>,
    /// Draw on this many rows below the prompt, in place of the whole screen
    #[arg(long, value_name = "ROWS", value_parser = clap::value_parser!(u16).range(3..))]
    height: Option<u16>,
}

fn main() -> ExitCode {
    ExitCode::from(run(Arguments::parse()))
}

/// Returns the exit status.
pub fn run(arguments: Arguments) -> u8 {
    match pick(arguments) {
        Ok(Some(_)) => 0,
        Ok(None) => 130,
        Err(error) => {
            eprintln!("picker: {error}");
            2
        }
    }
}

fn pick(arguments: Arguments) -> io::Result<Option<Line>> {
    if arguments.file.is_none() && io::stdin().is_terminal() {
        return Err(io::Error::other("name a file, or pipe lines in"));
    }
    let mut options = Options::new().mouse().focus();
    if let Some(rows) = arguments.height {
        options = options.inline(rows);
    }
    let choice = frameloop_ratatui::run_with(options, |app| Picker::start(arguments, app))?;
    if let Some(line) = &choice {
        frameloop::block_on(print(line))?;
    }
    Ok(choice)
}

/// A pipe gets the line's own bytes, and a terminal only its text.
async fn print(line: &Line) -> io::Result<()> {
    let mut stdout = frameloop::io::stdout()?;
    if io::stdout().is_terminal() {
        stdout.write_all(lines::printable(line.bytes()).as_bytes()).await?;
    } else {
        stdout.write_all(line.bytes()).await?;
    }
    stdout.write_all(b"\n").await?;
    stdout.flush().await
}
