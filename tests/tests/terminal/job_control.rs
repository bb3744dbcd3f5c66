//! Giving the terminal to the shell or an editor, and taking it back.

use crate::app::STOP;
use crate::pty::Pty;

#[test]
fn ctrl_z_and_fg_work_again_and_again_and_the_pause_is_no_jank() {
    let mut pty = Pty::start();
    pty.send("A");
    for (pause, text) in [(STOP.as_secs_f64() + 0.5, "[a]"), (0.0, "[aa]")] {
        pty.send("\x1a");
        pty.expect_prompt_after("Stopped");
        pty.send(&format!("printf '\\033[2J'; sleep {pause}; fg\n"));
        pty.expect("100x30 [");
        pty.send("a");
        pty.expect(text);
    }
    pty.send("J");
    pty.expect("[jank: false]");
    pty.assert_is_taken(true);
}

#[test]
fn an_editor_gets_every_key_and_the_app_comes_back() {
    let mut pty = Pty::start();
    for (before, text) in [("<>", "[edited]"), ("<edited>", "[editededited]")] {
        pty.send("E");
        pty.expect(before);
        pty.assert_is_taken(false);
        pty.send("edited\n");
        pty.expect(text);
        pty.assert_is_taken(true);
    }
}

#[test]
fn ctrl_c_and_ctrl_z_in_an_editor_are_the_editors() {
    let mut pty = Pty::start();
    pty.send("xE");
    pty.expect("<x>.");
    let editor =
        pty.screen().split_once("editing ").unwrap().1.split(' ').next().unwrap().to_owned();
    pty.send("\x1a");
    pty.expect_prompt_after("Stopped");
    // The shell waits only for the app. Until the editor has stopped too, it could take a key.
    while !std::fs::read_to_string(format!("/proc/{editor}/stat")).unwrap().contains(") T") {
        std::thread::yield_now();
    }
    pty.send("fg\n");
    pty.send("kept\n");
    pty.expect("[xkept]");
    pty.send("E");
    pty.expect("<xkept>");
    pty.send("\x03");
    pty.expect("[xkept]");
    pty.send("\r");
    pty.expect_prompt_after("outcome: Ok(\"xkept\")");
}

#[test]
fn kill_ends_a_suspended_job() {
    let mut pty = Pty::start();
    pty.send("\x1a");
    pty.expect_prompt_after("Stopped");
    pty.send("kill %1\n");
    pty.expect("ended by SIGTERM");
    pty.assert_is_taken(false);
}

#[test]
fn a_job_in_the_background_leaves_the_terminal_alone_until_fg() {
    let mut pty = Pty::start();
    pty.send("L\x1a");
    pty.expect_prompt_after("Stopped");
    pty.send("bg\necho $((6 * 7))\n");
    pty.expect_prompt_after("42");
    pty.send("fg\n");
    pty.expect("[later]");
    pty.assert_is_taken(true);
}

#[test]
fn keys_that_the_shell_or_an_editor_left_unread_are_not_the_apps() {
    let mut pty = Pty::start();
    pty.send("a\x1a");
    pty.expect_prompt_after("Stopped");
    pty.send("fg\nfor the shell\n");
    pty.expect("100x30 [a]");
    pty.send("E");
    pty.expect("<a>.");
    pty.send("b\nfor the editor\n");
    pty.expect("100x30 [ab]");
    pty.send("c\r");
    pty.expect_prompt_after("outcome: Ok(\"abc\")");
}

#[test]
fn keys_that_come_with_the_editors_key_are_the_editors() {
    let mut pty = Pty::start();
    pty.send("Eearly");
    pty.expect("<>.");
    pty.send("\n");
    pty.expect("[early]");
}
