//! A spinner that the compositor's thread draws straight on the terminal.

use std::io::{self, Write};
use std::sync::Arc;

use frameloop::compositor::{Composite, Compositor, Motion};
use frameloop::frame::Frame;
use frameloop_ratatui::crossterm::terminal;
use parking_lot::Mutex;
use ratatui::backend::{Backend, CrosstermBackend};
use ratatui::buffer::{Buffer, Cell};
use ratatui::layout::Position;

const STEPS: [char; 8] = ['⣾', '⣷', '⣯', '⣟', '⡿', '⢿', '⣻', '⣽'];
const STEPS_A_SECOND: f64 = 12.0;

/// Each thread uses it only while it has standard output locked, as the adapter does to draw.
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
        let mut stdout = io::stdout().lock();
        let is_ours = terminal::is_raw_mode_enabled().unwrap_or(false);
        let Some((Position { x, y }, mut cell)) = self.0.lock().clone().filter(|_| is_ours) else {
            return Motion::Still;
        };
        cell.set_char(STEPS[frame.number() as usize % STEPS.len()]);
        let drawn = CrosstermBackend::new(&mut stdout).draw([(x, y, &cell)].into_iter());
        // The loop's next frame meets the same failure, and reports it.
        if drawn.and_then(|()| stdout.flush()).is_ok() { Motion::Animating } else { Motion::Still }
    }
}
