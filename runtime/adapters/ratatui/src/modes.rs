//! Raw mode, the alternate screen and bracketed paste, which a panic on any thread undoes.

use std::io::{self, Write};
use std::panic;
use std::sync::Once;

use crossterm::cursor::Show;
use crossterm::event::{DisableBracketedPaste, EnableBracketedPaste};
use crossterm::style::ResetColor;
use crossterm::terminal::{self, Clear, ClearType, EnterAlternateScreen, LeaveAlternateScreen};
use crossterm::{execute, queue};
use frameloop::Handle;
use parking_lot::Mutex;

/// The loop whose app has the terminal. It changes only while standard output is locked.
static OWNER: Mutex<Option<Handle>> = Mutex::new(None);

pub fn enter() -> io::Result<()> {
    static HOOK: Once = Once::new();
    HOOK.call_once(|| {
        let print = panic::take_hook();
        panic::set_hook(Box::new(move |panic| {
            // First, or the message would vanish with the alternate screen.
            leave().inspect(Handle::quit);
            print(panic);
        }));
    });
    let mut stdout = io::stdout().lock();
    terminal::enable_raw_mode()?;
    OWNER.lock().replace(Handle::current());
    queue!(stdout, EnterAlternateScreen, Clear(ClearType::All))?;
    // Windows' older console has no bracketed paste.
    let _ = queue!(stdout, EnableBracketedPaste);
    stdout.flush()
}

/// Returns the loop that had the terminal.
pub fn leave() -> Option<Handle> {
    let mut stdout = io::stdout().lock();
    let owner = OWNER.lock().take()?;
    // If the terminal has gone away, there is nothing to restore.
    let _ = queue!(stdout, DisableBracketedPaste);
    let _ = execute!(stdout, ResetColor, LeaveAlternateScreen, Show);
    let _ = terminal::disable_raw_mode();
    Some(owner)
}

pub fn are_entered() -> bool {
    OWNER.lock().is_some()
}
