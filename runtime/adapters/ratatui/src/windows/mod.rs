//! The console and its input on Windows, which has no signals and no job control.

mod alt_codes;
mod device;

use std::io;
use std::rc::Rc;
use std::sync::Arc;
use std::task::{Context, Wake, Waker};

use crossterm::event::{Event, EventStream};
use frameloop::EventLoop;
use frameloop::time::Instant;
use futures_lite::{StreamExt, stream};
use parking_lot::Mutex;

use self::alt_codes::AltCodes;
pub use self::device::{Device, block_all_signals, redirect_stderr};
use crate::app::{App, AppHandle};
use crate::screen::Events;
use crate::terminal::{self, paint};

/// A console gives whole events, so crossterm's thread is never left inside a read.
pub fn events(_: Arc<Device>) -> io::Result<Events> {
    let (mut events, mut alt_codes) = (EventStream::new(), AltCodes::default());
    let arrival = Arc::new(Arrival::default());
    let events = stream::poll_fn(move |cx| {
        *arrival.task.lock() = Some(cx.waker().clone());
        let polled = events.poll_next(&mut Context::from_waker(&Waker::from(arrival.clone())));
        polled.map(|event| {
            let time = arrival.time.lock().take().unwrap_or_else(Instant::now);
            Some(event?.map(|event| (event, time)))
        })
    });
    let events = events.filter_map(move |event| match event {
        Ok((Event::Key(key), time)) => Some(Ok((Event::Key(alt_codes.translate(key)), time))),
        Ok((Event::Mouse(mouse), time)) => {
            Some(Ok((Event::Mouse(paint::relative_to(top()?, mouse)?), time)))
        }
        other => Some(other),
    });
    Ok(events.boxed_local())
}

/// The row of the window on which the app's area starts.
fn top() -> Option<u16> {
    terminal::with(|terminal| {
        terminal.paint(|painter, _| {
            if painter.top().is_none() {
                let (_, row) = crossterm::cursor::position().ok()?;
                let top = row.saturating_sub(painter.begin_top_query());
                painter.finish_top_query(top);
            }
            painter.top()
        })
    })??
}

/// A waker that records the time, since crossterm's thread wakes it as soon as it has read an event.
#[derive(Default)]
struct Arrival {
    task: Mutex<Option<Waker>>,
    time: Mutex<Option<Instant>>,
}

impl Wake for Arrival {
    fn wake(self: Arc<Self>) {
        *self.time.lock() = Some(Instant::now());
        let task = self.task.lock().take();
        if let Some(task) = task {
            task.wake();
        }
    }
}

#[derive(Default)]
pub struct JobControl;

impl JobControl {
    pub async fn stop_job(self: Rc<Self>) {}
}

pub struct ExitWatchdog;

impl ExitWatchdog {
    pub fn start() -> io::Result<ExitWatchdog> {
        Ok(ExitWatchdog)
    }

    pub fn stop(self) -> io::Result<()> {
        Ok(())
    }
}

pub struct Signals;

impl Signals {
    pub fn listen() -> io::Result<Signals> {
        Ok(Signals)
    }

    pub fn run<A: App>(
        &mut self,
        event_loop: &EventLoop,
        _: &AppHandle<A>,
        _: &Rc<JobControl>,
    ) -> io::Result<()> {
        event_loop.run();
        Ok(())
    }
}
