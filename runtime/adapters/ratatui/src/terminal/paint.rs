//! Turning frames and lines into the bytes that show them.
//!
//! An inline app's rows are reached by relative moves. To learn their place on the screen we would
//! have to query the terminal, and read past the user's keys for the reply.

use std::fmt::{self, Write};

use crossterm::Command;
use crossterm::cursor::{Hide, MoveDown, MoveTo, MoveToColumn, MoveUp, Show};
use crossterm::event::MouseEvent;
use crossterm::style::{Attribute, Print, SetAttribute, SetStyle};
use crossterm::terminal::{
    Clear, ClearType, DisableLineWrap, EnableLineWrap, EnterAlternateScreen, LeaveAlternateScreen,
};
use ratatui::backend::IntoCrossterm;
use ratatui::buffer::{Buffer, Cell, CellWidth};
use ratatui::layout::{Position, Size};
use ratatui::style::Style;
use ratatui::text::Text;

use crate::options::Viewport;

/// What the app's area shows, and where the cursor is in it.
pub struct Painter {
    viewport: Viewport,
    /// `None` while the area is blank, and an inline one has no rows set aside.
    shown: Option<Buffer>,
    /// Where the last frame shows the cursor.
    cursor: Option<Position>,
    /// The row of the area that the terminal's cursor is on.
    row: u16,
    top: Top,
}

/// Which row of the screen the area starts on.
#[derive(Clone, Copy)]
enum Top {
    Known(u16),
    Unknown,
    /// The cursor's position has been queried, and the area has not moved since.
    Queried,
}

impl Painter {
    pub fn enter(viewport: Viewport, terminal: Size, bytes: &mut Vec<u8>) -> Painter {
        match viewport {
            Viewport::Fullscreen => put(bytes, EnterAlternateScreen),
            // A row of spaces wraps only if the cursor was in mid-line, so such a line is kept.
            Viewport::Inline(_) => put(bytes, Print(" ".repeat(terminal.width.into()))),
        }
        put(bytes, Hide);
        let mut painter =
            Painter { viewport, shown: None, cursor: None, row: 0, top: Top::Unknown };
        painter.erase(bytes);
        painter
    }

    pub fn leave(&mut self, bytes: &mut Vec<u8>) {
        // The end of the last frame may have been discarded.
        put(bytes, SetAttribute(Attribute::Reset));
        put(bytes, EnableLineWrap);
        match self.viewport {
            Viewport::Fullscreen => put(bytes, LeaveAlternateScreen),
            Viewport::Inline(_) => self.erase(bytes),
        }
        put(bytes, Show);
    }

    /// Blanks the area, and leaves the cursor at the start of an inline one.
    pub fn erase(&mut self, bytes: &mut Vec<u8>) {
        self.shown = None;
        match self.viewport {
            Viewport::Fullscreen => {
                put(bytes, Clear(ClearType::All));
                self.top = Top::Known(0);
            }
            Viewport::Inline(_) => {
                // tmux copies the screen to its history if it is cleared from its first cell.
                self.move_to(Position::new(1, 0), bytes);
                put(bytes, Clear(ClearType::FromCursorDown));
                put(bytes, Print('\r'));
                put(bytes, Clear(ClearType::UntilNewLine));
                self.top = Top::Unknown;
            }
        }
    }

    /// Makes the next frame redraw every cell, since a resize may have cut or rewrapped what is shown.
    pub fn invalidate(&mut self) {
        if let Some(shown) = &mut self.shown {
            *shown = Buffer::default();
        }
    }

    pub fn frame(&mut self, cells: Buffer, cursor: Option<Position>, bytes: &mut Vec<u8>) {
        if self.shown.as_ref().is_some_and(|shown| shown.area != cells.area) {
            self.erase(bytes);
        }
        let shown = self.shown.take().unwrap_or_else(|| {
            if self.viewport != Viewport::Fullscreen {
                // Line feeds scroll the screen as far as the area needs.
                self.row = cells.area.height.saturating_sub(1);
                put(bytes, Print("\n".repeat(self.row.into())));
            }
            Buffer::empty(cells.area)
        });
        let last_row = cells.area.height.saturating_sub(1);
        let cursor = cursor.map(|at| Position::new(at.x, at.y.min(last_row)));
        match (self.cursor, cursor) {
            (None, Some(_)) => put(bytes, Show),
            (Some(_), None) => put(bytes, Hide),
            _ => {}
        }
        self.cursor = cursor;
        self.cells(shown.diff(&cells), bytes);
        self.shown = Some(cells);
    }

