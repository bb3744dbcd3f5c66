//! Change records from any state, delivered together in one microtask.

use std::cell::RefCell;
use std::collections::{BTreeMap, HashMap};
use std::fmt;
use std::rc::{Rc, Weak};

use crate::core::callbacks::{Key, Observer, Registry};
use crate::core::context::{self, WeakCore};
use crate::core::{Core, Location};
use crate::sched::{MicrotaskKind, checkpoint};
use crate::web::Web;

/// The observers of one source, which keeps them alive.
struct Source<R>(Registry<Rc<Subscriber<R>>>);

impl<R> Drop for Source<R> {
    fn drop(&mut self) {
        let address = std::ptr::from_ref(self).addr();
        for subscriber in self.0.drain() {
            subscriber.sources.borrow_mut().remove(&address);
        }
    }
}

/// What a piece of state embeds so that it can report its changes as records of type `R`.
pub struct Observable<R>(Rc<Source<R>>);

impl<R: Clone + 'static> Observable<R> {
    /// An observable with no observers.
    pub fn new() -> Self {
        Observable(Rc::new(Source(Registry::default())))
    }

    /// Gives each observer a copy of `record`.
    pub fn report(&self, record: R) {
        for (_, subscriber) in self.0.0.iter() {
            subscriber.observer.push(record.clone());
            subscriber.core.update(|core| notify_soon(core, &subscriber));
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
        f.debug_struct("Observable").field("observers", &self.0.0.len()).finish()
    }
}

/// Collects records from [`Observable`]s, and gets them all in one call.
///
/// The first record queues one microtask, which serves every observer that has records, oldest
/// observer first. Dropping the observer does not disconnect it.
///
/// ```
/// use frameloop::event::{MutationObserver, Observable};
/// use frameloop::promise::Promise;
///
/// let delivered = frameloop::block_on(async {
///     let (edits, (delivered, resolver)) = (Observable::new(), Promise::<_, ()>::pending());
///     MutationObserver::new(move |lines: Vec<u32>| resolver.resolve(lines)).observe(&edits);
///     edits.report(3);
///     edits.report(7);
///     delivered.await
/// });
/// assert_eq!(delivered, Ok(vec![3, 7]));
/// ```
pub struct MutationObserver<R>(Rc<Subscriber<R>>);

struct Subscriber<R> {
    core: WeakCore,
    observer: Observer<R>,
    /// The observed sources, by address.
    sources: RefCell<HashMap<usize, Subscription<R>>>,
}

type Subscription<R> = (Weak<Source<R>>, Key);

impl<R: Clone + 'static> MutationObserver<R> {
    /// An observer that calls `f` with its records, oldest first.
    ///
    /// # Panics
    ///
    /// Outside a loop.
    #[track_caller]
    pub fn new(f: impl FnMut(Vec<R>) + 'static) -> Self {
        MutationObserver(Rc::new(Subscriber {
            core: context::with("MutationObserver::new", WeakCore::of),
            observer: Observer::new(std::panic::Location::caller(), f),
            sources: RefCell::default(),
        }))
    }

    /// Starts collecting the records of `source`, unless it does already.
    pub fn observe(&self, source: &Observable<R>) {
        let Observable(source) = source;
        self.0.sources.borrow_mut().entry(Rc::as_ptr(source).addr()).or_insert_with(|| {
            (Rc::downgrade(source), source.0.insert(self.0.observer.location(), self.0.clone()))
        });
    }

    /// Stops observing everything, and discards undelivered records.
    pub fn disconnect(&self) {
        for (source, key) in self.0.sources.take().into_values() {
            if let Some(source) = source.upgrade() {
                source.0.remove(key);
            }
        }
        self.0.observer.discard_entries();
    }

    /// Takes the undelivered records, so that the callback does not get them.
    #[doc(alias = "takeRecords")]
    pub fn take_records(&self) -> Vec<R> {
        self.0.observer.take_entries()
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

/// The deliveries that the queued microtask will make, in the order in which the observers were made.
#[derive(Default)]
pub(crate) struct PendingObservers(RefCell<BTreeMap<u64, (Location, Delivery)>>);

type Delivery = Box<dyn FnOnce()>;

fn notify_soon<R: 'static>(core: &Core, subscriber: &Rc<Subscriber<R>>) {
    let PendingObservers(pending) = &Web::of(core).mutation_observers;
    let location = subscriber.observer.location();
    if pending.borrow().is_empty() {
        checkpoint::queue(core, MicrotaskKind::Ordinary, location, |core| {
            for (location, deliver) in Web::of(core).mutation_observers.0.take().into_values() {
                core.isolate(location, deliver);
            }
        });
    }
    pending.borrow_mut().entry(subscriber.observer.serial()).or_insert_with(|| {
        let subscriber = subscriber.clone();
        (location, Box::new(move || subscriber.observer.deliver(usize::MAX)))
    });
}
