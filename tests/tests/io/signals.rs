//! Signals, always in a child, since they concern a whole process.

use std::io::ErrorKind;
use std::os::unix::process::ExitStatusExt;

use frameloop::signal::{self, Signal};
use frameloop::worker::{Port, Worker};
use futures_lite::{StreamExt, future};
use rustix::process::{Pid, Signal as Raw, WaitOptions, getpid, kill_process, waitpid};

use crate::real_time::run;
use crate::subprocess::{self, Subprocess};

/// A shell starts background jobs with `SIGINT` ignored, so what a child inherits varies.
#[allow(unsafe_code)]
fn set_interrupt_action(action: libc::sighandler_t) {
    assert!([libc::SIG_DFL, libc::SIG_IGN].contains(&action));
    // SAFETY: neither action is a handler, so no code of ours will run in signal context.
    assert_ne!(unsafe { libc::signal(libc::SIGINT, action) }, libc::SIG_ERR);
}

fn signal_ourselves(signal: Raw) {
    kill_process(getpid(), signal).unwrap();
}

fn wait_for_the_parent() {
    std::io::stdin().read_line(&mut String::new()).unwrap();
}

#[test]
fn each_kind_of_signal_wakes_the_stream_under_its_own_name() {
    let kinds = [
        (Signal::Interrupt, Raw::INT),
        (Signal::Terminate, Raw::TERM),
        (Signal::Hangup, Raw::HUP),
        (Signal::Quit, Raw::QUIT),
        (Signal::Child, Raw::CHILD),
        (Signal::Continue, Raw::CONT),
        (Signal::WindowChange, Raw::WINCH),
        (Signal::User1, Raw::USR1),
        (Signal::User2, Raw::USR2),
        (Signal::Suspend, Raw::TSTP),
        (Signal::BackgroundRead, Raw::TTIN),
        (Signal::BackgroundWrite, Raw::TTOU),
    ];
    let mut child = Subprocess::start(&mut subprocess::command(|| {
        let signals = signal::listen(&kinds.map(|(signal, _)| signal)).unwrap();
        eprintln!("listening");
        run(signals.take(2 * kinds.len()).for_each(|signal| eprintln!("{signal:?}")));
    }));
    child.expect("listening");
    for (signal, raw) in kinds.into_iter().chain(kinds) {
        child.signal(raw);
        child.expect(&format!("{signal:?}"));
    }
    child.expect_success();
}

#[test]
fn a_second_ctrl_c_ends_a_program_that_stopped_listening() {
    let mut child = Subprocess::start(&mut subprocess::command(|| {
        set_interrupt_action(libc::SIG_DFL);
        let ctrl_c = signal::ctrl_c();
        eprintln!("listening");
        run(ctrl_c).unwrap();
        eprintln!("shutting down slowly");
        wait_for_the_parent();
    }));
    let _held_open = child.take_stdin();
    child.expect("listening");
    child.signal(Raw::INT);
    child.expect("shutting down slowly");
    child.signal(Raw::INT);
    assert_eq!(child.wait().signal(), Some(libc::SIGINT));
}

#[test]
fn the_default_action_is_off_until_the_last_listener_is_dropped() {
    let mut child = Subprocess::start(&mut subprocess::command(|| {
        set_interrupt_action(libc::SIG_DFL);
        let listen = || signal::listen(&[Signal::Interrupt]).unwrap();
        drop(listen());
        let (first, mut second) = (listen(), listen());
        drop(first);
        signal_ourselves(Raw::INT);
        assert_eq!(run(second.next()), Some(Signal::Interrupt));
        drop(second);
        eprintln!("no listener is left");
        wait_for_the_parent();
    }));
    let _held_open = child.take_stdin();
    child.expect("no listener is left");
    child.signal(Raw::INT);
    assert_eq!(child.wait().signal(), Some(libc::SIGINT));
}

#[test]
#[allow(unsafe_code)]
fn a_signal_that_was_ignored_is_ignored_again_afterwards() {
    subprocess::run_alone(|| {
        set_interrupt_action(libc::SIG_IGN);
        drop(signal::ctrl_c());
        // SAFETY: `raise` has no preconditions. Unlike `kill`, it returns only after delivery.
        assert_eq!(unsafe { libc::raise(libc::SIGINT) }, 0);
    });
}

#[test]
fn every_listener_hears_a_signal_even_before_its_first_poll() {
    subprocess::run_alone(|| {
        let [mut ours, mut theirs] = [(); 2].map(|()| signal::listen(&[Signal::User1]).unwrap());
        signal_ourselves(Raw::USR1);
        run(async {
            let relay = |port: Port<_, ()>| async move {
                port.post_message(theirs.next().await.unwrap()).unwrap();
            };
            let (_worker, mut port) = Worker::builder("listener").spawn(relay).unwrap();
            assert_eq!(ours.next().await, Some(Signal::User1));
            assert_eq!(port.next().await, Some(Signal::User1));
            assert_eq!(future::poll_once(ours.next()).await, None);
        });
    });
}

#[test]
fn a_storm_of_one_signal_does_not_hide_another() {
    subprocess::run_alone(|| {
        run(async {
            let mut signals = signal::listen(&[Signal::User1, Signal::User2]).unwrap();
            for (rare, raw_rare, raw_common) in
                [(Signal::User1, Raw::USR1, Raw::USR2), (Signal::User2, Raw::USR2, Raw::USR1)]
            {
                (0..1000).for_each(|_| signal_ourselves(raw_common));
                signal_ourselves(raw_rare);
                while signals.next().await != Some(rare) {
                    signal_ourselves(raw_common);
                }
            }
        });
    });
}

#[test]
fn listening_for_nothing_is_an_error() {
    assert_eq!(signal::listen(&[]).unwrap_err().kind(), ErrorKind::InvalidInput);
}

#[test]
#[allow(unsafe_code)]
fn a_signal_to_a_forked_child_does_not_reach_its_parent() {
    let parent = Subprocess::start(&mut subprocess::command(|| {
        let mut signals = signal::listen(&[Signal::User1, Signal::User2]).unwrap();
        // SAFETY: the child makes only calls that are safe after a fork, and never returns.
        let child = Pid::from_raw(unsafe { libc::fork() });
        if child.is_none() {
            // So many fill the listeners' sockets, which must not hide the parent's own signal.
            for raw in [Raw::USR1, Raw::USR2].into_iter().cycle().take(20_000) {
                signal_ourselves(raw);
            }
            // SAFETY: the call has no preconditions.
            unsafe { libc::_exit(0) };
        }
        let (_, status) = waitpid(child, WaitOptions::empty()).unwrap().unwrap();
        assert_eq!(status.exit_status(), Some(0));
        signal_ourselves(Raw::USR2);
        run(async {
            assert_eq!(signals.next().await, Some(Signal::User2));
            assert_eq!(future::poll_once(signals.next()).await, None);
        });
    }));
    parent.expect_success();
}
