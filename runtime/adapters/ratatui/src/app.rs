//! The app, and the handle by which its tasks reach it.

use std::cell::{Cell, RefCell};
use std::pin::Pin;
use std::rc::Rc;
use std::task::{Context, Poll, ready};
use std::{fmt, io};

use crossterm::event::{Event, KeyCode, KeyEvent, KeyModifiers};
use frameloop::frame::{self, Damage, Renderer, Size, Surface, Visibility};
use frameloop::time::Instant;
use frameloop::{Handle, performance};
use pin_project_lite::pin_project;

use crate::screen::Screen;

/// A terminal app: its state, how it looks, and what input does to it.
pub trait App: Sized + 'static {
    /// What it [exits](AppHandle::exit) with.
    type Output: 'static;

    /// Draws the whole screen, in the paint step of a frame.
    ///
    /// # Errors
    ///
    /// An error ends the app with that error.
    fn draw(&mut self, frame: &mut ratatui::Frame<'_>, app: &AppHandle<Self>) -> io::Result<()>;

    /// Handles a key, a paste or a resize, in an `Input` task. A frame follows.
    ///
    /// Ctrl-C is a key like any other. Releases of keys, which only some terminals report, are left out.
    fn event(&mut self, event: Event, app: &AppHandle<Self>);

    /// Whether `key` suspends the program in place of being an event. On Unix, Ctrl-Z does.
    fn is_suspend_key(&self, key: KeyEvent) -> bool {
        cfg!(unix) && (key.modifiers, key.code) == (KeyModifiers::CONTROL, KeyCode::Char('z'))
    }
}

/// Reaches a running [`App`] from its own methods and from its tasks.
pub struct AppHandle<A: App>(Rc<Shared<A>>);

struct Shared<A: App> {
    app: RefCell<Option<A>>,
    outcome: RefCell<Option<io::Result<A::Output>>>,
    has_ended: Cell<bool>,
    screen: Rc<dyn Screen>,
    /// How many others have the terminal.
    borrowers: Cell<usize>,
    surface: Surface,
    event_loop: Handle,
    input_time: Cell<Instant>,
    frame: Cell<Option<frame::Frame>>,
}

impl<A: App> AppHandle<A> {
    /// Changes the app's state, and asks for a frame. Any number of updates give one frame.
    ///
    /// # Panics
    ///
    /// Within the app's own methods, which have the state already, and before it has been made.
    #[track_caller]
    pub fn update<R>(&self, change: impl FnOnce(&mut A) -> R) -> R {
        let result = self.with_app(change);
        self.0.surface.invalidate(Damage::Paint);
        result
    }

    /// Looks at the app's state.
    ///
    /// # Panics
    ///
    /// As [`update`](Self::update) does.
    #[track_caller]
    pub fn read<R>(&self, look: impl FnOnce(&A) -> R) -> R {
        self.with_app(|app| look(app))
    }

    /// Ends the app after the current task or frame. The first outcome counts.
    pub fn exit(&self, output: A::Output) {
        self.end(Ok(output));
    }

    /// Like [`exit`](Self::exit), with an error for [`run`](crate::run) to return.
    pub fn fail(&self, error: io::Error) {
        self.end(Err(error));
    }

    /// Lets another program have the terminal until `future` ends or is dropped.
    ///
    /// The terminal is restored, no key is read and no frame is drawn, while other tasks go on.
    /// Start the program within `future`, which is first polled once the terminal is free:
    ///
    /// ```no_run
    /// # async fn edit(app: frameloop_ratatui::AppHandle<impl frameloop_ratatui::App>) {
    /// let editor = || std::process::Command::new("vi").arg("notes.txt").status();
    /// let status = app.hand_over(async { frameloop::spawn_blocking(editor).await }).await;
    /// # }
    /// ```
    ///
    /// If the terminal cannot be taken back, the app ends with that error.
    pub fn hand_over<F: IntoFuture>(&self, future: F) -> HandOver<A, F::IntoFuture> {
        HandOver { future: future.into_future(), app: self.clone(), loan: None }
    }

    /// When the latest event was read from the terminal, which a busy loop learns only later.
    pub fn input_time(&self) -> Instant {
        self.0.input_time.get()
    }

    /// The frame that is being drawn, or the latest.
    pub fn frame(&self) -> Option<frame::Frame> {
        self.0.frame.get()
    }
}

impl<A: App> AppHandle<A> {
    /// Must be called inside a loop.
    pub(crate) fn start(screen: Rc<dyn Screen>, make: impl FnOnce(&Self) -> A) -> Self {
        let this = AppHandle(Rc::new(Shared {
            app: RefCell::new(None),
            outcome: RefCell::new(None),
            has_ended: Cell::new(false),
            screen,
            borrowers: Cell::new(0),
            surface: frame::default_surface(),
            event_loop: Handle::current(),
            input_time: Cell::new(Instant::now()),
            frame: Cell::new(None),
        }));
        this.take_screen();
        this.0.app.replace(Some(make(&this)));
        this.0.surface.set_renderer(Painter(this.clone()));
        this
    }

