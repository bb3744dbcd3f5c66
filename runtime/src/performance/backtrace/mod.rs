//! Another thread's backtrace on Linux. Its stack is copied, and can be unwound later on any thread.

mod modules;
mod snapshot;
mod unwind;

use std::ffi::c_void;
use std::ptr;

use self::snapshot::{Snapshot, Thread};

pub const IS_SUPPORTED: bool = true;

pub struct Sampler {
    thread: Option<Thread>,
    /// The return address of the thread's outermost call, at which a whole backtrace ends.
    root: u64,
}

pub struct Sample {
    snapshot: Snapshot,
    root: u64,
}

impl Sampler {
    pub fn of_this_thread() -> Sampler {
        let mut root = 0;
        backtrace::trace(|frame| {
            if !frame.ip().is_null() {
                root = frame.ip().addr() as u64;
            }
            true
        });
        Sampler { thread: Thread::current(), root }
    }

    pub fn sample(&self) -> Option<Sample> {
        Some(Sample { snapshot: self.thread.as_ref()?.snapshot()?, root: self.root })
    }
}

impl Sample {
    /// The first call in a process is slow, since it reads the debug information.
    pub fn backtrace(self) -> Vec<String> {
        let addresses = unwind::addresses(&self.snapshot, self.root);
        let mut frames: Vec<_> = addresses.into_iter().flat_map(symbolize).collect();
        // The frames that run the loop, and those that lead from it to the task, are the same in
        // every backtrace, so they are cut.
        if let Some(loop_entry) = frames.iter().rposition(|frame| is_ours(frame)) {
            frames.truncate(loop_entry.max(1));
            while frames.len() > 1 && frames.pop_if(|frame| is_runtime(frame)).is_some() {}
        }
        frames
    }
}

/// An address has several frames if calls were inlined there.
fn symbolize(address: u64) -> Vec<String> {
    let (mut frames, unnamed) = (Vec::new(), || format!("{address:#x}"));
    // `resolve` takes its argument for a return address, and looks just before it.
    backtrace::resolve(ptr::without_provenance_mut::<c_void>(address as usize + 1), |symbol| {
        let function = symbol.name().map_or_else(unnamed, |name| format!("{name:#}"));
        frames.push(match symbol.filename().zip(symbol.lineno()) {
            Some((file, line)) => format!("{function} at {}:{line}", file.display()),
            None => function,
        });
    });
    if frames.is_empty() {
        frames.push(unnamed());
    }
    frames
}

fn is_ours(frame: &str) -> bool {
    is_from(frame, &["frameloop::"], &[file!().trim_end_matches("performance/backtrace/mod.rs")])
}

fn is_runtime(frame: &str) -> bool {
    let crates = ["std::", "core::", "alloc::", "__rust", "tokio::"];
    is_ours(frame) || is_from(frame, &crates, &["/rustc/", "/tokio-1."])
}

/// A function is also known by its directory, since line tables give an inlined one no path.
fn is_from(frame: &str, crates: &[&str], directories: &[&str]) -> bool {
    crates.iter().any(|name| frame.trim_start_matches('<').starts_with(name))
        || directories.iter().any(|directory| frame.contains(directory))
}
