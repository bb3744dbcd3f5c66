//! Running an app in a test.

use std::cell::{Cell, RefCell};
use std::future::poll_fn;
use std::process::Stdio;
use std::rc::Rc;
use std::task::{Context, Poll, Waker};
use std::time::Duration;
use std::{fmt, io};

use crossterm::event::{Event, KeyCode, KeyEvent};
use frameloop::performance::{self, Entry, LongTask};
use frameloop::scheduler::{TaskBuilder, with_priority};
use frameloop::time::{self, Instant};
use frameloop::{EventLoop, LoopError, PanicPolicy, Priority, frame, testing};
use futures_lite::future::BoxedLocal;
use ratatui::buffer::{Buffer, CellWidth};
use ratatui::layout::Size;
use ratatui::text::Text;

use crate::app::{App, AppHandle};
use crate::options::{Options, Viewport};
use crate::screen::{Canvas, Draw, Listener, Notice, Screen};
use crate::terminal::paint;

const LONGEST_WAIT: Duration = Duration::from_secs(60);

/// Runs an [`App`] on virtual time, with scripted input and a screen in memory.
///
/// A call that gives input returns once the work after it is done and its frame has been drawn, but
/// for [`type_ahead`](Self::type_ahead) and [`send_after`](Self::send_after). A panic in the app or
/// in any task, and any error that reaches the loop's hook, fails the test.
pub struct TestTerminal<A: App> {
    // First, so that the app's tasks go before it does.
    event_loop: Option<EventLoop>,
    screen: Rc<MemoryScreen>,
    app: AppHandle<A>,
    long_tasks: Rc<RefCell<Vec<LongTask>>>,
}

impl<A: App> TestTerminal<A> {
    /// Starts the app that `make` returns, and draws its first frame.
    #[track_caller]
    pub fn new(columns: u16, rows: u16, make: impl FnOnce(&AppHandle<A>) -> A) -> Self {
        TestTerminal::with_options(Options::new(), columns, rows, make)
    }

    /// Like [`new`](Self::new), with what [`run_with`](crate::run_with) takes. The loop always has
    /// virtual time. To find races, pass the builder that [`explore`](frameloop::testing::explore)
    /// gives, or one with a [seed](frameloop::Builder::seed).
    ///
    /// # Panics
    ///
    /// If the loop cannot be built.
    #[track_caller]
    pub fn with_options(
        options: impl Into<Options>,
        columns: u16,
        rows: u16,
        make: impl FnOnce(&AppHandle<A>) -> A,
    ) -> Self {
        let Options { viewport, builder, .. } = options.into();
        let builder = builder.unwrap_or_else(EventLoop::builder).on_error_by_default(fail_test);
        let event_loop = builder.virtual_time().panic_policy(PanicPolicy::Propagate).build();
        let event_loop = event_loop.expect("frameloop-ratatui: cannot build the loop");
        let size = viewport.size_in(Size::new(columns, rows));
        let screen = Rc::new(MemoryScreen {
            viewport,
            size: Cell::new(size),
            canvas: RefCell::new(Canvas::new()),
            shown: RefCell::new(Buffer::empty(size.into())),
            printed: RefCell::default(),
            listener: RefCell::default(),
            has_changed: Cell::new(false),
            waker: Cell::new(None),
        });
        let long_tasks = Rc::<RefCell<Vec<_>>>::default();
        let recorded = long_tasks.clone();
        let record = move |entry: &Entry| {
            if let Entry::LongTask(task) = entry {
                recorded.borrow_mut().push(task.clone());
            }
        };
        event_loop.enter(|| performance::observe(record));
        let app = event_loop.enter(|| AppHandle::start(screen.clone(), make));
        let this = TestTerminal { event_loop: Some(event_loop), screen, app, long_tasks };
        this.wait(Duration::ZERO);
        this
    }

