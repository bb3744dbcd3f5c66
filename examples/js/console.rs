//! Where `console` and `process.stdout` write.

use std::fmt::Display;
use std::io::{self, Write};
use std::process;

use boa_engine::{Context, Finalize, JsResult, Trace};
use boa_runtime::{ConsoleState, Logger};

#[derive(Clone, Copy)]
pub enum Stream {
    Output,
    Error,
}

impl Stream {
    /// A failure ends the process. As an exception it would not stop an interval that logs.
    pub fn write(self, text: &str) {
        let write = |to: &mut dyn Write| to.write_all(text.as_bytes()).and_then(|()| to.flush());
        let written = match self {
            Stream::Output => write(&mut io::stdout()),
            Stream::Error => write(&mut io::stderr()),
        };
        if let Err(error) = written {
            abandon(format_args!("js: cannot write the script's output: {error}"));
        }
    }

    fn log(self, message: &str, state: &ConsoleState) -> JsResult<()> {
        let indent = " ".repeat(state.indent());
        self.write(&format!("{indent}{}\n", message.replace('\n', &format!("\n{indent}"))));
        Ok(())
    }
}

/// Ends the process when the script cannot go on.
pub fn abandon(why: impl Display) -> ! {
    let _ = writeln!(io::stderr(), "{why}");
    process::exit(1)
}

/// Sends warnings and errors to standard error, as Node does.
#[derive(Trace, Finalize)]
pub struct Terminal;

impl Logger for Terminal {
    fn log(&self, message: String, state: &ConsoleState, _: &mut Context) -> JsResult<()> {
        Stream::Output.log(&message, state)
    }

    fn info(&self, message: String, state: &ConsoleState, _: &mut Context) -> JsResult<()> {
        Stream::Output.log(&message, state)
    }

    fn warn(&self, message: String, state: &ConsoleState, _: &mut Context) -> JsResult<()> {
        Stream::Error.log(&message, state)
    }

    fn error(&self, message: String, state: &ConsoleState, _: &mut Context) -> JsResult<()> {
        Stream::Error.log(&message, state)
    }
}
