//! The poller, which waits for events in mio.

use std::io;
use std::sync::Arc;
use std::time::Duration;

use mio::event::Event;
use mio::{Events, Poll, Registry, Token};
use parking_lot::Mutex;

use super::next_check::BATCH;
use super::park::Unpark;
use crate::sys::WaitTimer;
use crate::util::instant::Instant;

const WAKER: Token = Token(usize::MAX);
const ALARM: Token = Token(usize::MAX - 1);

/// What is known of one direction of a source.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Readiness {
    Blocked,
    Ready,
    /// The source is ready, and a short read does not prove that it is drained. Either it has
    /// closed or failed, so that no further event will come, or it holds an urgent byte, at which a
    /// read stops.
    Irregular,
}

pub struct Report {
    pub token: Token,
    /// The readiness for reading, and for writing.
    pub halves: [Readiness; 2],
}

impl Report {
    fn of(event: &Event) -> Report {
        let readiness = |is_ready, is_irregular| match is_irregular || event.is_error() {
            true => Readiness::Irregular,
            false if is_ready => Readiness::Ready,
            false => Readiness::Blocked,
        };
        let stops_short = event.is_read_closed() || event.is_priority();
        let read = readiness(event.is_readable(), stops_short);
        let write = readiness(event.is_writable(), event.is_write_closed());
        Report { token: event.token(), halves: [read, write] }
    }
}

/// A shared handle to one poller. An embedded loop gives a clone to the thread that waits for it.
#[derive(Clone)]
pub struct Poller(Arc<Mutex<State>>);

struct State {
    poll: Poll,
    events: Events,
    alarm: WaitTimer,
    /// The events from past waits, which the loop's thread has yet to take.
    reports: Vec<Report>,
    /// Whether the last wait filled the event buffer.
    was_full: bool,
}

impl Poller {
    pub fn new() -> io::Result<(Poller, Registry, Box<dyn Unpark>)> {
        let poll = Poll::new()?;
        let registry = poll.registry().try_clone()?;
        let waker = Arc::new(mio::Waker::new(&registry, WAKER)?);
        let alarm = WaitTimer::new(&registry, ALARM, &waker)?;
        let events = Events::with_capacity(BATCH);
        let state = State { poll, events, alarm, reports: Vec::new(), was_full: false };
        Ok((Poller(Arc::new(Mutex::new(state))), registry, Box::new(waker)))
    }

    /// Waits for I/O or an [`Unpark`], but no later than `deadline`, which is on the OS clock. It
    /// may return early. With a deadline that has passed, it only polls.
    pub fn park(&self, deadline: Instant) {
        let state = &mut *self.0.lock();
        // The system does not repeat events that another thread's wait took, so with reports left
        // this must not block.
        let timeout =
            state.set_alarm(if state.reports.is_empty() { deadline } else { Instant::ZERO });
        match state.poll.poll(&mut state.events, timeout) {
            Ok(()) => {
                let events = state.events.iter().filter(|e| ![WAKER, ALARM].contains(&e.token()));
                state.reports.extend(events.map(Report::of));
                state.was_full = state.reports.len() + [WAKER, ALARM].len() >= BATCH;
            }
            // The caller computes the deadline again, so a signal neither extends nor shortens the
            // wait.
            Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
            Err(error) => panic!("frameloop: cannot wait for events: {error}"),
        }
    }

    /// Makes the poller's descriptor readable at `deadline`, if the system can. Returns the timeout
    /// that a wait also needs.
    pub fn set_alarm(&self, deadline: Instant) -> Option<Duration> {
        self.0.lock().set_alarm(deadline)
    }

    #[cfg(unix)]
    pub fn has_reports(&self) -> bool {
        !self.0.lock().reports.is_empty()
    }

    /// Passes any reports to `take`. Returns whether the system may have more events.
    pub(super) fn take_reports(&self, take: impl FnOnce(std::vec::Drain<'_, Report>)) -> bool {
        let mut state = self.0.lock();
        if !state.reports.is_empty() {
            take(state.reports.drain(..));
        }
        std::mem::take(&mut state.was_full)
    }
}

impl State {
    fn set_alarm(&mut self, deadline: Instant) -> Option<Duration> {
        self.alarm.set(deadline).expect("frameloop: the system refused to set a timer")
    }
}

impl Unpark for Arc<mio::Waker> {
    fn unpark(&self) {
        mio::Waker::wake(self).expect("frameloop: the system refused to wake the loop");
    }
}
