//! Running frameloop inside winit's event loop.

use std::cell::Cell;
use std::rc::Rc;
use std::time::{Duration, Instant};

use frameloop::frame::{self, Damage, ExternalVsync, Point, Size, Visibility, VsyncDemand};
use frameloop::{EventLoop, Priority, post_task};
use winit::application::ApplicationHandler;
use winit::dpi::{LogicalSize, PhysicalSize};
use winit::event::{ElementState, KeyEvent, WindowEvent};
use winit::event_loop::{ActiveEventLoop, ControlFlow};
use winit::keyboard::{Key, NamedKey};
use winit::window::{Window, WindowId};

use crate::Result;
use crate::painter::Painter;
use crate::pond::{Cause, Pond};

/// softbuffer does not wait for the display, so redraws are paced here.
const REDRAW_INTERVAL: Duration = Duration::from_nanos(1_000_000_000 / 60);

pub struct Host {
    frameloop: EventLoop,
    /// Never ticked: it keeps frameloop from drawing outside `RedrawRequested`.
    _vsync: ExternalVsync,
    demand: Rc<Cell<VsyncDemand>>,
    next_redraw: Instant,
    window: Option<Rc<Window>>,
    pointer: Point,
    pond: Pond,
    outcome: Result,
}

impl Host {
    pub fn new(frameloop: EventLoop, pond: Pond) -> Host {
        let demand = Rc::new(Cell::new(VsyncDemand::Unwanted));
        let latest = demand.clone();
        Host {
            _vsync: frameloop.enter(|| ExternalVsync::install(move |demand| latest.set(demand))),
            frameloop,
            demand,
            next_redraw: Instant::now(),
            window: None,
            pointer: Point::default(),
            pond,
            outcome: Ok(()),
        }
    }

    pub fn outcome(self) -> Result {
        self.outcome
    }

    fn open_window(&mut self, winit: &ActiveEventLoop) -> Result {
        let attributes = Window::default_attributes()
            .with_title("frameloop")
            .with_inner_size(LogicalSize::new(800, 450));
        let window = Rc::new(winit.create_window(attributes)?);
        let painter = Painter::new(window.clone(), self.pond.clone())?;
        self.frameloop.enter(|| frame::set_renderer(painter));
        self.resize(window.inner_size());
        self.window = Some(window);
        Ok(())
    }

    fn resize(&self, PhysicalSize { width, height }: PhysicalSize<u32>) {
        self.frameloop.enter(|| frame::set_viewport(Size::new(width.into(), height.into())));
    }

    fn post_input(&self, handle: impl FnOnce(&Pond) + 'static) {
        let pond = self.pond.clone();
        self.frameloop.enter(|| post_task(Priority::Input, move || handle(&pond)));
    }

    fn redraw(&self) {
        // The system also asks for redraws of its own accord, as when the window is uncovered.
        self.frameloop.enter(|| frame::invalidate(Damage::Paint));
        self.frameloop.render_now();
    }

    /// Requests a redraw if a frame is wanted and due. Returns how long winit may sleep.
    fn pace_redraws(&mut self) -> ControlFlow {
        let (Some(window), VsyncDemand::Wanted) = (&self.window, self.demand.get()) else {
            return ControlFlow::Wait;
        };
        let now = Instant::now();
        if now >= self.next_redraw {
            window.request_redraw();
            // Keep to the beat, unless a whole interval has gone by.
            let on_the_beat = self.next_redraw + REDRAW_INTERVAL;
            self.next_redraw = if on_the_beat > now { on_the_beat } else { now + REDRAW_INTERVAL };
        }
        ControlFlow::WaitUntil(self.next_redraw)
    }
}

impl ApplicationHandler for Host {
    fn resumed(&mut self, winit: &ActiveEventLoop) {
        if self.window.is_none()
            && let Err(error) = self.open_window(winit)
        {
            self.outcome = Err(format!("cannot open a window: {error}").into());
            winit.exit();
        }
    }

    fn window_event(&mut self, winit: &ActiveEventLoop, _: WindowId, event: WindowEvent) {
        match event {
            WindowEvent::RedrawRequested => self.redraw(),
            WindowEvent::Resized(size) => self.resize(size),
            WindowEvent::Occluded(is_hidden) => {
                let visibility = if is_hidden { Visibility::Hidden } else { Visibility::Visible };
                self.frameloop.enter(|| frame::set_visibility(visibility));
            }
            WindowEvent::CursorMoved { position, .. } => {
                self.pointer = Point::new(position.x, position.y);
            }
            WindowEvent::MouseInput { state: ElementState::Pressed, .. } => {
                let pointer = self.pointer;
                self.post_input(move |pond| pond.disturb(pointer, Cause::Click));
            }
            WindowEvent::KeyboardInput {
                event: KeyEvent { logical_key, state: ElementState::Pressed, repeat: false, .. },
                ..
            } => match logical_key {
                Key::Named(NamedKey::Space) => self.post_input(Pond::toggle_rain),
                Key::Named(NamedKey::Escape) => winit.exit(),
                _ => {}
            },
            WindowEvent::CloseRequested => winit.exit(),
            _ => {}
        }
    }

    fn about_to_wait(&mut self, winit: &ActiveEventLoop) {
        // One bounded step. If work is left, `on_wake` brings winit straight back here, so its own
        // events are never kept waiting, and there is no call for `next_deadline`.
        self.frameloop.turn(Duration::ZERO);
        winit.set_control_flow(self.pace_redraws());
    }
}
