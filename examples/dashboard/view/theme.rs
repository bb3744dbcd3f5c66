//! Colours, from the 256 that nearly every terminal has, and the frame around a panel.

use ratatui::style::{Color, Stylize};
use ratatui::widgets::{Block, BorderType, Padding};

pub const BACKGROUND: Color = Color::Indexed(234);
pub const FAINT: Color = Color::Indexed(239);
pub const MUTED: Color = Color::Indexed(245);
pub const TEXT: Color = Color::Indexed(253);
pub const ACCENT: Color = Color::Indexed(81);
pub const BAR: Color = Color::Indexed(141);
pub const GOOD: Color = Color::Indexed(79);
pub const LATE: Color = Color::Indexed(221);
pub const BAD: Color = Color::Indexed(204);

/// From cyan through violet to pink.
pub const GRADIENT: [u8; 9] = [51, 45, 39, 69, 105, 141, 177, 213, 211];

pub fn panel(title: &str) -> Block<'static> {
    Block::bordered()
        .border_type(BorderType::Rounded)
        .border_style(FAINT)
        .padding(Padding::horizontal(1))
        .title(format!(" {title} ").fg(TEXT).bold())
}
