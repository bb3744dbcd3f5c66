//! `ResizeObserver`, and the rounds in which a frame serves it.

use std::fmt;
use std::rc::Rc;

use super::geometry::Size;
use super::node::Node;
use super::observers::{Finding, Kind, NodeObserver, Watches};
use crate::core::Core;
use crate::core::errors::LoopError;
use crate::web::Web;
use crate::web::event::{self, DispatchResult};

/// A node whose size is new.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct ResizeEntry {
    /// The node.
    pub node: Node,
    /// Its size after the latest layout.
    pub size: Size,
}

/// The event for a frame that left size changes undelivered, dispatched at
/// [`event::global`](crate::event::global). Preventing its default keeps it from the error hook.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct ResizeLoopError;

/// Reports nodes' sizes after layout and before paint. Each node is also reported when it is first
/// observed.
///
/// If a callback changes sizes, layout runs again and a further round reports the nodes that are
/// deeper in the tree than the shallowest just reported. That ends every loop: other changes wait
/// for the next frame, with a [`ResizeLoopError`]. Dropping the observer does not disconnect it.
#[derive(Clone)]
pub struct ResizeObserver(Rc<NodeObserver<Sizes>>);

pub(super) struct Sizes;

impl Kind for Sizes {
    type Reading = Size;
    type Entry = ResizeEntry;

    fn watches(web: &Web) -> &Watches<Self> {
        &web.rendering.sizes
    }
}

impl ResizeObserver {
    /// An observer that calls `f` with the changed nodes, in the order they were observed.
    ///
    /// # Panics
    ///
    /// Outside a loop.
    #[track_caller]
    pub fn new(f: impl FnMut(Vec<ResizeEntry>) + 'static) -> ResizeObserver {
        ResizeObserver(NodeObserver::new("ResizeObserver::new", Sizes, f))
    }

    /// Starts watching `node`, unless it does already.
    pub fn observe(&self, node: &Node) {
        self.0.observe(node);
    }

    /// Stops watching `node`.
    pub fn unobserve(&self, node: &Node) {
        self.0.unobserve(node);
    }

    /// Stops watching everything, and discards undelivered entries.
    pub fn disconnect(&self) {
        self.0.disconnect();
    }
}

impl fmt::Debug for ResizeObserver {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ResizeObserver").finish_non_exhaustive()
    }
}

pub(super) enum Round {
    /// Nodes were reported, the shallowest at this depth.
    Delivered(usize),
    /// Only nodes that are too shallow for this round have changed.
    Deferred,
    Quiet,
}

/// Reports the changed nodes that are deeper than `depth`.
pub(super) fn run_round(core: &Core, depth: usize) -> Round {
    let watches = &Web::of(core).rendering.sizes;
    // As in Chromium, a node counts even if a callback then disconnects its observer.
    let (mut shallowest, mut any_deferred) = (None::<usize>, false);
    let observers = watches.gather(|_, node, reported| {
        let size = node.rect().size;
        if reported.is_some_and(|reported| !size.differs_from(reported)) {
            return Finding::Unchanged;
        }
        let own_depth = node.depth();
        if own_depth <= depth {
            any_deferred = true;
            return Finding::Deferred;
        }
        shallowest = Some(shallowest.map_or(own_depth, |least| least.min(own_depth)));
        Finding::Changed(size, ResizeEntry { node, size })
    });
    for observer in observers {
        observer.deliver(core);
    }
    match shallowest {
        Some(shallowest) => Round::Delivered(shallowest),
        None if any_deferred => Round::Deferred,
        None => Round::Quiet,
    }
}

pub(super) fn report_loop(core: &Core) {
    if event::global::target(core).fire(core, ResizeLoopError) == DispatchResult::Proceed {
        core.errors().report(LoopError::ResizeLoop);
    }
}
