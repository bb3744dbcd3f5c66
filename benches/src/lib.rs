//! Benchmarks of frameloop beside its peers.
//!
//! Each of the [`workloads`] is written once, against the trait in [`runtimes`]. A [`job`] is one
//! workload on one runtime; the criterion suite and the two reports differ only in which jobs they
//! run and how they show the results.

pub mod failure;
pub mod job;
pub mod report;
pub mod runner;
pub mod runtimes;
pub mod stalls;
pub mod workloads;
