//! The terminal's descriptors.

use std::ffi::OsString;
use std::fs::File;
use std::io::{self, IsTerminal};
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::os::unix::ffi::OsStringExt;
use std::os::unix::fs::OpenOptionsExt;
use std::process::Stdio;
use std::time::Duration;

use parking_lot::Mutex;
use ratatui::layout::Size;
use rustix::event::{PollFd, PollFlags};
use rustix::io::Errno;
use rustix::termios::{self, Action, InputModes, LocalModes, OutputModes, QueueSelector};

use super::mask;

const CONTROLLING_TERMINAL: &str = "/dev/tty";

/// `fg` sends no signal to a job that is running, so one in the background has to poll.
const FOREGROUND_INTERVAL: Duration = Duration::from_millis(50);

/// Standard input and output where they are terminals, and otherwise the controlling terminal.
pub struct Device {
    input: OwnedFd,
    output: OwnedFd,
    /// The flags as we set them for raw mode.
    raw_flags: Mutex<Option<Flags>>,
}

type Flags = (InputModes, OutputModes, LocalModes);

impl Device {
    pub fn open() -> io::Result<Device> {
        let open = |standard: BorrowedFd<'_>| match standard.is_terminal() {
            true => standard.try_clone_to_owned(),
            false => Ok(File::options().read(true).write(true).open(CONTROLLING_TERMINAL)?.into()),
        };
        Ok(Device {
            input: open(io::stdin().as_fd())?,
            output: open(io::stdout().as_fd())?,
            raw_flags: Mutex::new(None),
        })
    }

    pub fn into_stdio(self) -> (Stdio, Stdio) {
        (self.input.into(), self.output.into())
    }

    pub fn size(&self) -> io::Result<Size> {
        let size = termios::tcgetwinsize(&self.output)?;
        // A serial line, or a pseudo-terminal that nobody has given a size, reports zeroes.
        Ok(match (size.ws_col, size.ws_row) {
            (0, 0) => Size::new(80, 24),
            (columns, rows) => Size::new(columns, rows),
        })
    }

    /// A terminal that is not the controlling one has no job control, and so no background.
    pub fn is_foreground(&self) -> bool {
        !termios::tcgetpgrp(&self.input).is_ok_and(|group| group != rustix::process::getpgrp())
    }

    /// Waits without stopping the process, which would keep `SIGTERM` from being handled.
    pub async fn until_foreground(&self) {
        while !self.is_foreground() {
            frameloop::time::sleep(FOREGROUND_INTERVAL).await;
        }
    }

    /// crossterm does this, on the same terminal, so that its `is_raw_mode_enabled` is right.
    pub fn enable_raw_mode(&self) -> io::Result<()> {
        mask::while_blocked(libc::SIGTTOU, || {
            // crossterm still takes raw mode to be on if we last left it to the shell to undo.
            crossterm::terminal::disable_raw_mode()?;
            crossterm::terminal::enable_raw_mode()
        })?;
        *self.raw_flags.lock() = self.flags();
        Ok(())
    }

    pub fn disable_raw_mode(&self) {
        // A shell that has taken the terminal from us and set its own modes must keep them.
        if self.is_foreground() || *self.raw_flags.lock() == self.flags() {
            // If the terminal has gone, there is nothing to restore.
            let _ = mask::while_blocked(libc::SIGTTOU, crossterm::terminal::disable_raw_mode);
        }
    }

    fn flags(&self) -> Option<Flags> {
        let modes = termios::tcgetattr(&self.input).ok()?;
        Some((modes.input_modes, modes.output_modes, modes.local_modes))
    }

    pub fn discard_input(&self) -> io::Result<()> {
        Ok(termios::tcflush(&self.input, QueueSelector::IFlush)?)
    }

    pub fn discard_output(&self) {
        let _ = mask::while_blocked(libc::SIGTTOU, || {
            termios::tcflush(&self.output, QueueSelector::OFlush)?;
            // Linux wakes a blocked writer when output is restarted, but not when it is discarded.
            termios::tcflow(&self.output, Action::OOff)?;
            termios::tcflow(&self.output, Action::OOn)
        });
    }

    pub fn write_all(&self, mut bytes: &[u8]) -> io::Result<()> {
        while !bytes.is_empty() {
            match rustix::io::write(&self.output, bytes) {
                Ok(count) => bytes = &bytes[count..],
                Err(Errno::INTR) => {}
                // Another program has made the shared descriptor non-blocking.
                Err(Errno::AGAIN) => {
                    let _ =
                        rustix::event::poll(&mut [PollFd::new(&self.output, PollFlags::OUT)], None);
                }
                Err(error) => return Err(error.into()),
            }
        }
        Ok(())
    }
}

/// Opens the terminal's input afresh, so that nobody shares its non-blocking flag.
pub fn reopen_input() -> io::Result<File> {
    let path = match termios::ttyname(io::stdin(), Vec::new()) {
        Ok(name) => OsString::from_vec(name.into_bytes()),
        Err(_) => CONTROLLING_TERMINAL.into(),
    };
    File::options().read(true).custom_flags(libc::O_NOCTTY | libc::O_NONBLOCK).open(path)
}

/// Sends standard error to a file until it is dropped.
pub struct Redirected(OwnedFd);

pub fn redirect_stderr(file: File) -> io::Result<Redirected> {
    let original = io::stderr().as_fd().try_clone_to_owned()?;
    rustix::stdio::dup2_stderr(file)?;
    Ok(Redirected(original))
}

impl Drop for Redirected {
    fn drop(&mut self) {
        // Both descriptors are open, so this cannot fail.
        let _ = rustix::stdio::dup2_stderr(&self.0);
    }
}
