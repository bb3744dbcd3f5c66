//! What resize and intersection observers share: a callback, and what each target last reported.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::rc::Rc;

use super::node::{Node, WeakNode, geometry_changed};
use crate::core::callbacks::Observer;
use crate::core::context::{self, WeakCore};
use crate::core::{Core, Local, Location};
use crate::pacing;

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
    targets: RefCell<Targets<K::Reading>>,
}

/// Indexed both ways, so that a list of thousands can come and go a node at a time.
struct Targets<Reading> {
    in_order: BTreeMap<u64, (WeakNode, Option<Reading>)>,
    by_address: BTreeMap<usize, u64>,
    last_serial: u64,
}

/// The observers that have targets, in the order they were made. This keeps them alive.
pub(super) struct Active<K: Kind> {
    observers: RefCell<BTreeMap<u64, Rc<NodeObserver<K>>>>,
}

impl<K: Kind> Local for Active<K> {
    fn new(_: &Core) -> Self {
        Active { observers: RefCell::default() }
    }
}

/// The observers that have targets. Those whose targets have all gone are let go.
pub(super) fn active<K: Kind>(core: &Core) -> Vec<Rc<NodeObserver<K>>> {
    let Some(local) = core.existing_local::<Active<K>>() else { return Vec::new() };
    let (active, finished): (BTreeMap<_, _>, BTreeMap<_, _>) =
        local.observers.take().into_iter().partition(|(_, observer)| observer.has_targets());
    local.observers.replace(active);
    drop(finished);
    local.observers.borrow().values().cloned().collect()
}

impl<K: Kind> NodeObserver<K> {
    #[track_caller]
    pub fn new(caller: &str, kind: K, f: impl FnMut(Vec<K::Entry>) + 'static) -> Rc<Self> {
        let targets = Targets { in_order: [].into(), by_address: [].into(), last_serial: 0 };
        Rc::new(NodeObserver {
            kind,
            core: context::with(caller, WeakCore::of),
            observer: Observer::new(std::panic::Location::caller(), f),
            targets: RefCell::new(targets),
        })
    }

    pub fn location(&self) -> Location {
        self.observer.location()
    }

    pub fn has_entries(&self) -> bool {
        self.observer.undelivered() > 0
    }

    pub fn observe(self: &Rc<Self>, node: &Node) {
        let node = node.downgrade();
        let mut targets = self.targets.borrow_mut();
        if targets.by_address.contains_key(&node.address()) {
            return;
        }
        targets.last_serial += 1;
        let serial = targets.last_serial;
        targets.by_address.insert(node.address(), serial);
        targets.in_order.insert(serial, (node, None));
        drop(targets);
        self.core.update(|core| {
            core.local::<Active<K>>()
                .observers
                .borrow_mut()
                .insert(self.observer.serial(), self.clone());
            geometry_changed(core);
        });
    }

    pub fn unobserve(&self, node: &Node) {
        let mut targets = self.targets.borrow_mut();
        if let Some(serial) = targets.by_address.remove(&node.downgrade().address()) {
            targets.in_order.remove(&serial);
        }
    }

    pub fn disconnect(&self) {
        let mut targets = self.targets.borrow_mut();
        targets.in_order.clear();
        targets.by_address.clear();
        drop(targets);
        self.observer.discard_entries();
    }

    fn has_targets(&self) -> bool {
        !self.targets.borrow().in_order.is_empty()
    }

    /// Shows `check` each target, in the order observed, with its last reading to update.
    pub fn gather(&self, mut check: impl FnMut(Node, &mut Option<K::Reading>) -> Option<K::Entry>) {
        let Targets { in_order, by_address, .. } = &mut *self.targets.borrow_mut();
        in_order.retain(|_, (weak, last)| match weak.upgrade() {
            Some(node) => {
                check(node, last).into_iter().for_each(|entry| self.observer.push(entry));
                true
            }
            None => by_address.remove(&weak.address()).is_none(),
        });
    }

    /// Calls back with the entries, if there are any, and then runs a checkpoint.
    pub fn deliver(&self, core: &Core) {
        if self.has_entries() {
            pacing::call(core, self.location(), || self.observer.deliver(usize::MAX));
        }
    }
}
