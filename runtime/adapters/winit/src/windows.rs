//! Which surface each window has.

use std::cell::RefCell;
use std::collections::HashMap;
use std::rc::{self, Rc};
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use frameloop::frame::{self, Damage, ExternalVsync, Size, Surface, Visibility};
use winit::event::WindowEvent;
use winit::window::{Window, WindowId};

/// How often a window that is being drawn has its monitor queried. On Wayland it has none until it
/// has been shown, and no event says when it gets one or moves to another.
const MONITOR_CHECK_INTERVAL: Duration = Duration::from_millis(250);

thread_local! {
    static CURRENT: RefCell<rc::Weak<Windows>> = RefCell::default();
}

/// Gives `window` a surface, or returns the one that it has.
///
/// The surface's viewport, in physical pixels, and its visibility and frame rate then follow the
/// window. When it wants a frame the window is redrawn, and `RedrawRequested` reaches the app as that
/// frame's paint step.
///
/// The window gets the [default surface](frame::default_surface) if no other has that, so an app
/// with one window can use the free functions of [`frame`].
///
/// # Panics
///
/// Outside a [`Host`](crate::Host)'s loop.
#[track_caller]
pub fn attach(window: &Arc<Window>) -> Surface {
    Windows::current("attach").attach(window)
}

/// Drops the renderer of the window's surface, which then has no more frames unless it is the default
/// one. That happens by itself once the window is dropped, but a renderer usually holds its window.
///
/// # Panics
///
/// Outside a [`Host`](crate::Host)'s loop.
#[track_caller]
pub fn detach(window: WindowId) {
    Windows::current("detach").detach(window);
}

/// What caused a `RedrawRequested`.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Redraw {
    ByLoop,
    /// The app or the system requested it.
    External,
}

struct Entry {
    /// `None` for a window that the app draws by itself, whose surface only times that.
    window: Option<Weak<Window>>,
    surface: Surface,
    is_occluded: bool,
    /// This source never ticks, which keeps the loop from drawing outside `RedrawRequested`.
    vsync: Option<ExternalVsync>,
    is_redraw_requested: bool,
    /// The monitor's refresh rate, and when it was last queried.
    millihertz: Option<u32>,
    monitor_checked_at: Instant,
}

/// The attached windows. Call its methods only inside the loop.
#[derive(Default)]
pub struct Windows(RefCell<HashMap<WindowId, Entry>>);

impl Windows {
    pub fn new() -> Rc<Windows> {
        let windows = Rc::default();
        CURRENT.set(Rc::downgrade(&windows));
        windows
    }

    #[track_caller]
    fn current(caller: &str) -> Rc<Windows> {
        let windows = CURRENT
            .with_borrow(rc::Weak::upgrade)
            .filter(|_| frameloop::Handle::try_current().is_some());
        let Some(windows) = windows else {
            panic!(
                "frameloop-winit: `{caller}` works only inside `frameloop_winit::run` or a `Host`"
            )
        };
        windows
    }

    fn attach(&self, window: &Arc<Window>) -> Surface {
        self.detach_dropped();
        let mut entries = self.0.borrow_mut();
        if let Some(entry) = entries.get(&window.id()).filter(|entry| entry.window.is_some()) {
            return entry.surface.clone();
        }
        let default = frame::default_surface();
        let is_taken = entries.values().any(|entry| entry.surface == default);
        let surface = if is_taken { Surface::new() } else { default };
        let vsync = Some(surface.install_vsync(|_| {}));
        let mut entry =
            Entry { window: Some(Arc::downgrade(window)), vsync, ..Entry::of(surface.clone()) };
        entry.sync_frame_rate(window);
        entry.sync_size_and_visibility(window);
        entries.insert(window.id(), entry);
        surface
    }

    fn detach(&self, id: WindowId) {
        let Some(Entry { surface, vsync, .. }) = self.0.borrow_mut().remove(&id) else { return };
        drop(vsync);
        let is_default = surface == frame::default_surface();
        surface.set_visibility(if is_default { Visibility::Visible } else { Visibility::Hidden });
        surface.remove_renderer();
    }

