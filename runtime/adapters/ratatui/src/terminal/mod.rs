//! The process's terminal: its modes and its output.
//!
//! The state is global because any thread may have to restore the terminal, at `process::exit`, at
//! an abort or at a forced exit. Its lock is never held across user code or a call that can block.

mod output;
pub mod paint;
pub mod panics;
pub mod reports;

use std::sync::{Arc, Once, OnceLock};
use std::time::Duration;
use std::{io, process};

use crossterm::event::{
    DisableBracketedPaste, DisableFocusChange, DisableMouseCapture, EnableBracketedPaste,
    EnableFocusChange, EnableMouseCapture,
};
use crossterm::queue;
use parking_lot::Mutex;
use ratatui::buffer::{Buffer, Cell};
use ratatui::layout::{Position, Size};
use ratatui::text::Text;

pub use self::output::Output;
use self::paint::Painter;
use self::reports::{FOCUS, MOUSE};
use crate::options::{Options, Viewport};
use crate::sys::Device;

/// How long a process that is exiting waits for the terminal to read.
const EXIT_TIMEOUT: Duration = Duration::from_millis(500);
/// Each try makes room for one more buffer of the frame that is being written.
const DISCARD_TRIES: usize = 25;
const DISCARD_TIMEOUT: Duration = Duration::from_millis(20);

static TERMINAL: Mutex<Option<Terminal>> = Mutex::new(None);

pub struct Terminal {
    device: Arc<Device>,
    output: Output,
    viewport: Viewport,
    state: State,
    /// Encoded lines that wait for an inline app's next frame, or for the normal screen.
    unprinted: Vec<u8>,
}

enum State {
    Released,
    Taken(Painter),
    /// The terminal is never taken again.
    Closed,
}

/// The one app's claim on the terminal. Dropping it restores the terminal, and waits for that.
pub struct Claim {
    pub device: Arc<Device>,
    pub output: Output,
}

impl Claim {
    pub fn new(options: &Options) -> io::Result<Claim> {
        let mut slot = TERMINAL.lock();
        if slot.is_some() {
            return Err(io::Error::other("another app has the terminal"));
        }
        let device = Arc::new(Device::open().map_err(|error| {
            io::Error::new(error.kind(), format!("this app needs a terminal: {error}"))
        })?);
        let output = Output::start(device.clone())?;
        MOUSE.start(options.mouse);
        FOCUS.start(options.focus);
        *slot = Some(Terminal {
            device: device.clone(),
            output: output.clone(),
            viewport: options.viewport,
            state: State::Released,
            unprinted: Vec::new(),
        });
        drop(slot);
        install_hooks();
        Ok(Claim { device, output })
    }
}

impl Drop for Claim {
    fn drop(&mut self) {
        with(Terminal::close);
        self.output.flush(Duration::MAX);
        self.output.stop();
        TERMINAL.lock().take();
        panics::print_remaining();
    }
}

/// Gives `None` unless an app has claimed the terminal.
pub fn with<R>(f: impl FnOnce(&mut Terminal) -> R) -> Option<R> {
    TERMINAL.lock().as_mut().map(f)
}

impl Terminal {
    /// Sets every mode, and blanks the app's area.
    pub fn take(&mut self) -> io::Result<()> {
        if !matches!(self.state, State::Released) {
            return Ok(());
        }
        let size = self.device.size()?;
        self.device.enable_raw_mode()?;
        let mut bytes = Vec::new();
        self.state = State::Taken(Painter::enter(self.viewport, size, &mut bytes));
        queue!(bytes, EnableBracketedPaste)?;
        if MOUSE.are_wanted() {
            queue!(bytes, EnableMouseCapture)?;
        }
        if FOCUS.are_wanted() {
            queue!(bytes, EnableFocusChange)?;
        }
        self.output.write(&bytes);
        Ok(())
    }

