//! What the loop tells of its own work: entries, metrics, the watchdog, `tracing` and the timeline.

mod common;
mod entries;
mod flights;
mod intake;
mod locations;
mod meter;
mod metrics;
mod observers;
mod offloaded;
mod outstanding;
mod own_spans;
mod spans;
mod timeline;
mod trace;
mod trace_file;
mod trace_limits;
mod watchdog;
