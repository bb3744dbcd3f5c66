//! Frames: drawing only after a change, in step with vsync, and with input first.
//!
//! ```
//! use frameloop::frame::{self, Damage, Frame, Renderer};
//!
//! struct Screen;
//!
//! impl Renderer for Screen {
//!     fn paint(&mut self, frame: Frame) {
//!         println!("frame {}", frame.number());
//!     }
//! }
//!
//! frameloop::block_on(async {
//!     frame::set_renderer(Screen);
//!     for _ in 0..3 {
//!         frame::next_frame().await;
//!         // Move things here. They are painted in this same frame.
//!         frame::invalidate(Damage::Paint);
//!     }
//! });
//! ```
//!
//! A frame happens when a vsync tick has come, the loop is visible, there is something to do, and
//! the frame rate cap allows. It runs the steps of [`FramePhase`] in order, with microtasks after
//! every callback. While nothing wants a frame, no vsync timer runs.
//!
//! The loop decides when and in what order, and the app owns its pixels. The free functions act on
//! the default surface, and each further window gets a [`Surface`] of its own.

mod callbacks;
mod external;
mod geometry;
mod intersection;
mod node;
mod observers;
mod rate;
mod renderer;
mod resize;
mod surface;
pub(crate) mod update;
mod viewport;
mod visibility;

pub use callbacks::{next_frame, request_animation_frame};
pub use external::ExternalVsync;
pub use geometry::{Point, Rect, Size};
pub use intersection::{IntersectionEntry, IntersectionObserver};
pub use node::{Anchor, Node, Scroll};
pub use rate::{set_frame_rate, set_frame_rate_cap};
pub use renderer::{Damage, Renderer, flush_layout, invalidate, set_renderer};
pub use resize::{ResizeEntry, ResizeLoopError, ResizeObserver};
pub(crate) use surface::Rendering;
pub use surface::{Surface, default_surface};
pub use viewport::{MediaChange, MediaQuery, Resize, set_viewport, viewport};
pub use visibility::{VisibilityChange, set_visibility, visibility};

pub use crate::event_loop::pacing::{Frame, FramePhase, Visibility, VsyncDemand};
