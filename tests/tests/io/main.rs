//! I/O on real sockets, terminals, signals, threads and processes.
#![cfg(unix)]

mod fixtures;
mod real_time;
mod subprocess;

mod accept_errors;
mod blocking;
mod datagrams;
mod descriptor;
mod embedding;
mod error_codes;
mod fairness;
mod files;
mod options;
mod ownership;
mod signal_sharing;
mod signals;
mod stdin;
mod streams;
mod tcp;
mod unix;
mod vectored;
mod workers;
