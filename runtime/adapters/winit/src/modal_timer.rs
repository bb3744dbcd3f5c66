//! Keeps the loop running while Windows runs a modal loop of its own.
//!
//! While a window is dragged or resized, or a menu is open, winit calls no `about_to_wait` and ignores
//! its `ControlFlow`. It does deliver user events, so a thread sends one when `about_to_wait` is late.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::time::Duration;
use std::{io, thread};

/// The pause between turns. Windows serves posted events before input, so without one a busy loop
/// would keep the window from following the pointer.
const PAUSE: Duration = Duration::from_millis(4);

/// How long tasks may run after each pause.
pub const MODAL_BUDGET: Duration = Duration::from_millis(4);

enum Command {
    Start,
    Cancel,
}

/// A one-shot timer. Its thread ends when it is dropped.
pub struct ModalTimer {
    commands: Sender<Command>,
    has_fired: Arc<AtomicBool>,
}

impl ModalTimer {
    pub fn new(wake: impl Fn() + Send + 'static) -> io::Result<ModalTimer> {
        let ((commands, received), has_fired) = (mpsc::channel(), Arc::new(AtomicBool::new(false)));
        let fired = has_fired.clone();
        let run = move || {
            let mut timeout = Duration::MAX;
            loop {
                timeout = match received.recv_timeout(timeout) {
                    Ok(Command::Start) => PAUSE,
                    Ok(Command::Cancel) => Duration::MAX,
                    Err(RecvTimeoutError::Disconnected) => return,
                    Err(RecvTimeoutError::Timeout) => {
                        fired.store(true, SeqCst);
                        wake();
                        Duration::MAX
                    }
                }
            }
        };
        thread::Builder::new().name("frameloop-modal".into()).spawn(run)?;
        Ok(ModalTimer { commands, has_fired })
    }

    pub fn start(&self) {
        // The thread is gone only if the app's `wake_event` has panicked.
        let _ = self.commands.send(Command::Start);
    }

    pub fn cancel(&self) {
        let _ = self.commands.send(Command::Cancel);
        self.has_fired.store(false, SeqCst);
    }

    /// Whether it has fired since the last call, and has not been cancelled.
    pub fn take_fired(&self) -> bool {
        self.has_fired.swap(false, SeqCst)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_wakes_once_for_each_start_and_ends_when_dropped() {
        let (wake, wakes) = mpsc::channel();
        let timer = ModalTimer::new(move || wake.send(()).unwrap()).unwrap();
        for _ in 0..3 {
            assert!(!timer.take_fired());
            timer.start();
            wakes.recv_timeout(Duration::from_secs(60)).unwrap();
            assert!(timer.take_fired());
        }
        assert!(wakes.recv_timeout(5 * PAUSE).is_err());
        drop(timer);
        assert_eq!(wakes.iter().count(), 0);
    }
}
