//! Signals that something else in the process handles too.
#![allow(unsafe_code)]

use std::os::unix::process::ExitStatusExt;
use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::{mem, ptr, thread};

use frameloop::signal::{self, Signal, Signals};
use futures_lite::{StreamExt, future};
use libc::{SIGUSR1, c_int, sighandler_t};

use crate::real_time::run;
use crate::subprocess::{self, Subprocess};

fn listen() -> Signals {
    signal::listen(&[Signal::User1]).unwrap()
}

/// Handlers have run by the time that this returns.
fn raise() {
    signal_hook::low_level::raise(SIGUSR1).unwrap();
}

fn has_heard(signals: &mut Signals) -> bool {
    run(future::poll_once(signals.next())).is_some()
}

/// Another library, which calls the handler that it replaced, as tokio and async-process do.
struct SignalHook(Arc<AtomicBool>);

impl SignalHook {
    fn listen() -> SignalHook {
        let flag = Arc::<AtomicBool>::default();
        signal_hook::flag::register(SIGUSR1, Arc::clone(&flag)).unwrap();
        SignalHook(flag)
    }

    fn has_heard(&self) -> bool {
        self.0.swap(false, SeqCst)
    }
}

static CALLS: AtomicUsize = AtomicUsize::new(0);

/// A handler that calls no other.
extern "C" fn count<const STEP: usize>(_: c_int) {
    CALLS.fetch_add(STEP, SeqCst);
}

/// Returns the action that was replaced.
fn install(handler: extern "C" fn(c_int)) -> libc::sigaction {
    // SAFETY: all zeroes is a valid `sigaction`.
    let mut action: libc::sigaction = unsafe { mem::zeroed() };
    action.sa_sigaction = handler as sighandler_t;
    swap_action(Some(&action))
}

fn swap_action(new: Option<&libc::sigaction>) -> libc::sigaction {
    // SAFETY: the pointers are valid or null, and every handler here is async-signal-safe.
    unsafe {
        let mut old = mem::zeroed();
        assert_eq!(libc::sigaction(SIGUSR1, new.map_or(ptr::null(), ptr::from_ref), &mut old), 0);
        old
    }
}

#[test]
fn a_library_that_came_first_hears_during_and_after() {
    subprocess::run_alone(|| {
        let other = SignalHook::listen();
        let theirs = swap_action(None).sa_sigaction;
        let mut ours = listen();
        raise();
        assert!(has_heard(&mut ours) && other.has_heard());
        drop(ours);
        assert_eq!(swap_action(None).sa_sigaction, theirs);
        raise();
        assert!(other.has_heard());
    });
}

#[test]
fn a_library_that_comes_after_we_left_is_not_killed() {
    subprocess::run_alone(|| {
        drop(listen());
        assert_eq!(swap_action(None).sa_sigaction, libc::SIG_DFL);
        let other = SignalHook::listen();
        raise();
        assert!(other.has_heard());
    });
}

#[test]
fn we_can_leave_and_rejoin_the_middle_of_a_chain_any_number_of_times() {
    subprocess::run_alone(|| {
        let mut ours = listen();
        let other = SignalHook::listen();
        for _ in 0..50 {
            raise();
            assert!(has_heard(&mut ours) && other.has_heard());
            drop(ours);
            raise();
            assert!(other.has_heard());
            ours = listen();
            assert!(!has_heard(&mut ours));
        }
    });
}

#[test]
fn each_handler_in_a_chain_that_holds_us_twice_runs_once() {
    subprocess::run_alone(|| {
        install(count::<1>);
        let first = listen();
        // SAFETY: the action only adds to an atomic.
        unsafe { signal_hook::low_level::register(SIGUSR1, || count::<10>(0)) }.unwrap();
        let second = listen();
        raise();
        assert_eq!(CALLS.load(SeqCst), 11);
        assert!([first, second].iter_mut().all(has_heard));
    });
}

#[test]
fn we_hear_again_after_a_handler_that_calls_no_other_took_our_place() {
    subprocess::run_alone(|| {
        let first = listen();
        install(count::<1>);
        drop(first);
        let mut second = listen();
        raise();
        assert!(has_heard(&mut second));
        drop(second);
        raise();
        assert_eq!(CALLS.load(SeqCst), 2);
    });
}

#[test]
fn the_default_action_returns_when_a_later_library_puts_us_back() {
    let mut child = Subprocess::start(&mut subprocess::command(|| {
        let ours = listen();
        let replaced = install(count::<1>);
        drop(ours);
        raise();
        swap_action(Some(&replaced));
        eprintln!("nobody listens");
        raise();
    }));
    child.expect("nobody listens");
    assert_eq!(child.wait().signal(), Some(SIGUSR1));
}

#[test]
fn too_many_different_handlers_are_an_error_and_the_last_keeps_its_place() {
    subprocess::run_alone(|| {
        let handlers: [extern "C" fn(c_int); 8] = [
            count::<1>, count::<2>, count::<3>, count::<4>, count::<5>, count::<6>, count::<7>,
            count::<8>,
        ];
        for handler in handlers {
            install(handler);
            drop(listen());
        }
        install(count::<9>);
        crate::fixtures::assert_mentions(signal::listen(&[Signal::User1]).unwrap_err(), "handlers");
        raise();
        assert_eq!(CALLS.load(SeqCst), 9);
    });
}

#[test]
fn listeners_come_and_go_safely_in_a_storm() {
    subprocess::run_alone(|| {
        install(count::<1>);
        let storm = thread::spawn(|| (0..20_000).for_each(|_| raise()));
        while !storm.is_finished() {
            drop([listen(), listen()]);
            // It takes the numbers that were just freed, so a late write would land here.
            let bystanders = [(); 2].map(|()| std::os::unix::net::UnixStream::pair().unwrap());
            for end in bystanders.iter().flat_map(|(left, right)| [left, right]) {
                assert!(!crate::fixtures::is_readable_within(end, std::time::Duration::ZERO));
            }
        }
        assert_eq!(CALLS.load(SeqCst), 20_000);
    });
}
