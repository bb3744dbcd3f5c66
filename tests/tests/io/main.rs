//! I/O on real sockets, terminals, signals, threads and processes.
#![cfg(unix)]

mod fixtures;
mod real_time;
mod subprocess;

mod blocking;
mod datagrams;
mod descriptor;
mod embedding;
mod fairness;
mod files;
mod ownership;
mod signals;
mod stdin;
mod streams;
mod tcp;
mod unix;
mod workers;
