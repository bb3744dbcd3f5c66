//! Holding panic messages until the terminal is restored.
//!
//! A panic hook cannot know whether the panic will be caught, so ours leaves the terminal alone. It
//! calls the hook that it replaced with standard error sent to a file, which is printed later.

use std::fs::File;
use std::io::{self, IsTerminal, Read, Seek, Write};
use std::panic::{self, PanicHookInfo};
use std::thread::{self, ThreadId};

use parking_lot::Mutex;

use crate::sys;

/// Past this many bytes, earlier messages are discarded. The last is the one that may have ended the app.
const HELD_LIMIT: u64 = 64 * 1024;

static HELD: Mutex<Option<File>> = Mutex::new(None);
/// Locked while standard error is redirected.
static REDIRECTION: Mutex<()> = Mutex::new(());
static LATEST: Mutex<Option<ThreadId>> = Mutex::new(None);

/// `restore` is called before an abort, and `is_claimed` says whether an app has the terminal.
pub fn install_hook(restore: fn(), is_claimed: fn() -> bool) {
    let previous = panic::take_hook();
    panic::set_hook(Box::new(move |panic| {
        *LATEST.lock() = Some(thread::current().id());
        if will_abort(panic) {
            restore();
        }
        let _redirection = REDIRECTION.lock();
        let is_held = !will_abort(panic) && is_claimed() && io::stderr().is_terminal();
        // Without a file, a message over the app is better than none.
        let _redirected = is_held.then(|| sys::redirect_stderr(held_file()?));
        previous(panic);
    }));
}

/// Whether the latest panic began on another thread, as that of a blocking job does.
pub fn latest_was_elsewhere() -> bool {
    LATEST.lock().is_some_and(|thread| thread != thread::current().id())
}

fn will_abort(panic: &PanicHookInfo<'_>) -> bool {
    // The method `can_unwind` is unstable, but `Debug` shows its value.
    cfg!(panic = "abort") || format!("{panic:?}").contains("can_unwind: false")
}

fn held_file() -> io::Result<File> {
    let mut held = HELD.lock();
    match &*held {
        Some(file) if file.metadata()?.len() < HELD_LIMIT => file.try_clone(),
        _ => held.insert(tempfile::tempfile()?).try_clone(),
    }
}

/// The messages so far, with line ends that also suit a terminal in raw mode.
pub fn take_messages() -> Vec<u8> {
    let mut messages = Vec::new();
    if let Some(mut file) = HELD.lock().as_ref() {
        // Whatever could be read is still worth printing.
        let _ = file.rewind().and_then(|()| file.read_to_end(&mut messages));
        let _ = file.set_len(0).and_then(|()| file.rewind());
    }
    String::from_utf8_lossy(&messages).replace('\n', "\r\n").into_bytes()
}

/// Waits for a hook that is running on another thread, and prints what it wrote.
pub fn print_remaining() {
    drop(REDIRECTION.lock());
    // The terminal may have gone.
    let _ = io::stderr().write_all(&take_messages());
    HELD.lock().take();
}
