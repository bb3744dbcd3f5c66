//! Making a loop's end wait for what its workers have started, since the process may exit next.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock, Weak};
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use crate::blocking::{AwaitedJobs, JobKind};
use crate::core::shutdown::{self, Awaited};
use crate::core::{Core, Local};
use crate::fs;
use crate::remote::{self, send};
use crate::task::LoopId;
use crate::util::prune::prune_if_full;

/// How long a loop's end waits for a busy child to pass on its errors. Its task may never return.
const WAIT_FOR_ERRORS: Duration = Duration::from_millis(250);

/// What a loop knows of a thread that it started. The thread owns this until it ends.
#[derive(Default)]
pub struct Child {
    /// The thread's loop and that loop's own children, once it has been built.
    running: OnceLock<(LoopId, Children)>,
    is_detached: AtomicBool,
}

impl Child {
    pub fn of(parent: &Core) -> Arc<Child> {
        let (child, children) = (Arc::default(), parent.local::<Children>());
        let mut children = children.0.lock();
        prune_if_full(&mut children, |child| child.strong_count() == 0);
        children.push(Arc::downgrade(&child));
        child
    }

    pub fn set_loop(&self, core: &Core) {
        self.running.get_or_init(|| (core.id(), Children::clone(&core.local())));
    }

    pub fn detach(&self) {
        self.is_detached.store(true, Ordering::Relaxed);
    }
}

/// The threads that one loop has started.
#[derive(Clone, Default)]
struct Children(Arc<Mutex<Vec<Weak<Child>>>>);

impl Children {
    fn begin_waits(&self) -> Vec<ChildWait> {
        let children = self.0.lock().clone();
        children.into_iter().filter_map(ChildWait::begin).collect()
    }
}

impl Local for Children {
    fn new(_: &Core) -> Self {
        Children::default()
    }

    fn release(&self, core: &Core) {
        let (children, mut waits) = (self.clone(), None);
        // The waits begin at the first check, when every `Worker` that the loop held is detached.
        shutdown::wait_for(core, move || {
            awaited_of(waits.get_or_insert_with(|| children.begin_waits()))
        });
    }
}

fn awaited_of(waits: &mut [ChildWait]) -> Option<Awaited> {
    waits.iter_mut().filter_map(ChildWait::awaited).max()
}

/// Waits for one child's jobs and its own children, and then for it to pass on their errors.
struct ChildWait {
    child: Weak<Child>,
    id: LoopId,
    is_detached: bool,
    jobs: AwaitedJobs,
    children: Vec<ChildWait>,
    asked_at: Option<Instant>,
    has_replied: Arc<AtomicBool>,
}

impl ChildWait {
    fn begin(child: Weak<Child>) -> Option<ChildWait> {
        let alive = child.upgrade()?;
        let &(id, ref children) = alive.running.get()?;
        let is_detached = alive.is_detached.load(Ordering::Relaxed);
        // Whoever holds the worker may still want its results, so then only its writes are due.
        let jobs = AwaitedJobs::abort(id, |kind| is_detached || kind == JobKind::Write);
        if !jobs.are_all_writes() {
            // A job may be reading from one of the child's tasks, so those must be dropped too.
            command(id, Core::request_quit);
        }
        let (children, has_replied) = (children.begin_waits(), Arc::default());
        Some(ChildWait { child, id, is_detached, jobs, children, asked_at: None, has_replied })
    }

    fn awaited(&mut self) -> Option<Awaited> {
        // A child that has ended has done its own waiting, within its own limit.
        self.child.upgrade()?;
        if let Some(awaited) = self.jobs.awaited().max(awaited_of(&mut self.children)) {
            return Some(awaited);
        }
        // A loop takes commands in order, so it has passed on its errors once it replies.
        let asked_at = self.asked_at.get_or_insert_with(|| {
            if self.is_detached {
                fs::report_failures(self.id);
            }
            let reply = self.has_replied.clone();
            command(self.id, move |_| reply.store(true, Ordering::Release));
            Instant::now()
        });
        let has_replied = self.has_replied.load(Ordering::Acquire);
        (!has_replied && asked_at.elapsed() < WAIT_FOR_ERRORS).then_some(Awaited::Job)
    }
}

fn command(id: LoopId, f: impl FnOnce(&Core) + Send + 'static) {
    if let Some(remote) = remote::find(id) {
        send::command(&remote, f);
    }
}
