//! `IntersectionObserver`: which nodes show in the viewport.

use std::fmt;
use std::rc::Rc;

use super::geometry::{Point, Rect};
use super::node::Node;
use super::observers::{Finding, Kind, NodeObserver, Watches};
use super::surface::Surface;
use crate::core::Core;
use crate::event_loop::pacing::Frame;
use crate::sched::priority::Priority;
use crate::task::spawn;
use crate::util::instant::Instant;
use crate::web::Web;

/// A node that has come into view, left it, or crossed a threshold.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct IntersectionEntry {
    /// The node.
    pub node: Node,
    /// Whether it overlaps or touches the viewport, as its ancestors clip it.
    pub is_intersecting: bool,
    /// The share of its area that shows, from 0 to 1.
    pub ratio: f64,
    /// The timestamp of the frame that saw this.
    pub timestamp: Instant,
}

/// Reports which nodes show in the [viewport](super::set_viewport), in a task after the frame. Each
/// node is also reported when it is first observed. Dropping the observer does not disconnect it.
#[derive(Clone)]
pub struct IntersectionObserver(Rc<NodeObserver<Thresholds>>);

pub(super) struct Thresholds(Vec<f64>);

impl Kind for Thresholds {
    /// How many thresholds the node has reached, if it intersects at all.
    type Reading = Option<usize>;
    type Entry = IntersectionEntry;

    fn watches(web: &Web) -> &Watches<Self> {
        &web.rendering.intersections
    }
}

impl IntersectionObserver {
    /// An observer that calls `f` when nodes enter or leave the viewport.
    ///
    /// # Panics
    ///
    /// Outside a loop.
    #[track_caller]
    pub fn new(f: impl FnMut(Vec<IntersectionEntry>) + 'static) -> IntersectionObserver {
        IntersectionObserver::with_thresholds(&[], f)
    }

    /// An observer that also calls `f` when the visible share of a node crosses one of
    /// `thresholds`.
    ///
    /// # Panics
    ///
    /// Outside a loop, or if a threshold is not from 0 to 1.
    #[track_caller]
    pub fn with_thresholds(
        thresholds: &[f64],
        f: impl FnMut(Vec<IntersectionEntry>) + 'static,
    ) -> IntersectionObserver {
        assert!(
            thresholds.iter().all(|threshold| (0.0..=1.0).contains(threshold)),
            "frameloop: intersection thresholds are from 0 to 1, not {thresholds:?}"
        );
        let thresholds = Thresholds(thresholds.to_vec());
        IntersectionObserver(NodeObserver::new("IntersectionObserver::new", thresholds, f))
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

impl fmt::Debug for IntersectionObserver {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("IntersectionObserver").finish_non_exhaustive()
    }
}

/// Records the changes of intersection, and queues one task to deliver them.
pub(super) fn check(core: &Core, frame: Frame) {
    let rendering = &Web::of(core).rendering;
    let watches = &rendering.intersections;
    if watches.len() == 0 {
        return;
    }
    let viewport = Rect { origin: Point::default(), size: Surface::default_of(core).viewport() };
    let is_same_viewport = rendering.last_viewport.replace(viewport) == viewport;
    // If more nodes have moved than are watched, checking every watch is faster than the walk.
    match rendering.changes.take_moved_descendants(watches.len()) {
        Some(moved) if is_same_viewport => {
            for node in moved {
                watches.mark_dirty(node);
            }
        }
        _ => watches.mark_all_dirty(),
    }
    let observers = watches.gather(|Thresholds(thresholds), node, reported| {
        let ratio = visible_share(&node, viewport);
        let reading = ratio.map(|ratio| thresholds.iter().filter(|&&least| ratio >= least).count());
        if reported == Some(reading) {
            return Finding::Unchanged;
        }
        let (is_intersecting, ratio) = (ratio.is_some(), ratio.unwrap_or(0.0));
        let timestamp = frame.timestamp();
        Finding::Changed(reading, IntersectionEntry { node, is_intersecting, ratio, timestamp })
    });
    if let Some(location) = observers.first().map(|observer| observer.location()) {
        spawn::post(core, Priority::default(), location, move |core| {
            for observer in observers {
                observer.deliver(core);
            }
        });
    }
}

fn visible_share(node: &Node, viewport: Rect) -> Option<f64> {
    let visible = node.visible_rect()?.intersection(viewport)?;
    let area = node.rect().size.area();
    let share = if area > 0.0 { visible.size.area() / area } else { 1.0 };
    // Rounding must not keep a node that shows in full from reaching a threshold of 1.
    Some(if share > 1.0 - 1e-9 { 1.0 } else { share })
}
