//! A minimal tree of nodes, for observers and scroll events.

use std::cell::{Cell, RefCell};
use std::fmt;
use std::hash::{Hash, Hasher};
use std::rc::{Rc, Weak};

use slab::Slab;

use super::geometry::{Point, Rect};
use super::renderer::Damage;
use super::surface::Surface;
use crate::core::Core;
use crate::core::context::{self, WeakCore};
use crate::event_loop::pacing::{self, Pacer, Visibility};
use crate::util::prune::prune_if_full;
use crate::web::Web;
use crate::web::event::EventTarget;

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
/// node. Observers stop watching a node once it is dropped.
#[derive(Clone)]
#[doc(alias = "Element")]
pub struct Node(Rc<State>);

struct State {
    core: WeakCore,
    /// The parent, and this node's key among its children.
    parent: RefCell<Option<(Node, usize)>>,
    children: RefCell<Slab<WeakNode>>,
    events: EventTarget,
    rect: Cell<Rect>,
    anchor: Cell<Anchor>,
    scroll_offset: Cell<Point>,
    /// Whether the node is in `Changes::scrolled`.
    has_scrolled: Cell<bool>,
    /// Whether the node is in `Changes::parents`.
    has_moved_children: Cell<bool>,
    /// Until this is set, a change or a drop need not search the observers' watches.
    was_ever_observed: Cell<bool>,
}

impl State {
    fn leave_parent(&self) -> Option<Node> {
        let (parent, key) = self.parent.take()?;
        let mut siblings = parent.0.children.borrow_mut();
        siblings.remove(key);
        if siblings.is_empty() {
            *siblings = Slab::new();
        }
        drop(siblings);
        Some(parent)
    }
}

