//! What resize and intersection observers share: which nodes each watches, what it last reported of
//! them, and which of them may have changed since. A frame looks only at those.

use std::cell::{Cell, RefCell};
use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use super::node::{Node, WeakNode, geometry_changed};
use crate::core::callbacks::Observer;
use crate::core::context::{self, WeakCore};
use crate::core::{Core, Location};
use crate::event_loop::pacing;
use crate::web::Web;

/// One kind of observer.
pub(super) trait Kind: Sized + 'static {
    /// The measurement of a node that is compared with the last one reported.
    type Reading: Copy;
    type Entry;

    fn watches(web: &Web) -> &Watches<Self>;
}

pub(super) struct NodeObserver<K: Kind> {
    pub kind: K,
    core: WeakCore,
    observer: Observer<K::Entry>,
}

/// The result of checking one node.
pub(super) enum Finding<K: Kind> {
    Unchanged,
    Changed(K::Reading, K::Entry),
    /// The node must be checked again next time.
    Deferred,
}

/// The order of delivery: by the observer's age, and then by when it began to observe the node.
type Order = (u64, u64);

/// One observer's interest in one node. It keeps the observer alive.
struct Watch<K: Kind> {
    observer: Rc<NodeObserver<K>>,
    node: WeakNode,
    reported: Option<K::Reading>,
}

/// Every node that a loop's observers of one kind are watching.
pub(super) struct Watches<K: Kind> {
    all: RefCell<BTreeMap<Order, Watch<K>>>,
    /// Maps a node's address and an observer's serial number to the second half of the `Order`.
    by_node: RefCell<BTreeMap<(usize, u64), u64>>,
    dirty: RefCell<BTreeSet<Order>>,
    last_serial: Cell<u64>,
}

impl<K: Kind> Default for Watches<K> {
    fn default() -> Self {
        let (all, by_node, dirty, last_serial) = Default::default();
        Watches { all, by_node, dirty, last_serial }
    }
}

impl<K: Kind> Watches<K> {
    pub fn len(&self) -> usize {
        self.all.borrow().len()
    }

    pub fn mark_all_dirty(&self) {
        self.dirty.replace(self.all.borrow().keys().copied().collect());
    }

    /// Checks the dirty nodes and gives observers their entries. Returns the observers that had
    /// none before.
    pub fn gather(
        &self,
        mut check: impl FnMut(&K, Node, Option<K::Reading>) -> Finding<K>,
    ) -> Vec<Rc<NodeObserver<K>>> {
        let (mut all, mut newly_pending) = (self.all.borrow_mut(), Vec::new());
        self.dirty.borrow_mut().retain(|order| {
            let Some(Watch { observer, node, reported }) = all.get_mut(order) else { return false };
            match node.upgrade().map(|node| check(&observer.kind, node, *reported)) {
                Some(Finding::Changed(reading, entry)) => {
                    *reported = Some(reading);
                    if !observer.has_entries() {
                        newly_pending.push(observer.clone());
                    }
                    observer.observer.push(entry);
                    false
                }
                Some(Finding::Deferred) => true,
                Some(Finding::Unchanged) | None => false,
            }
        });
        newly_pending
    }

    fn of_node(&self, node: usize) -> Vec<Order> {
        let by_node = self.by_node.borrow();
        let watches = by_node.range((node, 0)..=(node, u64::MAX));
        watches.map(|(&(_, observer), &serial)| (observer, serial)).collect()
    }

    fn remove(&self, order: Order) {
        let Some(watch) = self.all.borrow_mut().remove(&order) else { return };
        self.by_node.borrow_mut().remove(&(watch.node.address(), order.0));
        self.dirty.borrow_mut().remove(&order);
    }

    /// Marks the node at this address to be checked in the next frame.
    pub fn mark_dirty(&self, node: usize) {
        self.dirty.borrow_mut().extend(self.of_node(node));
    }

    /// Removes every watch of the node at this address.
    pub fn forget(&self, node: usize) {
        for order in self.of_node(node) {
            self.remove(order);
        }
    }
}

impl<K: Kind> NodeObserver<K> {
    #[track_caller]
    pub fn new(caller: &str, kind: K, f: impl FnMut(Vec<K::Entry>) + 'static) -> Rc<Self> {
        let core = context::with(caller, WeakCore::of);
        let observer = Observer::new(std::panic::Location::caller(), f);
        Rc::new(NodeObserver { kind, core, observer })
    }

    pub fn location(&self) -> Location {
        self.observer.location()
    }

    fn has_entries(&self) -> bool {
        self.observer.undelivered() > 0
    }

    pub fn observe(self: &Rc<Self>, node: &Node) {
        self.core.update(|core| {
            let web = Web::of(core);
            let watches = K::watches(&web);
            let key = (node.address(), self.observer.serial());
            if watches.by_node.borrow().contains_key(&key) {
                return;
            }
            watches.last_serial.update(|serial| serial + 1);
            let order = (self.observer.serial(), watches.last_serial.get());
            let watch = Watch { observer: self.clone(), node: node.downgrade(), reported: None };
            watches.by_node.borrow_mut().insert(key, order.1);
            watches.all.borrow_mut().insert(order, watch);
            watches.dirty.borrow_mut().insert(order);
            node.mark_observed();
            geometry_changed(core);
        });
    }

    pub fn unobserve(&self, node: &Node) {
        let Some(web) = self.web() else { return };
        let (watches, observer) = (K::watches(&web), self.observer.serial());
        let serial = watches.by_node.borrow().get(&(node.address(), observer)).copied();
        if let Some(serial) = serial {
            watches.remove((observer, serial));
        }
    }

    pub fn disconnect(&self) {
        if let Some(web) = self.web() {
            let watches = K::watches(&web);
            let own = (self.observer.serial(), 0)..=(self.observer.serial(), u64::MAX);
            let orders: Vec<_> = watches.all.borrow().range(own).map(|(&order, _)| order).collect();
            for order in orders {
                watches.remove(order);
            }
        }
        self.observer.discard_entries();
    }

    fn web(&self) -> Option<Rc<Web>> {
        self.core.get()?.existing_local()
    }

    /// Calls back with the entries, if there are any, and then runs a checkpoint.
    pub fn deliver(&self, core: &Core) {
        if self.has_entries() {
            pacing::call(core, self.location(), || self.observer.deliver(usize::MAX));
        }
    }
}
