//! Decides when frames happen. The `frame` module runs them, and re-exports the public items here.

mod frame;
mod grid;
mod pacer;
mod phase;
mod schedule;

pub use frame::Frame;
pub use grid::period_of;
pub use pacer::{
    DEFAULT_RATE, External, Need, Pacer, Visibility, VsyncDemand, call, request_frame,
};
pub use phase::FramePhase;
pub use schedule::{FrameSchedule, SurfaceId};
