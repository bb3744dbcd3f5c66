//! Reading the terminal on the loop.
//!
//! Outside a paste it is read a byte at a time. Whatever follows the key that starts an editor or
//! ends the app then stays in the terminal, for the program that it was typed for.

use std::collections::VecDeque;
use std::io::{self, IsTerminal};
use std::pin::Pin;
use std::sync::Arc;
use std::task::Poll;

use crossterm::event::{Event, MouseEvent};
use frameloop::io::Descriptor;
use frameloop::signal::{self, Signal};
use frameloop::time::{self, Instant};
use futures_lite::future::poll_fn;
use futures_lite::{AsyncRead, StreamExt, stream};

use super::parser::{Parsed, Parser};
use super::{Device, arrival, device, mask, signals};
use crate::screen::Events;
use crate::terminal::{self, paint};

const CURSOR_POSITION_QUERY: &[u8] = b"\x1b[6n";

/// This bounds the mouse events that wait for a terminal which never replies to the query.
const UNPLACED_LIMIT: usize = 256;

pub fn events(device: Arc<Device>) -> io::Result<Events> {
    let source: Pin<Box<dyn AsyncRead>> = match io::stdin().is_terminal() {
        true => Box::pin(frameloop::io::stdin()?),
        false => Box::pin(Descriptor::new(device::reopen_input()?)?),
    };
    // A time that has been recorded by now is that of another program's key.
    arrival::take();
    let input = Input {
        device: device.clone(),
        source,
        parser: Parser::default(),
        ready: VecDeque::new(),
        unplaced: None,
    };
    let keys = stream::unfold(input, async |mut input| Some((input.next().await, input)));
    // An editor's Ctrl-C may still be pending once the editor has ended. A change of the mask delivers
    // it now, before this listener exists.
    for pending in [libc::SIGINT, libc::SIGQUIT] {
        mask::while_blocked(pending, || {});
    }
    let signals = signal::listen(&[Signal::WindowChange, Signal::Interrupt, Signal::Quit])?;
    let signals = signals.map(move |signal| {
        if signal != Signal::WindowChange {
            return Err(signals::ended_by(signal));
        }
        let size = device.size()?;
        Ok((Event::Resize(size.width, size.height), Instant::now()))
    });
    Ok(signals.or(keys).boxed_local())
}

struct Input {
    device: Arc<Device>,
    source: Pin<Box<dyn AsyncRead>>,
    parser: Parser,
    ready: VecDeque<(Event, Instant)>,
    unplaced: Option<Unplaced>,
}

/// Mouse events that wait for the terminal to report an inline app's position.
struct Unplaced {
    /// The row of the app's area that the cursor was on at the time of the query.
    cursor_row: u16,
    events: Vec<(MouseEvent, Instant)>,
}

impl Input {
    async fn next(&mut self) -> io::Result<(Event, Instant)> {
        loop {
            if let Some(event) = self.ready.pop_front() {
                return Ok(event);
            }
            self.read().await?;
            let mut time = None;
            while let Some(parsed) = self.parser.pop() {
                let time = *time.get_or_insert_with(arrival::take);
                match parsed {
                    Parsed::Event(Event::Mouse(mouse)) => self.place(mouse, time),
                    Parsed::Event(event) => self.ready.push_back((event, time)),
                    Parsed::CursorRow(row) => self.place_waiting(row),
                    Parsed::Unknown => {}
                }
            }
        }
    }

    /// Gives the parser some input, or tells it that the rest of a sequence is not coming.
    async fn read(&mut self) -> io::Result<()> {
        let mut buffer = vec![0; if self.parser.is_in_paste() { 4096 } else { 1 }];
        let read = async {
            loop {
                // A read from the background would stop the process.
                let attempt = poll_fn(|cx| match self.device.is_foreground() {
                    true => self.source.as_mut().poll_read(cx, &mut buffer).map(Some),
                    false => Poll::Ready(None),
                });
                match attempt.await {
                    Some(count) => return count,
                    None => self.device.until_foreground().await,
                }
            }
        };
        let count = match self.parser.timeout() {
            Some(limit) => time::timeout(limit, read).await.ok(),
            None => Some(read.await),
        };
        match count.transpose()? {
            None => self.parser.finish(),
            Some(0) => return Err(io::Error::new(io::ErrorKind::UnexpectedEof, "it has hung up")),
            Some(count) => self.parser.push(&buffer[..count]),
        }
        Ok(())
    }

    fn place(&mut self, mouse: MouseEvent, time: Instant) {
        if let Some(unplaced) = &mut self.unplaced {
            if unplaced.events.len() < UNPLACED_LIMIT {
                unplaced.events.push((mouse, time));
            }
            return;
        }
        terminal::with(|terminal| {
            terminal.paint(|painter, bytes| match painter.top() {
                Some(top) => self.push_mouse(top, mouse, time),
                None => {
                    bytes.extend_from_slice(CURSOR_POSITION_QUERY);
                    let cursor_row = painter.begin_top_query();
                    self.unplaced = Some(Unplaced { cursor_row, events: vec![(mouse, time)] });
                }
            })
        });
    }

    fn place_waiting(&mut self, screen_row: u16) {
        let Some(Unplaced { cursor_row, events }) = self.unplaced.take() else { return };
        let top = screen_row.saturating_sub(cursor_row);
        terminal::with(|terminal| terminal.paint(|painter, _| painter.finish_top_query(top)));
        for (mouse, time) in events {
            self.push_mouse(top, mouse, time);
        }
    }

    fn push_mouse(&mut self, top: u16, mouse: MouseEvent, time: Instant) {
        if let Some(mouse) = paint::relative_to(top, mouse) {
            self.ready.push_back((Event::Mouse(mouse), time));
        }
    }
}
