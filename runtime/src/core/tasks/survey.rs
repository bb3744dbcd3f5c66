//! Looking over every unfinished task, for diagnostics.

use super::id::TaskId;
use super::state::Stage;
use super::waker;
use crate::core::Core;
use crate::ground::instant::Instant;

pub struct Surveyed {
    pub id: TaskId,
    pub born: Instant,
    pub is_queued: bool,
    pub is_running: bool,
    /// The task that awaits its handle.
    pub joiner: Option<TaskId>,
}

pub fn all(core: &Core) -> Vec<Surveyed> {
    // Neither a guest's task nor a stand-in need be polled in order to run.
    let guest = core.parker().guest().filter(|guest| guest.is_running());
    let running = [core.running().task(), guest.map(|guest| guest.task())];
    let mut table = core.tasks().table();
    let unfinished = table.iter().filter(|(_, slot)| slot.state.stage() != Stage::Finished);
    let ids: Vec<_> = unfinished.map(|(id, _)| id).collect();
    let survey = |id: TaskId| {
        let slot = table.slot(id.index);
        let joiner = slot.body.as_mut().and_then(|body| body.as_mut().joiner()?.as_ref());
        let joiner = joiner.and_then(|joiner| waker::task_of(joiner, core.id()));
        let (is_queued, is_running) =
            (slot.position.is_some(), slot.body.is_none() || running.contains(&Some(id)));
        Surveyed { id, born: slot.born, is_queued, is_running, joiner }
    };
    ids.into_iter().map(survey).collect()
}
