//! frameloop inside winit's event loop.
//!
//! [`run`] takes any `ApplicationHandler`. Every one of its methods is then called inside a loop, so
//! `spawn`, timers, sockets and frames work there. [`attach`] gives a window a surface.
//!
//! ```no_run
//! use std::sync::Arc;
//!
//! use frameloop_winit::winit::application::ApplicationHandler;
//! use frameloop_winit::winit::event::WindowEvent;
//! use frameloop_winit::winit::event_loop::ActiveEventLoop;
//! use frameloop_winit::winit::window::{Window, WindowId};
//!
//! struct App(Option<Arc<Window>>);
//!
//! impl ApplicationHandler for App {
//!     fn resumed(&mut self, winit: &ActiveEventLoop) {
//!         let window = self.0.insert(winit.create_window(Window::default_attributes()).unwrap().into());
//!         let surface = frameloop_winit::attach(window);
//!         frameloop::spawn(async move { println!("{:?}", surface.next_frame().await) });
//!     }
//!
//!     fn window_event(&mut self, winit: &ActiveEventLoop, _: WindowId, event: WindowEvent) {
//!         if event == WindowEvent::CloseRequested {
//!             winit.exit();
//!         }
//!     }
//! }
//!
//! frameloop_winit::run(App(None))?;
//! # Ok::<(), std::io::Error>(())
//! ```
//!
//! winit's events go ahead of every task, and tasks run between them. [`frameloop::quit`] ends
//! winit's loop. For a user event type or a loop with options, use [`Host`].
//!
//! # Timing
//!
//! - On Linux, sliced work sees that winit has events. Elsewhere it yields every 500 µs.
//! - After a redraw that the app asked for itself, tasks have 1 ms on Linux whatever has arrived. After a
//!   slow frame, they have a quarter of an interval.
//! - `RedrawRequested` is timed as a frame even for a window that is not attached, such as eframe's.
//!   A frame counts as missed there only when a slow one overran it.
//! - The first attached window gets the default surface. A window that is being drawn has its monitor
//!   queried four times a second, since Wayland reports no move.
//! - While Windows moves or resizes a window or shows a menu, winit calls no `about_to_wait`. A helper
//!   thread then sends user events, and tasks run for up to 4 ms after each pause of 4 ms.
#![deny(missing_docs, missing_debug_implementations)]

mod flow;
mod host;
mod modal_timer;
mod pending_input;
mod windows;

pub use host::{Host, run};
pub use windows::{attach, detach};
pub use winit;
