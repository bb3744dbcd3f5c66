//! Input on a real terminal, and its state after each way that an app can end.

use frameloop_tests::support::on_drop;
use rustix::process::Signal;

use crate::app::Echo;
use crate::pty::{Pty, print_outcome};

#[test]
fn keys_a_long_paste_and_a_resize_arrive_and_the_value_is_returned() {
    let mut pty = Pty::start();
    pty.send(&format!("hé\x1b[200~{}\x1b[201~!", "x".repeat(20_000)));
    pty.expect("100x30 [hé<20000>!]");
    pty.resize(90, 20);
    pty.expect("90x20 [hé");
    pty.send("\r");
    pty.expect_prompt_after("outcome: Ok(\"hé<20000>!\")");
}

#[test]
fn an_error_in_drawing() {
    let mut pty = Pty::start();
    pty.send("F");
    pty.expect_prompt_after("outcome: Err(\"no ink\")");
}

#[test]
fn an_error_for_the_hook_is_printed_afterwards_also_with_a_builder() {
    let mut pty = Pty::shell(|| {
        print_outcome(frameloop_ratatui::run_with(frameloop::EventLoop::builder(), |_| {
            drop(frameloop::promise::Promise::<(), _>::rejected("no disk"));
            Echo::default()
        }))
    });
    pty.run("app", "100x30 []");
    pty.send("\r");
    pty.expect_prompt_after("no disk");
}

#[test]
fn a_panic_in_a_detached_task() {
    let mut pty = Pty::start();
    pty.send("AP");
    pty.expect_prompt_after("a task's bug");
}

#[test]
fn a_panic_in_a_blocking_job() {
    let mut pty = Pty::start();
    pty.send("AB");
    pty.expect_prompt_after("because a thread panicked");
    pty.expect("a job's bug");
}

#[test]
fn handled_panics_end_nothing_and_are_printed_afterwards() {
    let mut pty = Pty::start();
    pty.send("C");
    pty.expect("[handled true true]");
    assert!(!pty.screen().contains("bug"));
    pty.assert_is_taken(true);
    pty.send("\r");
    pty.expect_prompt_after("outcome: Ok");
    pty.expect("a caught bug");
    pty.expect("a thread's bug");
}

#[test]
fn keys_after_the_last_one_are_the_shells() {
    let mut pty = Pty::start();
    pty.send("a\recho $((6 * 7))\n");
    pty.expect_prompt_after("outcome: Ok(\"a\")");
    // The line was typed in raw mode, so an empty one follows to end it.
    pty.send("\n");
    pty.expect("42");
}

fn stick() -> ! {
    eprint!("never coming back");
    loop {
        std::thread::park();
    }
}

#[test]
fn a_signal_while_the_app_is_stuck_at_its_start() {
    let mut pty = Pty::shell(|| drop(frameloop_ratatui::run::<Echo>(|_| stick())));
    pty.send("app\n");
    pty.expect("never coming back");
    pty.signal(Signal::TERM);
    pty.expect_prompt_after("did not answer SIGTERM");
}

#[test]
fn a_signal_while_the_app_is_stuck_at_its_end() {
    let mut pty = Pty::shell(|| {
        drop(frameloop_ratatui::run(|_| {
            let guard = on_drop(|| stick());
            frameloop::spawn(async move {
                let _guard = guard;
                std::future::pending::<()>().await;
            });
            Echo::default()
        }));
    });
    pty.run("app", "100x30 []");
    pty.send("\r");
    pty.expect("never coming back");
    pty.signal(Signal::TERM);
    pty.expect_prompt_after("did not answer SIGTERM");
}

#[test]
fn each_signal_that_ends_a_program() {
    for (signal, name) in
        [(Signal::TERM, "SIGTERM"), (Signal::HUP, "SIGHUP"), (Signal::INT, "SIGINT")]
    {
        let mut pty = Pty::start();
        pty.signal(signal);
        pty.expect_prompt_after(name);
    }
}

#[test]
fn a_signal_while_the_app_is_stuck_in_drawing() {
    let mut pty = Pty::start();
    pty.send("stuck");
    pty.expect("never coming back");
    pty.signal(Signal::TERM);
    pty.expect_prompt_after("did not answer SIGTERM");
    pty.send("echo status $?\n");
    pty.expect("status 143");
}