impl Drop for State {
    fn drop(&mut self) {
        // Ancestors are released one by one, since recursion would overflow the stack in a deep
        // tree.
        let mut next = self.leave_parent();
        while let Some(last_owner) = next.filter(|parent| Rc::strong_count(&parent.0) == 1) {
            next = last_owner.0.leave_parent();
        }
        if self.was_ever_observed.get() {
            let address = std::ptr::from_ref(self).addr();
            self.core.update(|core| {
                // At shutdown the watches may be gone already.
                if let Some(web) = core.existing_local::<Web>() {
                    web.rendering.sizes.forget(address);
                    web.rendering.intersections.forget(address);
                }
            });
        }
    }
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
        let node = Node(Rc::new(State {
            core: context::with("Node::new", WeakCore::of),
            parent: RefCell::default(),
            children: RefCell::default(),
            events,
            rect: Cell::default(),
            anchor: Cell::default(),
            scroll_offset: Cell::default(),
            has_scrolled: Cell::new(false),
            has_moved_children: Cell::new(false),
            was_ever_observed: Cell::new(false),
        }));
        node.join(parent);
        node
    }

    /// Where the node's events are dispatched. Its parent is that of the node's parent.
    pub fn event_target(&self) -> &EventTarget {
        &self.0.events
    }

    /// The node's parent.
    pub fn parent(&self) -> Option<Node> {
        self.0.parent.borrow().as_ref().map(|(parent, _)| parent.clone())
    }

    /// Moves the node in the tree.
    ///
    /// # Panics
    ///
    /// If that would make it its own ancestor.
    #[track_caller]
    pub fn set_parent(&self, parent: Option<&Node>) {
        self.0.events.set_parent(parent.map(Node::event_target));
        let _old = self.0.leave_parent();
        self.join(parent);
        self.0.core.update(|core| self.changed(core));
    }

    /// The rectangle as last set. Call [`flush_layout`](super::flush_layout) first for a fresh one.
    pub fn rect(&self) -> Rect {
        self.0.rect.get()
    }

    /// Sets the rectangle, measured from the node's [`Anchor`]. Observers see it in the frame.
    pub fn set_rect(&self, rect: Rect) {
        if self.0.rect.replace(rect) != rect {
            self.0.core.update(|core| self.changed(core));
        }
    }

    /// Sets what the rectangle is measured from.
    pub fn set_anchor(&self, anchor: Anchor) {
        if self.0.anchor.replace(anchor) != anchor {
            self.0.core.update(|core| self.changed(core));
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
                let scrolled = &Web::of(core).rendering.changes.scrolled;
                // No frame empties the list while the loop is hidden, so it is pruned instead.
                if core.local::<Pacer>().visibility() == Visibility::Hidden {
                    let is_dropped = |node: &Node| Rc::strong_count(&node.0) == 1;
                    let _dropped = prune_if_full(&mut scrolled.borrow_mut(), is_dropped);
                }
                scrolled.borrow_mut().push(self.clone());
            }
            self.changed(core);
            Surface::default_of(core).invalidate(Damage::Composite);
        });
    }

    fn join(&self, parent: Option<&Node>) {
        let key_in = |parent: &Node| parent.0.children.borrow_mut().insert(self.downgrade());
        self.0.parent.replace(parent.map(|parent| (parent.clone(), key_in(parent))));
    }

    fn changed(&self, core: &Core) {
        let rendering = &Web::of(core).rendering;
        if self.0.was_ever_observed.get() {
            rendering.sizes.mark_dirty(self.address());
            rendering.intersections.mark_dirty(self.address());
        }
        if !self.0.children.borrow().is_empty() && !self.0.has_moved_children.replace(true) {
            let mut parents = rendering.changes.parents.borrow_mut();
            prune_if_full(&mut parents, |parent| parent.0.strong_count() == 0);
            parents.push(self.downgrade());
        }
        geometry_changed(core);
    }

    pub(super) fn address(&self) -> usize {
        Rc::as_ptr(&self.0).addr()
    }

    pub(super) fn mark_observed(&self) {
        self.0.was_ever_observed.set(true);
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

#[derive(Clone)]
pub(super) struct WeakNode(Weak<State>);

impl WeakNode {
    pub fn upgrade(&self) -> Option<Node> {
        self.0.upgrade().map(Node)
    }

    /// The node's address. No other node can have it, since this reference keeps the allocation.
    pub fn address(&self) -> usize {
        self.0.as_ptr().addr()
    }
}

/// What has happened to nodes that a frame has yet to report.
#[derive(Default)]
pub(super) struct Changes {
    /// The scrolled nodes, in the order of their first scroll.
    scrolled: RefCell<Vec<Node>>,
    /// The nodes whose change has moved or clipped their descendants.
    parents: RefCell<Vec<WeakNode>>,
    /// Whether the observers may have something new to see.
    pub geometry: Cell<bool>,
}

impl Changes {
    pub fn are_pending(&self) -> bool {
        self.geometry.get() || !self.scrolled.borrow().is_empty()
    }

    /// The addresses of the nodes that have moved with an ancestor, or `None` if over `most` have.
    pub fn take_moved_descendants(&self, most: usize) -> Option<Vec<usize>> {
        let mut parents: Vec<_> =
            self.parents.take().iter().filter_map(WeakNode::upgrade).collect();
        for parent in &parents {
            parent.0.has_moved_children.set(false);
        }
        let mut moved = Vec::new();
        while let Some(parent) = parents.pop() {
            let children = parent.0.children.borrow();
            if moved.len() + children.len() > most {
                return None;
            }
            moved.extend(children.iter().map(|(_, child)| child.address()));
            parents.extend(children.iter().filter_map(|(_, child)| child.upgrade()));
        }
        Some(moved)
    }

    pub fn fire_scroll_events(&self, core: &Core) {
        let scrolled = self.scrolled.take();
        // The flags are cleared first, so that a node which a listener scrolls gets a later event.
        for node in &scrolled {
            node.0.has_scrolled.set(false);
        }
        for node in scrolled {
            node.event_target().fire(core, Scroll { offset: node.scroll_offset() });
        }
    }
}

pub(super) fn geometry_changed(core: &Core) {
    if !Web::of(core).rendering.changes.geometry.replace(true) {
        pacing::request_frame(core);
    }
}
