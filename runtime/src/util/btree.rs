//! The ordered collections of the core. Natively they are std's. Each use of those costs a wasm
//! download several kilobytes, so a page gets a tree of two levels with the same methods.

#[cfg(not(target_family = "wasm"))]
pub use std::collections::{BTreeMap, BTreeSet};

#[cfg(target_family = "wasm")]
pub use super::btree_page::{BTreeMap, BTreeSet};
