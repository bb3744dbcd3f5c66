//! Benchmarks of frameloop beside its peers.
