//! Who holds a permit or waits for one.

use std::time::Duration;

use crate::core::Core;
use crate::core::scheduling::current;
use crate::core::tasks::{LoopTag, TaskId, pack, unpack};
use crate::ground::priority::Priority;

/// A task that can be lent to.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Party {
    pub owner: LoopTag,
    pub task: TaskId,
    /// Who is left with the permit, if `task` is a wrapper's stand-in and ends first.
    pub principal: TaskId,
}

impl Party {
    /// No task has the highest index, so this stands for none.
    pub const NOBODY: usize = usize::MAX;

    #[inline]
    pub fn running(core: Option<&Core>) -> Option<Party> {
        let (core, task) = core.and_then(|core| Some((core, core.running().task()?)))?;
        let principal =
            if core.running().may_stand_in() { core.tasks().principal(task) } else { task };
        Some(Party { owner: core.id().tag(), task, principal })
    }

    #[inline]
    pub fn to_words(party: Option<Party>) -> [usize; 2] {
        let words =
            |party: Party| [party.task, party.principal].map(|task| pack(party.owner, task));
        party.map_or([Party::NOBODY; 2], words)
    }

    pub fn from_words(words: [usize; 2]) -> Option<Party> {
        let [(owner, task), (_, principal)] = words.map(unpack);
        (!words.contains(&Party::NOBODY)).then_some(Party { owner, task, principal })
    }
}

/// How urgent a waiter is.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct Urgency {
    pub priority: Priority,
    pub is_borrowed: bool,
}

impl Urgency {
    pub fn of(core: &Core, task: TaskId) -> Option<Urgency> {
        let priority = core.tasks().priority(task)?;
        Some(Urgency { priority, is_borrowed: core.tasks().is_borrowing(task) })
    }
}

/// The code that polls a waiter.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct Asker {
    pub owner: Option<LoopTag>,
    pub party: Option<Party>,
    pub urgency: Urgency,
    pub starvation_limit: Option<Duration>,
}

impl Asker {
    pub fn running(core: Option<&Core>) -> Asker {
        let Some(core) = core else { return Asker::default() };
        let party = Party::running(Some(core));
        let of_task = party.filter(|_| !core.running().has_scope());
        let fixed = || Urgency { priority: current::priority(core), is_borrowed: false };
        Asker {
            owner: Some(core.id().tag()),
            party,
            urgency: of_task.and_then(|party| Urgency::of(core, party.task)).unwrap_or_else(fixed),
            starvation_limit: core.tasks().starvation_limit(),
        }
    }
}
