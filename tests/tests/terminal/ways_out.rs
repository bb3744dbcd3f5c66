//! Input on a real terminal, and its state after each way that an app can end.

use rustix::process::Signal;

use crate::pty::Pty;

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
fn a_panic_in_a_detached_task() {
    let mut pty = Pty::start();
    pty.send("AP");
    pty.expect_prompt_after("a task's bug");
}

#[test]
fn a_panic_on_another_thread() {
    let mut pty = Pty::start();
    pty.send("AT");
    pty.expect_prompt_after("because a thread panicked");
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
