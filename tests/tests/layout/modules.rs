//! Reads a crate's modules: what each defines, and which paths it names.

use std::fs;
use std::path::{Path, PathBuf};

use proc_macro2::{TokenStream, TokenTree};
use syn::visit::{self, Visit};
use syn::{Attribute, Item, ItemMod, Meta, UseTree, Visibility};

/// The segments of a path such as `crate::job::Job`.
pub type Segments = Vec<String>;

/// A module with a file for each platform is read as several with one path.
#[derive(Default)]
pub struct Module {
    /// From the crate's root, without `crate`.
    pub path: Segments,
    pub file: PathBuf,
    pub items: Vec<String>,
    /// The names that `use` brings in, re-exported or not, and what they stand for.
    pub aliases: Vec<(String, Segments)>,
    pub globs: Vec<Segments>,
    /// The paths in its code and its private `use`s.
    pub mentions: Vec<Segments>,
}

/// Leaves out what is only for tests.
pub fn read_crate(root: &Path) -> Vec<Module> {
    read_file(Vec::new(), root, root.with_file_name(""))
}

fn read_file(path: Segments, file: &Path, children: PathBuf) -> Vec<Module> {
    let name = file.display();
    let text = fs::read_to_string(file).unwrap_or_else(|error| panic!("{name}: {error}"));
    let syntax = syn::parse_file(&text).unwrap_or_else(|error| panic!("{name}: {error}"));
    read_items(path, file, children, &syntax.items)
}

fn read_items(path: Segments, file: &Path, children: PathBuf, items: &[Item]) -> Vec<Module> {
    let module = Module { path, file: file.to_owned(), ..Module::default() };
    let mut reader = Reader { module, children, descendants: Vec::new() };
    for item in items {
        reader.module.items.extend(names_defined_by(item));
        reader.visit_item(item);
    }
    reader.descendants.push(reader.module);
    reader.descendants
}

struct Reader {
    module: Module,
    /// The directory of its child modules' files.
    children: PathBuf,
    descendants: Vec<Module>,
}

impl Reader {
    fn read_use(&mut self, tree: &UseTree, prefix: &[String], is_private: bool) {
        let extended = |name: &syn::Ident| match name.to_string() {
            name if name == "self" && !prefix.is_empty() => prefix.to_vec(),
            name => [prefix, &[name]].concat(),
        };
        let (path, rename) = match tree {
            UseTree::Path(step) => {
                return self.read_use(&step.tree, &extended(&step.ident), is_private);
            }
            UseTree::Group(group) => {
                return group.items.iter().for_each(|tree| self.read_use(tree, prefix, is_private));
            }
            UseTree::Glob(_) => return self.module.globs.push(prefix.to_vec()),
            UseTree::Name(leaf) => (extended(&leaf.ident), None),
            UseTree::Rename(leaf) => (extended(&leaf.ident), Some(leaf.rename.to_string())),
        };
        if is_private {
            self.module.mentions.push(path.clone());
        }
        self.module.aliases.push((rename.unwrap_or_else(|| path[path.len() - 1].clone()), path));
    }

    fn files_of(&self, module: &ItemMod) -> Vec<PathBuf> {
        let beside = |name| self.module.file.with_file_name(name);
        let chosen: Vec<_> = module.attrs.iter().filter_map(path_attribute).map(beside).collect();
        if !chosen.is_empty() {
            return chosen;
        }
        let directory = self.children.join(module.ident.to_string());
        let flat = directory.with_extension("rs");
        vec![if flat.exists() { flat } else { directory.join("mod.rs") }]
    }
}