    /// Presses a key, such as `KeyCode::Enter`.
    pub fn press(&self, key: impl Into<KeyEvent>) {
        self.send(Event::Key(key.into()));
    }

    /// Presses a key for each character: Enter for `\n`, and Tab for `\t`.
    pub fn type_text(&self, text: &str) {
        for character in text.chars() {
            self.send(key_for(character));
        }
    }

    /// Like [`type_text`](Self::type_text), with a key every `gap` whatever the app is doing. It
    /// returns at once, and the keys arrive while the test [waits](Self::wait_until).
    pub fn type_ahead(&self, text: &str, gap: Duration) {
        for (earlier, character) in (0..).zip(text.chars()) {
            self.send_after(gap.saturating_mul(earlier), key_for(character));
        }
    }

    /// Sends `event` after `delay`, whatever the app is doing then. It returns at once.
    pub fn send_after(&self, delay: Duration, event: Event) {
        let (screen, task) = (self.screen.clone(), TaskBuilder::new().priority(Priority::Input));
        self.enter(|| task.delay(delay).spawn(async move { screen.deliver(event) }));
    }

    /// Sends any event, such as a paste. A resize also changes the screen's size. While the
    /// terminal is handed over, the event is discarded.
    pub fn send(&self, event: Event) {
        self.send_after(Duration::ZERO, event);
        self.wait(Duration::ZERO);
    }

    /// Runs the app for `duration` of virtual time, and on until any frame that it wants is drawn.
    pub fn wait(&self, duration: Duration) {
        self.event_loop().block_on(async {
            time::sleep(duration).await;
            testing::settle().await;
            if frame::default_surface().frame_due().is_some() {
                // The surface may be hidden before that frame comes.
                let _ = time::timeout(Duration::from_secs(1), frame::next_frame()).await;
            }
        });
    }

    /// Runs the app until `condition` holds for the [screen](Self::screen).
    ///
    /// # Panics
    ///
    /// If that takes over a minute of virtual time. The message shows the screen, and how the app
    /// ended if it has.
    #[track_caller]
    pub fn wait_until(&self, mut condition: impl FnMut(&str) -> bool) {
        let each_frame = async {
            while !condition(&self.screen()) {
                let next_frame = |cx: &mut Context<'_>| {
                    self.screen.waker.set(Some(cx.waker().clone()));
                    if self.screen.has_changed.take() { Poll::Ready(()) } else { Poll::Pending }
                };
                poll_fn(next_frame).await;
            }
        };
        let wait = async {
            time::timeout(LONGEST_WAIT, with_priority(Priority::Control, each_frame)).await
        };
        let outcome = self.event_loop().block_on(wait);
        assert!(
            outcome.is_ok(),
            "the condition did not come to hold. {}The screen is:\n{}",
            match self.take_output() {
                Some(Ok(_)) => "The app has exited. ".to_owned(),
                Some(Err(error)) => format!("The app has failed: {error}. "),
                None => String::new(),
            },
            self.screen()
        );
    }

    /// The tasks so far that reached the [threshold](frameloop::Builder::long_task_threshold). On
    /// virtual time, work takes time through [`advance`](frameloop::time::advance).
    pub fn long_tasks(&self) -> Vec<LongTask> {
        self.long_tasks.borrow().clone()
    }

    /// How many frames have been missed so far.
    pub fn missed_frames(&self) -> u64 {
        self.enter(|| performance::metrics().frames_missed)
    }

    /// The text of the app's area: a line for each row, without the spaces and empty rows at the end.
    pub fn screen(&self) -> String {
        let cells = self.buffer();
        let line = |row: &[ratatui::buffer::Cell]| {
            let (mut text, mut column) = (String::new(), 0);
            while let Some(cell) = row.get(column) {
                text += cell.symbol();
                column += usize::from(cell.cell_width().max(1));
            }
            text.trim_end().to_owned()
        };
        let rows = cells.content.chunks(usize::from(cells.area.width).max(1));
        rows.map(line).collect::<Vec<_>>().join("\n").trim_end().to_owned()
    }

    /// The screen's cells, with their styles.
    pub fn buffer(&self) -> Buffer {
        self.screen.shown.borrow().clone()
    }

    /// The app's handle, by which to read its state.
    pub fn app(&self) -> &AppHandle<A> {
        &self.app
    }

    /// The text of every line that the app has [printed](AppHandle::print).
    pub fn printed(&self) -> Vec<String> {
        self.screen.printed.borrow().clone()
    }

    /// Calls `f` inside the loop, where it can spawn and read the diagnostics.
    #[track_caller]
    pub fn enter<R>(&self, f: impl FnOnce() -> R) -> R {
        self.event_loop().enter(f)
    }

    /// Takes what [`run`](crate::run) would have returned, if the app has ended.
    pub fn take_output(&self) -> Option<io::Result<A::Output>> {
        self.app.take_outcome()
    }

    fn event_loop(&self) -> &EventLoop {
        self.event_loop.as_ref().expect("the loop is there until the end")
    }
}

