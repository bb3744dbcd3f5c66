//! The ratatui adapter: in memory on virtual time, and on a real pseudo-terminal.

mod app;
#[cfg(target_os = "linux")]
mod bad_terminals;
#[cfg(target_os = "linux")]
mod inline;
#[cfg(target_os = "linux")]
mod job_control;
#[cfg(target_os = "linux")]
mod modes;
#[cfg(target_os = "linux")]
mod picker;
#[cfg(target_os = "linux")]
mod pty;
mod scripted;
#[cfg(target_os = "linux")]
mod ways_out;
