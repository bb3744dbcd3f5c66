//! Telling valgrind about memory that is kept for reuse, which to the allocator is still in use.
//!
//! Only debug builds for x86-64 do so. The numbers are those of valgrind's `memcheck.h`.
#![allow(unsafe_code)]

use std::ptr::NonNull;

const MAKE_NO_ACCESS: usize = 0x4d43_0000;
const MAKE_DEFINED: usize = MAKE_NO_ACCESS + 2;

/// Makes valgrind report any use of the block.
#[inline(always)]
pub fn forbid<T>(block: NonNull<T>, bytes: usize) {
    request(MAKE_NO_ACCESS, [block.addr().get(), bytes, 0]);
}

#[inline(always)]
pub fn allow<T>(block: NonNull<T>, bytes: usize) {
    request(MAKE_DEFINED, [block.addr().get(), bytes, 0]);
}

/// Whether valgrind forbids the address, or `None` if the program is not running under valgrind.
#[cfg(test)]
pub fn is_forbidden(address: usize) -> Option<bool> {
    const GET_VALIDITY_BITS: usize = MAKE_NO_ACCESS + 8;
    const NOT_ADDRESSABLE: usize = 3;
    let mut bits = 0_u8;
    let result = request(GET_VALIDITY_BITS, [address, (&raw mut bits).expose_provenance(), 1]);
    (result != 0).then_some(result == NOT_ADDRESSABLE)
}

#[cfg(all(debug_assertions, target_arch = "x86_64", not(miri)))]
fn request(code: usize, [first, second, third]: [usize; 3]) -> usize {
    let (words, mut result) = ([code, first, second, third, 0, 0], 0);
    // SAFETY: the rotations add up to two whole turns, so on a real CPU this changes only flags.
    unsafe {
        std::arch::asm!(
            "rol rdi, 3", "rol rdi, 13", "rol rdi, 61", "rol rdi, 51", "xchg rbx, rbx",
            in("rax") words.as_ptr(), inout("rdx") result, options(nostack),
        );
    }
    result
}

#[cfg(not(all(debug_assertions, target_arch = "x86_64", not(miri))))]
#[inline(always)]
fn request(_: usize, _: [usize; 3]) -> usize {
    0
}
