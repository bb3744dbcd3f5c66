//! What the loop tells of its own work: entries, metrics, the watchdog, `tracing` and the timeline.

mod common;
mod entries;
mod intake;
mod locations;
mod metrics;
mod observers;
mod spans;
mod timeline;
mod trace;
mod trace_file;
mod watchdog;
