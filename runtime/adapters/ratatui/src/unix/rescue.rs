//! Ending an app that is too stuck to hear `SIGTERM` or `SIGHUP`. In raw mode Ctrl-C is only a key,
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
const MESSAGE_PATIENCE: Duration = Duration::from_millis(200);

/// A thread that stands by until it is dismissed or dropped.
pub struct Rescue(Option<(OwnedMutexGuard<()>, JoinHandle<Option<Signal>>)>);

impl Rescue {
    pub fn stand_by() -> io::Result<Rescue> {
        let signals = signal::listen(&[Signal::Terminate, Signal::Hangup])?;
        let duty = Arc::new(Mutex::new(()));
        let on_duty = future::block_on(duty.clone().lock_owned());
        let watch = move || frameloop::block_on(watch(signals, &duty));
        let thread = thread::Builder::new().name("frameloop-rescue".into()).spawn(watch)?;
        Ok(Rescue(Some((on_duty, thread))))
    }

    /// Fails if one of the signals came, so that one which came as the app was ending is not lost.
    pub fn dismiss(mut self) -> io::Result<()> {
        self.join().map_or(Ok(()), |signal| Err(signals::ended_by(signal)))
    }

    fn join(&mut self) -> Option<Signal> {
        let (on_duty, thread) = self.0.take()?;
        drop(on_duty);
        // The thread's panic has been printed.
        thread.join().ok()?
    }
}

impl Drop for Rescue {
    fn drop(&mut self) {
        self.join();
    }
}

/// Returns once `duty` is unlocked, with the signal that came before that.
async fn watch(mut signals: Signals, duty: &Mutex<()>) -> Option<Signal> {
    // This thread is never busy, so it can also tell when input arrives.
    frameloop::spawn(arrival::watch());
    let dismissal = async {
        drop(duty.lock().await);
        None
    };
    let signal = future::or(signals.next(), dismissal).await?;
    if time::timeout(GRACE, duty.lock()).await.is_err() {
        force_exit(signal);
    }
    Some(signal)
}

#[allow(unsafe_code)]
fn force_exit(signal: Signal) -> ! {
    terminal::abandon();
    // Standard error may block too, so another thread writes to it.
    let (written, is_written) = mpsc::channel();
    let _ = thread::Builder::new().spawn(move || {
        let name = signals::name(signal);
        let message = format!("frameloop-ratatui: the app did not answer {name} in {GRACE:?}\n");
        written.send(io::stderr().write_all(message.as_bytes()))
    });
    let _ = is_written.recv_timeout(MESSAGE_PATIENCE);
    let number = if signal == Signal::Hangup { libc::SIGHUP } else { libc::SIGTERM };
    // `process::exit` could block in flushing standard output, or behind another thread's exit.
    // SAFETY: `_exit` has no preconditions.
    unsafe { libc::_exit(128 + number) }
}
