//! A program on a pseudo-terminal, whose screen can be read.

use std::ffi::OsStr;
use std::fs::File;
use std::io::{self, Read, Write};
use std::process::{Child, Command, Stdio};
use std::time::Instant;

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::pty::{self, OpenptFlags};
use rustix::termios::{self, Winsize};

const COLUMNS: u16 = 120;
const ROWS: u16 = 40;

pub struct Terminal {
    master: File,
    child: Child,
    parser: vt100::Parser,
}

impl Terminal {
    /// Runs `command`, which is a program and its arguments, with the file `input` as standard input.
    pub fn start(command: &[&OsStr], input: &OsStr) -> io::Result<Terminal> {
        let flags = OpenptFlags::RDWR | OpenptFlags::NOCTTY | OpenptFlags::CLOEXEC;
        let master = pty::openpt(flags)?;
        pty::unlockpt(&master)?;
        let size = Winsize { ws_col: COLUMNS, ws_row: ROWS, ws_xpixel: 0, ws_ypixel: 0 };
        termios::tcsetwinsize(&master, size)?;
        let slave = || pty::ioctl_tiocgptpeer(&master, flags).map(Stdio::from);
        let child = Command::new("setsid")
            .args(["--ctty", "sh", "-c", r#"exec "$@" <"$0""#])
            .arg(input)
            .args(command)
            .env("TERM", "xterm-256color")
            .env_remove("FZF_DEFAULT_OPTS")
            .stdin(slave()?)
            .stdout(slave()?)
            .stderr(slave()?)
            .spawn()?;
        Ok(Terminal { master: master.into(), child, parser: vt100::Parser::new(ROWS, COLUMNS, 0) })
    }

    pub fn press(&mut self, key: u8) -> io::Result<()> {
        self.master.write_all(&[key])
    }

    /// The first two rows, on which both programs show the query and the counts.
    pub fn header(&self) -> [String; 2] {
        let mut rows = self.parser.screen().rows(0, COLUMNS);
        [(); 2].map(|()| rows.next().unwrap_or_default().trim().to_owned())
    }

    /// Takes in one piece of output and returns when it came, or `None` at `deadline`.
    pub fn read(&mut self, deadline: Instant) -> io::Result<Option<Instant>> {
        let left = deadline.saturating_duration_since(Instant::now());
        let limit = Timespec::try_from(left).map_err(io::Error::other)?;
        if left.is_zero()
            || poll(&mut [PollFd::new(&self.master, PollFlags::IN)], Some(&limit))? == 0
        {
            return Ok(None);
        }
        let mut bytes = [0; 16 * 1024];
        let count = self.master.read(&mut bytes).map_err(|_| self.failure("the program ended"))?;
        let time = Instant::now();
        self.parser.process(&bytes[..count]);
        Ok(Some(time))
    }

    pub fn failure(&self, cause: &str) -> io::Error {
        io::Error::other(format!("{cause}, with this screen: {}", self.parser.screen().contents()))
    }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}
