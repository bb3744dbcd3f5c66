//! Finds the addresses of the calls on a copied stack.

use std::ops::Range;

use framehop::{CacheNative, FrameAddress, Unwinder, UnwinderNative};

use super::modules;
use super::snapshot::{Registers, Snapshot, WORD};

const MOST_FRAMES: usize = 512;
/// How far above a frame that cannot be unwound its frame record is looked for.
const SCANNED_BYTES: u64 = 64 << 10;

/// The address of each call, innermost first. `root` is the thread's outermost return address.
///
/// The kernel does not tell a blocked thread's frame pointer, so unwinding can stop at the first
/// function that needs it. That function saved its caller's frame pointer and return address side by
/// side. Unwinding goes on from the nearest such pair that leads all the way to `root`.
pub fn addresses(snapshot: &Snapshot, root: u64) -> Vec<u64> {
    let mut walker = Walker::new(snapshot);
    let is_whole = |calls: &[u64]| calls.len() == MOST_FRAMES || calls.contains(&(root.max(1) - 1));
    let (mut calls, stopped_at) = walker.walk(snapshot.registers);
    if !is_whole(&calls) {
        let rest = (stopped_at..stopped_at + SCANNED_BYTES).step_by(WORD).find_map(|record| {
            let frame = snapshot.word_at(record)?;
            let instruction = snapshot.word_at(record + WORD as u64)?.checked_sub(1)?;
            let caller = Registers { instruction, stack: record + 2 * WORD as u64, frame, link: 0 };
            Some(walker.walk(caller).0).filter(|rest| is_whole(rest))
        });
        calls.extend(rest.unwrap_or_default());
    }
    calls
}

struct Walker<'a> {
    snapshot: &'a Snapshot,
    unwinder: UnwinderNative<Vec<u8>, framehop::MayAllocateDuringUnwind>,
    cache: CacheNative<framehop::MayAllocateDuringUnwind>,
    code: Vec<Range<u64>>,
}

impl Walker<'_> {
    fn new(snapshot: &Snapshot) -> Walker<'_> {
        let (mut unwinder, mut code) = (UnwinderNative::new(), Vec::new());
        for module in modules::loaded() {
            code.push(module.avma_range());
            unwinder.add_module(module);
        }
        Walker { snapshot, unwinder, cache: CacheNative::new(), code }
    }

    /// Returns the calls that it found, and the stack pointer in the last of them.
    fn walk(&mut self, start: Registers) -> (Vec<u64>, u64) {
        let first = if cfg!(target_arch = "x86_64") { start.instruction } else { start.link };
        let mut registers = framehop::UnwindRegsNative::new(first, start.stack, start.frame);
        let mut read = |address| self.snapshot.word_at(address).ok_or(());
        let (mut calls, mut stack) = (Vec::new(), start.stack);
        let mut next = Some(FrameAddress::from_instruction_pointer(start.instruction));
        while let Some(call) = next
            && calls.len() < MOST_FRAMES
            && self.code.iter().any(|code| code.contains(&call.address_for_lookup()))
        {
            calls.push(call.address_for_lookup());
            stack = registers.sp();
            let caller =
                self.unwinder.unwind_frame(call, &mut registers, &mut self.cache, &mut read);
            next = caller.ok().flatten().and_then(FrameAddress::from_return_address);
        }
        (calls, stack)
    }
}
