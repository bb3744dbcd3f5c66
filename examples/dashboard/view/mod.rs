//! The renderer: it lays out the panels, paints them into a buffer, and commits that.

mod bars;
mod job;
mod plot;
mod ribbon;
mod search;
pub mod theme;

use frameloop::compositor::CompositorHandle;
use frameloop::frame::{self, Frame, Renderer};
use ratatui::buffer::Buffer;
use ratatui::layout::Constraint::{Fill, Length};
use ratatui::layout::{Layout, Rect};
use ratatui::style::Style;
use ratatui::widgets::Widget;

use self::plot::Plot;
use crate::app::Shared;
use crate::screen::{Scene, Screen};

pub struct View {
    app: Shared,
    screen: CompositorHandle<Screen>,
    areas: Areas,
    painted: Option<Scene>,
}

impl View {
    pub fn new(app: Shared, screen: CompositorHandle<Screen>) -> View {
        View { app, screen, areas: Areas::default(), painted: None }
    }
}

impl Renderer for View {
    fn layout(&mut self) {
        let size = frame::viewport();
        self.areas = Areas::within(Rect::new(0, 0, size.width as u16, size.height as u16));
    }

    fn paint(&mut self, frame: Frame) {
        let (app, areas) = (&mut *self.app.borrow_mut(), &self.areas);
        app.timings.paint_began(frame);

        let mut cells = Buffer::empty(areas.all);
        cells.set_style(areas.all, Style::new().fg(theme::TEXT).bg(theme::BACKGROUND));
        bars::paint_header(app, frame, areas.header, &mut cells);
        ribbon::paint(app, areas.ribbon, &mut cells);
        search::paint(app, areas.search, &mut cells);
        let (timings, interval) = (&app.timings, frame.interval());
        Plot {
            title: "Frame time",
            meaning: "vsync to painted",
            samples: &timings.frames,
            budget: interval,
        }
        .render(areas.frame_times, &mut cells);
        Plot {
            title: "Input latency",
            meaning: "key to frame",
            samples: &timings.keys,
            // A key that just misses one tick is on time at the next.
            budget: 2 * interval,
        }
        .render(areas.key_latencies, &mut cells);
        let spinner = job::paint(app, areas.job, &mut cells);
        bars::paint_keys(app, areas.keys, &mut cells);

        self.painted = Some(Scene { cells, spinner });
        app.timings.paint_ended(frame);
    }

    fn commit(&mut self, _: Frame) {
        if let Some(scene) = self.painted.take() {
            self.screen.commit(scene);
        }
    }
}

/// Where things go. What a small terminal has no room for gets an empty area.
#[derive(Default)]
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
