//! How an app uses the terminal.

use frameloop::Builder;
use ratatui::layout::Size;

/// Options for [`run_with`](crate::run_with) and [`TestTerminal`](crate::TestTerminal). By default
/// the app has the whole screen, and gets no mouse or focus events.
#[derive(Debug, Default)]
#[must_use]
pub struct Options {
    pub(crate) viewport: Viewport,
    pub(crate) mouse: bool,
    pub(crate) focus: bool,
    pub(crate) builder: Option<Builder>,
}

impl Options {
    /// The defaults.
    pub fn new() -> Options {
        Options::default()
    }

    /// Draws on `rows` rows from the cursor down, or on all of a shorter terminal. The text above
    /// stays, and [`print`](crate::AppHandle::print) adds to it. The rows are erased at the end.
    ///
    /// The frame's area, resizes and mouse positions all refer to those rows. If a narrower window
    /// rewraps them into the scrollback, they stay there.
    pub fn inline(mut self, rows: u16) -> Options {
        self.viewport = Viewport::Inline(rows);
        self
    }

    /// Turns on `Event::Mouse`.
    pub fn mouse(mut self) -> Options {
        self.mouse = true;
        self
    }

    /// Turns on `Event::FocusGained` and `Event::FocusLost`.
    pub fn focus(mut self) -> Options {
        self.focus = true;
        self
    }

    /// Runs on the loop that `builder` makes, with its panic policy set to `Propagate`. Unless it has
    /// an error hook, errors are printed once the terminal is restored, or fail a test.
    pub fn event_loop(mut self, builder: Builder) -> Options {
        self.builder = Some(builder);
        self
    }
}

impl From<Builder> for Options {
    fn from(builder: Builder) -> Options {
        Options::new().event_loop(builder)
    }
}

/// The part of the terminal that the app draws on.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Viewport {
    #[default]
    Fullscreen,
    Inline(u16),
}

impl Viewport {
    pub fn size_in(self, terminal: Size) -> Size {
        match self {
            Viewport::Fullscreen => terminal,
            Viewport::Inline(rows) => Size::new(terminal.width, rows.min(terminal.height)),
        }
    }
}
