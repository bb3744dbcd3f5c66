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
        // A panic on another thread restores the terminal, and its message must not be drawn over.
        let _stdout = io::stdout().lock();
        let Some(terminal) = &mut *self.terminal.borrow_mut() else { return Ok(()) };
        if modes::are_entered() { terminal.try_draw(draw).map(drop) } else { Ok(()) }
    }

    /// As the terminal itself would, if it were not in raw mode.
    fn suspend(&self) -> io::Result<()> {
        #[cfg(unix)]
        rustix::process::kill_current_process_group(rustix::process::Signal::TSTP)?;
        Ok(())
    }
}
