//! Copies a thread's registers and stack, without disturbing its system calls.
//!
//! A signal would make a blocked call fail or return early, so a blocked thread is read through
//! `/proc`. A running thread copies its own stack in a signal handler. That signal comes from a timer
//! on the thread's CPU time, which Linux fires only on the way back to user code.
#![allow(unsafe_code)]

use std::ffi::{c_int, c_void};
use std::fs::{self, File};
use std::mem::{self, MaybeUninit};
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::path::PathBuf;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicI32, AtomicU64, AtomicUsize};
use std::time::{Duration, Instant};
use std::{ptr, thread};

use parking_lot::Mutex;

use crate::signal::handler::action_of;

pub const WORD: usize = size_of::<u64>();
/// The most that the signal handler copies.
const MOST_WORDS: usize = 32 << 10;
/// A thread that blocks the signal, or that is busy in the kernel, never responds.
const TIMEOUT: Duration = Duration::from_millis(500);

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
    cpu_clock: libc::clockid_t,
    /// The thread's directory in `/proc`.
    directory: PathBuf,
}

#[derive(Clone, Copy)]
pub struct Registers {
    pub instruction: u64,
    pub stack: u64,
    /// The frame pointer and the link register are 0 where they are not known.
    pub frame: u64,
    pub link: u64,
}

pub struct Snapshot {
    pub registers: Registers,
    stack: Vec<u8>,
}

impl Thread {
    pub fn current() -> Option<Thread> {
        let (mut attributes, mut low, mut size) = (MaybeUninit::uninit(), ptr::null_mut(), 0);
        let mut cpu_clock = 0;
        // SAFETY: the attributes are used only once they have been filled in.
        unsafe {
            if libc::pthread_getcpuclockid(libc::pthread_self(), &mut cpu_clock) != 0
                || libc::pthread_getattr_np(libc::pthread_self(), attributes.as_mut_ptr()) != 0
            {
                return None;
            }
            libc::pthread_attr_getstack(attributes.as_ptr(), &mut low, &mut size);
            libc::pthread_attr_destroy(attributes.as_mut_ptr());
        }
        let directory = fs::canonicalize("/proc/thread-self").ok()?;
        Some(Thread { id: thread_id(), stack: low.addr()..low.addr() + size, cpu_clock, directory })
    }

    pub fn snapshot(&self) -> Option<Snapshot> {
        self.snapshot_if_blocked().or_else(|| self.snapshot_by_signal())
    }

    fn snapshot_if_blocked(&self) -> Option<Snapshot> {
        // The file says "running", or else ends with the stack and instruction pointers.
        let read_state = || fs::read_to_string(self.directory.join("syscall")).ok();
        let state = read_state()?;
        let mut fields = state.split_whitespace().rev();
        let mut next = || u64::from_str_radix(fields.next()?.strip_prefix("0x")?, 16).ok();
        let registers = Registers { instruction: next()?, stack: next()?, frame: 0, link: 0 };
        let first = Some(first_address(registers.stack) as usize)
            .filter(|first| self.stack.contains(first))?;
        let mut stack = vec![0; self.stack.end - first];
        File::open(self.directory.join("mem"))
            .ok()?
            .read_exact_at(&mut stack, first as u64)
            .ok()?;
        (read_state()? == state).then_some(Snapshot { registers, stack })
    }

    fn snapshot_by_signal(&self) -> Option<Snapshot> {
        let mut signal = SIGNAL.lock();
        *signal =
            signal.filter(|&signal| action_of(signal).sa_sigaction == handler()).or_else(install);
        STACK_BOUNDS[0].store(self.stack.start, Relaxed);
        STACK_BOUNDS[1].store(self.stack.end, Relaxed);
        REQUEST.store(self.id, Release);
        let (_timer, asked_at) = (CpuTimer::start(self, (*signal)?)?, Instant::now());
        while REQUEST.load(Acquire) != COPIED {
            // The timer does not advance once the thread has blocked.
            let blocked = self.snapshot_if_blocked();
            if (blocked.is_some() || asked_at.elapsed() > TIMEOUT)
                && REQUEST.compare_exchange(self.id, NOBODY, Relaxed, Relaxed).is_ok()
            {
                return blocked;
            }
            thread::sleep(Duration::from_micros(200));
        }
        let [instruction, stack, frame, link] = REGISTERS.each_ref().map(|it| it.load(Relaxed));
        let words = WORDS[..WORDS_COPIED.load(Relaxed)].iter();
        Some(Snapshot {
            registers: Registers { instruction, stack, frame, link },
            stack: words.flat_map(|word| word.load(Relaxed).to_ne_bytes()).collect(),
        })
    }
}

impl Snapshot {
    pub fn word_at(&self, address: u64) -> Option<u64> {
        let offset = address.checked_sub(first_address(self.registers.stack))?;
        self.stack.get(offset as usize..)?.first_chunk().copied().map(u64::from_ne_bytes)
    }
}

/// Sends a thread one signal, once it has run a little longer.
struct CpuTimer(libc::timer_t);

impl CpuTimer {
    fn start(thread: &Thread, signal: c_int) -> Option<CpuTimer> {
        // SAFETY: all zeros is valid for both structures, and the timer is used only if it was made.
        unsafe {
            let (mut event, mut expiry): (libc::sigevent, libc::itimerspec) = mem::zeroed();
            event.sigev_notify = libc::SIGEV_THREAD_ID;
            event.sigev_notify_thread_id = thread.id;
            event.sigev_signo = signal;
            expiry.it_value.tv_nsec = 100_000;
            let mut id = ptr::null_mut();
            let is_made = libc::timer_create(thread.cpu_clock, &mut event, &mut id) == 0;
            let timer = is_made.then(|| CpuTimer(id))?;
            (libc::timer_settime(id, 0, &expiry, ptr::null_mut()) == 0).then_some(timer)
        }
    }
}

impl Drop for CpuTimer {
    fn drop(&mut self) {
        // SAFETY: the timer exists, and nothing else deletes it.
        unsafe { libc::timer_delete(self.0) };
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

/// Takes a real-time signal that nothing else uses. qemu accepts a handler for the last two, and never
/// delivers them.
fn install() -> Option<c_int> {
    (libc::SIGRTMIN()..=libc::SIGRTMAX()).rev().skip(2).find(|&signal| {
        // SAFETY: the handler has the signature that `SA_SIGINFO` calls for, and is signal-safe.
        action_of(signal).sa_sigaction == libc::SIG_DFL
            && unsafe {
                let mut action: libc::sigaction = mem::zeroed();
                action.sa_sigaction = handler();
                // A coroutine's stack, such as Go's, may have no room for a handler.
                action.sa_flags = libc::SA_SIGINFO | libc::SA_RESTART | libc::SA_ONSTACK;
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
    for (shared, value) in REGISTERS.iter().zip(registers) {
        shared.store(value, Relaxed);
    }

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
