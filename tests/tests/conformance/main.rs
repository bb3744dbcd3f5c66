//! The recordings of Chromium and Node, and the `replay` program that runs them.

mod program;
mod recordings;
