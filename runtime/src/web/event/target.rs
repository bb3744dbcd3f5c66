//! What events are sent to.

use std::cell::{Cell, RefCell};
use std::fmt;
use std::hash::{Hash, Hasher};
use std::rc::Rc;

use super::listener::Listeners;

/// Something that receives events, with an optional parent. Clones are the same target.
#[derive(Clone, Default)]
pub struct EventTarget(pub(super) Rc<State>);

#[derive(Default)]
pub(super) struct State {
    parent: RefCell<Option<EventTarget>>,
    children: Cell<usize>,
    pub listeners: Listeners,
}

impl State {
    fn replace_parent(&self, parent: Option<&EventTarget>) -> Option<EventTarget> {
        if let Some(new) = parent {
            new.0.children.update(|count| count + 1);
        }
        let old = self.parent.replace(parent.cloned())?;
        old.0.children.update(|count| count - 1);
        Some(old)
    }
}

impl Drop for State {
    /// Releases the ancestors one by one, since recursion would overflow the stack in a deep tree.
    fn drop(&mut self) {
        let mut next = self.replace_parent(None);
        while let Some(last_owner) = next.filter(|parent| Rc::strong_count(&parent.0) == 1) {
            next = last_owner.0.replace_parent(None);
        }
    }
}

impl EventTarget {
    /// A target with no parent and no listeners.
    pub fn new() -> EventTarget {
        EventTarget::default()
    }

    /// The next target up on the path of this one's events.
    pub fn parent(&self) -> Option<EventTarget> {
        self.0.parent.borrow().clone()
    }

    /// Sets the parent. An event that is under way keeps the path it began with.
    ///
    /// # Panics
    ///
    /// If that would make the target its own ancestor.
    #[track_caller]
    pub fn set_parent(&self, parent: Option<&EventTarget>) {
        // A leaf is no target's ancestor, so attaching one needs no walk up the tree.
        let steps = if self.0.children.get() == 0 { 1 } else { usize::MAX };
        assert!(
            parent.is_none_or(|parent| parent.path().take(steps).all(|ancestor| ancestor != *self)),
            "frameloop: `set_parent` would make a target its own ancestor"
        );
        self.0.replace_parent(parent);
    }

    /// This target, and then its ancestors.
    pub(super) fn path(&self) -> impl Iterator<Item = EventTarget> {
        std::iter::successors(Some(self.clone()), EventTarget::parent)
    }

    pub(super) fn address(&self) -> usize {
        Rc::as_ptr(&self.0).addr()
    }

    /// Whether the target has a listener, or another clone that could add one.
    pub(crate) fn is_observable(&self) -> bool {
        Rc::strong_count(&self.0) > 1 || !self.0.listeners.is_empty()
    }
}

impl PartialEq for EventTarget {
    fn eq(&self, other: &Self) -> bool {
        Rc::ptr_eq(&self.0, &other.0)
    }
}

impl Eq for EventTarget {}

impl Hash for EventTarget {
    fn hash<H: Hasher>(&self, state: &mut H) {
        Rc::as_ptr(&self.0).hash(state);
    }
}

impl fmt::Debug for EventTarget {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("EventTarget").field(&Rc::as_ptr(&self.0)).finish()
    }
}
