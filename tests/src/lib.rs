//! The conformance interpreter, and what the tests share.

pub mod conformance;
pub mod support;
