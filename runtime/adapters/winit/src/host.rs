//! The handler that wraps the app's.

use std::rc::Rc;
use std::sync::atomic::{AtomicU8, Ordering::SeqCst};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};
use std::{fmt, io};

use frameloop::{Builder, TurnStatus};
use winit::application::ApplicationHandler;
use winit::event::{DeviceEvent, DeviceId, StartCause, WindowEvent};
use winit::event_loop::{ActiveEventLoop, ControlFlow, EventLoop};
use winit::window::WindowId;

use crate::flow;
use crate::modal_timer::{MODAL_BUDGET, ModalTimer};
use crate::pending_input::{self, BUDGET, IgnoreInput};
use crate::windows::{Redraw, Windows};

/// Runs `app` on a new winit event loop, inside a frameloop with default settings, until it exits.
/// Returns the app.
///
/// # Errors
///
/// If there is no display, or either loop fails.
#[track_caller]
pub fn run<A: ApplicationHandler>(app: A) -> io::Result<A> {
    let no_display = |error| io::Error::other(format!("cannot open a display: {error}"));
    let winit = EventLoop::new().map_err(no_display)?;
    let mut host = Host::new(&winit, frameloop::EventLoop::builder(), app, || ())?;
    host.has_all_user_events = true;
    winit.run_app(&mut host).map_err(io::Error::other)?;
    Ok(host.into_app())
}

/// The states of winit's loop: it is waiting, it is dispatching events before `about_to_wait`, or
/// it is dispatching and must then iterate again for another turn.
const WAITING: u8 = 0;
const DISPATCHING: u8 = 1;
const TURN_NEEDED: u8 = 2;

/// An `ApplicationHandler` that calls another inside a frameloop, and runs that loop's work between
/// winit's events. Give it to winit's `run_app`.
pub struct Host<A> {
    // The fields drop in this order, so that tasks and renderers go before the app's windows.
    frameloop: frameloop::EventLoop,
    windows: Rc<Windows>,
    app: A,
    state: Arc<AtomicU8>,
    apps_flow: ControlFlow,
    ignores_input: IgnoreInput,
    has_all_user_events: bool,
    /// Only Windows needs this timer. It runs from `new_events` until `about_to_wait`.
    modal_timer: Option<ModalTimer>,
}

impl<A> Host<A> {
    /// Wraps `app`, in the loop that `builder` makes.
    ///
    /// Only a user event can end winit's wait from another thread, so `wake_event` must make one.
    /// `app` gets it too, and should ignore it.
    ///
    /// # Errors
    ///
    /// If the loop cannot be built.
    #[track_caller]
    pub fn new<T: Send + 'static>(
        winit: &EventLoop<T>,
        builder: Builder,
        app: A,
        wake_event: impl Fn() -> T + Send + Sync + 'static,
    ) -> io::Result<Host<A>>
    where
        A: ApplicationHandler<T>,
    {
        let (state, proxy) =
            (Arc::new(AtomicU8::new(DISPATCHING)), Mutex::new(winit.create_proxy()));
        let send_event = Arc::new(move || {
            let event = wake_event();
            if let Ok(proxy) = proxy.lock() {
                // If winit has ended, no turn is needed.
                let _ = proxy.send_event(event);
            }
        });
        let (shared, send) = (state.clone(), send_event.clone());
        let wake = move || {
            if shared.swap(TURN_NEEDED, SeqCst) == WAITING {
                send();
            }
        };
        let modal_timer =
            cfg!(windows).then(|| ModalTimer::new(move || send_event())).transpose()?;
        let ignores_input = IgnoreInput::default();
        let builder = pending_input::watch(winit, builder.on_wake(wake), ignores_input.clone())?;
        let (frameloop, apps_flow) = (builder.build()?, ControlFlow::default());
        Ok(Host {
            frameloop,
            windows: Windows::new(),
            app,
            state,
            apps_flow,
            ignores_input,
            has_all_user_events: false,
            modal_timer,
        })
    }

    /// The loop, for work that is to start before winit does.
    pub fn event_loop(&self) -> &frameloop::EventLoop {
        &self.frameloop
    }

    /// Drops the loop and its tasks, and gives the app back.
    pub fn into_app(self) -> A {
        self.app
    }

    /// Runs tasks for `budget`, or until the next redraw is due.
    fn run_tasks(&self, winit: &ActiveEventLoop, budget: Duration) {
        let next_redraw = self.frameloop.enter(|| self.windows.request_redraws());
        let until_then = next_redraw.map(|time| time.saturating_duration_since(Instant::now()));
        if self.frameloop.run_for(until_then.unwrap_or(budget).min(budget)) == TurnStatus::Quit {
            winit.exit();
        }
    }

    fn call(&mut self, handle: impl FnOnce(&mut A)) {
        self.frameloop.enter(|| handle(&mut self.app));
    }
}

