//! The animation: a ribbon of sine waves, in braille dots.

use std::f64::consts::{PI, TAU};

use ratatui::prelude::*;
use ratatui::widgets::canvas::{Canvas, Painter, Shape};

use super::theme::{self, BACKGROUND, GRADIENT};
use crate::app::App;

pub fn paint(app: &App, area: Rect, cells: &mut Buffer) {
    let panel = theme::panel(if app.is_animating() { "Animation" } else { "Animation, paused" });
    // A braille cell is two dots wide.
    let dots = 2 * panel.inner(area).width;
    Canvas::default()
        .block(panel)
        .background_color(BACKGROUND)
        .x_bounds([0.0, 1.0])
        .y_bounds([-1.0, 1.0])
        .paint(|context| context.draw(&Ribbon { seconds: app.played.as_secs_f64(), dots }))
        .render(area, cells);
}

struct Ribbon {
    seconds: f64,
    dots: u16,
}

impl Shape for Ribbon {
    fn draw(&self, painter: &mut Painter) {
        for (strand, colour) in GRADIENT.into_iter().enumerate() {
            let across = strand as f64 / (GRADIENT.len() - 1) as f64 - 0.5;
            for dot in 0..self.dots {
                let x = f64::from(dot) / f64::from(self.dots - 1);
                let sway = 0.35 * (1.2 * TAU * x - 1.7 * self.seconds + 1.5 * across).sin();
                let twist = 1.25 * across * (0.9 * TAU * x + 0.8 * self.seconds).cos();
                let taper = (PI * x).sin().abs().sqrt();
                if let Some((x, y)) = painter.get_point(x, taper * (sway + twist)) {
                    painter.paint(x, y, Color::Indexed(colour));
                }
            }
        }
    }
}
