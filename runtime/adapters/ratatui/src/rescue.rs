//! Ending an app that is too stuck to hear `SIGTERM` or `SIGHUP`. In raw mode Ctrl-C is only a key,
//! so the user's last resort would be `SIGKILL`, which leaves the terminal as it is.

use std::io::{self, Write};
use std::sync::Arc;
use std::thread::{self, JoinHandle};
use std::time::Duration;

use frameloop::signal::{self, Signal, Signals};
use frameloop::sync::{Mutex, OwnedMutexGuard};
use frameloop::time;
use futures_lite::{StreamExt, future};
use rustix::process;

use crate::modes;

const GRACE: Duration = Duration::from_secs(2);

/// Stands by until it is dropped.
pub struct Rescue(Option<(OwnedMutexGuard<()>, JoinHandle<()>)>);

impl Rescue {
    pub fn stand_by() -> io::Result<Rescue> {
        let signals = signal::listen(&[Signal::Terminate, Signal::Hangup])?;
        let duty = Arc::new(Mutex::new(()));
        let on_duty = future::block_on(duty.clone().lock_owned());
        let dismissal = async move { drop(duty.lock().await) };
        let watch = || frameloop::block_on(future::or(dismissal, exit_after(signals)));
        let thread = thread::Builder::new().name("frameloop-rescue".into()).spawn(watch)?;
        Ok(Rescue(Some((on_duty, thread))))
    }
}

impl Drop for Rescue {
    fn drop(&mut self) {
        if let Some((on_duty, thread)) = self.0.take() {
            drop(on_duty);
            // Its panic has been printed.
            let _ = thread.join();
        }
    }
}

async fn exit_after(mut signals: Signals) {
    let (name, signal) = match signals.next().await {
        Some(Signal::Hangup) => ("SIGHUP", process::Signal::HUP),
        _ => ("SIGTERM", process::Signal::TERM),
    };
    time::sleep(GRACE).await;
    modes::leave();
    // The terminal may have gone.
    let _ = writeln!(io::stderr(), "frameloop-ratatui: the app did not answer {name} in {GRACE:?}");
    std::process::exit(128 + signal.as_raw());
}
