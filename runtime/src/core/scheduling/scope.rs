//! The scheduling context that a task hands on to its microtasks and continuations.

use std::any::Any;
use std::rc::Rc;

use super::queue::QueueRef;
use crate::ground::priority::Priority;

#[derive(Clone, Default)]
pub struct Scope {
    /// The source of the priority, which may change.
    pub queue: QueueRef,
    /// What aborts the work. The core only carries it.
    pub signal: Option<Rc<dyn Any>>,
}

impl Scope {
    #[inline]
    pub fn plain(priority: Priority) -> Scope {
        QueueRef::BuiltIn(priority).into()
    }

    pub fn is_plain(&self) -> bool {
        matches!(self, Scope { queue: QueueRef::BuiltIn(_), signal: None })
    }
}

impl From<QueueRef> for Scope {
    #[inline]
    fn from(queue: QueueRef) -> Scope {
        Scope { queue, signal: None }
    }
}
