//! Guards on the hot path that a noisy machine cannot upset: counts of allocations and of waits.

mod allocations;
mod allocator;
mod growth;
mod memory;
mod waits;
