//! Terminals that stop reading, go away, or send what nobody knows.

use std::{fs, io, process};

use frameloop::{frame, signal};
use frameloop_ratatui::crossterm::event::Event;
use frameloop_ratatui::ratatui::Frame;
use frameloop_ratatui::{App, AppHandle};
use rustix::process::Signal;
use rustix::termios::Action;

use crate::app::Echo;
use crate::pty::{Pty, wait_for_end, wait_for_lines};

const STEPS: u8 = 25;

/// After a key, each of `STEPS` frames changes every cell, up to `z`. Then it says how many it drew.
#[derive(Default)]
struct Flood {
    step: u8,
    draws: u8,
}

impl App for Flood {
    type Output = ();

    fn draw(&mut self, frame: &mut Frame, _: &AppHandle<Self>) -> io::Result<()> {
        self.draws += 1;
        for cell in &mut frame.buffer_mut().content {
            cell.set_char(char::from(b'a' + self.step));
        }
        Ok(())
    }

    fn event(&mut self, _: Event, app: &AppHandle<Self>) {
        let app = app.clone();
        frameloop::spawn(async move {
            for _ in 0..STEPS {
                frame::next_frame().await;
                app.update(|flood| flood.step += 1);
            }
            let draws = app.read(|flood| flood.draws);
            fs::write("done", format!("{draws} {}\n", process::id())).unwrap();
        });
    }
}

/// Returns once the flood has ended on a stalled terminal, with its count of draws and its process.
fn flood_a_stalled_terminal() -> (Pty, u8, String) {
    let mut pty = Pty::shell(|| drop(frameloop_ratatui::run(|_| Flood::default())));
    pty.run("app", "aaaa");
    pty.set_flow(Action::OOff);
    pty.send("!");
    let report = wait_for_lines(&pty.path("done"));
    let (draws, pid) = report.split_once(' ').unwrap();
    (pty, draws.parse().unwrap(), pid.to_owned())
}

#[test]
fn tasks_go_on_and_frames_are_skipped_until_the_terminal_reads_again() {
    let (mut pty, draws, _) = flood_a_stalled_terminal();
    assert!(draws < STEPS / 2, "{draws} frames were drawn");
    pty.set_flow(Action::OOn);
    pty.read_until("the last frame", |pty| pty.screen().matches('z').count() == 100 * 30);
}

#[test]
fn sigterm_ends_an_app_whose_terminal_does_not_read() {
    let (mut pty, _, pid) = flood_a_stalled_terminal();
    pty.signal(Signal::TERM);
    wait_for_end(&pid);
    pty.set_flow(Action::OOn);
    pty.expect_prompt_after("");
}

fn lose_the_terminal(command: &str) -> String {
    let mut pty = Pty::shell(|| {
        // The shell may pass the signal on only after `run` has returned, which would kill us here.
        let _hangups = signal::listen(&[signal::Signal::Hangup]).unwrap();
        let error = frameloop_ratatui::run(|_| Echo::default()).unwrap_err();
        fs::write("error", format!("{error}\n")).unwrap();
    });
    pty.run(command, "100x30 []");
    pty.hang_up();
    wait_for_lines(&pty.path("error"))
}

#[test]
fn a_lost_terminal_is_an_error() {
    let error = lose_the_terminal("app");
    assert!(error.contains("SIGHUP") || error.contains("terminal is lost"), "{error}");
}

#[test]
fn a_lost_terminal_is_an_error_without_sighup() {
    // Only the shell is sent the signal while it lives.
    let error = lose_the_terminal("trap '' HUP; app");
    assert!(error.contains("terminal is lost"), "{error}");
}

#[test]
fn unknown_sequences_are_ignored_and_hold_nothing_up() {
    let mut pty = Pty::start();
    pty.send("a\x1b[Eb\x1b[?997;1nc\x1b]11;rgb:0/0/0\x07d\x1bOE");
    pty.expect("[abcd]");
    pty.resize(90, 20);
    pty.expect("90x20 [abcd]");
    pty.send("\x1b[EE");
    pty.expect("<abcd>.");
    pty.send("e\n");
    pty.expect("[abcde]");
}
