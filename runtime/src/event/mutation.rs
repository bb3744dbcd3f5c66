//! Change records from any state, delivered together in one microtask.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::fmt;
use std::rc::{Rc, Weak};

use crate::core::lent::Lent;
use crate::core::locals::Local;
use crate::core::microtasks::Kind;
use crate::core::{Core, Location, WeakCore, context};
use crate::ground::prune::prune_if_full;

type Observers<R> = RefCell<Vec<Rc<Observer<R>>>>;

/// What a piece of state embeds so that it can report its changes as records of type `R`.
pub struct Observable<R>(Rc<Observers<R>>);

impl<R: Clone + 'static> Observable<R> {
    /// One that nothing observes yet.
    pub fn new() -> Self {
        Observable(Rc::default())
    }

    /// Gives each observer a copy of `record`.
    pub fn report(&self, record: R) {
        let observers = self.0.borrow().clone();
        for observer in observers {
            let record = record.clone();
            observer.records.borrow_mut().push(record);
            observer.core.update(|core| notify_soon(core, observer.serial, observer.clone()));
        }
    }
}

impl<R: Clone + 'static> Default for Observable<R> {
    fn default() -> Self {
        Observable::new()
    }
}

impl<R> fmt::Debug for Observable<R> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Observable").field("observers", &self.0.borrow().len()).finish()
    }
}

/// Collects records from [`Observable`]s, and gets them all in one call.
///
/// The first record queues one microtask, which serves every observer that has records, oldest
/// observer first. Dropping the observer does not disconnect it.
///
/// ```
/// use frameloop::event::{MutationObserver, Observable};
///
/// frameloop::block_on(async {
///     let edits = Observable::new();
///     MutationObserver::new(|lines: Vec<u32>| assert_eq!(lines, [3, 7])).observe(&edits);
///     edits.report(3);
///     edits.report(7);
/// });
/// ```
pub struct MutationObserver<R>(Rc<Observer<R>>);

struct Observer<R> {
    core: WeakCore,
    serial: u64,
    location: Location,
    callback: Lent<dyn FnMut(Vec<R>)>,
    records: RefCell<Vec<R>>,
    observed: RefCell<Vec<Weak<Observers<R>>>>,
}

impl<R: Clone + 'static> MutationObserver<R> {
    /// An observer that calls `f` with its records, oldest first.
    ///
    /// # Panics
    ///
    /// Outside a loop.
    #[track_caller]
    pub fn new(f: impl FnMut(Vec<R>) + 'static) -> Self {
        let location = std::panic::Location::caller();
        context::with("MutationObserver::new", |core| {
            let last_serial = &core.local::<Notifier>().last_serial;
            last_serial.set(last_serial.get() + 1);
            MutationObserver(Rc::new(Observer {
                core: core.this.clone(),
                serial: last_serial.get(),
                location,
                callback: Lent::new(Box::new(f)),
                records: RefCell::default(),
                observed: RefCell::default(),
            }))
        })
    }

    /// Starts collecting the records of `source`, unless it does already.
    pub fn observe(&self, source: &Observable<R>) {
        let mut observers = source.0.borrow_mut();
        if !observers.iter().any(|observer| Rc::ptr_eq(observer, &self.0)) {
            observers.push(self.0.clone());
            let mut observed = self.0.observed.borrow_mut();
            prune_if_full(&mut observed, |source| source.strong_count() == 0);
            observed.push(Rc::downgrade(&source.0));
        }
    }

    /// Stops observing everything, and discards undelivered records.
    pub fn disconnect(&self) {
        for source in self.0.observed.take().iter().filter_map(Weak::upgrade) {
            source.borrow_mut().retain(|observer| !Rc::ptr_eq(observer, &self.0));
        }
        self.take_records();
    }

    /// Takes the undelivered records, so that the callback does not get them.
    #[doc(alias = "takeRecords")]
    pub fn take_records(&self) -> Vec<R> {
        self.0.records.take()
    }
}

impl<R> Clone for MutationObserver<R> {
    fn clone(&self) -> Self {
        MutationObserver(self.0.clone())
    }
}

impl<R> fmt::Debug for MutationObserver<R> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("MutationObserver").finish_non_exhaustive()
    }
}

trait Deliver {
    fn deliver(&self);
    fn location(&self) -> Location;
}

impl<R> Deliver for Observer<R> {
    fn deliver(&self) {
        let records = self.records.take();
        if !records.is_empty() {
            self.callback.with(|callback| callback(records));
        }
    }

    fn location(&self) -> Location {
        self.location
    }
}

#[derive(Default)]
struct Notifier {
    last_serial: Cell<u64>,
    /// The observers that the queued microtask will serve, in the order they were made.
    waiting: RefCell<BTreeMap<u64, Rc<dyn Deliver>>>,
}

impl Local for Notifier {
    fn new(_: &Core) -> Self {
        Notifier::default()
    }
}

fn notify_soon(core: &Core, serial: u64, observer: Rc<dyn Deliver>) {
    let notifier = core.local::<Notifier>();
    if notifier.waiting.borrow().is_empty() {
        let notifier = notifier.clone();
        core.queue_job(Kind::Microtask, observer.location(), move |core| {
            for observer in notifier.waiting.take().into_values() {
                core.isolate(observer.location(), || observer.deliver());
            }
        });
    }
    notifier.waiting.borrow_mut().insert(serial, observer);
}
