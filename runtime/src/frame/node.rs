//! Light nodes: just enough of a tree for observers and scroll events.

use std::cell::{Cell, RefCell};
use std::fmt;
use std::hash::{Hash, Hasher};
use std::rc::{Rc, Weak};

use super::geometry::{Point, Rect};
use super::renderer::{Damage, damage};
use crate::core::context::{self, WeakCore};
use crate::core::{Core, Local};
use crate::event::EventTarget;
use crate::pacing;

/// What a node's rectangle is measured from.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Anchor {
    /// Its parent's top left corner. It scrolls with the parent's content and is clipped by the
    /// parent. A node with no parent is measured from the viewport.
    #[default]
    Parent,
    /// The viewport's top left corner, whatever its ancestors do: CSS's `position: fixed`.
    Viewport,
}

/// The event for a node whose scroll offset has changed since the last frame. It does not bubble.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Scroll {
    /// The offset now.
    pub offset: Point,
}

/// A rectangle in a tree, which the app's layout sets and observers watch. Clones are the same
/// node. Observers let go of one that has been dropped.
#[derive(Clone)]
#[doc(alias = "Element")]
pub struct Node(Rc<State>);

struct State {
    core: WeakCore,
    parent: RefCell<Option<Node>>,
    events: EventTarget,
    rect: Cell<Rect>,
    anchor: Cell<Anchor>,
    scroll_offset: Cell<Point>,
    has_scrolled: Cell<bool>,
}

impl Node {
    /// A node with an empty rectangle.
    ///
    /// # Panics
    ///
    /// Outside a loop.
    #[track_caller]
    pub fn new(parent: Option<&Node>) -> Node {
        let events = EventTarget::new();
        events.set_parent(parent.map(Node::event_target));
        Node(Rc::new(State {
            core: context::with("Node::new", WeakCore::of),
            parent: RefCell::new(parent.cloned()),
            events,
            rect: Cell::default(),
            anchor: Cell::default(),
            scroll_offset: Cell::default(),
            has_scrolled: Cell::new(false),
        }))
    }

    /// Where the node's events are dispatched. Its parent is that of the node's parent.
    pub fn event_target(&self) -> &EventTarget {
        &self.0.events
    }

    /// The node's parent.
    pub fn parent(&self) -> Option<Node> {
        self.0.parent.borrow().clone()
    }

    /// Moves the node in the tree.
    ///
    /// # Panics
    ///
    /// If that would make it its own ancestor.
    #[track_caller]
    pub fn set_parent(&self, parent: Option<&Node>) {
        self.0.events.set_parent(parent.map(Node::event_target));
        self.0.parent.replace(parent.cloned());
        self.0.core.update(geometry_changed);
    }

    /// The rectangle as last set. Call [`flush_layout`](super::flush_layout) first for a fresh one.
    pub fn rect(&self) -> Rect {
        self.0.rect.get()
    }

    /// Sets the rectangle, measured from the node's [`Anchor`]. Observers see it in the frame.
    pub fn set_rect(&self, rect: Rect) {
        if self.0.rect.replace(rect) != rect {
            self.0.core.update(geometry_changed);
        }
    }

    /// Sets what the rectangle is measured from.
    pub fn set_anchor(&self, anchor: Anchor) {
        if self.0.anchor.replace(anchor) != anchor {
            self.0.core.update(geometry_changed);
        }
    }

    /// How far the node's content is scrolled.
    pub fn scroll_offset(&self) -> Point {
        self.0.scroll_offset.get()
    }

    /// Scrolls the node's content. A change counts as [`Damage::Composite`], and however many there
    /// are, the next frame dispatches one [`Scroll`].
    #[doc(alias = "scrollTo")]
    pub fn set_scroll_offset(&self, offset: Point) {
        if self.0.scroll_offset.replace(offset) == offset {
            return;
        }
        self.0.core.update(|core| {
            if !self.0.has_scrolled.replace(true) {
                core.local::<Changes>().scrolled.borrow_mut().push(self.clone());
            }
            geometry_changed(core);
            damage(core, Damage::Composite);
        });
    }

    pub(super) fn depth(&self) -> usize {
        std::iter::successors(Some(self.clone()), Node::parent).count()
    }

    /// What shows of the node, in the viewport's coordinates, before the viewport clips it.
    pub(super) fn visible_rect(&self) -> Option<Rect> {
        let (mut rect, mut node) = (self.rect(), self.clone());
        while let Some(parent) = node.parent().filter(|_| node.0.anchor.get() == Anchor::Parent) {
            let (frame, scroll) = (parent.rect(), parent.scroll_offset());
            let shifted = rect.shifted(frame.origin.x - scroll.x, frame.origin.y - scroll.y);
            (rect, node) = (shifted.intersection(frame)?, parent);
        }
        Some(rect)
    }

    pub(super) fn downgrade(&self) -> WeakNode {
        WeakNode(Rc::downgrade(&self.0))
    }
}

impl PartialEq for Node {
    fn eq(&self, other: &Self) -> bool {
        Rc::ptr_eq(&self.0, &other.0)
    }
}

impl Eq for Node {}

impl Hash for Node {
    fn hash<H: Hasher>(&self, state: &mut H) {
        Rc::as_ptr(&self.0).hash(state);
    }
}

impl fmt::Debug for Node {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Node").field("rect", &self.rect()).finish_non_exhaustive()
    }
}

pub(super) struct WeakNode(Weak<State>);

impl WeakNode {
    pub fn upgrade(&self) -> Option<Node> {
        self.0.upgrade().map(Node)
    }

    /// Unique for as long as this exists, since it keeps the allocation.
    pub fn address(&self) -> usize {
        self.0.as_ptr().addr()
    }
}

/// What has happened to nodes that a frame has yet to report.
#[derive(Default)]
pub(super) struct Changes {
    /// In the order of their first scroll.
    scrolled: RefCell<Vec<Node>>,
    /// Whether the observers may have something new to see.
    pub geometry: Cell<bool>,
}

impl Local for Changes {
    fn new(_: &Core) -> Self {
        Changes::default()
    }
}

impl Changes {
    pub fn are_pending(&self) -> bool {
        self.geometry.get() || !self.scrolled.borrow().is_empty()
    }

    pub fn fire_scroll_events(&self, core: &Core) {
        let scrolled = self.scrolled.take();
        // All before the first listener, so that whatever a listener scrolls gets a later event.
        scrolled.iter().for_each(|node| node.0.has_scrolled.set(false));
        for node in scrolled {
            node.event_target().fire(core, Scroll { offset: node.scroll_offset() });
        }
    }
}

pub(super) fn geometry_changed(core: &Core) {
    if !core.local::<Changes>().geometry.replace(true) {
        pacing::request_frame(core);
    }
}
