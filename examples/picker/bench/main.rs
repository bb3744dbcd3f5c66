//! How long a key takes to reach the screen in the picker and in fzf, on a million lines.
//!
//! ```text
//! cargo run --release --example picker_bench -- [--fzf PATH]
//! ```

#[cfg(target_os = "linux")]
mod measure;
#[cfg(target_os = "linux")]
#[path = "../main.rs"]
#[expect(dead_code, reason = "its `main` is not this program's")]
mod picker;
#[cfg(target_os = "linux")]
mod terminal;

#[cfg(target_os = "linux")]
fn main() -> std::io::Result<std::process::ExitCode> {
    use clap::Parser;

    if std::env::var_os(measure::IS_PICKER).is_some() {
        return Ok(picker::run(picker::Arguments::parse()).into());
    }
    measure::run(&measure::Options::parse()).map(|()| std::process::ExitCode::SUCCESS)
}

#[cfg(not(target_os = "linux"))]
fn main() -> Result<(), &'static str> {
    Err("this benchmark needs Linux")
}
