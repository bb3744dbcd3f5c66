//! Laying out the panels, and painting them.

mod bars;
mod job;
mod plot;
mod ribbon;
mod search;
mod theme;

use frameloop::frame::Frame;
use ratatui::buffer::Buffer;
use ratatui::layout::Constraint::{Fill, Length};
use ratatui::layout::{Layout, Position, Rect};
use ratatui::style::{Style, Stylize};
use ratatui::widgets::{Clear, Paragraph, Widget};

use self::plot::Plot;
use crate::app::App;

/// Returns the place that it has left for the spinner.
pub fn paint(app: &mut App, frame: Frame, cells: &mut Buffer) -> Option<Position> {
    let areas = Areas::within(cells.area);
    app.timings.paint_began(frame);
    cells.set_style(areas.all, Style::new().fg(theme::TEXT).bg(theme::BACKGROUND));
    bars::paint_header(app, frame, areas.header, cells);
    ribbon::paint(app, areas.ribbon, cells);
    search::paint(app, areas.search, cells);
    let (timings, interval) = (&app.timings, frame.interval());
    Plot {
        title: "Frame time",
        meaning: "vsync to painted",
        samples: &timings.frames,
        budget: interval,
    }
    .render(areas.frame_times, cells);
    Plot {
        title: "Input latency",
        meaning: "key to frame",
        samples: &timings.keys,
        // A key that just misses one tick is on time at the next.
        budget: 2 * interval,
    }
    .render(areas.key_latencies, cells);
    let spinner = job::paint(app, areas.job, cells);
    bars::paint_keys(app, areas.keys, cells);

    app.timings.paint_ended(frame);
    spinner
}

pub fn veil(cells: &mut Buffer) {
    cells.set_style(cells.area, Style::new().fg(theme::FAINT).bg(theme::BACKGROUND));
    let area = cells.area.centered(Length(46), Length(4));
    Clear.render(area, cells);
    Paragraph::new("No frames are drawn, and the job goes on.\nCtrl-O shows the app again.")
        .centered()
        .fg(theme::TEXT)
        .bg(theme::BACKGROUND)
        .block(theme::panel("Hidden"))
        .render(area, cells);
}

/// Where things go. What a small terminal has no room for gets an empty area.
struct Areas {
    all: Rect,
    header: Rect,
    ribbon: Rect,
    search: Rect,
    frame_times: Rect,
    key_latencies: Rect,
    job: Rect,
    keys: Rect,
}

impl Areas {
    fn within(all: Rect) -> Areas {
        let rows_if =
            |least_height, rows| Length(if all.height >= least_height { rows } else { 0 });
        let is_wide = all.width >= 74 && all.height >= 8;
        let [header, top, plots, job, keys] = all.layout(&Layout::vertical([
            rows_if(5, 1),
            Fill(1),
            rows_if(19, (all.height / 3).min(12)),
            rows_if(11, 5),
            rows_if(4, if all.width >= 80 { 1 } else { 2 }),
        ]));
        let [ribbon, search] = match is_wide {
            true => top.layout(&Layout::horizontal([Fill(1), Length(36)])),
            false => [Rect::ZERO, top],
        };
        let [frame_times, key_latencies] = match is_wide {
            true => plots.layout(&Layout::horizontal([Fill(1); 2])),
            false => [plots, Rect::ZERO],
        };
        Areas { all, header, ribbon, search, frame_times, key_latencies, job, keys }
    }
}
