//! Runs scenarios in the language of `tests/conformance/README.md`.
//!
//! Each op becomes a call of frameloop's public API. Nothing here decides what runs when.

mod error;
mod interpreter;
mod limits;
mod names;
mod page;
mod scenario;
mod validate;

use std::io::{BufRead, Read};
use std::{iter, thread};

pub use error::{Fault, LineError};
use limits::Limit;
use scenario::Scenario;

const BYTE_ORDER_MARK: &[u8] = "\u{feff}".as_bytes();

/// Parsing, running and dropping a scenario all recurse. This covers one level in a debug build.
const STACK_PER_LEVEL: usize = 32 << 10;

/// How much deeper than the text listeners may nest by dispatching events.
const SPARE_LEVELS: usize = 1000;

/// The log of each scenario in `input`, which holds one a line. Blank lines are skipped. It ends
/// after the first error.
pub fn replay(mut input: impl BufRead) -> impl Iterator<Item = Result<Vec<String>, LineError>> {
    let (mut line, mut bytes_read, mut text, mut has_failed) = (0, 0, Vec::new(), false);
    iter::from_fn(move || {
        while !has_failed {
            line += 1;
            let log = match read_line(&mut input, &mut text, &mut bytes_read) {
                Ok(None) => break,
                Ok(Some([])) => continue,
                Ok(Some(json)) => replay_scenario(json),
                Err(fault) => Err(fault),
            };
            has_failed = log.is_err();
            return Some(log.map_err(|fault| LineError { line, fault }));
        }
        None
    })
}

/// The next line without its ending, or `None` at the end. It stops reading at the size limits.
fn read_line<'a>(
    input: &mut impl BufRead,
    text: &'a mut Vec<u8>,
    bytes_read: &mut usize,
) -> Result<Option<&'a [u8]>, Fault> {
    text.clear();
    let longest = BYTE_ORDER_MARK.len() + Limit::LineSize.most() + "\r\n".len();
    *bytes_read += input.take(longest as u64 + 1).read_until(b'\n', text).map_err(Fault::Io)?;
    let line = text.strip_prefix(BYTE_ORDER_MARK).unwrap_or(text);
    let line = line.strip_suffix(b"\n").unwrap_or(line);
    Limit::LineSize.check(line.strip_suffix(b"\r").unwrap_or(line).len())?;
    Limit::FileSize.check(*bytes_read)?;
    Ok((!text.is_empty()).then_some(line.trim_ascii_end()))
}

/// Runs on a thread whose stack fits the scenario's nesting.
fn replay_scenario(json: &[u8]) -> Result<Vec<String>, Fault> {
    let levels = check_shape(json)? + SPARE_LEVELS;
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

/// Checks the limits on nesting and on strings. Returns how deep the arrays and objects of `json` go.
fn check_shape(json: &[u8]) -> Result<usize, Fault> {
    let (mut depth, mut deepest, mut string_start) = (0_usize, 0, None);
    let mut bytes = json.iter().enumerate();
    while let Some((index, byte)) = bytes.next() {
        match (byte, string_start) {
            (b'"', None) => string_start = Some(index + 1),
            (b'"', Some(start)) => {
                Limit::StringSize.check(index - start)?;
                string_start = None;
            }
            (b'\\', _) => _ = bytes.next(),
            (b'[' | b'{', None) => depth += 1,
            (b']' | b'}', None) => depth = depth.saturating_sub(1),
            _ => {}
        }
        deepest = deepest.max(depth);
    }
    Limit::Nesting.check(deepest)?;
    Ok(deepest)
}
