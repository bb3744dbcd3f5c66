//! From a thread to the names of the calls that it is in.

use std::borrow::Cow;
use std::ffi::c_void;
use std::iter::from_fn;
use std::ptr;

use framehop::{CacheNative, MayAllocateDuringUnwind, Unwinder, UnwinderNative};

use super::modules;
use super::snapshot::{Snapshot, Thread};
use crate::performance::stall::Call;

const MOST_FRAMES: usize = 128;

pub struct Sampler(Option<Thread>);

impl Sampler {
    pub fn of_this_thread() -> Sampler {
        Sampler(Thread::current())
    }

    /// `is_wanted` is asked once the stack has been copied, since the thread may have moved on.
    pub fn backtrace(&self, is_wanted: impl FnOnce() -> bool) -> Vec<Call> {
        let snapshot = self.0.as_ref().and_then(Thread::snapshot).filter(|_| is_wanted());
        let calls = snapshot.iter().flat_map(unwind).flat_map(name);
        let mut calls: Vec<_> = calls.take_while(|call| !is_the_loops(call)).collect();
        // What is left of the standard library's way from the loop into the task.
        while calls.len() > 1 && calls.pop_if(|call| is_glue(call)).is_some() {}
        calls
    }
}

fn unwind(snapshot: &Snapshot) -> Vec<u64> {
    let mut unwinder = UnwinderNative::<Vec<u8>, MayAllocateDuringUnwind>::new();
    modules::loaded().into_iter().for_each(|module| unwinder.add_module(module));
    let (mut cache, mut read) = (CacheNative::new(), |address| snapshot.word_at(address).ok_or(()));
    let mut frames =
        unwinder.iter_frames(snapshot.instruction(), snapshot.registers(), &mut cache, &mut read);
    from_fn(|| frames.next().ok()?)
        .take(MOST_FRAMES)
        .map(|frame| frame.address_for_lookup())
        .collect()
}

/// Several calls, if some were inlined.
fn name(address: u64) -> Vec<Call> {
    let (mut calls, unnamed) = (Vec::new(), || format!("{address:#x}"));
    // It takes what it is given for a return address, and looks just before it.
    backtrace::resolve(ptr::without_provenance_mut::<c_void>(address as usize + 1), |symbol| {
        let function = symbol.name().map_or_else(unnamed, |name| format!("{name:#}"));
        calls.push(Call {
            function,
            source: symbol.filename().map(Into::into).zip(symbol.lineno()),
        });
    });
    if calls.is_empty() {
        calls.push(Call { function: unnamed(), source: None });
    }
    calls
}

/// Functions are told by their files too, since line tables give them no paths.
fn is_within(call: &Call, module: &str) -> bool {
    let root = file!().trim_end_matches("performance/backtrace/linux/sampler.rs");
    call.function.trim_start_matches('<').starts_with(&format!("frameloop::{module}"))
        || source_of(call).contains(&format!("{root}{}", module.replace("::", "/")))
}

fn source_of(call: &Call) -> Cow<'_, str> {
    call.source.as_ref().map(|(file, _)| file.to_string_lossy()).unwrap_or_default()
}

fn is_the_loops(call: &Call) -> bool {
    ["core::tasks", "core::scheduling::run", "driver"].iter().any(|module| is_within(call, module))
}

fn is_glue(call: &Call) -> bool {
    let has_prefix = |prefix| call.function.trim_start_matches('<').starts_with(prefix);
    is_within(call, "")
        || source_of(call).starts_with("/rustc/")
        || ["std::", "core::", "alloc::", "__rust"].into_iter().any(has_prefix)
}
