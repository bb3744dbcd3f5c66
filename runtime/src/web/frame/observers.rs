//! What resize and intersection observers share: which nodes each watches, what it last reported of
//! them, and which of them may have changed since. A frame looks only at those.

use std::cell::{Cell, RefCell};
use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use super::node::{Changes, Node, Watcher, WeakNode, geometry_changed};
use crate::core::callbacks::Observer;
use crate::core::context::{self, WeakCore};
use crate::core::{Core, Local, Location};
use crate::event_loop::pacing;

/// One kind of observer.
pub(super) trait Kind: 'static {
    /// What is compared with the last report.
    type Reading: Copy;
    type Entry;
}

pub(super) struct NodeObserver<K: Kind> {
    pub kind: K,
    core: WeakCore,
    observer: Observer<K::Entry>,
}

/// What a check makes of a node.
pub(super) enum Finding<K: Kind> {
    Unchanged,
    Changed(K::Reading, K::Entry),
    /// It is to be checked again next time.
    Deferred,
}

/// By the observer's age, and then in the order observed.
type Order = (u64, u64);

/// It keeps its observer alive.
struct Watch<K: Kind> {
    observer: Rc<NodeObserver<K>>,
    node: WeakNode,
    reported: Option<K::Reading>,
}

/// Every node that a loop's observers of one kind are watching.
pub(super) struct Watches<K: Kind> {
    all: RefCell<BTreeMap<Order, Watch<K>>>,
    /// From a node's address and an observer's serial number, to the rest of the `Order`.
    by_node: RefCell<BTreeMap<(usize, u64), u64>>,
    touched: RefCell<BTreeSet<Order>>,
    last_serial: Cell<u64>,
}

impl<K: Kind> Local for Watches<K> {
    fn new(_: &Core) -> Self {
        let (all, by_node, touched, last_serial) = Default::default();
        Watches { all, by_node, touched, last_serial }
    }
}

impl<K: Kind> Watches<K> {
    pub fn len(&self) -> usize {
        self.all.borrow().len()
    }

    pub fn touch_all(&self) {
        self.touched.replace(self.all.borrow().keys().copied().collect());
    }

    /// Gives observers the entries that `check` finds. Returns those that had none before.
    pub fn gather(
        &self,
        mut check: impl FnMut(&K, Node, Option<K::Reading>) -> Finding<K>,
    ) -> Vec<Rc<NodeObserver<K>>> {
        let (mut all, mut newly_pending) = (self.all.borrow_mut(), Vec::new());
        self.touched.borrow_mut().retain(|order| {
            let Some(Watch { observer, node, reported }) = all.get_mut(order) else { return false };
            match node.upgrade().map(|node| check(&observer.kind, node, *reported)) {
                Some(Finding::Changed(reading, entry)) => {
                    *reported = Some(reading);
                    newly_pending.extend((!observer.has_entries()).then(|| observer.clone()));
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
        self.touched.borrow_mut().remove(&order);
    }
}

impl<K: Kind> Watcher for Watches<K> {
    fn touch(&self, node: usize) {
        self.touched.borrow_mut().extend(self.of_node(node));
    }

    fn forget(&self, node: usize) {
        self.of_node(node).into_iter().for_each(|order| self.remove(order));
    }
}

impl<K: Kind> NodeObserver<K> {
    #[track_caller]
    pub fn new(caller: &str, kind: K, f: impl FnMut(Vec<K::Entry>) + 'static) -> Rc<Self> {
        let core = context::with(caller, WeakCore::of);
        Rc::new(NodeObserver {
            kind,
            core,
            observer: Observer::new(std::panic::Location::caller(), f),
        })
    }

    pub fn location(&self) -> Location {
        self.observer.location()
    }

    fn has_entries(&self) -> bool {
        self.observer.undelivered() > 0
    }

    pub fn observe(self: &Rc<Self>, node: &Node) {
        self.core.update(|core| {
            let watches = core.existing_local::<Watches<K>>().unwrap_or_else(|| {
                core.local::<Changes>().watchers.borrow_mut().push(core.local::<Watches<K>>());
                core.local()
            });
            let key = (node.address(), self.observer.serial());
            if watches.by_node.borrow().contains_key(&key) {
                return;
            }
            watches.last_serial.update(|serial| serial + 1);
            let order = (self.observer.serial(), watches.last_serial.get());
            let watch = Watch { observer: self.clone(), node: node.downgrade(), reported: None };
            watches.by_node.borrow_mut().insert(key, order.1);
            watches.all.borrow_mut().insert(order, watch);
            watches.touched.borrow_mut().insert(order);
            node.mark_observed();
            geometry_changed(core);
        });
    }

    pub fn unobserve(&self, node: &Node) {
        let (Some(watches), observer) = (self.watches(), self.observer.serial()) else { return };
        let serial = watches.by_node.borrow().get(&(node.address(), observer)).copied();
        serial.inspect(|&serial| watches.remove((observer, serial)));
    }

    pub fn disconnect(&self) {
        if let Some(watches) = self.watches() {
            let own = (self.observer.serial(), 0)..=(self.observer.serial(), u64::MAX);
            let orders: Vec<_> = watches.all.borrow().range(own).map(|(&order, _)| order).collect();
            orders.into_iter().for_each(|order| watches.remove(order));
        }
        self.observer.discard_entries();
    }

    fn watches(&self) -> Option<Rc<Watches<K>>> {
        self.core.get()?.existing_local()
    }

    /// Calls back with the entries, if there are any, and then runs a checkpoint.
    pub fn deliver(&self, core: &Core) {
        if self.has_entries() {
            pacing::call(core, self.location(), || self.observer.deliver(usize::MAX));
        }
    }
}
