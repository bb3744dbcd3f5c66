//! I/O on real sockets, terminals, signals, threads and processes.
#![cfg(unix)]

mod fixtures;
mod open_files;
mod polling;
mod pool;
mod real_time;
mod subprocess;

mod accept_errors;
mod blocking;
mod bursts;
mod datagrams;
mod dead_loops;
mod descriptor;
mod embedding;
mod error_codes;
mod fairness;
mod files;
mod full_disk;
mod held_clock;
mod options;
mod ownership;
mod signal_sharing;
mod signals;
mod stdin;
mod streams;
mod tcp;
mod unix;
mod urgent_byte;
mod vectored;
mod workers;
