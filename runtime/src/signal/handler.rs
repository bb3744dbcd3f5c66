//! Sharing a signal's one handler with the rest of the process.
//!
//! Our handler calls the one that it replaced. When the last listener goes we put that one back,
//! but only if ours is still installed: a library that came later may be calling ours in turn.
//!
//! We cannot tell whether it does. To listen again we must install our handler again, and may then
//! be in the chain twice. With one handler that would be a cycle. So there are several *entry
//! points*, each bound permanently to the one handler that it calls:
//!
//! ```text
//! the system -> entry point 1 -> another library -> entry point 0 -> (the default action)
//! ```

#![allow(unsafe_code)]

use std::os::unix::net::UnixStream;
use std::sync::OnceLock;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::SeqCst;
use std::{io, mem, ptr};

use libc::{c_int, c_void, sigaction, sighandler_t, siginfo_t};
use parking_lot::Mutex;

use super::subscribers::{Subscriber, Subscribers};

type PlainHandler = unsafe extern "C" fn(c_int);
type InfoHandler = unsafe extern "C" fn(c_int, *mut siginfo_t, *mut c_void);

const ENTRY_COUNT: usize = 8;

static ENTRY_POINTS: [InfoHandler; ENTRY_COUNT] = [
    enter::<0>, enter::<1>, enter::<2>, enter::<3>, enter::<4>, enter::<5>, enter::<6>, enter::<7>,
];

/// The chains, indexed by signal number. Every signal that can be listened for is below 32.
static CHAINS: [Chain; 32] = [const { Chain::new() }; 32];

/// While one exists, a byte is written to its socket whenever its signal comes.
pub struct Subscription {
    signal: c_int,
    pub subscriber: Subscriber,
}

impl Subscription {
    pub fn new(signal: c_int, socket: UnixStream) -> io::Result<Subscription> {
        socket.set_nonblocking(true)?;
        let chain = &CHAINS[signal as usize];
        let mut installed = chain.installed.lock();
        let subscriber = chain.subscribers.add(socket);
        chain.install(signal, &mut installed)?;
        installed.subscriptions += 1;
        Ok(Subscription { signal, subscriber })
    }
}

impl Drop for Subscription {
    fn drop(&mut self) {
        let mut installed = CHAINS[self.signal as usize].installed.lock();
        installed.subscriptions -= 1;
        if installed.subscriptions == 0
            && let Some(entry) = entry_of(&action_of(self.signal))
            && let Some(replaced) = &installed.replaced[entry]
        {
            set_action(self.signal, replaced);
        }
    }
}

/// Our part in the handling of one signal.
struct Chain {
    subscribers: Subscribers,
    /// What each entry point calls.
    successors: [OnceLock<Handler>; ENTRY_COUNT],
    /// How often the subscribers have been notified.
    notices: AtomicUsize,
    /// A signal handler never takes this lock.
    installed: Mutex<Installed>,
}

struct Installed {
    subscriptions: usize,
    /// What each entry point last took the place of.
    replaced: [Option<sigaction>; ENTRY_COUNT],
}

impl Chain {
    const fn new() -> Chain {
        Chain {
            subscribers: Subscribers::new(),
            successors: [const { OnceLock::new() }; ENTRY_COUNT],
            notices: AtomicUsize::new(0),
            installed: Mutex::new(Installed { subscriptions: 0, replaced: [None; ENTRY_COUNT] }),
        }
    }

    /// Puts one of our entry points on top, unless one is there.
    fn install(&self, signal: c_int, installed: &mut Installed) -> io::Result<()> {
        let current = action_of(signal);
        if entry_of(&current).is_some() {
            return Ok(());
        }
        let successor = Handler::of(&current);
        let is_bound_to_it = |bound: &OnceLock<_>| *bound.get_or_init(|| successor) == successor;
        let entry = self.successors.iter().position(is_bound_to_it).ok_or_else(|| {
            io::Error::other(format!("signal {signal} has had over {ENTRY_COUNT} other handlers"))
        })?;

        // The successor still gets the mask and the stack that it asked for.
        let mut ours = current;
        ours.sa_sigaction = ENTRY_POINTS[entry] as sighandler_t;
        ours.sa_flags &= libc::SA_ONSTACK | libc::SA_NOCLDWAIT;
        ours.sa_flags |= libc::SA_SIGINFO;
        // A call that raised one of these two would raise it again at each restart, without end.
        if !matches!(signal, libc::SIGTTIN | libc::SIGTTOU) {
            ours.sa_flags |= libc::SA_RESTART;
        }
        installed.replaced[entry] = Some(current);
        set_action(signal, &ours);
        Ok(())
    }
}

