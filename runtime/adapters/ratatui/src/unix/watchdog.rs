//! Ending an app that is too stuck to handle `SIGTERM` or `SIGHUP`. In raw mode Ctrl-C is only a key,
//! so the user's last resort would be `SIGKILL`, which leaves the terminal as it is.

use std::io::{self, Write};
use std::sync::{Arc, mpsc};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use frameloop::signal::{self, Signal, Signals};
use frameloop::sync::{Mutex, OwnedMutexGuard};
use frameloop::time;
use futures_lite::{StreamExt, future};

use super::{arrival, signals};
use crate::terminal;

const GRACE: Duration = Duration::from_secs(2);
const MESSAGE_TIMEOUT: Duration = Duration::from_millis(200);

/// A thread that ends the process if the app outlasts one of those signals by [`GRACE`]. The thread
/// waits for a lock that this holds, so it ends when this is stopped or dropped.
pub struct ExitWatchdog(Option<(OwnedMutexGuard<()>, JoinHandle<Option<Signal>>)>);

impl ExitWatchdog {
    pub fn start() -> io::Result<ExitWatchdog> {
        let signals = signal::listen(&[Signal::Terminate, Signal::Hangup])?;
        let running = Arc::new(Mutex::new(()));
        let guard = future::block_on(running.clone().lock_owned());
        let watch = move || frameloop::block_on(watch(signals, &running));
        let thread = thread::Builder::new().name("frameloop-exit".into()).spawn(watch)?;
        Ok(ExitWatchdog(Some((guard, thread))))
    }

    /// Fails if one of the signals came, so that one which came as the app was ending is not lost.
    pub fn stop(mut self) -> io::Result<()> {
        self.join().map_or(Ok(()), |signal| Err(signals::ended_by(signal)))
    }

    fn join(&mut self) -> Option<Signal> {
        let (guard, thread) = self.0.take()?;
        drop(guard);
        // The thread's panic has been printed.
        thread.join().ok()?
    }
}

impl Drop for ExitWatchdog {
    fn drop(&mut self) {
        self.join();
    }
}

/// Returns once `running` is unlocked, with the signal that came before that.
async fn watch(mut signals: Signals, running: &Mutex<()>) -> Option<Signal> {
    // This thread is never busy, so it can also tell when input arrives.
    frameloop::spawn(arrival::watch());
    let stopped = async {
        drop(running.lock().await);
        None
    };
    let signal = future::or(signals.next(), stopped).await?;
    if time::timeout(GRACE, running.lock()).await.is_err() {
        force_exit(signal);
    }
    Some(signal)
}

#[allow(unsafe_code)]
fn force_exit(signal: Signal) -> ! {
    terminal::restore_before_exit();
    // Standard error may block too, so another thread writes to it.
    let (written, is_written) = mpsc::channel();
    let _ = thread::Builder::new().spawn(move || {
        let name = signals::name(signal);
        let message = format!("frameloop-ratatui: the app did not answer {name} in {GRACE:?}\n");
        written.send(io::stderr().write_all(message.as_bytes()))
    });
    let _ = is_written.recv_timeout(MESSAGE_TIMEOUT);
    let number = if signal == Signal::Hangup { libc::SIGHUP } else { libc::SIGTERM };
    // `process::exit` could block in flushing standard output, or behind another thread's exit.
    // SAFETY: `_exit` has no preconditions.
    unsafe { libc::_exit(128 + number) }
}
