//! The `picker` example, as its user runs it.

#[path = "../../../examples/picker/main.rs"]
#[expect(dead_code, reason = "its `main` is not this program's")]
mod example;

use std::{env, fs, process};

use clap::Parser;
use frameloop::testing;
use frameloop_ratatui::TestTerminal;
use frameloop_tests::support::ms;

use crate::pty::{Pty, wait_for, wait_for_end, wait_for_lines};

/// A shell whose command `app` is the picker.
fn shell() -> Pty {
    Pty::shell(|| {
        // The `--` that ends the test harness's arguments stands for the program's name.
        let arguments = env::args_os().skip_while(|argument| argument != "--");
        process::exit(example::run(example::Arguments::parse_from(arguments)).into());
    })
}

fn choice(pty: &mut Pty) -> Vec<u8> {
    pty.expect_prompt_after("");
    fs::read(pty.path("out")).unwrap()
}

#[test]
fn keys_that_overtake_their_searches_still_choose_the_best_match_on_every_seed() {
    let file = tempfile::NamedTempFile::new().unwrap();
    fs::write(&file, (0..1_000).map(|n| format!("{n}\n")).collect::<String>()).unwrap();
    testing::explore(30, |builder| {
        let arguments = example::Arguments::parse_from(["picker".as_ref(), file.path()]);
        let start = |app: &_| example::app::Picker::start(arguments, app);
        let terminal = TestTerminal::with_options(builder, 40, 10, start);
        terminal.wait_until(|screen| screen.contains("1000/1000"));
        terminal.type_ahead("987\n", ms(5));
        terminal.wait(ms(2_000));
        assert_eq!(terminal.take_output().unwrap().unwrap().unwrap().bytes(), b"987");
    });
}

#[test]
fn an_enter_that_comes_with_the_query_chooses_among_its_matches() {
    let mut pty = shell();
    pty.run("seq 100000 | app | cat >out", "100000/100000");
    pty.send("98765\r");
    assert_eq!(choice(&mut pty), b"98765\n");
}

#[test]
fn lines_are_matched_as_they_arrive_and_escape_gives_up() {
    let mut pty = shell();
    pty.run("mkfifo more; (printf 'apple\\npear\\nap'; cat more) | app", "2/2");
    pty.send("ap");
    pty.expect("1/2");
    fs::write(pty.path("more"), "ricot").unwrap();
    pty.expect("2/3");
    pty.expect("apricot");
    pty.send("\x1b");
    pty.expect_prompt_after("");
    pty.run("echo status $?", "status 130");
}

#[test]
fn strange_lines_stay_text_and_the_choice_keeps_its_bytes() {
    let mut pty = shell();
    let strange = b"odd \xff \x1b]0;title\x07 \x1b[?1049l \xc2\x9b2J $(touch ran)\n";
    let huge = format!("{} needle\n", "x".repeat(2_000_000));
    fs::write(pty.path("in"), [strange, huge.as_bytes()].concat()).unwrap();
    pty.run(r#"app --preview 'echo "saw $1"' <in | cat >out"#, "saw odd");
    pty.expect("2/2");
    pty.assert_is_taken(true);
    assert!(!pty.has_written("\x1b]0;") && !pty.has_written("\u{9b}"));
    pty.send("needle");
    pty.expect("1/2");
    pty.expect("no preview");
    pty.send("\x15odd\r");
    assert_eq!(choice(&mut pty), strange);
    assert!(!pty.path("ran").exists());
}

#[test]
fn a_preview_and_its_children_are_killed_when_the_selection_moves_and_at_the_end() {
    let mut pty = shell();
    pty.run(r#"seq 3 | app --preview 'sleep 600 & echo $! >pid$1; echo "of $1"; wait'"#, "of 1");
    pty.send("\x1b[B");
    pty.expect("of 2");
    wait_for_end(&wait_for_lines(&pty.path("pid1")));
    // A click on the third line.
    pty.send("\x1b[<0;3;5M");
    pty.expect("of 3");
    pty.send("\x03");
    pty.expect_prompt_after("");
    wait_for_end(&wait_for_lines(&pty.path("pid3")));
}

#[test]
fn a_file_is_read_again_when_it_is_written_or_replaced() {
    let mut pty = shell();
    pty.run("echo one >list; app list", "1/1");
    fs::write(pty.path("list"), "one\ntwo\n").unwrap();
    pty.expect("2/2");
    fs::write(pty.path("new"), "one\ntwo\nthree\n").unwrap();
    fs::rename(pty.path("new"), pty.path("list")).unwrap();
    pty.expect("three");
}

#[test]
fn an_inline_picker_between_pipes_survives_an_editor_and_a_stop() {
    let mut pty = shell();
    let editor = r#"echo "editing $1"; read -r text; echo "$text" >"$1"; exit 1"#;
    fs::write(pty.path("editor"), editor).unwrap();
    pty.send("export EDITOR='sh editor'\n");
    pty.run(r#"echo -a b | app --height 5 --preview 'cat -- "$1"' | cat >out"#, "No such file");
    pty.send("\x0f");
    pty.expect("editing ./-a b");
    pty.assert_is_taken(false);
    pty.send("written\n\n");
    pty.expect("│ written");
    pty.expect("the editor failed on -a b");
    pty.send("\x1a");
    pty.expect_prompt_after("Stopped");
    pty.run("fg\n", "│ written");
    pty.send("zzz");
    pty.expect("0/1");
    pty.send("\x15\r");
    wait_for("the choice", || fs::read(pty.path("out")).ok().filter(|out| out == b"-a b\n"));
}

#[test]
fn missing_input_is_explained() {
    let mut pty = shell();
    pty.run("app", "name a file, or pipe lines in");
    pty.run("app absent", "cannot read absent: No such file");
}