/// Runs in signal context, so it takes no lock and allocates nothing.
///
/// # Safety
///
/// The arguments must be those that the system gave a handler.
unsafe extern "C" fn enter<const ENTRY: usize>(
    signal: c_int,
    info: *mut siginfo_t,
    context: *mut c_void,
) {
    let Some(chain) = CHAINS.get(signal as usize) else { return };
    let Some(&successor) = chain.successors[ENTRY].get() else { return };
    let errno = errno::errno();
    let notices = chain.notices.load(SeqCst);
    // SAFETY: it was installed for this signal, and the arguments are the system's.
    unsafe { successor.call(signal, info, context) };

    // If the count has moved, an entry point further down the chain has done the rest.
    if chain.notices.load(SeqCst) == notices {
        chain.notices.fetch_add(1, SeqCst);
        if !chain.subscribers.notify() && successor == Handler::Default {
            act_by_default_if_on_top(signal, ENTRY);
        }
    }
    errno::set_errno(errno);
}

/// Performs the default action. This is needed when a library that outlived our last listener has
/// reinstalled our entry point, taking it for the original action.
fn act_by_default_if_on_top(signal: c_int, entry: usize) {
    let mut action = action_of(signal);
    let default_does_nothing = matches!(signal, libc::SIGCHLD | libc::SIGCONT | libc::SIGWINCH);
    if entry_of(&action) == Some(entry) && !default_does_nothing {
        (action.sa_sigaction, action.sa_flags) = (libc::SIG_DFL, 0);
        set_action(signal, &action);
        // SAFETY: `raise` has no preconditions. The signal is held until this handler returns.
        unsafe { libc::raise(signal) };
    }
}

/// What a `sigaction` says to do, with a function as its address.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Handler {
    Default,
    Ignore,
    Plain(sighandler_t),
    WithInfo(sighandler_t),
}

impl Handler {
    fn of(action: &sigaction) -> Handler {
        match action.sa_sigaction {
            libc::SIG_DFL => Handler::Default,
            libc::SIG_IGN => Handler::Ignore,
            address if action.sa_flags & libc::SA_SIGINFO == 0 => Handler::Plain(address),
            address => Handler::WithInfo(address),
        }
    }

    /// # Safety
    ///
    /// It must have been installed for `signal`, and the arguments must be the system's.
    unsafe fn call(self, signal: c_int, info: *mut siginfo_t, context: *mut c_void) {
        // SAFETY: the system would have made the same call, by the same reading of the flags.
        unsafe {
            match self {
                Handler::Default | Handler::Ignore => {}
                Handler::Plain(address) => {
                    mem::transmute::<*const (), PlainHandler>(address as _)(signal);
                }
                Handler::WithInfo(address) => {
                    mem::transmute::<*const (), InfoHandler>(address as _)(signal, info, context);
                }
            }
        }
    }
}

/// Which of our entry points `action` calls, if any.
fn entry_of(action: &sigaction) -> Option<usize> {
    ENTRY_POINTS.iter().position(|&entry| entry as sighandler_t == action.sa_sigaction)
}

// `sigaction` fails only for a signal that cannot be caught, and `Signal` has none.

pub fn action_of(signal: c_int) -> sigaction {
    // SAFETY: all zeroes is a valid `sigaction`, and with no new action the call only writes to it.
    unsafe {
        let mut action = mem::zeroed();
        libc::sigaction(signal, ptr::null(), &mut action);
        action
    }
}

fn set_action(signal: c_int, action: &sigaction) {
    // SAFETY: each action set here is the default, an entry point, or one that this signal had.
    unsafe { libc::sigaction(signal, action, ptr::null_mut()) };
}
