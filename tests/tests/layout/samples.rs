//! What counts as an import, shown on a small crate.

use std::fs;

use crate::cycles;

const ROOT: &str = "mod a; mod b; pub use b::B as Exported; pub fn in_root() {}";
const B: &str = "mod inner; pub use inner::*; pub struct B(crate::a::A);";
const INNER: &str = "use crate::a::A; pub fn inner() {} thread_local! { pub static LOCAL: A = A }";

/// The cycles when `a.rs`, which `b` and its child import, holds `code`.
fn cycles_with(code: &str) -> Vec<String> {
    let base = tempfile::tempdir().unwrap();
    let source = base.path().join("src");
    fs::create_dir_all(source.join("b")).unwrap();
    for platform in ["unix.rs", "windows.rs"] {
        fs::write(source.join(platform), "pub struct Socket; impl Socket {}").unwrap();
    }
    let a = format!("pub struct A; {code}");
    for (file, text) in [("lib.rs", ROOT), ("a.rs", &a), ("b/mod.rs", B), ("b/inner.rs", INNER)] {
        fs::write(source.join(file), text).unwrap();
    }
    cycles::find(base.path(), "src")
}

#[test]
fn a_cycle_is_printed_with_its_imports() {
    let expected =
        "src/a.rs -> src/b/mod.rs (crate::b::B)\nsrc/b/mod.rs -> src/a.rs (crate::a::A)\n";
    assert_eq!(cycles_with("use crate::b::B;"), [expected]);
}

#[test]
fn a_path_leads_to_the_file_that_defines_its_item() {
    for (code, file) in [
        ("use super::{b::{B as _}};", "b/mod.rs"),
        ("use crate::Exported;", "b/mod.rs"),
        ("fn f() { crate::b::B::new(); }", "b/mod.rs"),
        ("fn f() { use crate::b::B; }", "b/mod.rs"),
        ("fn f() { vec![S { field: crate::b::B }]; }", "b/mod.rs"),
        ("macro_rules! m { () => { $crate::b::B } }", "b/mod.rs"),
        ("use crate::b::*; fn f(_: Vec<B>) {}", "b/mod.rs"),
        ("pub use crate::b::B; fn f(_: B) {}", "b/mod.rs"),
        ("#[cfg(not(test))] mod m { use super::super::b::B; }", "b/mod.rs"),
        ("use crate::b::{self}; fn f() { b::inner() }", "b/inner.rs"),
        ("use crate::b::LOCAL;", "b/inner.rs"),
    ] {
        let cycles = cycles_with(code).concat();
        assert!(cycles.starts_with(&format!("src/a.rs -> src/{file} ")), "{code}: {cycles}");
    }
}

#[test]
fn other_references_are_not_imports() {
    for code in [
        "use crate::in_root;",
        "pub use crate::b::B;",
        "/// [`crate::b::B`]\nfn f() { println!(\"crate::b::B\") }",
        "#[cfg(test)] mod tests { use crate::b::B; }",
        "#[cfg(all(test, unix))] mod absent;",
        "use other::b::B;",
        r#"#[cfg_attr(unix, path = "unix.rs")] #[cfg_attr(windows, path = "windows.rs")] mod sys;"#,
        "use crate::b::*; use other::B; fn f(_: B) {}",
    ] {
        assert_eq!(cycles_with(code), [""; 0], "{code}");
    }
}

#[test]
fn each_platforms_file_is_read() {
    for attribute in [r#"#[path = "b/inner.rs"]"#, r#"#[cfg_attr(unix, path = "b/inner.rs")]"#] {
        let code = format!("{attribute} mod sys; fn f() {{ sys::inner() }}");
        assert_eq!(cycles_with(&code).len(), 1, "{code}");
    }
}
