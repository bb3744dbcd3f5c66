//! Each feature's own state for one loop, found by its type.

use std::any::{Any, TypeId};
use std::cell::RefCell;
use std::rc::Rc;

use super::Core;

pub trait Local: Any {
    fn new(core: &Core) -> Self
    where
        Self: Sized;

    /// Drops the user's callbacks one by one, so that each destructor's panic is isolated.
    fn release(&self, _core: &Core) {}
}

/// There are only a handful, so a search is as quick as a map.
#[derive(Default)]
pub struct Locals(RefCell<Vec<(TypeId, Rc<dyn Local>)>>);

impl Locals {
    pub(super) fn pop(&self) -> Option<Rc<dyn Local>> {
        self.0.borrow_mut().pop().map(|(_, local)| local)
    }
}

impl Core {
    /// The loop's `T`, made on first use.
    pub fn local<T: Local>(&self) -> Rc<T> {
        self.existing_local().unwrap_or_else(|| {
            let local = Rc::new(T::new(self));
            self.locals.0.borrow_mut().push((TypeId::of::<T>(), local.clone()));
            local
        })
    }

    pub fn existing_local<T: Local>(&self) -> Option<Rc<T>> {
        let locals = self.locals.0.borrow();
        let (_, local) = locals.iter().find(|(id, _)| *id == TypeId::of::<T>())?;
        (local.clone() as Rc<dyn Any>).downcast().ok()
    }
}
