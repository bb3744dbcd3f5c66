//! A terminal app that stays responsive while it indexes a directory.
//!
//! ```text
//! cargo run --release --example dashboard -- [DIRECTORY]
//! ```
//!
//! Keys arrive as `Input` tasks (`input`), the index is built at `Background` (`job`) and searched
//! at `UserBlocking` (`search`), frames paint the screen (`view`), and the compositor's thread turns
//! a spinner even while the loop is stuck (`spinner`).
//!
//! The job reads the first 256 KiB of each text file, follows no symbolic links and stays on one file
//! system. It starts over when it is done, at most once a second.

mod app;
mod files;
mod input;
mod job;
mod search;
mod spinner;
mod view;

use std::io;
use std::path::PathBuf;
use std::process::ExitCode;

use clap::Parser;
use frameloop::frame::{self, Visibility};
use frameloop_ratatui::AppHandle;
use frameloop_ratatui::crossterm::event::Event;

use crate::app::{App, Shared};
use crate::spinner::Spinner;

/// A terminal app that stays responsive while it indexes the words in a directory.
#[derive(Parser)]
struct Arguments {
    /// The directory to index. It is only read.
    #[arg(default_value = ".")]
    directory: PathBuf,
}

struct Dashboard {
    app: Shared,
    spinner: io::Result<Spinner>,
}

impl frameloop_ratatui::App for Dashboard {
    type Output = ();

    fn draw(&mut self, screen: &mut ratatui::Frame, handle: &AppHandle<Self>) -> io::Result<()> {
        let spinner = self.spinner.as_ref().map_err(|error| io::Error::other(error.to_string()))?;
        let (app, cells) = (&mut *self.app.borrow_mut(), screen.buffer_mut());
        let place = view::paint(app, handle.frame().expect("this is a frame"), cells);
        if app.is_hidden {
            view::veil(cells);
            frame::set_visibility(Visibility::Hidden);
        }
        spinner.turn_at(place.filter(|_| !app.is_hidden), cells);
        Ok(())
    }

    fn event(&mut self, event: Event, handle: &AppHandle<Self>) {
        if input::handle(&self.app, &event, handle.input_time()).is_break() {
            handle.exit(());
        }
    }
}

fn main() -> ExitCode {
    match run(Arguments::parse()) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("dashboard: {error}");
            ExitCode::FAILURE
        }
    }
}

fn run(Arguments { directory }: Arguments) -> io::Result<()> {
    let root = directory.read_dir().and_then(|_| directory.canonicalize()).map_err(|error| {
        io::Error::new(error.kind(), format!("cannot index {}: {error}", directory.display()))
    })?;
    match frameloop_ratatui::run(|_| Dashboard { app: App::start(root), spinner: Spinner::start() })
    {
        // A signal is as good a way to quit as a key.
        Err(error) if error.kind() == io::ErrorKind::Interrupted => Ok(()),
        outcome => outcome,
    }
}
