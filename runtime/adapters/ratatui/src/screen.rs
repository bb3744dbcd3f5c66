//! What an app needs of a terminal, real or not.

use std::io;
use std::rc::Rc;

use crossterm::event::Event;
use frameloop::time::Instant;

/// Takes each event, with the time at which it was read.
pub type Listener = Rc<dyn Fn(io::Result<Event>, Instant)>;

pub type Draw<'a> = &'a mut dyn FnMut(&mut ratatui::Frame<'_>) -> io::Result<()>;

pub trait Screen {
    /// Starts with a blank screen, and returns its columns and rows.
    fn take(&self, listener: Listener) -> io::Result<(u16, u16)>;

    /// Leaves the terminal as a shell expects it, and stops reading.
    fn release(&self);

    fn draw(&self, draw: Draw<'_>) -> io::Result<()>;

    /// The user has asked to stop the program until `fg`.
    fn suspend(&self) -> io::Result<()>;
}
