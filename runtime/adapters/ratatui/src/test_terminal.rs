//! Running an app in a test.

use std::cell::{Cell, RefCell};
use std::rc::Rc;
use std::task::{Context, Poll};
use std::time::Duration;
use std::{fmt, io};

use crossterm::event::{Event, KeyCode, KeyEvent};
use frameloop::time::{self, Instant};
use frameloop::{EventLoop, LoopError, PanicPolicy, Priority, frame};
use futures_lite::future::BoxedLocal;
use ratatui::buffer::{Buffer, CellWidth};
use ratatui::layout::Size;
use ratatui::text::Text;

use crate::app::{App, AppHandle};
use crate::options::{Options, Viewport};
use crate::screen::{Canvas, Draw, Listener, Notice, Screen};
use crate::terminal::paint;

/// Runs an [`App`] on virtual time, with scripted input and a screen in memory.
///
/// Each call that gives input returns once the frame after it has been drawn. A panic in the app or
/// in any task, and any error that reaches the loop's hook, fails the test.
pub struct TestTerminal<A: App> {
    // First, so that the app's tasks go before it does.
    event_loop: Option<EventLoop>,
    screen: Rc<Memory>,
    app: AppHandle<A>,
}

impl<A: App> TestTerminal<A> {
    /// Starts the app that `make` returns, and draws its first frame.
    #[track_caller]
    pub fn new(columns: u16, rows: u16, make: impl FnOnce(&AppHandle<A>) -> A) -> Self {
        TestTerminal::with_options(Options::new(), columns, rows, make)
    }

    /// Like [`new`](Self::new), with what [`run_with`](crate::run_with) takes. The loop always has
    /// virtual time.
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
        let builder = builder.unwrap_or_else(|| {
            EventLoop::builder().on_error(|error| {
                // A panic is on its way to the test already.
                assert!(matches!(error, LoopError::Panic(_)), "{error}");
            })
        });
        let event_loop = builder.virtual_time().panic_policy(PanicPolicy::Propagate).build();
        let event_loop = event_loop.expect("frameloop-ratatui: cannot build the loop");
        let size = viewport.size_in(Size::new(columns, rows));
        let screen = Rc::new(Memory {
            viewport,
            size: Cell::new(size),
            canvas: RefCell::new(Canvas::new()),
            shown: RefCell::new(Buffer::empty(size.into())),
            printed: RefCell::default(),
            listener: RefCell::default(),
        });
        let app = event_loop.enter(|| AppHandle::start(screen.clone(), make));
        let this = TestTerminal { event_loop: Some(event_loop), screen, app };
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
            self.press(match character {
                '\n' => KeyCode::Enter,
                '\t' => KeyCode::Tab,
                _ => KeyCode::Char(character),
            });
        }
    }

    /// Sends any event, such as a paste. A resize also changes the screen's size. While the
    /// terminal is handed over, the app hears nothing.
    pub fn send(&self, event: Event) {
        if let Event::Resize(columns, rows) = event {
            self.screen.size.set(self.screen.viewport.size_in(Size::new(columns, rows)));
        }
        if let Some(listener) = self.screen.listener.borrow().clone() {
            let deliver = move || listener(Notice::Event(event, Instant::now()));
            self.event_loop().enter(|| frameloop::post_task(Priority::Input, deliver));
        }
        self.wait(Duration::ZERO);
    }

    /// Runs the app for `duration` of virtual time, and on until any frame that it wants is drawn.
    pub fn wait(&self, duration: Duration) {
        self.event_loop().block_on(async {
            time::sleep(duration).await;
            if frame::default_surface().frame_due().is_some() {
                // The surface may be hidden before that frame comes.
                let _ = time::timeout(Duration::from_secs(1), frame::next_frame()).await;
            }
        });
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

struct Memory {
    viewport: Viewport,
    size: Cell<Size>,
    canvas: RefCell<Canvas>,
    shown: RefCell<Buffer>,
    printed: RefCell<Vec<String>>,
    listener: RefCell<Option<Listener>>,
}

impl Screen for Memory {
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
        Ok(())
    }

    fn print(&self, text: &Text<'_>) {
        for line in text {
            let line = paint::spans(text, line).map(|(_, content)| content).collect();
            self.printed.borrow_mut().push(line);
        }
    }

    fn suspend(self: Rc<Self>) -> BoxedLocal<()> {
        Box::pin(async {})
    }
}
