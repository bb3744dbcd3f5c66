//! Mouse and focus reports, which are off whenever the app does not have the terminal.

use frameloop_ratatui::Options;
use frameloop_ratatui::crossterm::{event, execute};
use rustix::process::Signal;

use crate::app::Echo;
use crate::pty::Pty;

fn start_with_reports() -> Pty {
    let mut pty = Pty::echo(Options::new().mouse().focus());
    pty.run("app", "100x30 []");
    assert_eq!(pty.reports(), [true; 2]);
    pty
}

fn leave_and_return(mut pty: Pty) {
    pty.send("\x1b[<0;5;3M\x1b[O\x1a");
    pty.expect_prompt_after("Stopped");
    pty.run("fg", "[(4,2)(away)]");
    assert_eq!(pty.reports(), [true; 2]);
    pty.send("E");
    pty.expect("editing");
    pty.assert_is_taken(false);
    pty.run("!", "(away)!]");
    assert_eq!(pty.reports(), [true; 2]);
    pty.send("\r");
    pty.expect_prompt_after("outcome: Ok");
}

#[test]
fn they_are_off_unless_asked_for() {
    assert_eq!(Pty::start().reports(), [false; 2]);
}

#[test]
fn the_options_hold_across_a_stop_and_an_editor() {
    leave_and_return(start_with_reports());
}

#[test]
fn so_do_crossterms_commands() {
    let mut pty = Pty::shell(|| {
        crate::pty::print_outcome(frameloop_ratatui::run(|_| {
            let mut stdout = std::io::stdout();
            execute!(stdout, event::EnableMouseCapture, event::EnableFocusChange).unwrap();
            Echo::default()
        }));
    });
    pty.run("app", "100x30 []");
    // No report has come yet to show that they are on.
    pty.send("\x1a");
    pty.expect_prompt_after("Stopped");
    pty.run("printf '\\033[2J'; fg", "100x30 []");
    assert_eq!(pty.reports(), [true; 2]);
    leave_and_return(pty);
}

#[test]
fn process_exit_undoes_every_mode() {
    let mut pty = start_with_reports();
    pty.send("X");
    pty.expect_prompt_after("");
    pty.run("echo status $?", "status 3");
}

#[test]
fn the_forced_exit_undoes_every_mode() {
    let mut pty = start_with_reports();
    pty.send("stuck");
    pty.expect("never coming back");
    pty.signal(Signal::TERM);
    pty.expect_prompt_after("did not answer SIGTERM");
}
