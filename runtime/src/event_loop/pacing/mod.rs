//! When frames happen. What happens in one is `frame`'s business, where these items are public.

mod frame;
mod grid;
mod pacer;
mod phase;
mod rate;
mod schedule;

pub use frame::Frame;
pub use pacer::{
    DEFAULT_RATE, External, Need, Pacer, Visibility, VsyncDemand, call, request_frame,
};
pub use phase::FramePhase;
pub use rate::{InvalidFrameRate, period_of, set_frame_rate, set_frame_rate_cap};
pub use schedule::{FrameSchedule, SurfaceId};
