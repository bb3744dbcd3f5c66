//! The process's terminal as an app's screen.

use std::cell::{Cell, RefCell};
use std::io;
use std::process::Stdio;
use std::rc::Rc;
use std::sync::Arc;
use std::task::{Context, Poll};
use std::time::Duration;

use crossterm::event::Event;
use frameloop::scheduler::TaskBuilder;
use frameloop::time::{self, Instant};
use frameloop::{JoinHandle, Priority, frame};
use futures_lite::StreamExt;
use futures_lite::future::{self, BoxedLocal, poll_fn};
use ratatui::layout::Size;
use ratatui::text::Text;

use crate::screen::{Canvas, Draw, Events, Listener, Notice, Screen};
use crate::sys::{self, Device, JobControl};
use crate::terminal::reports::{FOCUS, MOUSE};
use crate::terminal::{self, Claim, Output, Terminal};

/// The longest that a burst of keys waits, in all, for the tasks that its keys have spawned.
const BURST_LIMIT: Duration = Duration::from_millis(10);

/// Input after a pause this long is drawn at once. Faster input waits for the ticks, which bounds
/// the number of frames.
const PAUSE: Duration = Duration::from_millis(16);

pub struct Tty {
    device: Arc<Device>,
    output: Output,
    pub job_control: Rc<JobControl>,
    canvas: RefCell<Canvas>,
    /// These three fields are set from `take` to `release`. The events are kept outside their task, since
    /// an aborted task is dropped only later, by when they could have taken another program's key.
    listener: RefCell<Option<Listener>>,
    events: RefCell<Option<Events>>,
    reader: Cell<Option<JoinHandle<()>>>,
    has_skipped_frame: Rc<Cell<bool>>,
    has_been_released: Cell<bool>,
}

impl Tty {
    pub fn new(claim: &Claim) -> Tty {
        Tty {
            device: claim.device.clone(),
            output: claim.output.clone(),
            job_control: Rc::default(),
            canvas: RefCell::new(Canvas::new()),
            listener: RefCell::default(),
            events: RefCell::default(),
            reader: Cell::default(),
            has_skipped_frame: Rc::default(),
            has_been_released: Cell::default(),
        }
    }

    fn enter(&self, listener: &Listener) -> io::Result<()> {
        // Keys that are waiting by now were typed for the editor or the shell.
        if self.has_been_released.get() {
            self.device.discard_input()?;
        }
        terminal::with(Terminal::take).transpose()?;
        self.events.replace(Some(sys::events(self.device.clone())?));
        listener(Notice::Ready);
        Ok(())
    }

    async fn read(&self, listener: &Listener) -> io::Result<()> {
        let (mut burst_deadline, mut previous) = (None, None);
        loop {
            let mut has_waited = false;
            let next = poll_fn(|cx| {
                let mut events = self.events.borrow_mut();
                let next = events.as_mut().map_or(Poll::Ready(None), |events| events.poll_next(cx));
                has_waited |= next.is_pending();
                next
            });
            let Some((event, time)) = next.await.transpose()? else { return Ok(()) };
            if has_waited {
                burst_deadline = None;
            }
            let is_key = event.is_key();
            observe(&event);
            listener(Notice::Event(event, time));
            if previous.replace(time).is_none_or(|previous| time >= previous + PAUSE) {
                frame::default_surface().skip_vsync();
            }
            // A task that this key has spawned may exit or hand the terminal over, and then the
            // next key is not ours. An empty task that is spawned after it shows when it has started.
            let deadline = *burst_deadline.get_or_insert_with(|| Instant::now() + BURST_LIMIT);
            if is_key && Instant::now() < deadline {
                let started = async { drop(frameloop::spawn(async {}).await) };
                future::or(started, time::sleep_until(deadline)).await;
            }
            frameloop::yield_now().await;
        }
    }

    /// Asks for a frame once the terminal has caught up.
    fn skip_frame(&self) {
        let Some(listener) = self.listener.borrow().clone() else { return };
        if !self.has_skipped_frame.replace(true) {
            let (output, has_skipped_frame) = (self.output.clone(), self.has_skipped_frame.clone());
            TaskBuilder::new().name("terminal output").priority(Priority::Input).spawn(
                async move {
                    poll_fn(|cx| output.poll_flush(cx)).await;
                    has_skipped_frame.set(false);
                    listener(Notice::Ready);
                },
            );
        }
    }
}

/// Records what an event shows about the terminal's state.
fn observe(event: &Event) {
    match event {
        Event::Mouse(_) => MOUSE.record_arrival(),
        Event::FocusGained | Event::FocusLost => FOCUS.record_arrival(),
        Event::Resize(..) => {
            terminal::with(|terminal| terminal.paint(|painter, _| painter.invalidate()));
        }
        Event::Key(_) | Event::Paste(_) => {}
    }
}

fn lost(error: io::Error) -> io::Error {
    match error.kind() {
        // A signal has ended the input.
        io::ErrorKind::Interrupted => error,
        kind => io::Error::new(kind, format!("the terminal is lost: {error}")),
    }
}

impl Screen for Tty {
    fn take(self: Rc<Self>, listener: Listener) {
        self.listener.replace(Some(listener.clone()));
        let entered = self.device.is_foreground().then(|| self.enter(&listener));
        let this = self.clone();
        let reader = TaskBuilder::new().name("terminal input").priority(Priority::Input);
        self.reader.set(Some(reader.spawn(async move {
            let read = async {
                if let Some(entered) = entered {
                    entered?;
                } else {
                    this.device.until_foreground().await;
                    this.has_been_released.set(true);
                    this.enter(&listener)?;
                }
                this.read(&listener).await
            };
            if let Err(error) = read.await {
                listener(Notice::Failed(lost(error)));
            }
        })));
    }

    fn release(&self) {
        self.has_been_released.set(true);
        self.listener.take();
        self.events.take();
        if let Some(reader) = self.reader.take() {
            reader.abort();
        }
        terminal::with(Terminal::release);
    }

    fn poll_flush(&self, cx: &mut Context<'_>) -> Poll<()> {
        self.output.poll_flush(cx)
    }

    fn size(&self) -> io::Result<Size> {
        terminal::with(|terminal| terminal.size()).unwrap_or(Ok(Size::ZERO)).map_err(lost)
    }

    fn draw(&self, draw: Draw<'_>) -> io::Result<()> {
        if let Some(error) = self.output.take_error() {
            return Err(lost(error));
        }
        if self.output.is_behind() {
            self.skip_frame();
        } else if self.events.borrow().is_some() {
            let (cells, cursor) = self.canvas.borrow_mut().draw(self.size()?, draw)?;
            terminal::with(|terminal| terminal.show(cells, cursor));
        }
        Ok(())
    }

    fn print(&self, text: &Text<'_>) {
        terminal::with(|terminal| terminal.print(text));
    }

    fn stdio(&self) -> io::Result<(Stdio, Stdio)> {
        Device::open().map(Device::into_stdio)
    }

    fn suspend(self: Rc<Self>) -> BoxedLocal<()> {
        Box::pin(self.job_control.clone().stop_job())
    }
}
