//! Two windows on one pond, and what input does to it.

use std::collections::HashMap;
use std::sync::Arc;

use frameloop::frame::Point;
use frameloop::net::TcpListener;
use frameloop_winit::winit::application::ApplicationHandler;
use frameloop_winit::winit::dpi::LogicalSize;
use frameloop_winit::winit::event::{ElementState, KeyEvent, WindowEvent};
use frameloop_winit::winit::event_loop::ActiveEventLoop;
use frameloop_winit::winit::keyboard::{Key, NamedKey};
use frameloop_winit::winit::window::{Window, WindowId};

use crate::painter::Painter;
use crate::pond::{Cause, Pond};
use crate::{Result, socket};

pub struct App {
    pub outcome: Result,
    listener: Option<TcpListener>,
    /// How much each window shrinks the pond.
    scales: HashMap<WindowId, f64>,
    pointer: Point,
    pond: Pond,
}

impl App {
    pub fn new(listener: TcpListener) -> App {
        App {
            outcome: Ok(()),
            listener: Some(listener),
            scales: HashMap::new(),
            pointer: Point::default(),
            pond: Pond::default(),
        }
    }

    fn open(
        &mut self,
        winit: &ActiveEventLoop,
        title: &str,
        scale: f64,
        cap: Option<f64>,
    ) -> Result {
        let size = LogicalSize::new(800.0 * scale, 450.0 * scale);
        let window =
            Arc::new(winit.create_window(
                Window::default_attributes().with_title(title).with_inner_size(size),
            )?);
        self.scales.insert(window.id(), scale);
        let surface = frameloop_winit::attach(&window);
        surface.set_frame_rate_cap(cap)?;
        surface.set_renderer(Painter::new(window, self.pond.clone(), scale)?);
        self.pond.show_on(surface);
        Ok(())
    }
}

impl ApplicationHandler for App {
    fn resumed(&mut self, winit: &ActiveEventLoop) {
        let Some(listener) = self.listener.take() else { return };
        let opened = self.open(winit, "frameloop", 1.0, None);
        if let Err(error) =
            opened.and_then(|()| self.open(winit, "overview, at 15 Hz", 0.4, Some(15.0)))
        {
            self.outcome = Err(format!("cannot open a window: {error}").into());
            return winit.exit();
        }
        self.pond.toggle_rain();
        frameloop::spawn(socket::serve(listener, self.pond.clone()));
    }

    fn window_event(&mut self, winit: &ActiveEventLoop, id: WindowId, event: WindowEvent) {
        let Some(&scale) = self.scales.get(&id) else { return };
        match event {
            WindowEvent::CursorMoved { position, .. } => {
                self.pointer = Point::new(position.x / scale, position.y / scale)
            }
            WindowEvent::MouseInput { state: ElementState::Pressed, .. } => {
                self.pond.disturb(self.pointer, Cause::Click)
            }
            WindowEvent::KeyboardInput {
                event: KeyEvent { logical_key, state: ElementState::Pressed, repeat: false, .. },
                ..
            } => match logical_key {
                Key::Named(NamedKey::Space) => self.pond.toggle_rain(),
                Key::Named(NamedKey::Escape) => winit.exit(),
                _ => {}
            },
            WindowEvent::CloseRequested if scale < 1.0 => frameloop_winit::detach(id),
            WindowEvent::CloseRequested => winit.exit(),
            _ => {}
        }
    }
}
