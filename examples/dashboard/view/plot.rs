//! A bar for each of the latest timings, on a logarithmic scale.

use std::collections::VecDeque;
use std::time::Duration;

use frameloop_examples::millis;
use ratatui::prelude::*;
use ratatui::widgets::{Sparkline, SparklineBar};

use super::theme::{self, BAD, GOOD, LATE, MUTED};

const FLOOR: Duration = Duration::from_micros(100);
const DECADES: f64 = 4.0;
const LABELS: [(&str, f64); 3] = [("1 s", 1.0), ("10 ms", 0.5), ("0.1 ms", 0.0)];
const FULL_BAR: u64 = 1000;

pub struct Plot<'a> {
    pub title: &'a str,
    pub meaning: &'a str,
    pub samples: &'a VecDeque<Duration>,
    /// What is over this is late.
    pub budget: Duration,
}

impl Widget for Plot<'_> {
    fn render(self, area: Rect, cells: &mut Buffer) {
        let mut panel = theme::panel(self.title).title(format!(" {} ", self.meaning).fg(MUTED));
        let [axis, bars] = panel
            .inner(area)
            .layout(&Layout::horizontal([Constraint::Length(6), Constraint::Fill(1)]).spacing(1));
        if bars.is_empty() {
            return;
        }
        let hidden = self.samples.len().saturating_sub(bars.width.into());
        let shown: Vec<Duration> = self.samples.range(hidden..).copied().collect();

        panel = panel.title_bottom(self.summary(&shown).right_aligned());
        panel.render(area, cells);
        for (label, height) in LABELS {
            let y = axis.bottom() - 1 - (f64::from(axis.height - 1) * height) as u16;
            Line::from(label)
                .fg(MUTED)
                .right_aligned()
                .render(Rect { y, height: 1, ..axis }, cells);
        }
        let data = shown.iter().map(|&sample| self.bar(sample));
        Sparkline::default().data(data).max(FULL_BAR).render(bars, cells);
    }
}

impl Plot<'_> {
    fn summary(&self, shown: &[Duration]) -> Line<'static> {
        let mut sorted = shown.to_vec();
        sorted.sort();
        let Some(&worst) = sorted.last() else { return " nothing yet ".fg(MUTED).into() };
        let figure = |sample| millis(sample).fg(self.colour(sample));
        Line::from_iter([
            " median ".fg(MUTED),
            figure(sorted[sorted.len() / 2]),
            " · worst ".fg(MUTED),
            figure(worst),
            " ".into(),
        ])
    }

    fn bar(&self, sample: Duration) -> SparklineBar {
        let height = (sample.div_duration_f64(FLOOR).log10() / DECADES).clamp(0.03, 1.0);
        SparklineBar::from((height * FULL_BAR as f64) as u64)
            .style(Style::from(self.colour(sample)))
    }

    fn colour(&self, sample: Duration) -> Color {
        match sample.div_duration_f64(self.budget) {
            ..=1.0 => GOOD,
            ..=4.0 => LATE,
            _ => BAD,
        }
    }
}
