//! Lists every task, for diagnostics.

use super::id::TaskId;
use super::slot::Slot;
use super::waker;
use crate::core::Core;
use crate::util::instant::Instant;

pub struct Surveyed {
    pub id: TaskId,
    pub born: Instant,
    pub is_queued: bool,
    pub is_running: bool,
    /// The task that awaits this one's handle.
    pub joiner: Option<TaskId>,
}

pub fn all(core: &Core) -> Vec<Surveyed> {
    // A driver's task and a proxy can both count as running without being polled.
    let driver = core.parker().driver().filter(|driver| driver.is_running());
    let running = [core.running().task(), driver.map(|driver| driver.task())];
    let table = core.tasks().table();
    let joiner = |slot: &Slot| {
        let key = slot.body.as_ref()?.header()?.joiner()?;
        table.resolve(waker::task_of(&table.joiners[key].waker, core.id())?)
    };
    let survey = |(id, slot): (TaskId, &Slot)| Surveyed {
        id,
        born: Instant::from_nanos(id.generation.get() - 1),
        is_queued: slot.position.is_some(),
        is_running: slot.body.is_none() || running.contains(&Some(id)),
        joiner: joiner(slot),
    };
    table.iter().map(survey).collect()
}
