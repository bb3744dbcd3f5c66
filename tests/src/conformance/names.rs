//! The table of what a scenario's ops have made.

use std::cell::RefCell;
use std::collections::HashMap;
use std::error::Error;
use std::fmt;
use std::rc::Rc;

use frameloop::event::MutationObserver;
use frameloop::frame::{IntersectionObserver, MediaQuery, ResizeObserver};
use frameloop::promise::{Promise, Resolver};
use frameloop::scheduler::{AbortReason, TaskController};

use super::Fault;
use super::page::Element;
use super::scenario::{Name, Text};

pub type TextPromise = Promise<Text, Reason>;

/// What a scenario's promises are rejected with.
#[derive(Clone, Debug)]
pub struct Reason(pub Text);

impl fmt::Display for Reason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl Error for Reason {}

impl From<AbortReason> for Reason {
    fn from(reason: AbortReason) -> Reason {
        if let AbortReason::Other(error) = &reason
            && let Some(shared) = error.downcast_ref::<Reason>()
        {
            return shared.clone();
        }
        Reason(reason.to_string().into())
    }
}

#[derive(Clone)]
pub enum Entry {
    Promise(TextPromise),
    Deferred(TextPromise, Resolver<Text, Reason>),
    Controller(TaskController),
    /// Undoes a timer, a callback or a listener.
    Handle(Rc<dyn Fn()>),
    Window,
    Media(MediaQuery),
    Element(Rc<Element>),
    Observer(Observer),
}

#[derive(Clone)]
pub enum Observer {
    Mutation(MutationObserver<Text>),
    Resize(ResizeObserver),
    Intersection(IntersectionObserver),
}

#[derive(Default)]
pub struct Names(RefCell<HashMap<Name, Entry>>);

impl Names {
    pub fn bind(&self, id: Option<&str>, entry: Entry) {
        if let Some(id) = id {
            self.0.borrow_mut().insert(id.to_owned(), entry);
        }
    }

    pub fn clear(&self) {
        self.0.take();
    }

    /// What `name` stands for, if `pick` takes it. `wanted` says what it would take.
    pub fn get<T>(
        &self,
        name: &str,
        wanted: &'static str,
        pick: impl FnOnce(Entry) -> Option<T>,
    ) -> Result<T, Fault> {
        let entry = self.0.borrow().get(name).cloned();
        let entry = entry.ok_or_else(|| Fault::Unbound(name.to_owned()))?;
        pick(entry).ok_or_else(|| Fault::WrongKind { name: name.to_owned(), wanted })
    }
}

/// Defines a method of [`Names`] for each kind of entry that ops ask for.
macro_rules! lookups {
    ($($method:ident, $wanted:literal: $pattern:pat => $value:ident as $type:ty;)*) => {
        impl Names {$(
            pub fn $method(&self, name: &str) -> Result<$type, Fault> {
                self.get(name, $wanted, |entry| match entry {
                    $pattern => Some($value),
                    _ => None,
                })
            }
        )*}
    };
}

lookups! {
    promise, "a promise": Entry::Promise(it) | Entry::Deferred(it, _) => it as TextPromise;
    resolver, "a pending `promise`": Entry::Deferred(_, it) => it as Resolver<Text, Reason>;
    controller, "a controller": Entry::Controller(it) => it as TaskController;
    handle, "something to cancel": Entry::Handle(it) => it as Rc<dyn Fn()>;
    element, "an element": Entry::Element(it) => it as Rc<Element>;
    observer, "an observer": Entry::Observer(it) => it as Observer;
    mutation_observer, "a mutation observer":
        Entry::Observer(Observer::Mutation(it)) => it as MutationObserver<Text>;
}
