//! The viewport's size, its resize event, and media queries on it.

use std::cell::{Cell, RefCell};
use std::fmt;
use std::rc::Rc;

use super::geometry::Size;
use super::node::geometry_changed;
use super::renderer::Damage;
use super::surface::Surface;
use crate::core::Core;
use crate::core::callbacks::Isolated;
use crate::util::prune::prune_if_full;
use crate::web::event::EventTarget;

/// The event for a viewport whose size has changed since the last frame, dispatched at
/// [`event::global`](crate::event::global).
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Resize {
    /// The size now.
    pub size: Size,
}

/// Tells the loop the size of the window or terminal, which starts out empty.
///
/// A change counts as [`Damage::Layout`], and however many there are, the next frame dispatches one
/// [`Resize`].
///
/// # Panics
///
/// Outside a loop.
#[track_caller]
pub fn set_viewport(size: Size) {
    Surface::default_for("set_viewport").set_viewport(size);
}

/// The size that [`set_viewport`] was last given.
///
/// # Panics
///
/// Outside a loop.
#[track_caller]
pub fn viewport() -> Size {
    Surface::default_for("viewport").viewport()
}

/// The event for a [`MediaQuery`] whose result has changed since the last frame.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct MediaChange {
    /// Whether the query matches now.
    pub matches: bool,
}

/// A test of the viewport's size. The frame reports when its result changes.
///
/// Its listeners are still called after it is dropped.
#[derive(Clone)]
#[doc(alias = "matchMedia", alias = "MediaQueryList")]
pub struct MediaQuery(Rc<Query>);

struct Query {
    size: Rc<Cell<Size>>,
    predicate: Isolated<Box<dyn Fn(Size) -> bool>>,
    reported: Cell<bool>,
    events: EventTarget,
}

impl MediaQuery {
    /// A query that matches while `predicate` holds for the viewport's size.
    ///
    /// # Panics
    ///
    /// Outside a loop.
    #[track_caller]
    pub fn new(predicate: impl Fn(Size) -> bool + 'static) -> MediaQuery {
        Surface::default_for("MediaQuery::new").media_query(predicate)
    }

    /// Whether the query matches the viewport as it is now.
    pub fn matches(&self) -> bool {
        (self.0.predicate)(self.0.size.get())
    }

    /// Where [`MediaChange`] is dispatched.
    pub fn event_target(&self) -> &EventTarget {
        &self.0.events
    }
}

impl fmt::Debug for MediaQuery {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("MediaQuery").field("reported", &self.0.reported.get()).finish()
    }
}

/// One surface's size, and the queries about it.
#[derive(Default)]
pub(super) struct Viewport {
    size: Rc<Cell<Size>>,
    reported_size: Cell<Size>,
    /// Whether the size has changed since the media queries were last evaluated.
    has_unqueried_size: Cell<bool>,
    queries: RefCell<Vec<Rc<Query>>>,
}

impl Surface {
    /// As [`set_viewport`].
    pub fn set_viewport(&self, size: Size) {
        self.0.core.update(|core| {
            if self.0.viewport.size.replace(size).differs_from(size) {
                self.0.viewport.has_unqueried_size.set(true);
                self.invalidate(Damage::Layout);
                if self.is_default(core) {
                    geometry_changed(core);
                }
            }
        });
    }

    /// As [`viewport()`].
    pub fn viewport(&self) -> Size {
        self.0.viewport.size.get()
    }

    /// As [`MediaQuery::new`].
    #[track_caller]
    pub fn media_query(&self, predicate: impl Fn(Size) -> bool + 'static) -> MediaQuery {
        let query = Rc::new(Query {
            size: self.0.viewport.size.clone(),
            reported: Cell::new(predicate(self.viewport())),
            predicate: Isolated::new(std::panic::Location::caller(), Box::new(predicate)),
            events: EventTarget::new(),
        });
        let mut queries = self.0.viewport.queries.borrow_mut();
        let is_forgotten =
            |query: &Rc<Query>| Rc::strong_count(query) == 1 && !query.events.is_observable();
        let forgotten = prune_if_full(&mut queries, is_forgotten);
        queries.push(query.clone());
        drop(queries);
        drop(forgotten);
        MediaQuery(query)
    }
}

impl Viewport {
    pub fn has_changed(&self) -> bool {
        self.has_unqueried_size.get() || self.size.get().differs_from(self.reported_size.get())
    }

    pub fn fire_resize(&self, core: &Core, target: &EventTarget) {
        let size = self.size.get();
        if self.reported_size.replace(size).differs_from(size) {
            target.fire(core, Resize { size });
        }
    }

    pub fn fire_media_changes(&self, core: &Core) {
        if !self.has_unqueried_size.take() {
            return;
        }
        let (size, queries) = (self.size.get(), self.queries.borrow().clone());
        for query in queries {
            if let Some(matches) =
                core.isolate(query.predicate.location(), || (query.predicate)(size))
                && query.reported.replace(matches) != matches
            {
                query.events.fire(core, MediaChange { matches });
            }
        }
    }
}
