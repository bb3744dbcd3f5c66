//! I/O on real sockets, terminals, signals, threads and processes.
// The helpers and imports of the tests that only Unix has.
#![cfg_attr(not(unix), allow(dead_code, unused_imports))]

mod fixtures;
mod open_files;
mod polling;
mod pool;
mod real_time;
mod subprocess;

mod blocking;
mod datagrams;
mod embedding;
mod exits;
mod fairness;
mod file_guarantees;
mod file_model;
mod files;
mod held_clock;
mod offload;
mod ownership;
mod streams;
mod tcp;
mod virtual_peers;
mod workers;

// These are about Unix itself, or look at a socket through its descriptor.
#[cfg(unix)]
mod accept_errors;
#[cfg(unix)]
mod bursts;
#[cfg(unix)]
mod dead_loops;
#[cfg(unix)]
mod descriptor;
#[cfg(unix)]
mod error_codes;
#[cfg(unix)]
mod full_disk;
#[cfg(target_os = "linux")]
mod lowered;
#[cfg(unix)]
mod options;
#[cfg(unix)]
mod signal_sharing;
#[cfg(unix)]
mod signals;
#[cfg(unix)]
mod stdin;
#[cfg(unix)]
mod stdout;
#[cfg(unix)]
mod unix;
#[cfg(unix)]
mod urgent_byte;
#[cfg(unix)]
mod vectored;
