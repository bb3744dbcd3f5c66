//! Painting the pond, with softbuffer.

use std::num::NonZeroU32;
use std::sync::Arc;

use frameloop::frame::{Frame, Point, Renderer};
use frameloop_winit::winit::window::Window;
use softbuffer::{Context, SoftBufferError, Surface};

use crate::pond::{Cause, Pond};

const WATER: u32 = 0x10_18_28;
const FULL_RADIUS: f64 = 130.0;
const RING_HALF_WIDTH: f64 = 2.5;

pub struct Painter {
    surface: Surface<Arc<Window>, Arc<Window>>,
    window: Arc<Window>,
    pond: Pond,
    scale: f64,
}

impl Painter {
    pub fn new(window: Arc<Window>, pond: Pond, scale: f64) -> Result<Painter, SoftBufferError> {
        let surface = Surface::new(&Context::new(window.clone())?, window.clone())?;
        Ok(Painter { surface, window, pond, scale })
    }

    fn present(&mut self, frame: Frame) -> Result<(), SoftBufferError> {
        let (size, zoom) = (self.window.inner_size(), self.scale);
        let (Some(width), Some(height)) =
            (NonZeroU32::new(size.width), NonZeroU32::new(size.height))
        else {
            return Ok(());
        };
        self.surface.resize(width, height)?;
        let mut pixels = self.surface.buffer_mut()?;
        pixels.fill(WATER);

        let mut canvas = Canvas { pixels: &mut pixels, width: width.get() as usize };
        for ripple in self.pond.ripples().iter() {
            let age = ripple.age(frame.timestamp());
            let colour = match ripple.cause {
                Cause::Rain => 0x5f_d7_ff,
                Cause::Click => 0xff_5f_87,
                Cause::Message => 0xff_d7_5f,
            };
            for scale in [1.0, 0.7, 0.4] {
                let radius = FULL_RADIUS * age.sqrt() * scale * zoom;
                let centre = Point::new(ripple.centre.x * zoom, ripple.centre.y * zoom);
                canvas.ring(centre, radius, colour, (1.0 - age) * scale);
            }
        }
        self.window.pre_present_notify();
        pixels.present()
    }
}

impl Renderer for Painter {
    fn paint(&mut self, frame: Frame) {
        if let Err(error) = self.present(frame) {
            eprintln!("window: cannot draw frame {}: {error}", frame.number());
        }
    }
}

struct Canvas<'a> {
    pixels: &'a mut [u32],
    width: usize,
}

impl Canvas<'_> {
    fn ring(&mut self, centre: Point, radius: f64, colour: u32, opacity: f64) {
        let (inner, outer) = ((radius - RING_HALF_WIDTH).max(0.0), radius + RING_HALF_WIDTH);
        for (y, row) in self.pixels.chunks_exact_mut(self.width).enumerate() {
            let dy = y as f64 - centre.y;
            if dy.abs() > outer {
                continue;
            }
            // The ring crosses this row once on each side of its centre.
            let [near, far] = [inner, outer].map(|r| (r * r - dy * dy).max(0.0).sqrt());
            let column = |dx: f64| ((centre.x + dx).ceil() as usize).min(self.width);
            for x in (column(-far)..column(-near)).chain(column(near)..column(far)) {
                let off_ring = ((x as f64 - centre.x).hypot(dy) - radius).abs();
                row[x] = blend(row[x], colour, opacity * (1.0 - off_ring / RING_HALF_WIDTH));
            }
        }
    }
}

fn blend(under: u32, over: u32, opacity: f64) -> u32 {
    let (under, over) = (under.to_be_bytes().map(f64::from), over.to_be_bytes().map(f64::from));
    u32::from_be_bytes(std::array::from_fn(|i| (under[i] + (over[i] - under[i]) * opacity) as u8))
}
