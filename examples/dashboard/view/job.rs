//! The job's progress.

use frameloop_examples::grouped;
use ratatui::prelude::*;
use ratatui::widgets::LineGauge;

use super::theme::{self, ACCENT, BAD, FAINT, GOOD, LATE, MUTED};
use crate::app::App;
use crate::job::{LONG_TASK, Pace};

/// Returns the place that it has left for the spinner, if the job is running.
pub fn paint(app: &App, area: Rect, cells: &mut Buffer) -> Option<Position> {
    let progress = &app.index.progress;
    let name = app.root.file_name().unwrap_or(app.root.as_os_str());
    let panel = theme::panel(&format!("Indexing {}", name.display()));
    let [status, gauge, details] =
        panel.inner(area).layout(&Layout::vertical([Constraint::Length(1); 3]));
    panel.render(area, cells);

    let (state, meaning) = match app.pace {
        _ if !app.is_indexing() => ("■ stopped".fg(MUTED), String::new()),
        Pace::Sliced => ("  sliced".fg(GOOD), "steps aside for every key and frame".into()),
        Pace::LongTasks => (
            "  long task".fg(BAD),
            format!("blocks the loop for {LONG_TASK:?}, while the compositor turns the spinner"),
        ),
    };
    Line::from_iter([state.bold(), "  ".into(), meaning.fg(MUTED)]).render(status, cells);

    let (read, listed) = (progress.files_read, progress.files_listed);
    let total = grouped(listed);
    LineGauge::default()
        .ratio(read as f64 / listed.max(1) as f64)
        .label(format!("{:>1$} of {total} files", grouped(read), total.len()))
        .filled_symbol("━")
        .unfilled_symbol("━")
        .filled_style(ACCENT)
        .unfilled_style(FAINT)
        .render(gauge, cells);

    let mut line = Line::from(format!("pass {} · ", app.index.pass)).fg(MUTED);
    if progress.unreadable > 0 {
        line.extend([
            format!("{} unreadable", grouped(progress.unreadable)).fg(LATE),
            " · ".into(),
        ]);
    }
    line.push_span(format!("{} words", grouped(progress.words)));
    line.push_span(format!("  {}", progress.current_file.display()));
    line.render(details, cells);

    (app.is_indexing() && !status.is_empty()).then(|| status.as_position())
}
