//! The process's console.

#![allow(unsafe_code)]

use std::fs::File;
use std::io;
use std::os::windows::io::{AsRawHandle, RawHandle};
use std::process::Stdio;
use std::time::Duration;

use crossterm_winapi::{Console, Handle};
use ratatui::layout::Size;

const STD_ERROR_HANDLE: u32 = -12_i32 as u32;

#[link(name = "kernel32")]
unsafe extern "system" {
    fn SetStdHandle(which: u32, handle: RawHandle) -> i32;
}

pub struct Device {
    input: File,
    output: File,
}

impl Device {
    pub fn open() -> io::Result<Device> {
        let open = |name| File::options().read(true).write(true).open(name);
        let device = Device { input: open("CONIN$")?, output: open("CONOUT$")? };
        match crossterm::ansi_support::supports_ansi() {
            true => Ok(device),
            false => Err(io::Error::other("the legacy console has no escape sequences")),
        }
    }

    pub fn into_stdio(self) -> (Stdio, Stdio) {
        (self.input.into(), self.output.into())
    }

    pub fn size(&self) -> io::Result<Size> {
        crossterm::terminal::size().map(Size::from)
    }

    pub fn is_foreground(&self) -> bool {
        true
    }

    pub async fn until_foreground(&self) {}

    pub fn enable_raw_mode(&self) -> io::Result<()> {
        crossterm::terminal::enable_raw_mode()
    }

    pub fn disable_raw_mode(&self) {
        // If the console has gone, there is nothing to restore.
        let _ = crossterm::terminal::disable_raw_mode();
    }

    pub fn discard_input(&self) -> io::Result<()> {
        while crossterm::event::poll(Duration::ZERO)? {
            crossterm::event::read()?;
        }
        Ok(())
    }

    /// A console has no queue of output.
    pub fn discard_output(&self) {}

    /// The text goes as UTF-16, since bytes would be read in the console's code page.
    pub fn write_all(&self, bytes: &[u8]) -> io::Result<()> {
        Console::from(Handle::current_out_handle()?).write_char_buffer(bytes).map(drop)
    }
}

/// Windows has no signals that could cut a write short.
pub fn block_all_signals() {}

/// Sends standard error to a file until it is dropped.
pub struct Redirected {
    original: RawHandle,
    _file: File,
}

pub fn redirect_stderr(file: File) -> io::Result<Redirected> {
    let original = io::stderr().as_raw_handle();
    // SAFETY: the file stays open until the original handle is back.
    match unsafe { SetStdHandle(STD_ERROR_HANDLE, file.as_raw_handle()) } {
        0 => Err(io::Error::last_os_error()),
        _ => Ok(Redirected { original, _file: file }),
    }
}

impl Drop for Redirected {
    fn drop(&mut self) {
        // SAFETY: this is the handle that standard error had, and we have not closed it.
        unsafe { SetStdHandle(STD_ERROR_HANDLE, self.original) };
    }
}
