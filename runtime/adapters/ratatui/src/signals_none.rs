//! Where there are no signals.

use std::io;

use frameloop::EventLoop;

use crate::app::{App, AppHandle};

pub struct Signals;

impl Signals {
    pub fn listen() -> io::Result<Signals> {
        Ok(Signals)
    }

    pub fn run<A: App>(&mut self, event_loop: &EventLoop, _: &AppHandle<A>) -> io::Result<()> {
        event_loop.run();
        Ok(())
    }
}
