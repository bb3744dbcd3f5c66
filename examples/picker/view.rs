//! Drawing the picker. Only the rows on the screen cost anything.

use ratatui::Frame;
use ratatui::layout::Constraint::{Fill, Length};
use ratatui::layout::{Layout, Rect};
use ratatui::style::Stylize;
use ratatui::text::{Line, Text};
use ratatui::widgets::{Block, Borders, Padding, Paragraph};

use super::app::Picker;
use super::lines;

/// The query and the counts.
pub const HEADER_ROWS: u16 = 2;

pub fn draw(picker: &mut Picker, frame: &mut Frame) {
    let [query, counts, body] =
        Layout::vertical([Length(1), Length(1), Fill(1)]).areas(frame.area());
    draw_query(picker, frame, query);
    let (matched, searched) = picker.counts;
    let state = if picker.is_searching { " searching" } else { "" };
    frame.render_widget(format!("  {matched}/{searched}{state}").dim(), counts);
    if picker.preview_script.is_some() {
        let [list, preview] = Layout::horizontal([Fill(1); 2]).areas(body);
        draw_list(picker, frame, list);
        draw_preview(&picker.preview, frame, preview);
    } else {
        draw_list(picker, frame, body);
    }
}

fn draw_query(picker: &Picker, frame: &mut Frame, area: Rect) {
    let [prompt, field] = Layout::horizontal([Length(2), Fill(1)]).areas(area);
    frame.render_widget(if picker.is_unfocused { ">".dim() } else { ">".cyan() }, prompt);
    let scroll = picker.query.visual_scroll(field.width.saturating_sub(1).into());
    frame.render_widget(Paragraph::new(picker.query.value()).scroll((0, scroll as u16)), field);
    let cursor = picker.query.visual_cursor().saturating_sub(scroll) as u16;
    frame.set_cursor_position((field.x + cursor, field.y));
}

fn draw_list(picker: &mut Picker, frame: &mut Frame, area: Rect) {
    let last_row = usize::from(area.height.saturating_sub(1));
    picker.scroll =
        picker.scroll.clamp(picker.selection.saturating_sub(last_row), picker.selection);
    for ((index, line), row) in
        picker.listed.iter().enumerate().skip(picker.scroll).zip(area.rows())
    {
        let text = lines::row(line.bytes());
        if index == picker.selection {
            frame.render_widget(Line::from(format!("▌ {text}")).cyan().bold(), row);
        } else {
            frame.render_widget(format!("  {text}"), row);
        }
    }
}

fn draw_preview(output: &[u8], frame: &mut Frame, area: Rect) {
    let rows = lines::ranges(output).take(area.height.into());
    let text: Text = rows.map(|range| lines::row(&output[range])).collect();
    let border = Block::new().borders(Borders::LEFT).padding(Padding::left(1));
    frame.render_widget(Paragraph::new(text).block(border), area);
}
