//! Unix signals, as a stream.
//!
//! ```no_run
//! use frameloop::signal::{self, Signal};
//! use futures_lite::StreamExt;
//!
//! frameloop::block_on(async {
//!     let mut signals = signal::listen(&[Signal::Hangup, Signal::Terminate])?;
//!     while signals.next().await == Some(Signal::Hangup) {
//!         println!("reloading");
//!     }
//!     std::io::Result::Ok(())
//! })?;
//! # Ok::<(), std::io::Error>(())
//! ```
//!
//! While anything listens for a signal, its default action is off. When the last listener is
//! dropped the default is back, so a second Ctrl-C ends a program that is slow to shut down.
//!
//! Other libraries may handle the same signals. A handler that was there before ours is still
//! called, and is put back afterwards. One that is installed after ours is left in place.
//! The default action then stays off, and our listeners get the signal if that handler calls ours, as
//! tokio's and signal-hook's do, or once [`listen`] is called again.

pub(crate) mod handler;
mod subscribers;

use std::fmt;
use std::future::poll_fn;
use std::io::{self, ErrorKind, Read};
use std::os::unix::net::UnixStream;
use std::pin::Pin;
use std::task::{Context, Poll, ready};

use futures_core::Stream;

use self::handler::Subscription;
use crate::io::Operation;
use crate::reactor::{Direction, Source};

/// A signal that a program can listen for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
#[repr(i32)]
pub enum Signal {
    /// `SIGINT`: Ctrl-C.
    Interrupt = libc::SIGINT,
    /// `SIGTERM`: a request to end.
    Terminate = libc::SIGTERM,
    /// `SIGHUP`: the terminal has gone, or by convention a request to reload.
    Hangup = libc::SIGHUP,
    /// `SIGQUIT`: Ctrl-\.
    Quit = libc::SIGQUIT,
    /// `SIGCHLD`: a child process has ended or stopped.
    Child = libc::SIGCHLD,
    /// `SIGCONT`: the process has been resumed.
    Continue = libc::SIGCONT,
    /// `SIGWINCH`: the terminal's size has changed.
    WindowChange = libc::SIGWINCH,
    /// `SIGUSR1`.
    User1 = libc::SIGUSR1,
    /// `SIGUSR2`.
    User2 = libc::SIGUSR2,
    /// `SIGTSTP`: Ctrl-Z. While it is listened for, it does not stop the process. To stop once the
    /// terminal is restored, raise `SIGSTOP`, or drop the listener and raise this signal again.
    #[doc(alias = "SIGTSTP")]
    Suspend = libc::SIGTSTP,
    /// `SIGTTIN`: the process, while in the background, tried to read its terminal.
    #[doc(alias = "SIGTTIN")]
    BackgroundRead = libc::SIGTTIN,
    /// `SIGTTOU`: the process, while in the background, tried to change its terminal's settings,
    /// or to write to a terminal that forbids that.
    #[doc(alias = "SIGTTOU")]
    BackgroundWrite = libc::SIGTTOU,
}

/// Listens for `signals` from this call on. Every listener in the process receives each signal.
///
/// # Errors
///
/// If `signals` is empty, or the process has no descriptors to spare. Also if our handler has already
/// taken the place of eight different actions for one of the signals, and this would be a ninth.
pub fn listen(signals: &[Signal]) -> io::Result<Signals> {
    if signals.is_empty() {
        return Err(io::Error::new(ErrorKind::InvalidInput, "there is no signal to listen for"));
    }
    signals.iter().map(|&signal| Listener::new(signal)).collect::<Result<_, _>>().map(Signals)
}

/// Waits for Ctrl-C. It listens from this call until it returns or is dropped.
pub fn ctrl_c() -> Operation<'static, ()> {
    let listener = Listener::new(Signal::Interrupt);
    Operation::new(async {
        let listener = listener?;
        poll_fn(|cx| listener.poll(cx)).await
    })
}

/// The endless stream of [`listen`]. Reading is cancel safe. As with signals themselves, several of
/// one kind that come close together may give one item.
///
/// # Panics
///
/// If it is polled outside a loop, or in another while the one that first polled it exists.
pub struct Signals(Vec<Listener>);

impl Stream for Signals {
    type Item = Signal;

    fn poll_next(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Option<Signal>> {
        for _ in 0..self.0.len() {
            // The listeners are polled in rotation, so that a flood of one signal cannot hide
            // another.
            self.0.rotate_left(1);
            if let Poll::Ready(received) = self.0[0].poll(cx) {
                received
                    .unwrap_or_else(|error| panic!("frameloop: cannot wait for signals: {error}"));
                return Poll::Ready(Some(self.0[0].signal));
            }
        }
        Poll::Pending
    }
}

impl fmt::Debug for Signals {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_set().entries(self.0.iter().map(|listener| listener.signal)).finish()
    }
}

struct Listener {
    signal: Signal,
    /// While this exists, the handler writes a byte to the other end of `socket` for each signal.
    subscription: Subscription,
    socket: Source<UnixStream>,
}

impl Listener {
    fn new(signal: Signal) -> io::Result<Listener> {
        let (socket, handlers_end) = UnixStream::pair()?;
        socket.set_nonblocking(true)?;
        let subscription = Subscription::new(signal as libc::c_int, handlers_end)?;
        Ok(Listener { signal, subscription, socket: Source::new(socket) })
    }

    fn poll(&self, cx: &Context<'_>) -> Poll<io::Result<()>> {
        loop {
            ready!(
                self.socket.poll_io(cx, Direction::Read, |mut socket| socket.read(&mut [0; 256]))
            )?;
            if self.subscription.subscriber.take_signal() {
                return Poll::Ready(Ok(()));
            }
        }
    }
}
