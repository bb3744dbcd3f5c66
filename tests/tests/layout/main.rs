//! The source files of a crate import each other in no cycle.

mod cycles;
mod modules;
mod resolve;
mod samples;

use std::path::Path;

/// Source directories, from the workspace's root. Every crate in them is checked.
const SOURCES: &[&str] = &[
    "runtime/src",
    "runtime/macros/src",
    "runtime/adapters/ratatui/src",
    "runtime/adapters/tower/src",
    "runtime/adapters/winit/src",
    "benches/src",
];

#[test]
fn no_files_import_each_other() {
    let workspace = Path::new(env!("CARGO_MANIFEST_DIR")).join("..");
    let cycles: Vec<_> =
        SOURCES.iter().flat_map(|source| cycles::find(&workspace, source)).collect();
    assert!(cycles.is_empty(), "import cycles:\n\n{}", cycles.join("\n"));
}
