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
pub mod crossterm;
mod options;
mod screen;
mod session;
#[cfg_attr(unix, path = "unix/mod.rs")]
#[cfg_attr(windows, path = "windows/mod.rs")]
mod sys;
mod terminal;
mod test_terminal;
mod tty;

pub use app::{App, AppHandle};
pub use options::Options;
pub use ratatui;
pub use session::{run, run_with};
pub use terminal::draw_cell;
pub use test_terminal::TestTerminal;
