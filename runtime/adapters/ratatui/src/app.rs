//! The app, and the handle by which its tasks reach it.

use std::cell::{Cell, RefCell};
use std::future::poll_fn;
use std::process::Stdio;
use std::rc::Rc;
use std::{fmt, io};

use crossterm::event::{Event, KeyCode, KeyEvent, KeyModifiers};
use frameloop::frame::{self, Damage, Renderer, Size, Surface, Visibility};
use frameloop::time::Instant;
use frameloop::{Handle, Priority, performance};
use ratatui::text::Text;

use crate::screen::{Notice, Screen};

/// A terminal app: its state, how it looks, and what input does to it.
pub trait App: Sized + 'static {
    /// What it [exits](AppHandle::exit) with.
    type Output: 'static;

    /// Draws the app's whole area, in the paint step of a frame. While the terminal is not reading,
    /// frames are skipped.
    ///
    /// # Errors
    ///
    /// An error ends the app with that error.
    fn draw(&mut self, frame: &mut ratatui::Frame<'_>, app: &AppHandle<Self>) -> io::Result<()>;

    /// Handles a key, a paste, a resize, the mouse or focus, in an `Input` task. A frame follows.
    ///
    /// Ctrl-C is a key like any other. Releases of keys, which only some terminals report, are left out.
    fn event(&mut self, event: Event, app: &AppHandle<Self>);

    /// Whether `key` suspends the program in place of being an event. On Unix, Ctrl-Z does.
    fn is_suspend_key(&self, key: KeyEvent) -> bool {
        cfg!(unix) && (key.modifiers, key.code) == (KeyModifiers::CONTROL, KeyCode::Char('z'))
    }
}

/// Gives access to a running [`App`], from its own methods and from its tasks.
pub struct AppHandle<A: App>(Rc<Shared<A>>);

struct Shared<A: App> {
    app: RefCell<Option<A>>,
    outcome: RefCell<Option<io::Result<A::Output>>>,
    has_ended: Cell<bool>,
    screen: Rc<dyn Screen>,
    /// How many hand-overs are in progress.
    hand_overs: Cell<usize>,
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

    /// Reads the app's state.
    ///
    /// # Panics
    ///
    /// As [`update`](Self::update) does.
    #[track_caller]
    pub fn read<R>(&self, f: impl FnOnce(&A) -> R) -> R {
        self.with_app(|app| f(app))
    }

    /// Ends the app after the current task or frame. The first outcome counts.
    pub fn exit(&self, output: A::Output) {
        self.end(Ok(output));
    }

    /// Like [`exit`](Self::exit), with an error for [`run`](crate::run) to return.
    pub fn fail(&self, error: io::Error) {
        self.end(Err(error));
    }

    /// Prints whole lines above an [inline](crate::Options::inline) app, with its next frame.
    /// Control characters other than tabs are left out.
    ///
    /// The lines of a full-screen app wait until the normal screen is back.
    pub fn print<'a>(&self, text: impl Into<Text<'a>>) {
        self.0.screen.print(&text.into());
        self.0.surface.invalidate(Damage::Paint);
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
    /// Keys that the program leaves unread are discarded. If standard input or output may be a pipe,
    /// give the program [`terminal_stdio`](Self::terminal_stdio).
    ///
    /// Call this from an `Input` task. At a lower priority, the keys that follow wait only 10 ms for it,
    /// and then go to the app.
    ///
    /// If the terminal cannot be taken back, the app ends with that error. The program is not killed
    /// when the app ends.
    pub fn hand_over<F: IntoFuture>(
        &self,
        future: F,
    ) -> impl Future<Output = F::Output> + use<A, F> {
        let (app, future) = (self.clone(), future.into_future());
        async move {
            let _released = app.release();
            // The other program must not start before the terminal has read what restores it.
            poll_fn(|cx| app.0.screen.poll_flush(cx)).await;
            future.await
        }
    }

    /// The terminal's input and output, for a program that is [handed](Self::hand_over) the terminal
    /// while this one's standard input or output is a pipe. Under a
    /// [`TestTerminal`](crate::TestTerminal), both are the null device.
    ///
    /// # Errors
    ///
    /// If the terminal cannot be opened.
    pub fn terminal_stdio(&self) -> io::Result<(Stdio, Stdio)> {
        self.0.screen.stdio()
    }

    /// When the latest event arrived from the terminal, which a busy loop reads only later.
    pub fn input_time(&self) -> Instant {
        self.0.input_time.get()
    }

    /// The frame that is being drawn, or the latest.
    pub fn frame(&self) -> Option<frame::Frame> {
        self.0.frame.get()
    }
}

