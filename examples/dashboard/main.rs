//! A terminal app that stays responsive while it indexes a directory.
//!
//! ```text
//! cargo run --release --example dashboard -- [DIRECTORY]
//! ```
//!
//! Keys arrive as `Input` tasks (`input`), the index is built at `Background` (`job`) and searched
//! at `UserBlocking` (`search`), frames paint a buffer of cells (`view`), and the compositor's
//! thread writes it to the terminal (`screen`).

mod app;
mod files;
mod input;
mod job;
mod screen;
mod search;
mod view;

use std::io::{self, IsTerminal};
use std::path::PathBuf;
use std::process::ExitCode;

use clap::Parser;
use frameloop::compositor::Compositor;
use frameloop::{EventLoop, frame};

use crate::app::App;
use crate::screen::{Screen, TerminalModes};
use crate::view::View;

/// A terminal app that stays responsive while it indexes the words in a directory.
#[derive(Parser)]
struct Arguments {
    /// The directory to index. It is only read.
    #[arg(default_value = ".")]
    directory: PathBuf,
}

/// Ends the program with an outcome, from any thread. The first outcome counts.
#[derive(Clone)]
struct Exit(async_channel::Sender<io::Result<()>>);

impl Exit {
    fn with(&self, outcome: io::Result<()>) {
        let _ = self.0.try_send(outcome);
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
    if !(io::stdin().is_terminal() && io::stdout().is_terminal()) {
        return Err(io::Error::other("this needs a terminal; the `tour` example runs without one"));
    }

    let (sender, outcome) = async_channel::bounded(1);
    let exit = Exit(sender);
    let failed = exit.clone();
    let event_loop = EventLoop::builder()
        .on_error(move |error| failed.with(Err(io::Error::other(error.to_string()))))
        .build()?;

    event_loop.block_on(async {
        #[cfg(unix)]
        input::exit_on_signals(&exit)?;
        // Dropped in reverse: the compositor has stopped before the terminal is restored.
        let (_modes, terminal) = TerminalModes::enter()?;
        let compositor = Compositor::spawn(screen::RATE, Screen::new(terminal, exit.clone()))?;

        let app = App::start(root, compositor.handle().clone());
        input::listen(&app, &exit)?;
        frame::set_renderer(View::new(app, compositor.handle().clone()));
        outcome.recv().await.expect("`exit` keeps the channel open")
    })
}
