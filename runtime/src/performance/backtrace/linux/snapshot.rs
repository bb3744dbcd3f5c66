//! Having a thread copy its own registers and stack, in a signal handler that does nothing else.
#![allow(unsafe_code)]

use std::ffi::{c_int, c_void};
use std::mem::{self, MaybeUninit};
use std::ops::Range;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicI32, AtomicU64, AtomicUsize};
use std::time::{Duration, Instant};
use std::{ptr, thread};

use framehop::UnwindRegsNative;
use parking_lot::Mutex;

const WORD: usize = size_of::<u64>();
const MOST_WORDS: usize = 32 << 10;
/// A thread that blocks the signal, or is stuck in the kernel, never answers.
const PATIENCE: Duration = Duration::from_millis(200);

const NOBODY: i32 = 0;
const COPYING: i32 = -1;
const COPIED: i32 = -2;

/// The thread that is asked, or how far it has got. Whoever sets it holds `SIGNAL`.
static REQUEST: AtomicI32 = AtomicI32::new(NOBODY);
static STACK_BOUNDS: [AtomicUsize; 2] = [const { AtomicUsize::new(0) }; 2];
/// The instruction, stack and frame pointers, and the link register.
static REGISTERS: [AtomicU64; 4] = [const { AtomicU64::new(0) }; 4];
static WORDS: [AtomicU64; MOST_WORDS] = [const { AtomicU64::new(0) }; MOST_WORDS];
static WORDS_COPIED: AtomicUsize = AtomicUsize::new(0);
/// The signal that has our handler, once one does.
static SIGNAL: Mutex<Option<c_int>> = Mutex::new(None);

pub struct Thread {
    id: i32,
    stack: Range<usize>,
}

pub struct Snapshot {
    registers: [u64; 4],
    stack: Vec<u64>,
}

impl Thread {
    pub fn current() -> Option<Thread> {
        let (mut attributes, mut low, mut size) = (MaybeUninit::uninit(), ptr::null_mut(), 0);
        // SAFETY: the attributes are used only once they have been filled in.
        unsafe {
            (libc::pthread_getattr_np(libc::pthread_self(), attributes.as_mut_ptr()) == 0)
                .then_some(())?;
            libc::pthread_attr_getstack(attributes.as_ptr(), &mut low, &mut size);
            libc::pthread_attr_destroy(attributes.as_mut_ptr());
        }
        Some(Thread { id: thread_id(), stack: low.addr()..low.addr() + size })
    }

    pub fn snapshot(&self) -> Option<Snapshot> {
        let mut signal = SIGNAL.lock();
        *signal = signal.filter(|&signal| action_of(signal) == handler()).or_else(install);
        STACK_BOUNDS[0].store(self.stack.start, Relaxed);
        STACK_BOUNDS[1].store(self.stack.end, Relaxed);
        let (number, asked_at) = ((*signal)?, Instant::now());
        REQUEST.store(self.id, Release);
        // SAFETY: it takes only numbers.
        unsafe { libc::syscall(libc::SYS_tgkill, libc::getpid(), self.id, number) };
        while REQUEST.load(Acquire) != COPIED {
            if asked_at.elapsed() > PATIENCE
                && REQUEST.compare_exchange(self.id, NOBODY, Relaxed, Relaxed).is_ok()
            {
                return None;
            }
            thread::sleep(Duration::from_micros(50));
        }
        let stack =
            WORDS[..WORDS_COPIED.load(Relaxed)].iter().map(|word| word.load(Relaxed)).collect();
        Some(Snapshot {
            registers: REGISTERS.each_ref().map(|register| register.load(Relaxed)),
            stack,
        })
    }
}

impl Snapshot {
    pub fn instruction(&self) -> u64 {
        self.registers[0]
    }

    pub fn registers(&self) -> UnwindRegsNative {
        let [instruction, stack, frame, link] = self.registers;
        UnwindRegsNative::new(
            if cfg!(target_arch = "x86_64") { instruction } else { link },
            stack,
            frame,
        )
    }

    pub fn word_at(&self, address: u64) -> Option<u64> {
        self.stack
            .get(address.checked_sub(first_address(self.registers[1]))? as usize / WORD)
            .copied()
    }
}

/// x86-64 lets a function keep data in the 128 bytes below the stack pointer.
fn first_address(stack_pointer: u64) -> u64 {
    stack_pointer.saturating_sub(128) / WORD as u64 * WORD as u64
}

fn thread_id() -> i32 {
    // SAFETY: it takes nothing, and cannot fail.
    unsafe { libc::syscall(libc::SYS_gettid) as i32 }
}

fn handler() -> usize {
    copy_stack as *const () as usize
}

fn action_of(signal: c_int) -> usize {
    // SAFETY: all zeros is a valid action, and the call only fills it in.
    unsafe {
        let mut action: libc::sigaction = mem::zeroed();
        libc::sigaction(signal, ptr::null(), &mut action);
        action.sa_sigaction
    }
}

/// Takes a real-time signal that nothing else uses. qemu accepts a handler for the last two, and never
/// delivers them.
fn install() -> Option<c_int> {
    (libc::SIGRTMIN()..=libc::SIGRTMAX()).rev().skip(2).find(|&signal| {
        // SAFETY: the handler has the signature that `SA_SIGINFO` calls for, and is signal-safe.
        action_of(signal) == libc::SIG_DFL
            && unsafe {
                let mut action: libc::sigaction = mem::zeroed();
                (action.sa_sigaction, action.sa_flags) =
                    (handler(), libc::SA_SIGINFO | libc::SA_RESTART);
                libc::sigaction(signal, &action, ptr::null_mut()) == 0
            }
    })
}

extern "C" fn copy_stack(_: c_int, _: *mut libc::siginfo_t, context: *mut c_void) {
    if REQUEST.compare_exchange(thread_id(), COPYING, Acquire, Relaxed).is_err() {
        return;
    }
    // SAFETY: the kernel passes the interrupted context there.
    let machine = unsafe { &(*context.cast::<libc::ucontext_t>()).uc_mcontext };
    #[cfg(target_arch = "x86_64")]
    let registers = [libc::REG_RIP, libc::REG_RSP, libc::REG_RBP, libc::REG_RIP]
        .map(|index| machine.gregs[index as usize] as u64);
    #[cfg(target_arch = "aarch64")]
    let registers = [machine.pc, machine.sp, machine.regs[29], machine.regs[30]];
    REGISTERS.iter().zip(registers).for_each(|(to, value)| to.store(value, Relaxed));

    let ([low, high], first) = (
        STACK_BOUNDS.each_ref().map(|bound| bound.load(Relaxed)),
        first_address(registers[1]) as usize,
    );
    // On a coroutine's stack, nothing says how far it is safe to read.
    let count =
        if (low..high).contains(&first) { MOST_WORDS.min((high - first) / WORD) } else { 0 };
    // SAFETY: the source is within this thread's own stack, and only this handler uses `WORDS` now.
    // The copy is the C library's, since Rust may not read bytes that are uninitialised or borrowed.
    unsafe {
        let copy = std::hint::black_box(libc::memcpy as unsafe extern "C" fn(_, _, _) -> _);
        copy(WORDS.as_ptr().cast_mut().cast(), ptr::with_exposed_provenance(first), count * WORD);
    }
    WORDS_COPIED.store(count, Relaxed);
    REQUEST.store(COPIED, Release);
}