impl<A: App> AppHandle<A> {
    /// Takes the screen and makes the app. This must be called inside a loop.
    pub(crate) fn start(screen: Rc<dyn Screen>, make: impl FnOnce(&Self) -> A) -> Self {
        let this = AppHandle(Rc::new(Shared {
            app: RefCell::new(None),
            outcome: RefCell::new(None),
            has_ended: Cell::new(false),
            screen,
            hand_overs: Cell::new(0),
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

    /// Keeps the end of a hand-over from taking the terminal back.
    pub(crate) fn mark_ended(&self) {
        self.0.has_ended.set(true);
    }

    #[cfg(unix)]
    pub(crate) fn has_ended(&self) -> bool {
        self.0.has_ended.get()
    }

    #[cfg(unix)]
    pub(crate) fn is_handed_over(&self) -> bool {
        self.0.hand_overs.get() > 0
    }

    /// Releases the terminal until the guard is dropped.
    pub(crate) fn release(&self) -> Released<A> {
        let released = Released { app: self.clone(), _unthrottled: Surface::new() };
        if self.0.hand_overs.replace(self.0.hand_overs.get() + 1) == 0 {
            self.0.screen.release();
            self.0.surface.set_visibility(Visibility::Hidden);
        }
        released
    }

    fn take_screen(&self) {
        let weak = Rc::downgrade(&self.0);
        self.0.screen.clone().take(Rc::new(move |notice| {
            if let Some(app) = weak.upgrade().map(AppHandle)
                && !app.0.has_ended.get()
                && let Err(error) = app.handle(notice)
            {
                app.end(Err(error));
            }
        }));
        self.0.surface.set_visibility(Visibility::Visible);
    }

    fn handle(&self, notice: Notice) -> io::Result<()> {
        match notice {
            Notice::Event(event, time) => {
                self.0.input_time.set(time);
                self.dispatch(event)
            }
            Notice::Ready => {
                // No resize event arrives while another program has the terminal.
                let before = self.0.surface.viewport();
                let resize = self.fit()?;
                if self.0.frame.get().is_some() && self.0.surface.viewport() != before {
                    let app = self.clone();
                    frameloop::post_task(Priority::Input, move || app.deliver(resize));
                }
                self.0.surface.invalidate(Damage::Paint);
                Ok(())
            }
            Notice::Failed(error) => Err(error),
        }
    }

    fn dispatch(&self, event: Event) -> io::Result<()> {
        match event {
            Event::Key(key) if key.is_release() => {}
            Event::Key(key) if self.read(|app| app.is_suspend_key(key)) => {
                let suspend = self.hand_over(self.0.screen.clone().suspend());
                frameloop::spawn_at(Priority::Control, suspend);
            }
            Event::Resize(..) => self.deliver(self.fit()?),
            event => self.deliver(event),
        }
        Ok(())
    }

    /// Gives the surface the screen's size, and returns the event that says so.
    fn fit(&self) -> io::Result<Event> {
        let size = self.0.screen.size()?;
        self.0.surface.set_viewport(Size::new(size.width.into(), size.height.into()));
        Ok(Event::Resize(size.width, size.height))
    }

    fn deliver(&self, event: Event) {
        self.update(|app| performance::span("App::event", || app.event(event, self)));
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

pub(crate) struct Released<A: App> {
    app: AppHandle<A>,
    /// The loop throttles web timers while every surface is hidden, so this one stays visible.
    _unthrottled: Surface,
}

impl<A: App> Drop for Released<A> {
    fn drop(&mut self) {
        let Shared { hand_overs, has_ended, .. } = &*self.app.0;
        if hand_overs.replace(hand_overs.get() - 1) == 1 && !has_ended.get() {
            self.app.take_screen();
        }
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
