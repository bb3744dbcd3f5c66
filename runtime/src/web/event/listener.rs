//! What a target keeps of each listener.

use std::any::{Any, TypeId};
use std::cell::OnceCell;
use std::rc::Rc;

use crate::core::callbacks::Registry;
use crate::sched::AbortListener;

/// The direction in which an event travels: down to capture, or up to bubble.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) enum Direction {
    Down,
    #[default]
    Up,
}

pub(super) type Listeners = Registry<Rc<Listener>>;

type Callback = Box<dyn Fn(&dyn Any)>;

pub(super) struct Listener {
    pub event_type: TypeId,
    pub direction: Direction,
    pub once: bool,
    pub callback: Callback,
    pub abort: OnceCell<AbortListener>,
}