impl Visit<'_> for Reader {
    fn visit_item_mod(&mut self, module: &ItemMod) {
        if module.attrs.iter().any(is_for_tests) {
            return;
        }
        let name = module.ident.to_string();
        let children = self.children.join(&name);
        let path = [&self.module.path[..], &[name]].concat();
        if let Some((_, items)) = &module.content {
            return self.descendants.extend(read_items(path, &self.module.file, children, items));
        }
        for file in self.files_of(module) {
            let beside = file.ends_with("mod.rs").then(|| file.with_file_name(""));
            let children = beside.unwrap_or_else(|| children.clone());
            self.descendants.extend(read_file(path.clone(), &file, children));
        }
    }

    fn visit_item_use(&mut self, item: &syn::ItemUse) {
        if item.leading_colon.is_none() && !item.attrs.iter().any(is_for_tests) {
            self.read_use(&item.tree, &[], matches!(item.vis, Visibility::Inherited));
        }
    }

    fn visit_path(&mut self, path: &syn::Path) {
        if path.leading_colon.is_none() {
            let segments = path.segments.iter().map(|segment| segment.ident.to_string());
            self.module.mentions.push(segments.collect());
        }
        visit::visit_path(self, path);
    }

    /// A macro's body need not parse, so its paths are picked from its tokens.
    fn visit_macro(&mut self, call: &syn::Macro) {
        self.visit_path(&call.path);
        let text = words(call.tokens.clone()).join(" ").replace(" : : ", "::");
        let paths = text.split(' ').filter(|word| word.contains("::"));
        self.module.mentions.extend(paths.map(|path| path.split("::").map(Into::into).collect()));
    }

    fn visit_attribute(&mut self, _: &Attribute) {}
}

fn names_defined_by(item: &Item) -> Vec<String> {
    let name = match item {
        Item::Const(item) => &item.ident,
        Item::Enum(item) => &item.ident,
        Item::Fn(item) => &item.sig.ident,
        Item::Static(item) => &item.ident,
        Item::Struct(item) => &item.ident,
        Item::Trait(item) => &item.ident,
        Item::Type(item) => &item.ident,
        Item::Union(item) => &item.ident,
        Item::Macro(syn::ItemMacro { ident: Some(name), .. }) => name,
        // Such as `thread_local!` and `pin_project!`.
        Item::Macro(item) => {
            let words = words(item.mac.tokens.clone());
            let defines = |pair: &&[String]| matches!(&*pair[0], "static" | "struct" | "enum");
            return words.windows(2).filter(defines).map(|pair| pair[1].clone()).collect();
        }
        _ => return Vec::new(),
    };
    vec![name.to_string()]
}

/// The text of each token, with one pair of brackets for any kind. Literals are left out.
fn words(tokens: TokenStream) -> Vec<String> {
    let words_of = |token| match token {
        TokenTree::Group(group) => {
            [vec!["(".into()], words(group.stream()), vec![")".into()]].concat()
        }
        TokenTree::Literal(_) => Vec::new(),
        token => vec![token.to_string()],
    };
    tokens.into_iter().flat_map(words_of).collect()
}

/// `#[cfg(test)]` or `#[cfg(all(test, …))]`.
fn is_for_tests(attribute: &Attribute) -> bool {
    let Meta::List(list) = &attribute.meta else { return false };
    let condition = words(list.tokens.clone()).concat();
    list.path.is_ident("cfg") && (condition == "test" || condition.starts_with("all(test,"))
}

/// The file in `#[path = "…"]` or `#[cfg_attr(…, path = "…")]`.
fn path_attribute(attribute: &Attribute) -> Option<String> {
    let meta = match &attribute.meta {
        meta if !meta.path().is_ident("cfg_attr") => meta.clone(),
        _ => {
            let parser = syn::punctuated::Punctuated::<Meta, syn::Token![,]>::parse_terminated;
            attribute.parse_args_with(parser).ok()?.pop()?.into_value()
        }
    };
    match meta {
        Meta::NameValue(syn::MetaNameValue {
            path,
            value: syn::Expr::Lit(syn::ExprLit { lit: syn::Lit::Str(file), .. }),
            ..
        }) if path.is_ident("path") => Some(file.value()),
        _ => None,
    }
}
