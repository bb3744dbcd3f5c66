//! A terminal app on frameloop, drawn with ratatui.
//!
//! ```no_run
//! use frameloop_ratatui::crossterm::event::Event;
//! use frameloop_ratatui::ratatui::Frame;
//! use frameloop_ratatui::{App, AppHandle};
//!
//! struct Hello;
//!
//! impl App for Hello {
//!     type Output = Event;
//!
//!     fn draw(&mut self, frame: &mut Frame, _: &AppHandle<Self>) -> std::io::Result<()> {
//!         frame.render_widget("Press any key", frame.area());
//!         Ok(())
//!     }
//!
//!     fn event(&mut self, event: Event, app: &AppHandle<Self>) {
//!         app.exit(event);
//!     }
//! }
//!
//! println!("{:?}", frameloop_ratatui::run(|_| Hello)?);
//! # Ok::<(), std::io::Error>(())
//! ```
//!
//! The app is drawn in the loop's frames, and only after an event or an [update](AppHandle::update).
//! [`TestTerminal`] runs the same app on virtual time.
#![deny(missing_docs, missing_debug_implementations)]

mod app;
mod keyboard;
mod modes;
#[cfg(unix)]
mod rescue;
mod screen;
mod session;
#[cfg_attr(unix, path = "signals_unix.rs")]
#[cfg_attr(not(unix), path = "signals_none.rs")]
mod signals;
mod test_terminal;
mod tty;

pub use app::{App, AppHandle, HandOver};
pub use session::{run, run_with};
pub use test_terminal::TestTerminal;
pub use {crossterm, ratatui};
