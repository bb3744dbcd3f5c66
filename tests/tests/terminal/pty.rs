//! The app under a real shell, on a pseudo-terminal whose screen can be read.

use std::fmt::Debug;
use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};
use std::process::{Child, Command};
use std::time::{Duration, Instant};
use std::{env, thread};

use frameloop_ratatui::Options;
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::process::{Signal, kill_process_group};
use rustix::pty::{self, OpenptFlags};
use rustix::termios::{self, Action, LocalModes, Winsize};
use tempfile::TempDir;

use crate::app::Echo;

const IS_CHILD: &str = "FRAMELOOP_TEST_CHILD";
const PATIENCE: Timespec = Timespec { tv_sec: 60, tv_nsec: 0 };
/// The test harness's own output is thrown away, and the program's is kept on descriptor 3.
const ALIAS: &str = r#"alias app='3>&1 >/dev/null "$PROGRAM" "$TEST" --exact --nocapture --'"#;
const CURSOR_POSITION_QUERY: &[u8] = b"\x1b[6n";
const FLAGS: OpenptFlags = OpenptFlags::RDWR.union(OpenptFlags::NOCTTY).union(OpenptFlags::CLOEXEC);

pub struct Pty {
    master: File,
    shell: Child,
    parser: vt100::Parser,
    output: Vec<u8>,
    /// The shell's working directory.
    directory: TempDir,
}

pub fn print_outcome<T: Debug>(outcome: io::Result<T>) {
    println!("outcome: {:?}", outcome.map_err(|error| error.to_string()));
}

impl Pty {
    /// Runs `Echo` on the whole screen.
    pub fn start() -> Pty {
        let mut pty = Pty::echo(Options::new());
        pty.run("app", "100x30 []");
        pty.assert_is_taken(true);
        pty
    }

    /// A shell whose command `app` runs `Echo`.
    pub fn echo(options: Options) -> Pty {
        Pty::shell(|| print_outcome(frameloop_ratatui::run_with(options, |_| Echo::default())))
    }

    /// A shell whose command `app` runs the calling test again, where this runs `program` and exits.
    pub fn shell(program: impl FnOnce()) -> Pty {
        if env::var_os(IS_CHILD).is_some() {
            let output = File::options().append(true).open("/proc/self/fd/3").unwrap();
            rustix::stdio::dup2_stdout(output).unwrap();
            program();
            std::process::exit(0);
        }
        let (master, directory) = (pty::openpt(FLAGS).unwrap(), TempDir::new().unwrap());
        pty::unlockpt(&master).unwrap();
        let slave = || pty::ioctl_tiocgptpeer(&master, FLAGS).unwrap();
        let shell = Command::new("setsid")
            .args(["--ctty", "bash", "--norc", "--noediting", "-i"])
            .envs([(IS_CHILD, "1"), ("PS1", "prompt> "), ("HISTFILE", ""), ("RUST_BACKTRACE", "0")])
            .env("PROGRAM", env::current_exe().unwrap())
            .env("TEST", thread::current().name().unwrap())
            .current_dir(&directory)
            .stdin(slave())
            .stdout(slave())
            .stderr(slave())
            .spawn()
            .unwrap();
        let (parser, output) = Default::default();
        let mut pty = Pty { master: master.into(), shell, parser, output, directory };
        pty.resize(100, 30);
        pty.expect("prompt>");
        pty.send(&format!("{ALIAS}; printf '\\033[H\\033[2J'\n"));
        pty.read_until("a clear screen", |pty| {
            pty.has_written("\x1b[2J") && pty.screen().trim() == "prompt>"
        });
        pty
    }

    /// Types a command, and waits for `text`.
    #[track_caller]
    pub fn run(&mut self, command: &str, text: &str) {
        self.send(&format!("{command}\n"));
        self.expect(text);
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.directory.path().join(name)
    }

    /// Stops or restarts output, as a stalled link does.
    pub fn set_flow(&self, action: Action) {
        termios::tcflow(pty::ioctl_tiocgptpeer(&self.master, FLAGS).unwrap(), action).unwrap();
    }

