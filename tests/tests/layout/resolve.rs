//! Follows a path, through re-exports, to the file that defines its item.

use std::path::Path;

use crate::modules::{Module, Segments};

/// Several where the platform decides, and none if the path names a module or another crate's item.
pub fn defining_files<'a>(modules: &'a [Module], from: &Module, path: &[String]) -> Vec<&'a Path> {
    Resolver { modules, pending: Vec::new() }.resolve(&from.path, path).files
}

/// What a name stands for. It may be both a module and a function.
#[derive(Default)]
struct Meaning<'a> {
    modules: Vec<Segments>,
    files: Vec<&'a Path>,
}

impl<'a> Meaning<'a> {
    fn add(&mut self, other: Meaning<'a>) {
        self.modules.extend(other.modules);
        self.files.extend(other.files);
    }
}

struct Resolver<'a> {
    modules: &'a [Module],
    /// The aliases and globs being followed, since they can lead back to themselves.
    pending: Vec<&'a Segments>,
}

impl<'a> Resolver<'a> {
    fn resolve(&mut self, from: &[String], path: &[String]) -> Meaning<'a> {
        let mut meaning = Meaning { modules: vec![from.to_vec()], files: Vec::new() };
        for name in path {
            // What follows a type is a variant or a method.
            if meaning.modules.is_empty() {
                break;
            }
            for scope in std::mem::take(&mut meaning).modules {
                meaning.add(self.look_up(&scope, name));
            }
        }
        meaning
    }

    fn look_up(&mut self, scope: &[String], name: &str) -> Meaning<'a> {
        let named_module = match name {
            "crate" => Vec::new(),
            "self" => scope.to_vec(),
            "super" => scope[..scope.len().saturating_sub(1)].to_vec(),
            _ => [scope, &[name.to_owned()]].concat(),
        };
        let mut meaning = Meaning::default();
        if self.modules.iter().any(|module| module.path == named_module) {
            meaning.modules.push(named_module);
        }
        for module in self.modules.iter().filter(|module| module.path == scope) {
            let aliases: Vec<_> =
                module.aliases.iter().filter(|(alias, _)| alias == name).collect();
            if module.items.iter().any(|item| item == name) {
                meaning.files.push(&module.file);
            } else if aliases.is_empty() {
                for glob in &module.globs {
                    let found = self.follow(scope, glob, Some(name));
                    // A child module hides a glob's module of its name, but not a function.
                    meaning.files.extend(found.files);
                    if meaning.modules.is_empty() {
                        meaning.modules = found.modules;
                    }
                }
            }
            for (_, path) in aliases {
                meaning.add(self.follow(scope, path, None));
            }
        }
        meaning
    }

    /// Resolves an alias's path, or a glob's with `name` in place of its star.
    fn follow(&mut self, scope: &[String], path: &'a Segments, name: Option<&str>) -> Meaning<'a> {
        if self.pending.iter().any(|pending| std::ptr::eq(*pending, path)) {
            return Meaning::default();
        }
        self.pending.push(path);
        let mut meaning = self.resolve(scope, path);
        if let Some(name) = name {
            for module in std::mem::take(&mut meaning).modules {
                meaning.add(self.look_up(&module, name));
            }
        }
        self.pending.pop();
        meaning
    }
}