    pub(crate) fn end(&self, outcome: io::Result<A::Output>) {
        if !self.0.has_ended.replace(true) {
            self.0.outcome.replace(Some(outcome));
            self.0.event_loop.quit();
        }
    }

    pub(crate) fn take_outcome(&self) -> Option<io::Result<A::Output>> {
        self.0.outcome.take()
    }

    /// Drops the app, which may hold its own handle. Its tasks must be gone.
    pub(crate) fn drop_app(&self) {
        self.0.app.take();
    }

    /// The terminal is not taken back after this.
    pub(crate) fn release_for_good(&self) {
        self.0.has_ended.set(true);
        self.0.screen.release();
    }

    #[cfg(unix)]
    pub(crate) fn has_ended(&self) -> bool {
        self.0.has_ended.get()
    }

    #[cfg(unix)]
    pub(crate) fn is_handed_over(&self) -> bool {
        self.0.borrowers.get() > 0
    }

    pub(crate) fn lend(&self) -> Loan<A> {
        if self.0.borrowers.replace(self.0.borrowers.get() + 1) == 0 {
            self.0.screen.release();
            self.0.surface.set_visibility(Visibility::Hidden);
        }
        Loan(self.clone())
    }

    fn take_screen(&self) {
        let weak = Rc::downgrade(&self.0);
        let listener = move |event, time| {
            if let Some(shared) = weak.upgrade() {
                AppHandle(shared).hear(event, time);
            }
        };
        match self.0.screen.take(Rc::new(listener)) {
            Ok((columns, rows)) => self.resize(columns, rows),
            Err(error) => self.end(Err(error)),
        }
        self.0.surface.set_visibility(Visibility::Visible);
        self.0.surface.invalidate(Damage::Paint);
    }

    fn resize(&self, columns: u16, rows: u16) {
        self.0.surface.set_viewport(Size::new(columns.into(), rows.into()));
    }

    fn hear(&self, event: io::Result<Event>, time: Instant) {
        self.0.input_time.set(time);
        let handled = event.and_then(|event| {
            match event {
                _ if self.0.has_ended.get() => return Ok(()),
                Event::Key(key) if key.is_release() => return Ok(()),
                Event::Key(key) if self.read(|app| app.is_suspend_key(key)) => {
                    return self.0.screen.suspend();
                }
                Event::Resize(columns, rows) => self.resize(columns, rows),
                _ => {}
            }
            self.update(|app| performance::span("App::event", || app.event(event, self)));
            Ok(())
        });
        handled.unwrap_or_else(|error| self.end(Err(error)));
    }

    #[track_caller]
    fn with_app<R>(&self, f: impl FnOnce(&mut A) -> R) -> R {
        let mut app = self.0.app.try_borrow_mut().expect(
            "frameloop-ratatui: the app is in use. Within its own methods, `update` and `read`, \
             use the state that they are given and not the handle",
        );
        f(app.as_mut().expect("frameloop-ratatui: the app has yet to be made, or has ended"))
    }
}

pub(crate) struct Loan<A: App>(AppHandle<A>);

impl<A: App> Drop for Loan<A> {
    fn drop(&mut self) {
        let Shared { borrowers, has_ended, .. } = &*self.0.0;
        if borrowers.replace(borrowers.get() - 1) == 1 && !has_ended.get() {
            self.0.take_screen();
        }
    }
}

pin_project! {
    /// The future of [`AppHandle::hand_over`].
    #[must_use = "futures do nothing unless awaited"]
    pub struct HandOver<A: App, F> {
        #[pin]
        future: F,
        app: AppHandle<A>,
        loan: Option<Loan<A>>,
    }
}

impl<A: App, F: Future> Future for HandOver<A, F> {
    type Output = F::Output;

    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<F::Output> {
        let this = self.project();
        this.loan.get_or_insert_with(|| this.app.lend());
        let output = ready!(this.future.poll(cx));
        this.loan.take();
        Poll::Ready(output)
    }
}

impl<A: App, F> fmt::Debug for HandOver<A, F> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("HandOver").finish_non_exhaustive()
    }
}

struct Painter<A: App>(AppHandle<A>);

impl<A: App> Renderer for Painter<A> {
    fn paint(&mut self, frame: frame::Frame) {
        let this = &self.0;
        this.0.frame.set(Some(frame));
        let drawn = this.0.screen.draw(&mut |frame| {
            this.with_app(|app| performance::span("App::draw", || app.draw(frame, this)))
        });
        drawn.unwrap_or_else(|error| this.end(Err(error)));
    }
}

impl<A: App> Clone for AppHandle<A> {
    fn clone(&self) -> Self {
        AppHandle(self.0.clone())
    }
}

impl<A: App> fmt::Debug for AppHandle<A> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("AppHandle").finish_non_exhaustive()
    }
}
