//! What an app needs of a terminal, real or not.

use std::io;
use std::process::Stdio;
use std::rc::Rc;
use std::task::{Context, Poll};

use crossterm::event::Event;
use frameloop::time::Instant;
use futures_lite::future::BoxedLocal;
use ratatui::Terminal;
use ratatui::backend::TestBackend;
use ratatui::buffer::Buffer;
use ratatui::layout::{Position, Size};
use ratatui::text::Text;

/// A real terminal's input, with the time at which each event arrived.
pub type Events = futures_lite::stream::BoxedLocal<io::Result<(Event, Instant)>>;

pub type Listener = Rc<dyn Fn(Notice)>;

/// What a screen tells its app.
pub enum Notice {
    /// Input, and the time at which it arrived.
    Event(Event, Instant),
    /// The screen can be drawn on, and needs a frame.
    Ready,
    Failed(io::Error),
}

pub type Draw<'a> = &'a mut dyn FnMut(&mut ratatui::Frame<'_>) -> io::Result<()>;

pub trait Screen {
    /// Takes the terminal as soon as the shell allows, and then gives [`Notice::Ready`].
    fn take(self: Rc<Self>, listener: Listener);

    /// Stops reading, and starts to put the terminal back as a shell expects it.
    fn release(&self);

    /// Ready once the terminal has taken all output, including that of `release`.
    fn poll_flush(&self, cx: &mut Context<'_>) -> Poll<()>;

    /// The size of the app's area.
    fn size(&self) -> io::Result<Size>;

    /// Draws a frame. A screen that cannot take one skips it, and gives [`Notice::Ready`] later.
    fn draw(&self, draw: Draw<'_>) -> io::Result<()>;

    fn print(&self, text: &Text<'_>);

    /// The input and output for a child process.
    fn stdio(&self) -> io::Result<(Stdio, Stdio)>;

    /// Stops the job until `fg`. The future is to be polled only once the terminal is released.
    fn suspend(self: Rc<Self>) -> BoxedLocal<()>;
}

/// Draws frames in memory. ratatui's other backends query the terminal and block for the reply,
/// and a backend of our own would stop compiling when a user enables `scrolling-regions`.
pub struct Canvas(Terminal<TestBackend>);

impl Canvas {
    pub fn new() -> Canvas {
        let Ok(terminal) = Terminal::new(TestBackend::new(0, 0));
        Canvas(terminal)
    }

    /// Returns the frame's cells, and where it shows the cursor.
    pub fn draw(&mut self, size: Size, draw: Draw<'_>) -> io::Result<(Buffer, Option<Position>)> {
        self.0.backend_mut().resize(size.width, size.height);
        let mut drawn = Ok(());
        let Ok(frame) = self.0.draw(|frame| drawn = draw(frame));
        drawn?;
        let cells = frame.buffer.clone();
        let backend = self.0.backend();
        Ok((cells, backend.cursor_visible().then(|| backend.cursor_position())))
    }
}
