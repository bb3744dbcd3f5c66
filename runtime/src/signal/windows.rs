//! Ctrl-C. On Unix this module also has the other signals.
//!
//! While anything listens, Ctrl-C does not end the program. Once the last listener is gone it does
//! again, so a second Ctrl-C ends a program that is slow to shut down.
#![allow(unsafe_code)]

use std::io;

use async_channel::{Receiver, Sender};
use parking_lot::Mutex;
use windows_sys::Win32::System::Console::{CTRL_C_EVENT, SetConsoleCtrlHandler};

use crate::io::Operation;

/// `None` until the handler is installed.
static LISTENERS: Mutex<Option<Vec<Sender<()>>>> = Mutex::new(None);

/// Waits for Ctrl-C. It listens from this call until it returns or is dropped.
pub fn ctrl_c() -> Operation<'static, ()> {
    let listener = listen();
    Operation::new(async { listener?.recv().await.map_err(io::Error::other) })
}

fn listen() -> io::Result<Receiver<()>> {
    let mut listeners = LISTENERS.lock();
    // SAFETY: the handler is a function that lasts as long as the program.
    if listeners.is_none() && unsafe { SetConsoleCtrlHandler(Some(handle), 1) } == 0 {
        return Err(io::Error::last_os_error());
    }
    let ((sender, receiver), listeners) =
        (async_channel::bounded(1), listeners.get_or_insert_default());
    listeners.retain(|listener| !listener.is_closed());
    listeners.push(sender);
    Ok(receiver)
}

/// The system calls this on a new thread. Zero passes the event on, in the end to the default action.
extern "system" fn handle(event: u32) -> i32 {
    let listeners = LISTENERS.lock().as_mut().filter(|_| event == CTRL_C_EVENT).map(std::mem::take);
    let mut is_delivered = false;
    for listener in listeners.into_iter().flatten() {
        is_delivered |= listener.try_send(()).is_ok();
    }
    is_delivered.into()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_listener_receives_it_and_without_one_it_is_passed_on() {
        drop(ctrl_c());
        assert_eq!(handle(CTRL_C_EVENT), 0);
        let listeners = [ctrl_c(), ctrl_c()];
        assert_eq!(std::thread::spawn(|| handle(CTRL_C_EVENT)).join().unwrap(), 1);
        for listener in listeners {
            crate::block_on(listener).unwrap();
        }
        assert_eq!(handle(CTRL_C_EVENT), 0);
    }
}