impl<A: App> Drop for TestTerminal<A> {
    fn drop(&mut self) {
        self.app.mark_ended();
        self.event_loop.take();
        self.app.drop_app();
    }
}

impl<A: App> fmt::Debug for TestTerminal<A> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("TestTerminal").field("screen", &self.screen()).finish_non_exhaustive()
    }
}

struct MemoryScreen {
    viewport: Viewport,
    size: Cell<Size>,
    canvas: RefCell<Canvas>,
    shown: RefCell<Buffer>,
    printed: RefCell<Vec<String>>,
    listener: RefCell<Option<Listener>>,
    /// These two fields wake `wait_until` after each frame.
    has_changed: Cell<bool>,
    waker: Cell<Option<Waker>>,
}

impl MemoryScreen {
    fn deliver(&self, event: Event) {
        if let Event::Resize(columns, rows) = event {
            self.size.set(self.viewport.size_in(Size::new(columns, rows)));
        }
        let listener = self.listener.borrow().clone();
        if let Some(listener) = listener {
            listener(Notice::Event(event, Instant::now()));
        }
    }
}

fn fail_test(error: &LoopError) {
    // A panic reaches the test by unwinding.
    assert!(matches!(error, LoopError::Panic(_)), "{error}");
}

fn key_for(character: char) -> Event {
    Event::Key(KeyEvent::from(match character {
        '\n' => KeyCode::Enter,
        '\t' => KeyCode::Tab,
        _ => KeyCode::Char(character),
    }))
}

impl Screen for MemoryScreen {
    fn take(self: Rc<Self>, listener: Listener) {
        self.listener.replace(Some(listener.clone()));
        listener(Notice::Ready);
    }

    fn release(&self) {
        self.listener.take();
    }

    fn poll_flush(&self, _: &mut Context<'_>) -> Poll<()> {
        Poll::Ready(())
    }

    fn size(&self) -> io::Result<Size> {
        Ok(self.size.get())
    }

    fn draw(&self, draw: Draw<'_>) -> io::Result<()> {
        let (cells, _) = self.canvas.borrow_mut().draw(self.size.get(), draw)?;
        self.shown.replace(cells);
        self.has_changed.set(true);
        if let Some(waker) = self.waker.take() {
            waker.wake();
        }
        Ok(())
    }

    fn print(&self, text: &Text<'_>) {
        for line in text {
            let line = paint::spans(text, line).map(|(_, content)| content).collect();
            self.printed.borrow_mut().push(line);
        }
    }

    fn stdio(&self) -> io::Result<(Stdio, Stdio)> {
        Ok((Stdio::null(), Stdio::null()))
    }

    fn suspend(self: Rc<Self>) -> BoxedLocal<()> {
        Box::pin(async {})
    }
}