impl<T: 'static, A: ApplicationHandler<T>> ApplicationHandler<T> for Host<A> {
    fn new_events(&mut self, winit: &ActiveEventLoop, cause: StartCause) {
        self.state.store(DISPATCHING, SeqCst);
        self.ignores_input.set(false);
        if let Some(timer) = &self.modal_timer {
            timer.start();
        }
        match cause {
            StartCause::Init => self.apps_flow = winit.control_flow(),
            _ => winit.set_control_flow(self.apps_flow),
        }
        let cause = flow::cause_for(self.apps_flow, cause, Instant::now());
        self.call(|app| app.new_events(winit, cause));
    }

    fn window_event(&mut self, winit: &ActiveEventLoop, id: WindowId, event: WindowEvent) {
        let Host { frameloop, windows, app, .. } = self;
        if event == WindowEvent::RedrawRequested {
            let (surface, redraw) = frameloop.enter(|| windows.begin_redraw(id));
            if redraw == Redraw::External {
                self.ignores_input.set(true);
            }
            frameloop.render_with(&surface, |_| app.window_event(winit, id, event));
            return;
        }
        frameloop.enter(|| {
            windows.on_event(id, &event);
            app.window_event(winit, id, event);
        });
    }

    fn about_to_wait(&mut self, winit: &ActiveEventLoop) {
        if let Some(timer) = &self.modal_timer {
            timer.cancel();
        }
        self.run_tasks(winit, BUDGET);
        let Host { frameloop, windows, app, state, .. } = self;
        // The state can be reset, since leaving the loop calls `wake` again if a turn is needed.
        let next_redraw = frameloop.enter(|| {
            state.store(DISPATCHING, SeqCst);
            app.about_to_wait(winit);
            windows.request_redraws()
        });
        let ours = match state.compare_exchange(DISPATCHING, WAITING, SeqCst, SeqCst) {
            Ok(_) => next_redraw.map_or(ControlFlow::Wait, ControlFlow::WaitUntil),
            Err(_) => ControlFlow::Poll,
        };
        self.apps_flow = winit.control_flow();
        winit.set_control_flow(flow::sooner(self.apps_flow, ours));
    }

    fn user_event(&mut self, winit: &ActiveEventLoop, event: T) {
        if !self.has_all_user_events {
            self.call(|app| app.user_event(winit, event));
        }
        if let Some(timer) = self.modal_timer.as_ref().filter(|timer| timer.take_fired()) {
            self.run_tasks(winit, MODAL_BUDGET);
            self.frameloop.enter(|| self.windows.request_redraws());
            timer.start();
        }
    }

    fn resumed(&mut self, winit: &ActiveEventLoop) {
        self.call(|app| app.resumed(winit));
    }

    fn device_event(&mut self, winit: &ActiveEventLoop, device: DeviceId, event: DeviceEvent) {
        self.call(|app| app.device_event(winit, device, event));
    }

    fn suspended(&mut self, winit: &ActiveEventLoop) {
        self.call(|app| app.suspended(winit));
    }

    fn exiting(&mut self, winit: &ActiveEventLoop) {
        self.call(|app| app.exiting(winit));
    }

    fn memory_warning(&mut self, winit: &ActiveEventLoop) {
        self.call(|app| app.memory_warning(winit));
    }
}

impl<A: fmt::Debug> fmt::Debug for Host<A> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Host").field("app", &self.app).finish_non_exhaustive()
    }
}