    /// Closes the terminal, as its window does.
    pub fn hang_up(&mut self) {
        self.master = File::open("/dev/null").unwrap();
    }

    /// Whether mouse and focus reports are on.
    pub fn reports(&self) -> [bool; 2] {
        let output = String::from_utf8_lossy(&self.output);
        let last = |mode, end| output.rfind(&format!("\x1b[?{mode}{end}"));
        [1003, 1004].map(|mode| last(mode, 'h') > last(mode, 'l'))
    }

    pub fn has_written(&self, text: &str) -> bool {
        String::from_utf8_lossy(&self.output).contains(text)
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
        kill_process_group(termios::tcgetpgrp(&self.master).unwrap(), signal).unwrap();
    }

    pub fn screen(&self) -> String {
        let rows = self.parser.screen().rows(0, self.parser.screen().size().1);
        rows.map(|row| format!("{}\n", row.trim_end())).collect::<String>().trim_end().to_owned()
    }

    #[track_caller]
    pub fn expect(&mut self, text: &str) {
        self.read_until(text, |pty| pty.screen().contains(text));
    }

    /// The shell has the terminal again, as it left it, and `text` is on the screen.
    #[track_caller]
    pub fn expect_prompt_after(&mut self, text: &str) {
        self.read_until(text, |pty| {
            pty.screen().contains(text) && pty.screen().trim_end().ends_with("prompt>")
        });
        self.assert_is_taken(false);
    }

    #[track_caller]
    pub fn assert_is_taken(&self, is_taken: bool) {
        let is_raw =
            !termios::tcgetattr(&self.master).unwrap().local_modes.contains(LocalModes::ICANON);
        let screen = self.parser.screen();
        assert_eq!([is_raw, screen.alternate_screen(), screen.bracketed_paste()], [is_taken; 3]);
        assert!(is_taken || !screen.hide_cursor() && self.reports() == [false; 2]);
    }

    #[track_caller]
    pub fn read_until(&mut self, wanted: &str, is_there: impl Fn(&Pty) -> bool) {
        while !is_there(self) {
            let has_more = poll(&mut [PollFd::new(&self.master, PollFlags::IN)], Some(&PATIENCE));
            assert_eq!(has_more, Ok(1), "no {wanted:?} in:\n{}", self.screen());
            let mut bytes = [0; 4096];
            let length = self.master.read(&mut bytes).unwrap();
            for &byte in &bytes[..length] {
                self.parser.process(&[byte]);
                self.output.push(byte);
                if self.output.ends_with(CURSOR_POSITION_QUERY) {
                    let (row, column) = self.parser.screen().cursor_position();
                    self.send(&format!("\x1b[{};{}R", row + 1, column + 1));
                }
            }
        }
    }
}

/// Waits for what happens off the screen.
#[track_caller]
pub fn wait_for<T>(what: &str, look: impl Fn() -> Option<T>) -> T {
    let start = Instant::now();
    loop {
        if let Some(found) = look() {
            return found;
        }
        assert!(start.elapsed().as_secs() < PATIENCE.tv_sec as u64, "{what} never came");
        thread::sleep(Duration::from_millis(5));
    }
}

/// Waits for a file that holds whole lines.
#[track_caller]
pub fn wait_for_lines(path: &Path) -> String {
    wait_for("the file", || fs::read_to_string(path).ok().filter(|text| text.ends_with('\n')))
}

/// Waits until a process is gone or a zombie.
#[track_caller]
pub fn wait_for_end(pid: &str) {
    let status = || fs::read_to_string(format!("/proc/{}/stat", pid.trim()));
    wait_for("the end", || (!status().is_ok_and(|status| !status.contains(") Z"))).then_some(()));
}

impl Drop for Pty {
    fn drop(&mut self) {
        if let Ok(foreground) = termios::tcgetpgrp(&self.master) {
            let _ = kill_process_group(foreground, Signal::KILL);
        }
        let _ = self.shell.kill();
        let _ = self.shell.wait();
    }
}
