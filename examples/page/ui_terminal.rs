//! Four lines of a terminal. A real terminal app should use `frameloop-ratatui`.

use std::convert::Infallible;
use std::io::{self, Write};
use std::thread;

use async_channel::{Receiver, Sender};
use crossterm::event::{self, KeyCode, KeyModifiers};
use crossterm::terminal::{self, EnterAlternateScreen, LeaveAlternateScreen};
use crossterm::{cursor, execute};
use frameloop::promise::Promise;

use crate::Input;

pub const PLAIN: &str = "microtasks, as with spawn_local";

pub struct Ui(());

impl Ui {
    pub fn open() -> io::Result<(Ui, Receiver<Input>)> {
        frameloop_examples::answer_help(
            "page",
            "An animation and a text field beside heavy work, here or as a page",
        );
        terminal::enable_raw_mode()?;
        let (ui, (sender, inputs)) = (Ui(()), async_channel::unbounded());
        execute!(io::stdout(), EnterAlternateScreen, cursor::Hide)?;
        thread::spawn(move || read_keys(&sender));
        Ok((ui, inputs))
    }

    pub fn draw(&self, position: f64, text: &str, summary: &str) -> io::Result<()> {
        let ball = format!("{:>1$}", '●', 1 + (position * 60.0) as usize);
        let mut stdout = io::stdout().lock();
        for (row, line) in
            (0..).zip([&ball, &format!("> {text}"), summary, "Type, Tab switches, Esc quits"])
        {
            write!(
                stdout,
                "{}{line}{}",
                cursor::MoveTo(0, row),
                terminal::Clear(terminal::ClearType::UntilNewLine)
            )?;
        }
        stdout.flush()
    }
}

impl Drop for Ui {
    fn drop(&mut self) {
        // If the terminal has gone away, there is nothing to restore.
        let _ = execute!(io::stdout(), cursor::Show, LeaveAlternateScreen);
        let _ = terminal::disable_raw_mode();
    }
}

fn read_keys(inputs: &Sender<Input>) -> Option<()> {
    let mut text = String::new();
    loop {
        let Some(key) = event::read().ok()?.as_key_press_event() else { continue };
        match key.code {
            KeyCode::Esc => return None,
            KeyCode::Char('c') if key.modifiers == KeyModifiers::CONTROL => return None,
            KeyCode::Tab => inputs.try_send(Input::Switch).ok()?,
            KeyCode::Backspace => drop(text.pop()),
            code => text.extend(code.as_char()),
        }
        inputs.try_send(Input::Text(text.clone())).ok()?;
    }
}

pub async fn run_plainly(job: impl Future<Output = ()>) {
    job.await;
}

pub fn yield_plainly() -> Promise<(), Infallible> {
    Promise::resolved(())
}
