//! Signals that end the app, and job control.

use std::cell::{Cell, RefCell};
use std::io;
use std::rc::Rc;

use frameloop::signal::{self, Signal};
use frameloop::{EventLoop, Priority};
use futures_lite::StreamExt;
use futures_lite::future::poll_fn;
use rustix::process;

use crate::app::{App, AppHandle};
use crate::rescue::Rescue;

pub struct Signals(Rc<Listeners>);

struct Listeners {
    others: RefCell<signal::Signals>,
    /// `None` while the process stops.
    suspend: RefCell<Option<signal::Signals>>,
    wants_to_stop: Cell<bool>,
}

impl Signals {
    /// Until this is dropped, none of these signals has its default effect.
    pub fn listen() -> io::Result<Signals> {
        use Signal::*;
        Ok(Signals(Rc::new(Listeners {
            others: signal::listen(&[Interrupt, Quit, Terminate, Hangup, Continue])?.into(),
            suspend: Some(signal::listen(&[Suspend])?).into(),
            wants_to_stop: Cell::new(false),
        })))
    }

    /// Runs the loop until it quits for some other reason than to stop the process.
    pub fn run<A: App>(&mut self, event_loop: &EventLoop, app: &AppHandle<A>) -> io::Result<()> {
        let _rescue = Rescue::stand_by()?;
        loop {
            let answers = answer(self.0.clone(), app.clone());
            let _task = event_loop
                .enter(|| frameloop::spawn_at(Priority::Control, answers).abort_on_drop());
            event_loop.run();
            if !self.0.wants_to_stop.take() || app.has_ended() {
                return Ok(());
            }
            // Outside the loop and hidden, so that the time is no task's and misses no frame.
            let loan = event_loop.enter(|| app.lend());
            self.0.suspend.take();
            process::kill_process(process::getpid(), process::Signal::TSTP)?;
            self.0.suspend.replace(Some(signal::listen(&[Signal::Suspend])?));
            event_loop.enter(|| drop(loan));
        }
    }
}

async fn answer<A: App>(listeners: Rc<Listeners>, app: AppHandle<A>) {
    let next = |cx: &mut std::task::Context<'_>| {
        let suspend = listeners.suspend.borrow_mut().as_mut().map(|suspend| suspend.poll_next(cx));
        let heard = suspend.filter(|polled| polled.is_ready());
        heard.unwrap_or_else(|| listeners.others.borrow_mut().poll_next(cx))
    };
    while let Some(signal) = poll_fn(next).await {
        let name = match signal {
            Signal::Suspend => {
                listeners.wants_to_stop.set(true);
                return frameloop::quit();
            }
            // After a stop that could not be caught, the shell has had the terminal.
            Signal::Continue => {
                drop(app.lend());
                continue;
            }
            // Those keys were meant for the other program.
            Signal::Interrupt | Signal::Quit if app.is_handed_over() => continue,
            Signal::Interrupt => "SIGINT",
            Signal::Quit => "SIGQUIT",
            Signal::Hangup => "SIGHUP",
            _ => "SIGTERM",
        };
        app.end(Err(io::Error::new(io::ErrorKind::Interrupted, format!("ended by {name}"))));
    }
}
