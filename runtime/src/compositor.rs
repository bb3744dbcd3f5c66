//! A thread that keeps animations and scrolling going while the loop is stuck in a long task.
//!
//! ```
//! use frameloop::compositor::{Composite, Compositor, Motion};
//! use frameloop::frame::Frame;
//!
//! struct Printer;
//!
//! impl Composite for Printer {
//!     type Scene = String;
//!
//!     fn composite(&mut self, scene: &String, frame: Frame) -> Motion {
//!         println!("{scene}, in compositor frame {}", frame.number());
//!         Motion::Still
//!     }
//! }
//!
//! frameloop::block_on(async {
//!     let compositor = Compositor::spawn(60.0, Printer)?;
//!     // An app does this in `Renderer::commit`.
//!     compositor.handle().commit("a scene".to_owned());
//!     Ok::<(), std::io::Error>(())
//! })?;
//! # Ok::<(), std::io::Error>(())
//! ```
//!
//! The loop paints a scene and commits it. The compositor takes the newest one on its own vsync,
//! adds what only it knows, such as a spinner's angle, and presents the result. While nothing is
//! committed and nothing moves, it sleeps.

use std::sync::Arc;
use std::{fmt, io};

use parking_lot::Mutex;

use crate::core::errors::JoinError;
use crate::thread::LoopThread;
use crate::web::frame::{self, Frame};
use crate::{Builder, Priority, spawn_at};

/// The app's part of compositing. It lives on the compositor's thread.
pub trait Composite: Send + 'static {
    /// What the loop hands over: layers, a display list, a buffer of cells.
    type Scene: Send + 'static;

    /// Presents `scene`, the newest that was committed. `frame` is of the compositor's own vsync.
    fn composite(&mut self, scene: &Self::Scene, frame: Frame) -> Motion;
}

/// Whether the compositor needs another frame without being asked.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Motion {
    /// Something is moving, so composite again at the next tick.
    Animating,
    /// Sleep until the next commit or update.
    Still,
}

/// Owns the compositor's thread. Dropping it stops the thread and waits for it.
///
/// A panic there ends the thread, and goes to the error hook of the loop that spawned it.
pub struct Compositor<C: Composite> {
    handle: CompositorHandle<C>,
    thread: LoopThread,
}

impl<C: Composite> Compositor<C> {
    /// Starts a thread that composites at up to `hertz` frames a second.
    ///
    /// # Errors
    ///
    /// If the rate is not positive and finite, or the thread or its loop cannot be started.
    ///
    /// # Panics
    ///
    /// Outside a loop.
    #[track_caller]
    pub fn spawn(hertz: f64, composite: C) -> io::Result<Compositor<C>> {
        let (notifier, notifications) = async_channel::bounded(1);
        let shared = Arc::new(Shared { scene: None.into(), updates: Vec::new().into(), notifier });
        let handle = CompositorHandle(shared.clone());
        let builder = move |builder: Builder| builder.frame_rate(hertz);
        let start = move || spawn_at(Priority::Input, present(composite, shared, notifications));
        let thread = LoopThread::spawn("Compositor::spawn", "compositor", None, builder, start)?;
        Ok(Compositor { handle, thread })
    }

    /// The handle through which any thread commits scenes.
    pub fn handle(&self) -> &CompositorHandle<C> {
        &self.handle
    }

    /// Stops the thread, as dropping does, and blocks until it has finished its frame and ended.
    ///
    /// # Errors
    ///
    /// If the thread had panicked.
    pub fn stop(mut self) -> Result<(), JoinError> {
        self.thread.stop_and_join()
    }
}

impl<C: Composite> Drop for Compositor<C> {
    fn drop(&mut self) {
        let _ = self.thread.stop_and_join();
    }
}

impl<C: Composite> fmt::Debug for Compositor<C> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Compositor").finish_non_exhaustive()
    }
}

type Update<C> = Box<dyn FnOnce(&mut C) + Send>;

struct Shared<C: Composite> {
    scene: Mutex<Option<C::Scene>>,
    updates: Mutex<Vec<Update<C>>>,
    notifier: async_channel::Sender<()>,
}

/// Reaches a [`Compositor`] from any thread. Once that has ended, what it is given is dropped.
pub struct CompositorHandle<C: Composite>(Arc<Shared<C>>);

impl<C: Composite> CompositorHandle<C> {
    /// Hands over a scene, in place of any that the compositor has not yet taken.
    pub fn commit(&self, scene: C::Scene) {
        if self.is_running() {
            let superseded = self.0.scene.lock().replace(scene);
            self.notify();
            drop(superseded);
        }
    }

    /// Calls `f` on the compositor's thread at its next tick, and then composites. An input thread
    /// can scroll this way without waiting for the loop.
    pub fn update(&self, f: impl FnOnce(&mut C) + Send + 'static) {
        if self.is_running() {
            self.0.updates.lock().push(Box::new(f));
            self.notify();
        }
    }

    /// Whether the compositor has neither been stopped nor panicked.
    pub fn is_running(&self) -> bool {
        !self.0.notifier.is_closed()
    }

    fn notify(&self) {
        // If the channel is full, a notification is pending already.
        let _ = self.0.notifier.try_send(());
    }
}

impl<C: Composite> Clone for CompositorHandle<C> {
    fn clone(&self) -> Self {
        CompositorHandle(self.0.clone())
    }
}

impl<C: Composite> fmt::Debug for CompositorHandle<C> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("CompositorHandle").field("running", &self.is_running()).finish()
    }
}

/// Composites in each frame after a commit or an update, and for as long as anything moves.
async fn present<C: Composite>(
    mut composite: C,
    shared: Arc<Shared<C>>,
    notifications: async_channel::Receiver<()>,
) {
    let (mut scene, mut motion) = (None, Motion::Still);
    while motion == Motion::Animating || notifications.recv().await.is_ok() {
        let frame = frame::next_frame().await;
        let updates = std::mem::take(&mut *shared.updates.lock());
        let is_updated = !updates.is_empty();
        for update in updates {
            update(&mut composite);
        }
        let newest = shared.scene.lock().take();
        // An earlier frame may have taken what the notification was for.
        let is_needed = is_updated || newest.is_some() || motion == Motion::Animating;
        scene = newest.or(scene);
        if is_needed && let Some(scene) = &scene {
            motion = composite.composite(scene, frame);
        }
    }
}
