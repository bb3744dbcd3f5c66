//! Inline apps, and apps whose standard input and output are pipes.

use frameloop_ratatui::Options;

use crate::pty::{Pty, wait_for_lines};

#[test]
fn lines_are_printed_above_and_stay_when_the_app_has_gone() {
    let mut pty = Pty::echo(Options::new().inline(3));
    pty.run("printf unfinished; app", "100x3 []");
    pty.send("aNbN");
    pty.expect("note [2Jab\n100x3 [ab]");
    pty.send("\r");
    pty.expect_prompt_after("outcome");
    let lines: Vec<_> = pty.screen().lines().skip(1).map(|line| line.trim().to_owned()).collect();
    assert_eq!(lines, ["unfinished", "note [2Ja", "note [2Jab", "outcome: Ok(\"ab\")", "prompt>"]);
}

#[test]
fn it_makes_room_at_the_bottom_and_the_mouse_is_relative_to_it() {
    let mut pty = Pty::echo(Options::new().inline(3).mouse());
    pty.run("seq 100; app", "100x3 []");
    assert_eq!(pty.screen().lines().position(|line| line.starts_with("100x3")), Some(27));
    pty.send("\x1b[<0;1;5M\x1b[<0;7;29M");
    pty.expect("[(6,1)]");
}

#[test]
fn it_comes_back_below_the_editors_and_the_shells_output() {
    let mut pty = Pty::echo(Options::new().inline(3));
    pty.run("app", "100x3 []");
    pty.send("E");
    pty.expect("<>.");
    pty.run("text", "100x3 [text]");
    pty.send("\x1a");
    pty.expect_prompt_after("Stopped");
    assert!(!pty.screen().contains("100x3"));
    pty.run("fg", "100x3 [text]");
    let screen = pty.screen();
    assert!(screen.contains("editing") && screen.trim_end().ends_with("[text]"), "{screen}");
}

#[test]
fn between_two_pipes_it_draws_on_the_terminal_and_leaves_them_alone() {
    let mut pty = Pty::echo(Options::new());
    pty.run("echo piped | (app; cat) | cat >out", "100x30 []");
    pty.send("aE");
    pty.expect("<a>.");
    pty.run("b", "[ab]");
    pty.send("\r");
    pty.expect_prompt_after("");
    assert_eq!(wait_for_lines(&pty.path("out")), "outcome: Ok(\"ab\")\npiped\n");
}
