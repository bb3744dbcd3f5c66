//! A signal has the thread copy its stack. The copy is unwound and named on the asking thread.

mod modules;
mod sampler;
mod snapshot;

pub use sampler::Sampler;
