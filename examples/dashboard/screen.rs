//! The terminal, which belongs to the compositor's thread.

use std::io;

use crossterm::event::{DisableBracketedPaste, EnableBracketedPaste};
use crossterm::{execute, terminal};
use frameloop::compositor::{Composite, Motion};
use frameloop::frame::{Frame, Visibility};
use ratatui::DefaultTerminal;
use ratatui::buffer::Buffer;
use ratatui::layout::{Constraint, Position};
use ratatui::style::{Style, Stylize};
use ratatui::widgets::{Clear, Paragraph, Widget};

use crate::Exit;
use crate::view::theme;

/// At least the loop's highest rate, so that every frame reaches the terminal.
pub const RATE: f64 = 120.0;

const SPINNER: [char; 8] = ['⣾', '⣷', '⣯', '⣟', '⡿', '⢿', '⣻', '⣽'];
const FRAMES_PER_SPINNER_STEP: u64 = 10;

/// What the loop commits.
pub struct Scene {
    pub cells: Buffer,
    /// Where the compositor is to turn a spinner.
    pub spinner: Option<Position>,
}

pub struct Screen {
    pub visibility: Visibility,
    terminal: DefaultTerminal,
    exit: Exit,
}

impl Screen {
    pub fn new(terminal: DefaultTerminal, exit: Exit) -> Screen {
        Screen { visibility: Visibility::Visible, terminal, exit }
    }

    fn present(&mut self, draw: impl FnOnce(&mut Buffer)) -> io::Result<()> {
        // A panic on any thread restores the terminal, and its message must not be drawn over.
        let _stdout = io::stdout().lock();
        if terminal::is_raw_mode_enabled()? {
            self.terminal.draw(|frame| draw(frame.buffer_mut()))?;
        }
        Ok(())
    }
}

impl Composite for Screen {
    type Scene = Scene;

    fn composite(&mut self, scene: &Scene, frame: Frame) -> Motion {
        let is_visible = self.visibility == Visibility::Visible;
        let spinner = scene.spinner.filter(|_| is_visible);
        let presented = self.present(|cells| {
            // Just after a resize, the scene still has the old size.
            for position in scene.cells.area.intersection(cells.area).positions() {
                cells[position].clone_from(&scene.cells[position]);
            }
            if let Some(cell) = spinner.and_then(|position| cells.cell_mut(position)) {
                let step = (frame.number() / FRAMES_PER_SPINNER_STEP) as usize;
                cell.set_char(SPINNER[step % SPINNER.len()]);
            }
            if !is_visible {
                veil(cells);
            }
        });
        if presented.is_err() {
            self.exit.with(presented);
        }
        if spinner.is_some() { Motion::Animating } else { Motion::Still }
    }
}

fn veil(cells: &mut Buffer) {
    cells.set_style(cells.area, Style::new().fg(theme::FAINT).bg(theme::BACKGROUND));
    let area = cells.area.centered(Constraint::Length(46), Constraint::Length(4));
    Clear.render(area, cells);
    Paragraph::new("No frames are drawn, and the job goes on.\nCtrl-O shows the app again.")
        .centered()
        .fg(theme::TEXT)
        .bg(theme::BACKGROUND)
        .block(theme::panel("Hidden"))
        .render(area, cells);
}

/// Raw mode, the alternate screen and bracketed paste, until it is dropped.
pub struct TerminalModes(());

impl TerminalModes {
    pub fn enter() -> io::Result<(TerminalModes, DefaultTerminal)> {
        let modes = TerminalModes(());
        let terminal = ratatui::try_init()?;
        execute!(io::stdout(), EnableBracketedPaste)?;
        Ok((modes, terminal))
    }
}

impl Drop for TerminalModes {
    fn drop(&mut self) {
        // If the terminal has gone away, there is nothing to restore.
        let _ = execute!(io::stdout(), DisableBracketedPaste);
        // After a panic ratatui has done this, and a second time would move the cursor back.
        if terminal::is_raw_mode_enabled().unwrap_or(true) {
            let _ = ratatui::try_restore();
        }
    }
}