    fn detach_dropped(&self) {
        let is_dropped =
            |entry: &Entry| entry.window.as_ref().is_some_and(|window| window.strong_count() == 0);
        let entries = self.0.borrow();
        let dropped: Vec<_> =
            entries.iter().filter(|(_, entry)| is_dropped(entry)).map(|(&id, _)| id).collect();
        drop(entries);
        for id in dropped {
            self.detach(id);
        }
    }

    /// The surface on which to draw for a `RedrawRequested`.
    pub fn begin_redraw(&self, id: WindowId) -> (Surface, Redraw) {
        let mut entries = self.0.borrow_mut();
        let entry = entries.entry(id).or_insert_with(|| Entry::of(Surface::new()));
        if entry.monitor_checked_at.elapsed() >= MONITOR_CHECK_INTERVAL
            && let Some(window) = entry.window.as_ref().and_then(Weak::upgrade)
        {
            entry.sync_frame_rate(&window);
        }
        if std::mem::take(&mut entry.is_redraw_requested) {
            return (entry.surface.clone(), Redraw::ByLoop);
        }
        // The system also requests redraws, as when the window is uncovered.
        if entry.window.is_some() {
            entry.surface.invalidate(Damage::Paint);
        }
        (entry.surface.clone(), Redraw::External)
    }

    pub fn on_event(&self, id: WindowId, event: &WindowEvent) {
        if *event == WindowEvent::Destroyed {
            return self.detach(id);
        }
        let mut entries = self.0.borrow_mut();
        let Some(entry) = entries.get_mut(&id) else { return };
        let Some(window) = entry.window.as_ref().and_then(Weak::upgrade) else { return };
        match *event {
            WindowEvent::Moved(_) | WindowEvent::ScaleFactorChanged { .. } => {
                entry.sync_frame_rate(&window)
            }
            WindowEvent::Occluded(is_occluded) => {
                entry.is_occluded = is_occluded;
                entry.sync_size_and_visibility(&window);
            }
            // Some systems report minimising only through these events.
            WindowEvent::Resized(_) | WindowEvent::Focused(_) => {
                entry.sync_size_and_visibility(&window)
            }
            _ => {}
        }
        // The system may drop a request for a window that it hides.
        entry.is_redraw_requested &= entry.surface.visibility() == Visibility::Visible;
    }

    /// Asks winit for the redraws that are due. Returns when the next is.
    pub fn request_redraws(&self) -> Option<Instant> {
        self.detach_dropped();
        let mut entries = self.0.borrow_mut();
        let request = |entry: &mut Entry| {
            let (window, due) = (entry.window.as_ref()?.upgrade()?, entry.surface.frame_due()?);
            if due > frameloop::time::Instant::now() {
                return Some(due.to_std());
            }
            if !std::mem::replace(&mut entry.is_redraw_requested, true) {
                window.request_redraw();
            }
            None
        };
        entries.values_mut().filter_map(request).min()
    }
}

impl Entry {
    fn of(surface: Surface) -> Entry {
        Entry {
            window: None,
            surface,
            is_occluded: false,
            vsync: None,
            is_redraw_requested: false,
            millihertz: None,
            monitor_checked_at: Instant::now(),
        }
    }

    /// Gives the surface the monitor's refresh rate. Only a change is passed on, so a rate that the app has
    /// set stays until then.
    fn sync_frame_rate(&mut self, window: &Window) {
        self.monitor_checked_at = Instant::now();
        if let Some(millihertz) =
            window.current_monitor().and_then(|monitor| monitor.refresh_rate_millihertz())
            && self.millihertz.replace(millihertz) != Some(millihertz)
        {
            // A monitor that reports zero leaves the rate unchanged.
            let _ = self.surface.set_frame_rate(f64::from(millihertz) / 1e3);
        }
    }

    fn sync_size_and_visibility(&self, window: &Window) {
        let size = window.inner_size();
        let is_hidden = self.is_occluded
            || size.width == 0
            || size.height == 0
            || window.is_minimized() == Some(true);
        if !is_hidden && self.surface.visibility() == Visibility::Hidden {
            self.surface.invalidate(Damage::Paint);
        }
        self.surface.set_visibility(if is_hidden {
            Visibility::Hidden
        } else {
            Visibility::Visible
        });
        self.surface.set_viewport(Size::new(size.width.into(), size.height.into()));
    }
}
