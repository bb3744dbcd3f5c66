//! The lines at the top and the bottom.

use frameloop::frame::Frame;
use frameloop_examples::grouped;
use ratatui::prelude::*;
use ratatui::widgets::{Paragraph, Wrap};

use super::theme::{ACCENT, BACKGROUND, MUTED};
use crate::app::App;
use crate::job::Pace;

pub fn paint_header(app: &App, frame: Frame, area: Rect, cells: &mut Buffer) {
    let name = Line::from_iter([" ".into(), " frameloop ".fg(BACKGROUND).bg(ACCENT).bold()]);
    let motto = name.clone() + " input first, frames on the beat".fg(MUTED);
    let counts = Line::from_iter([
        format!("  {} Hz", app.frame_rate).fg(ACCENT).bold(),
        format!(" · {} drawn", grouped(frame.number())).fg(MUTED),
        format!(" · {} missed ", grouped(app.timings.missed_frames)).fg(MUTED),
    ]);
    let room = usize::from(area.width).saturating_sub(counts.width());
    [motto, name].into_iter().find(|line| line.width() <= room).render(area, cells);
    counts.right_aligned().render(area, cells);
}

pub fn paint_keys(app: &App, area: Rect, cells: &mut Buffer) {
    let keys = [
        ("Tab", if app.pace == Pace::Sliced { "long task" } else { "slice job" }),
        ("Enter", if app.is_indexing() { "stop job" } else { "start job" }),
        ("^P", if app.is_animating() { "pause" } else { "play" }),
        ("^O", "hide"),
        ("↑↓", "frame rate"),
        ("Esc", "quit"),
    ];
    // No-break spaces keep each key on one line with its meaning.
    let spans = keys.into_iter().flat_map(|(key, action)| {
        [key.fg(ACCENT).bold(), format!(" {action}").replace(' ', "\u{a0}").fg(MUTED), "  ".into()]
    });
    Paragraph::new(Line::from_iter(spans)).centered().wrap(Wrap { trim: true }).render(area, cells);
}
