//! `IntersectionObserver`: which nodes show in the viewport.

use std::cell::Cell;
use std::fmt;
use std::rc::Rc;

use super::geometry::{Point, Rect};
use super::node::{Changes, Node, Watcher};
use super::observers::{Finding, Kind, NodeObserver, Watches};
use super::viewport;
use crate::core::{Core, Local};
use crate::event_loop::pacing::Frame;
use crate::sched::priority::Priority;
use crate::task::spawn;
use crate::util::instant::Instant;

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

/// Hears, in a task after the frame, which nodes show in the [viewport](super::set_viewport),
/// first when it starts observing each. Dropping the observer does not disconnect it.
#[derive(Clone)]
pub struct IntersectionObserver(Rc<NodeObserver<Thresholds>>);

struct Thresholds(Vec<f64>);

impl Kind for Thresholds {
    /// How many thresholds the node has reached, if it intersects at all.
    type Reading = Option<usize>;
    type Entry = IntersectionEntry;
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

    /// One that also calls `f` when the share of a node that shows crosses one of `thresholds`.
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

struct LastViewport(Cell<Rect>);

impl Local for LastViewport {
    fn new(_: &Core) -> Self {
        LastViewport(Cell::default())
    }
}

/// Records what has changed, and queues one task to deliver it.
pub(super) fn check(core: &Core, frame: Frame) {
    let Some(watches) = core.existing_local::<Watches<Thresholds>>() else { return };
    let viewport = Rect { origin: Point::default(), size: viewport::size(core) };
    let is_same_viewport = core.local::<LastViewport>().0.replace(viewport) == viewport;
    // Past the number of watches, it is quicker to check those than to walk the tree.
    match core.local::<Changes>().take_moved_descendants(watches.len()) {
        Some(moved) if is_same_viewport => moved.into_iter().for_each(|node| watches.touch(node)),
        _ => watches.touch_all(),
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
            observers.iter().for_each(|observer| observer.deliver(core));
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
