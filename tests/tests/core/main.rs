//! The loop's promises about order, time, threads and failure, through the public API.

mod auto_traits;
mod frames;
mod handle;
mod idle;
mod lifetime;
mod microtasks;
mod misuse;
mod overload;
mod panics;
mod priorities;
mod real_time;
mod resumption;
mod rig;
mod several_loops;
mod shutdown;
mod starvation;
mod timers;
mod turns;
mod unbounded_delays;
mod urgency;
mod virtual_time;
mod wakers;
mod yields;
