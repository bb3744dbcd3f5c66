//! Finds the cycles among a crate's imports.
//!
//! A file imports another if it names an item that the other defines. A `mod` line, a re-export, a
//! doc link and a test module are not imports. Nor is a method call, which only types could trace.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::path::{Path, PathBuf};

use crate::modules::{Module, read_crate};
use crate::resolve::defining_files;

/// For each file, the files that it imports, each with a path that does so.
type Imports<'a> = BTreeMap<&'a Path, BTreeMap<&'a Path, String>>;

/// Describes the cycles in the crates of `base/source`, with a line for each import.
pub fn find(base: &Path, source: &str) -> Vec<String> {
    let name =
        |file: &Path| file.strip_prefix(base).unwrap_or(file).to_string_lossy().replace('\\', "/");
    let mut cycles = Vec::new();
    for root in crate_roots(&base.join(source)) {
        let modules = read_crate(&root);
        let imports = imports(&modules);
        let describe = |pair: &[&Path]| {
            let (from, to) = (pair[0], pair[1]);
            format!("{} -> {} ({})\n", name(from), name(to), imports[from][to])
        };
        let found = imports.keys().filter_map(|file| shortest_cycle(&imports, file));
        cycles.extend(found.map(|cycle| cycle.windows(2).map(describe).collect::<String>()));
    }
    cycles
}

fn crate_roots(source: &Path) -> Vec<PathBuf> {
    let programs = source.join("bin").read_dir().into_iter().flatten().map(|entry| {
        let path = entry.expect("the directory can be read").path();
        if path.is_dir() { path.join("main.rs") } else { path }
    });
    let usual = ["lib.rs", "main.rs"].map(|name| source.join(name));
    let roots: Vec<_> = usual.into_iter().filter(|root| root.exists()).chain(programs).collect();
    assert!(!roots.is_empty(), "there is no crate in {}", source.display());
    roots
}

fn imports(modules: &[Module]) -> Imports<'_> {
    let mut imports = Imports::new();
    for module in modules {
        let imported = imports.entry(&module.file).or_default();
        // Its files for other platforms define the same names, but are never compiled with it.
        let variants = modules.iter().filter(|other| other.path == module.path);
        let own_files: Vec<_> = variants.map(|variant| variant.file.as_path()).collect();
        for path in BTreeSet::from_iter(&module.mentions) {
            for file in defining_files(modules, module, path) {
                if !own_files.contains(&file) {
                    imported.entry(file).or_insert_with(|| path.join("::"));
                }
            }
        }
    }
    imports
}

/// From `start` back to it. Only files that sort after it are tried, so no cycle is found twice.
fn shortest_cycle<'a>(imports: &Imports<'a>, start: &'a Path) -> Option<Vec<&'a Path>> {
    let (mut routes, mut seen) = (VecDeque::from([vec![start]]), BTreeSet::new());
    while let Some(route) = routes.pop_front() {
        for &next in imports[route[route.len() - 1]].keys() {
            let longer = [&route[..], &[next]].concat();
            if next == start {
                return Some(longer);
            }
            if next > start && seen.insert(next) {
                routes.push_back(longer);
            }
        }
    }
    None
}
