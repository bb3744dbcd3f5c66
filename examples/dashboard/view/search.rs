//! The text field, and the words that match it.

use frameloop_examples::grouped;
use ratatui::layout::Constraint::{Fill, Length};
use ratatui::prelude::*;
use ratatui::widgets::Paragraph;
use tui_input::Input;

use super::theme::{self, ACCENT, BAR, MUTED};
use crate::app::App;

const BAR_WIDTH: u16 = 8;

pub fn paint(app: &App, area: Rect, cells: &mut Buffer) {
    let total = format!(" {} found ", grouped(app.matches.total));
    let panel = theme::panel("Words").title_bottom(Line::from(total.fg(MUTED)).right_aligned());
    // In the very smallest terminal, the field does without its panel.
    if area.width < 12 || area.height < 3 {
        return paint_field(&app.query, area, cells);
    }
    let [field, list] = panel.inner(area).layout(&Layout::vertical([Length(1), Fill(1)]));
    panel.render(area, cells);
    paint_field(&app.query, field, cells);

    let commonest = &app.matches.commonest;
    for ((word, count), row) in commonest.iter().zip(list.rows()) {
        let columns = Layout::horizontal([Fill(1), Length(9), Length(BAR_WIDTH)]).spacing(1);
        let [word_area, count_area, bar_area] = row.layout(&columns);
        let length = (count * u64::from(BAR_WIDTH)).div_ceil(commonest[0].1);
        word.as_str().render(word_area, cells);
        Line::from(grouped(*count)).fg(MUTED).right_aligned().render(count_area, cells);
        "━".repeat(length as usize).fg(BAR).render(bar_area, cells);
    }
}

fn paint_field(query: &Input, area: Rect, cells: &mut Buffer) {
    let [prompt, text] = area.layout(&Layout::horizontal([Length(2), Fill(1)]));
    if text.is_empty() {
        return;
    }
    "❯".fg(ACCENT).bold().render(prompt, cells);
    // The cursor may stand on a character that is two cells wide.
    let scroll = query.visual_scroll(usize::from(text.width).saturating_sub(2));
    let content = match query.value() {
        "" => " type to search".fg(MUTED),
        value => value.fg(ACCENT).bold(),
    };
    Paragraph::new(content).scroll((0, scroll as u16)).render(text, cells);
    let cursor = text.x + query.visual_cursor().saturating_sub(scroll) as u16;
    cells.set_style(Rect::new(cursor, text.y, 1, 1), Style::new().fg(ACCENT).reversed());
}
