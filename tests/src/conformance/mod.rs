//! Runs scenarios in the language of `tests/conformance/README.md`.
//!
//! Each op becomes a call of frameloop's public API. Nothing here decides what runs when.

mod error;
mod interpreter;
mod names;
mod page;
mod scenario;
mod validate;

use std::io::BufRead;
use std::thread;

pub use error::{Fault, LineError};
use scenario::Scenario;

const BYTE_ORDER_MARK: &[u8] = "\u{feff}".as_bytes();

/// Parsing, running and dropping a scenario all recurse. This covers one level in a debug build.
const STACK_PER_LEVEL: usize = 32 << 10;

/// How much deeper than the text listeners may nest by dispatching events.
const SPARE_LEVELS: usize = 1000;

/// The log of each scenario in `input`, which holds one a line. Blank lines are skipped.
pub fn replay(input: impl BufRead) -> impl Iterator<Item = Result<Vec<String>, LineError>> {
    input.split(b'\n').zip(1..).filter_map(|(text, line)| {
        let log = text.map_err(Fault::Io).and_then(|text| {
            let json = text.strip_prefix(BYTE_ORDER_MARK).unwrap_or(&text).trim_ascii_end();
            (!json.is_empty()).then(|| replay_scenario(json)).transpose()
        });
        log.map_err(|fault| LineError { line, fault }).transpose()
    })
}

/// Runs on a thread whose stack fits the scenario, so that it may nest to any depth.
fn replay_scenario(json: &[u8]) -> Result<Vec<String>, Fault> {
    let levels = nesting_depth(json) + SPARE_LEVELS;
    let run = || {
        let scenario = Scenario::parse(json)?;
        validate::scenario(&scenario)?;
        interpreter::run(&scenario, levels)
    };
    if cfg!(target_family = "wasm") {
        return run();
    }
    let builder = thread::Builder::new().stack_size(levels.saturating_mul(STACK_PER_LEVEL));
    thread::scope(|scope| {
        let thread = builder.spawn_scoped(scope, run);
        let thread = thread.map_err(Fault::NoStack)?;
        thread.join().unwrap_or_else(|_| Err(Fault::Runtime("the script panicked".to_owned())))
    })
}

/// How deep the arrays and objects of `json` go.
fn nesting_depth(json: &[u8]) -> usize {
    let (mut depth, mut deepest, mut in_string) = (0_usize, 0, false);
    let mut bytes = json.iter();
    while let Some(byte) = bytes.next() {
        match byte {
            b'"' => in_string = !in_string,
            b'\\' => _ = bytes.next(),
            b'[' | b'{' if !in_string => depth += 1,
            b']' | b'}' if !in_string => depth = depth.saturating_sub(1),
            _ => {}
        }
        deepest = deepest.max(depth);
    }
    deepest
}