    pub fn overlay(&mut self, position: Position, cell: &Cell, bytes: &mut Vec<u8>) {
        if self.shown.as_ref().is_some_and(|shown| shown.area.contains(position)) {
            self.cells(vec![(position.x, position.y, cell)], bytes);
        }
    }

    fn cells(&mut self, cells: Vec<(u16, u16, &Cell)>, bytes: &mut Vec<u8>) {
        // A character that the terminal finds wider than we do must not move the cursor a row down.
        put(bytes, DisableLineWrap);
        let (mut next, mut style) = (None, Cell::EMPTY.style());
        for (x, y, cell) in cells {
            if next != Some((x, y)) {
                self.move_to(Position::new(x, y), bytes);
            }
            next = (cell.cell_width() == 1).then_some((x + 1, y));
            restyle(&mut style, cell.style(), bytes);
            bytes.extend_from_slice(cell.symbol().as_bytes());
        }
        put(bytes, SetAttribute(Attribute::Reset));
        put(bytes, EnableLineWrap);
        // A hidden cursor rests at the start, where rows that a resize rewraps cannot displace it.
        self.move_to(self.cursor.unwrap_or_default(), bytes);
    }

    fn move_to(&mut self, Position { x, y }: Position, bytes: &mut Vec<u8>) {
        if self.viewport == Viewport::Fullscreen {
            put(bytes, MoveTo(x, y));
        } else {
            if y < self.row {
                put(bytes, MoveUp(self.row - y));
            } else if y > self.row {
                put(bytes, MoveDown(y - self.row));
            }
            put(bytes, MoveToColumn(x));
        }
        self.row = y;
    }
}

/// Placing the mouse, which the terminal reports by rows of the screen.
impl Painter {
    pub fn top(&self) -> Option<u16> {
        match self.top {
            Top::Known(top) => Some(top),
            Top::Unknown | Top::Queried => None,
        }
    }

    /// Records that the cursor's position is being queried, and returns the cursor's row in the area.
    pub fn begin_top_query(&mut self) -> u16 {
        self.top = Top::Queried;
        self.row
    }

    /// Records the query's result, unless the area has moved since the query.
    pub fn finish_top_query(&mut self, top: u16) {
        if let Top::Queried = self.top {
            self.top = Top::Known(top);
        }
    }
}

/// Gives `None` for the mouse above an area that starts at `top`.
pub fn relative_to(top: u16, mouse: MouseEvent) -> Option<MouseEvent> {
    Some(MouseEvent { row: mouse.row.checked_sub(top)?, ..mouse })
}

/// Encodes whole lines. Control characters are left out, so that the text stays text.
pub fn lines(text: &Text<'_>, bytes: &mut Vec<u8>) {
    for line in text {
        let mut style = Style::new();
        for (span_style, content) in spans(text, line) {
            restyle(&mut style, span_style, bytes);
            bytes.extend_from_slice(content.as_bytes());
        }
        restyle(&mut style, Style::new(), bytes);
        bytes.extend_from_slice(b"\r\n");
    }
}

/// The style and the printable text of each of a line's spans.
pub fn spans<'a>(
    text: &'a Text<'_>,
    line: &'a ratatui::text::Line<'_>,
) -> impl Iterator<Item = (Style, String)> + 'a {
    line.iter().map(|span| {
        let content = span.content.replace(|c: char| c.is_control() && c != '\t', "");
        (text.style.patch(line.style).patch(span.style), content)
    })
}

fn restyle(current: &mut Style, wanted: Style, bytes: &mut Vec<u8>) {
    if *current != wanted {
        *current = wanted;
        put(bytes, SetAttribute(Attribute::Reset));
        // After the reset, neither default colours nor absent modifiers need to be set.
        let mut style: crossterm::style::ContentStyle =
            Style { sub_modifier: Default::default(), ..wanted }.into_crossterm();
        for color in
            [&mut style.foreground_color, &mut style.background_color, &mut style.underline_color]
        {
            color.take_if(|color| *color == crossterm::style::Color::Reset);
        }
        put(bytes, SetStyle(style));
    }
}

fn put(bytes: &mut Vec<u8>, command: impl Command) {
    struct Utf8<'a>(&'a mut Vec<u8>);

    impl Write for Utf8<'_> {
        fn write_str(&mut self, text: &str) -> fmt::Result {
            self.0.extend_from_slice(text.as_bytes());
            Ok(())
        }
    }

    command.write_ansi(&mut Utf8(bytes)).expect("writing to memory cannot fail");
}
