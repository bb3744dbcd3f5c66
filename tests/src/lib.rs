//! The conformance interpreter, and what the tests share.

pub mod support;
