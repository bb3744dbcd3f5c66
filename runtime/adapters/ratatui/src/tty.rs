//! The process's own terminal.

use std::cell::RefCell;
use std::io::{self, BufWriter, Stdout};

use ratatui::Terminal;
use ratatui::backend::CrosstermBackend;

use crate::keyboard::Keyboard;
use crate::modes;
use crate::screen::{Draw, Listener, Screen};

#[derive(Default)]
pub struct Tty {
    terminal: RefCell<Option<Terminal<CrosstermBackend<BufWriter<Stdout>>>>>,
    keyboard: RefCell<Option<Keyboard>>,
}

impl Screen for Tty {
    fn take(&self, listener: Listener) -> io::Result<(u16, u16)> {
        modes::enter()?;
        let terminal = Terminal::new(CrosstermBackend::new(BufWriter::new(io::stdout())))?;
        let size = terminal.size()?;
        self.terminal.replace(Some(terminal));
        self.keyboard.replace(Some(Keyboard::listen(listener)));
        Ok((size.width, size.height))
    }

    fn release(&self) {
        self.keyboard.take();
        // Its destructor would complain of a terminal that has gone, and panic on printing that.
        if let Some(mut terminal) = self.terminal.take()
            && terminal.show_cursor().is_err()
        {
            std::mem::forget(terminal);
        }
        modes::leave();
    }

    fn draw(&self, draw: Draw<'_>) -> io::Result<()> {
        let mut terminal = self.terminal.borrow_mut();
        let Some(terminal) = terminal.as_mut().filter(|_| modes::are_entered()) else {
            return Ok(());
        };
        // Another thread may restore the terminal, and what it prints must not be drawn over. The
        // lock is taken last, so that it can do that while the app's own drawing is stuck.
        let mut stdout = None;
        let drawn = terminal.try_draw(|frame| {
            draw(frame)?;
            stdout = Some(io::stdout().lock());
            if modes::are_entered() {
                Ok(())
            } else {
                Err(io::Error::from(io::ErrorKind::Interrupted))
            }
        });
        if modes::are_entered() { drawn.map(drop) } else { Ok(()) }
    }

    /// As the terminal itself would, if it were not in raw mode.
    fn suspend(&self) -> io::Result<()> {
        #[cfg(unix)]
        rustix::process::kill_current_process_group(rustix::process::Signal::TSTP)?;
        Ok(())
    }
}
