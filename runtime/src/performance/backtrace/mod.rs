//! Another thread's backtrace on Linux. Its stack is copied, and can be unwound later on any thread.

mod modules;
mod snapshot;
mod unwind;

use std::ffi::c_void;
use std::ptr;

use self::snapshot::{Snapshot, Thread};
use super::stall::StackFrame;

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
    pub fn backtrace(self) -> Vec<StackFrame> {
        let addresses = unwind::addresses(&self.snapshot, self.root);
        let mut frames: Vec<_> = addresses.into_iter().flat_map(symbolize).collect();
        // The frames that run the loop, and those that lead from it to the task, are the same in
        // every backtrace, so they are cut.
        if let Some(loop_entry) = frames.iter().rposition(is_ours) {
            frames.truncate(loop_entry.max(1));
            while frames.len() > 1 && frames.pop_if(|frame| is_runtime(frame)).is_some() {}
        }
        frames
    }
}

/// An address has several frames if calls were inlined there.
fn symbolize(address: u64) -> Vec<StackFrame> {
    let (mut frames, unnamed) = (Vec::new(), || format!("{address:#x}"));
    // `resolve` takes its argument for a return address, and looks just before it.
    backtrace::resolve(ptr::without_provenance_mut::<c_void>(address as usize + 1), |symbol| {
        frames.push(StackFrame {
            function: symbol.name().map_or_else(unnamed, |name| format!("{name:#}")),
            source: symbol.filename().map(Into::into).zip(symbol.lineno()),
        });
    });
    if frames.is_empty() {
        frames.push(StackFrame { function: unnamed(), source: None });
    }
    frames
}

fn is_ours(frame: &StackFrame) -> bool {
    is_from(frame, &["frameloop::"], &[file!().trim_end_matches("performance/backtrace/mod.rs")])
}

fn is_runtime(frame: &StackFrame) -> bool {
    let crates = ["std::", "core::", "alloc::", "__rust", "tokio::"];
    is_ours(frame) || is_from(frame, &crates, &["/rustc/", "/tokio-1."])
}

/// A function is also known by its directory, since line tables give an inlined one no path.
fn is_from(frame: &StackFrame, crates: &[&str], directories: &[&str]) -> bool {
    let file = frame.source.as_ref().map(|(file, _)| file.to_string_lossy()).unwrap_or_default();
    crates.iter().any(|name| frame.function.trim_start_matches('<').starts_with(name))
        || directories.iter().any(|directory| file.contains(directory))
}
