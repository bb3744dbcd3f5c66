//! A spinner that the compositor's thread draws straight on the terminal.

use std::io;
use std::sync::Arc;

use frameloop::compositor::{Composite, Compositor, Motion};
use frameloop::frame::Frame;
use parking_lot::Mutex;
use ratatui::buffer::{Buffer, Cell};
use ratatui::layout::Position;

const STEPS: [char; 8] = ['⣾', '⣷', '⣯', '⣟', '⡿', '⢿', '⣻', '⣽'];
const STEPS_A_SECOND: f64 = 12.0;

/// The compositor keeps it locked while it draws, so it never draws where the spinner no longer is.
type Place = Arc<Mutex<Option<(Position, Cell)>>>;

pub struct Spinner {
    compositor: Compositor<Turner>,
    place: Place,
}

impl Spinner {
    pub fn start() -> io::Result<Spinner> {
        let place = Place::default();
        Ok(Spinner { compositor: Compositor::spawn(STEPS_A_SECOND, Turner(place.clone()))?, place })
    }

    /// Moves the spinner, or with `None` stops it.
    pub fn turn_at(&self, position: Option<Position>, cells: &mut Buffer) {
        // A mark of its own makes ratatui draw over that cell once the spinner has left it.
        let marked =
            |position| Some((position, cells.cell_mut(position)?.set_char(STEPS[0]).clone()));
        *self.place.lock() = position.and_then(marked);
        self.compositor.handle().commit(());
    }
}

struct Turner(Place);

impl Composite for Turner {
    type Scene = ();

    fn composite(&mut self, (): &(), frame: Frame) -> Motion {
        let mut place = self.0.lock();
        let Some((position, cell)) = &mut *place else { return Motion::Still };
        cell.set_char(STEPS[frame.number() as usize % STEPS.len()]);
        if frameloop_ratatui::draw_cell(*position, cell) {
            Motion::Animating
        } else {
            Motion::Still
        }
    }
}
