//! The web platform's features, and Node's. The crate's root re-exports the public modules.

pub mod abort;
pub mod event;
pub mod frame;
pub mod message;
pub mod node;
pub mod node_lists;
pub mod node_phases;
pub mod profile;
pub mod promise;
pub mod timers;

use std::cell::{Cell, OnceCell};
use std::rc::Rc;

use crate::core::callbacks::Registry;
use crate::core::{Core, Local};
use crate::sched::Queue;

/// All of the web platform's state for one loop.
#[derive(Default)]
pub struct Web {
    /// Only a loop in the Node profile has these.
    phase_queues: OnceCell<[Rc<Queue>; profile::PHASE_NAMES.len()]>,
    /// The nesting level of the web timer that is running, or zero.
    timer_nesting: Cell<u32>,
    timer_lists: Rc<node_lists::Lists>,
    rejections: promise::rejection::Tracker,
    started_ports: message::Started,
    global: event::EventTarget,
    input: event::input::InputQueue,
    /// The targets of event senders. A target cannot leave its thread, but its key can.
    sender_targets: Registry<event::EventTarget>,
    mutation_observers: event::mutation::PendingObservers,
    rendering: frame::Rendering,
}

impl Web {
    fn of(core: &Core) -> Rc<Web> {
        core.local()
    }
}

impl Local for Web {
    fn new(_: &Core) -> Self {
        Web::default()
    }

    fn release(&self, core: &Core) {
        self.started_ports.release(core);
        self.rejections.release(core);
        self.rendering.release(core);
    }
}
