//! What resize and intersection observers share: a callback, and what each target last reported.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::rc::Rc;

use super::node::{Node, WeakNode, geometry_changed};
use crate::core::lent::Lent;
use crate::core::locals::Local;
use crate::core::{Core, Location, WeakCore, context};

/// One kind of observer.
pub(super) trait Kind: 'static {
    /// What is compared with the last report.
    type Reading: Copy;
    type Entry;
}

pub(super) struct Observer<K: Kind> {
    pub kind: K,
    core: WeakCore,
    serial: u64,
    pub location: Location,
    callback: Lent<dyn FnMut(Vec<K::Entry>)>,
    targets: RefCell<Targets<K::Reading>>,
    /// Gathered, and not yet delivered.
    pub entries: RefCell<Vec<K::Entry>>,
}

/// Indexed both ways, so that a list of thousands can come and go a node at a time.
struct Targets<Reading> {
    in_order: BTreeMap<u64, (WeakNode, Option<Reading>)>,
    by_address: BTreeMap<usize, u64>,
    last_serial: u64,
}

/// The observers that have targets, in the order they were made. This keeps them alive.
pub(super) struct Registry<K: Kind> {
    observers: RefCell<BTreeMap<u64, Rc<Observer<K>>>>,
    last_serial: Cell<u64>,
}

impl<K: Kind> Local for Registry<K> {
    fn new(_: &Core) -> Self {
        Registry { observers: RefCell::default(), last_serial: Cell::new(0) }
    }
}

/// The observers that have targets. Those whose targets have all gone are let go.
pub(super) fn active<K: Kind>(core: &Core) -> Vec<Rc<Observer<K>>> {
    let Some(registry) = core.existing_local::<Registry<K>>() else { return Vec::new() };
    let (active, finished): (BTreeMap<_, _>, BTreeMap<_, _>) =
        registry.observers.take().into_iter().partition(|(_, observer)| observer.has_targets());
    registry.observers.replace(active);
    for observer in finished.into_values() {
        core.isolate(observer.location, || drop(observer));
    }
    registry.observers.borrow().values().cloned().collect()
}

impl<K: Kind> Observer<K> {
    #[track_caller]
    pub fn new(caller: &str, kind: K, f: impl FnMut(Vec<K::Entry>) + 'static) -> Rc<Self> {
        let location = std::panic::Location::caller();
        context::with(caller, |core| {
            let last_serial = &core.local::<Registry<K>>().last_serial;
            last_serial.set(last_serial.get() + 1);
            let targets = Targets { in_order: [].into(), by_address: [].into(), last_serial: 0 };
            Rc::new(Observer {
                kind,
                core: core.this.clone(),
                serial: last_serial.get(),
                location,
                callback: Lent::new(Box::new(f)),
                targets: RefCell::new(targets),
                entries: RefCell::default(),
            })
        })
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
            core.local::<Registry<K>>().observers.borrow_mut().insert(self.serial, self.clone());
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
        self.entries.take();
    }

    fn has_targets(&self) -> bool {
        !self.targets.borrow().in_order.is_empty()
    }

    /// Shows `check` each target, in the order observed, with its last reading to update.
    pub fn gather(&self, mut check: impl FnMut(Node, &mut Option<K::Reading>) -> Option<K::Entry>) {
        let Targets { in_order, by_address, .. } = &mut *self.targets.borrow_mut();
        in_order.retain(|_, (weak, last)| match weak.upgrade() {
            Some(node) => {
                self.entries.borrow_mut().extend(check(node, last));
                true
            }
            None => by_address.remove(&weak.address()).is_none(),
        });
    }

    /// Calls back with the entries, if there are any, and then runs a checkpoint.
    pub fn deliver(&self, core: &Core) {
        let entries = self.entries.take();
        if !entries.is_empty() {
            core.call(self.location, || self.callback.with(|callback| callback(entries)));
        }
    }
}