    /// Undoes every mode, whoever set it, and prints what has been waiting for the normal screen.
    pub fn release(&mut self) {
        let State::Taken(painter) = &mut self.state else { return };
        let mut bytes = Vec::new();
        // On Windows this is a call, which fails if the mouse was never captured.
        let _ = queue!(bytes, DisableMouseCapture);
        let _ = queue!(bytes, DisableFocusChange, DisableBracketedPaste);
        painter.leave(&mut bytes);
        self.state = State::Released;
        self.device.disable_raw_mode();
        self.output.write(&bytes);
        self.print_held();
    }

    pub fn close(&mut self) {
        self.release();
        self.state = State::Closed;
        self.print_held();
    }

    fn print_held(&mut self) {
        self.output.write(&std::mem::take(&mut self.unprinted));
        self.output.write(&panics::take_messages());
    }

    pub fn is_taken(&self) -> bool {
        matches!(self.state, State::Taken(_))
    }

    pub fn print(&mut self, text: &Text<'_>) {
        paint::lines(text, &mut self.unprinted);
        if let State::Closed = self.state {
            self.print_held();
        }
    }

    /// Shows a frame, below the lines that an inline app has printed since the last.
    pub fn show(&mut self, cells: Buffer, cursor: Option<Position>) {
        let State::Taken(painter) = &mut self.state else { return };
        let mut bytes = Vec::new();
        if self.viewport != Viewport::Fullscreen && !self.unprinted.is_empty() {
            painter.erase(&mut bytes);
            bytes.append(&mut self.unprinted);
        }
        painter.frame(cells, cursor, &mut bytes);
        self.output.write(&bytes);
    }

    /// The painter, while the app has the terminal, and where its bytes go.
    pub fn paint<R>(&mut self, f: impl FnOnce(&mut Painter, &mut Vec<u8>) -> R) -> Option<R> {
        let State::Taken(painter) = &mut self.state else { return None };
        let mut bytes = Vec::new();
        let result = f(painter, &mut bytes);
        self.output.write(&bytes);
        Some(result)
    }

    /// The size of the app's area.
    pub fn size(&self) -> io::Result<Size> {
        Ok(self.viewport.size_in(self.device.size()?))
    }
}

/// Restores the terminal for a process that is about to end, in bounded time.
pub fn restore_before_exit() {
    let closed = with(|terminal| {
        terminal.close();
        (terminal.device.clone(), terminal.output.clone())
    });
    let Some((device, output)) = closed else { return };
    let mut is_flushed = output.flush(EXIT_TIMEOUT);
    // A terminal that is not reading gets the end of the output, which undoes the modes, in place
    // of frames that it no longer needs.
    for _ in 0..DISCARD_TRIES {
        if is_flushed {
            return;
        }
        device.discard_output();
        is_flushed = output.flush(DISCARD_TIMEOUT);
    }
}

#[allow(unsafe_code)]
fn install_hooks() {
    static INSTALLED: Once = Once::new();
    static PROCESS: OnceLock<u32> = OnceLock::new();

    extern "C" fn at_exit() {
        // A forked child inherits this handler, but not the terminal's threads or its claim.
        if PROCESS.get() == Some(&process::id()) {
            restore_before_exit();
        }
    }

    INSTALLED.call_once(|| {
        PROCESS.get_or_init(process::id);
        panics::install_hook(restore_before_exit, || TERMINAL.lock().is_some());
        // SAFETY: `at_exit` is a plain function, which lives as long as the process.
        unsafe { libc::atexit(at_exit) };
    });
}

/// Draws one cell of the running app's area at once, from any thread, as a compositor's spinner
/// does. It stays until a frame changes that cell.
///
/// Returns false if no app has the terminal. While the terminal is not reading, the cell is skipped.
pub fn draw_cell(position: Position, cell: &Cell) -> bool {
    let is_taken = with(|terminal| {
        if !terminal.output.is_behind() {
            terminal.paint(|painter, bytes| painter.overlay(position, cell, bytes));
        }
        terminal.is_taken()
    });
    is_taken == Some(true)
}
