//! Charging the time of a round to tokio, or to the `with_priority` that one of its tasks is in.

use std::cell::RefCell;

use crate::core::Core;
use crate::core::probe::TaskInfo;
use crate::sched::priority::Priority;
use crate::sched::run::Run;
use crate::util::instant::Instant;

/// Who is charged for a stretch of a round.
#[derive(Clone, Copy)]
pub struct Account {
    pub task: TaskInfo<'static>,
    /// The priority whose share pays, if the work is running out of turn.
    pub share: Option<Priority>,
}

/// The stretch that is being timed, if any. Diagnostics see each stretch as one task.
#[derive(Default)]
pub struct Accounting(RefCell<Option<(Account, Run<'static>, Instant)>>);

impl Accounting {
    pub fn start(&self, core: &Core, mut account: Account) {
        account.task.arrival.ready_at = core.now();
        let run = Run::begin(core, account.task, core.probe().watcher());
        core.running().set_on_share(account.share.is_some());
        self.0.replace(Some((account, run, core.now())));
    }

    pub fn stop(&self, core: &Core) -> Option<Account> {
        let (account, run, started) = self.0.take()?;
        run.charge(core);
        core.running().set_on_share(false);
        if let Some(priority) = account.share {
            core.tasks().table().selector.spend_share(priority, core.now() - started);
        }
        Some(account)
    }

    /// Ends a stretch in which no task ran.
    pub fn discard(&self, core: &Core) {
        if let Some((_, run, _)) = self.0.take() {
            run.discard(core);
            core.running().set_on_share(false);
        }
    }

    /// Interrupts the current stretch to charge `f` to `account`. Within `f`, the time slice counts
    /// from `slice_start`.
    pub fn nest(&self, core: &Core, account: Account, slice_start: Instant, f: &mut dyn FnMut()) {
        struct Resume<'a>(&'a Accounting, &'a Core, Account, Instant);

        impl Drop for Resume<'_> {
            fn drop(&mut self) {
                let Resume(accounting, core, outer, slice_start) = *self;
                accounting.stop(core);
                accounting.start(core, outer);
                core.set_now(slice_start);
            }
        }

        let outer_slice_start = core.now();
        let Some(outer) = self.stop(core) else { return f() };
        self.start(core, Account { share: account.share.or(outer.share), ..account });
        core.set_now(slice_start);
        let _resume = Resume(self, core, outer, outer_slice_start);
        f();
    }
}
