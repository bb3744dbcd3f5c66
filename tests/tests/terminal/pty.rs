//! The app under a real shell, on a pseudo-terminal whose screen can be read.

use std::fs::File;
use std::io::{Read, Write};
use std::process::{Child, Command};
use std::{env, thread};

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::process::{Pid, Signal, kill_process_group};
use rustix::pty::{self, OpenptFlags};
use rustix::termios::{self, LocalModes, Winsize};

use crate::app::Echo;

const IS_CHILD: &str = "FRAMELOOP_TEST_CHILD";
const PATIENCE: Timespec = Timespec { tv_sec: 60, tv_nsec: 0 };

pub struct Pty {
    master: File,
    shell: Child,
    parser: vt100::Parser,
}

impl Pty {
    /// Runs the calling test again from the shell's prompt, where this runs the app and exits.
    pub fn start() -> Pty {
        if env::var_os(IS_CHILD).is_some() {
            println!(
                "outcome: {:?}",
                frameloop_ratatui::run(|_| Echo::default()).map_err(|error| error.to_string())
            );
            std::process::exit(0);
        }
        let master =
            pty::openpt(OpenptFlags::RDWR | OpenptFlags::NOCTTY | OpenptFlags::CLOEXEC).unwrap();
        pty::unlockpt(&master).unwrap();
        let flags = OpenptFlags::RDWR | OpenptFlags::NOCTTY | OpenptFlags::CLOEXEC;
        let slave = || pty::ioctl_tiocgptpeer(&master, flags).unwrap();
        let shell = Command::new("setsid")
            .args(["--ctty", "bash", "--norc", "--noediting", "-i"])
            .envs([(IS_CHILD, "1"), ("PS1", "prompt> "), ("HISTFILE", ""), ("RUST_BACKTRACE", "0")])
            .env("PROGRAM", env::current_exe().unwrap())
            .env("TEST", thread::current().name().unwrap())
            .stdin(slave())
            .stdout(slave())
            .stderr(slave())
            .spawn()
            .unwrap();
        let mut pty = Pty { master: master.into(), shell, parser: vt100::Parser::default() };
        pty.resize(100, 30);
        pty.expect("prompt>");
        pty.send("\"$PROGRAM\" \"$TEST\" --exact --nocapture\n");
        pty.expect("100x30 []");
        pty.assert_is_taken(true);
        pty
    }

    pub fn send(&mut self, keys: &str) {
        self.master.write_all(keys.as_bytes()).unwrap();
    }

    pub fn resize(&mut self, ws_col: u16, ws_row: u16) {
        self.parser.screen_mut().set_size(ws_row, ws_col);
        termios::tcsetwinsize(&self.master, Winsize { ws_col, ws_row, ws_xpixel: 0, ws_ypixel: 0 })
            .unwrap();
    }

    /// To the job in the foreground.
    pub fn signal(&self, signal: Signal) {
        kill_process_group(self.foreground(), signal).unwrap();
    }

    pub fn screen(&self) -> String {
        self.parser.screen().contents()
    }

    fn foreground(&self) -> Pid {
        termios::tcgetpgrp(&self.master).unwrap()
    }

    #[track_caller]
    pub fn expect(&mut self, text: &str) {
        self.read_until(text, |screen| screen.contains(text));
    }

    /// The shell has the terminal again, as it left it, and `text` is on the screen.
    #[track_caller]
    pub fn expect_prompt_after(&mut self, text: &str) {
        self.read_until(text, |screen| {
            screen.contains(text) && screen.trim_end().ends_with("prompt>")
        });
        self.assert_is_taken(false);
    }

    #[track_caller]
    pub fn assert_is_taken(&self, is_taken: bool) {
        let is_raw =
            !termios::tcgetattr(&self.master).unwrap().local_modes.contains(LocalModes::ICANON);
        let screen = self.parser.screen();
        assert_eq!([is_raw, screen.alternate_screen(), screen.bracketed_paste()], [is_taken; 3]);
        assert!(is_taken || !screen.hide_cursor());
    }

    #[track_caller]
    fn read_until(&mut self, wanted: &str, is_there: impl Fn(&str) -> bool) {
        while !is_there(&self.parser.screen().contents()) {
            let has_more = poll(&mut [PollFd::new(&self.master, PollFlags::IN)], Some(&PATIENCE));
            assert_eq!(has_more, Ok(1), "no {wanted:?} in:\n{}", self.parser.screen().contents());
            let mut bytes = [0; 4096];
            let length = self.master.read(&mut bytes).unwrap();
            self.parser.process(&bytes[..length]);
        }
    }
}

impl Drop for Pty {
    fn drop(&mut self) {
        let _ = kill_process_group(self.foreground(), Signal::KILL);
        let _ = self.shell.kill();
        let _ = self.shell.wait();
    }
}
