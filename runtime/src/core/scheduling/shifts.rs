//! Telling watchers of changes in their tasks' priorities.
//!
//! A watcher may change further priorities, along a chain of any length, so changes wait in a list.

use std::cell::{Cell, RefCell};

use crate::core::probe::Note;
use crate::core::{Core, Local};

type Deferred = Box<dyn FnOnce(&Core)>;

#[derive(Default)]
struct Announcer {
    is_announcing: Cell<bool>,
    deferred: RefCell<Vec<Deferred>>,
}

impl Local for Announcer {
    fn new(_: &Core) -> Self {
        Announcer::default()
    }
}

/// To be called after anything that may have changed a priority.
#[inline]
pub fn announce(core: &Core) {
    if core.tasks().has_shifted() {
        announce_all(core, &core.local());
    }
}

/// Calls `f` once every change so far has been announced. It must be the runtime's own code.
pub fn after_announcing(core: &Core, f: impl FnOnce(&Core) + 'static) {
    let announcer = core.local::<Announcer>();
    announcer.deferred.borrow_mut().push(Box::new(f));
    announce_all(core, &announcer);
}

fn announce_all(core: &Core, announcer: &Announcer) {
    if announcer.is_announcing.replace(true) {
        return;
    }
    loop {
        while let Some((task, shift, borrowed)) = core.tasks().pop_shifted() {
            if let Some(priority) = borrowed.filter(|_| core.probe().is_watching()) {
                core.probe().note(Note::Borrowed(task, priority));
            }
            core.tasks().watchers(task).iter().for_each(|watcher| watcher(shift));
        }
        let Some(deferred) = announcer.deferred.borrow_mut().pop() else { break };
        deferred(core);
    }
    announcer.is_announcing.set(false);
}
