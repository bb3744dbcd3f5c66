//! Tasks that belong to whoever made their group.

use std::cell::{Cell, RefCell};
use std::collections::VecDeque;
use std::fmt;
use std::panic::Location;
use std::pin::Pin;
use std::rc::{Rc, Weak};
use std::task::{Context, Poll, Waker, ready};

use futures_core::Stream;
use slab::Slab;

use super::scoped;
use crate::core::errors::JoinError;
use crate::core::scheduling::{Scope, current, shifts};
use crate::core::tasks::body::Body;
use crate::core::tasks::{JoinHandle, LoopId, TaskId, Tie, spawn};
use crate::core::{Core, context};

/// Tasks that inherit from whoever made the group, and do not outlive it.
///
/// Children get the maker's priority, queue and abort signal, and follow when its priority changes
/// or it [borrows](crate::sync) one. Dropping the group aborts them, so aborting the maker does too.
///
/// As a `Stream` it gives each child's result as it ends, and `None` whenever no child is left.
/// Reading is cancel safe. A result is kept until it is read.
///
/// ```
/// use frameloop::TaskGroup;
/// use futures_lite::StreamExt;
///
/// let total = frameloop::block_on(async {
///     let group = TaskGroup::new();
///     for n in 1..=3 {
///         group.spawn(async move { n * n });
///     }
///     group.fold(0, |total, square| total + square.unwrap()).await
/// });
/// assert_eq!(total, 14);
/// ```
#[doc(alias = "JoinSet", alias = "nursery")]
pub struct TaskGroup<T> {
    owner: LoopId,
    maker: Weak<Maker>,
    /// The maker's, as last seen.
    scope: RefCell<Scope>,
    children: RefCell<Slab<JoinHandle<T>>>,
    ended: Rc<Ended>,
}

/// Attached to a task that has made a group, and so dropped when that task ends.
struct Maker(TaskId);

/// The children whose results have yet to be read, in the order they ended.
#[derive(Default)]
struct Ended {
    keys: RefCell<VecDeque<usize>>,
    reader: Cell<Option<Waker>>,
}

/// Attached to a child.
struct Announcement {
    ended: Weak<Ended>,
    key: usize,
}

impl Drop for Announcement {
    fn drop(&mut self) {
        if let Some(ended) = self.ended.upgrade() {
            ended.keys.borrow_mut().push_back(self.key);
            ended.reader.take().into_iter().for_each(Waker::wake);
        }
    }
}

impl<T: 'static> TaskGroup<T> {
    /// An empty group, which belongs to the running code.
    ///
    /// # Panics
    ///
    /// Outside a loop.
    #[track_caller]
    #[expect(clippy::new_without_default, reason = "it needs a loop, and takes from its caller")]
    pub fn new() -> Self {
        context::with("TaskGroup::new", |core| TaskGroup {
            owner: core.id(),
            maker: maker(core).as_ref().map(Rc::downgrade).unwrap_or_default(),
            scope: RefCell::new(current::scope(core)),
            children: RefCell::default(),
            ended: Rc::default(),
        })
    }

    /// Runs `future` as a child, starting in a later task. It need not be `Send`.
    ///
    /// # Panics
    ///
    /// Outside the loop that the group was made in.
    #[track_caller]
    pub fn spawn(&self, future: impl Future<Output = T> + 'static) {
        self.spawn_body(spawn::body_of("TaskGroup::spawn", future));
    }

    #[track_caller]
    fn spawn_body(&self, body: Body) {
        let location = Location::caller();
        context::with("TaskGroup::spawn", |core| {
            assert!(
                self.owner == core.id(),
                "frameloop: a `TaskGroup` was used in a loop other than the one that made it"
            );
            let (tasks, maker) = (core.tasks(), self.maker.upgrade().map(|maker| maker.0));
            let maker = maker.filter(|&maker| tasks.priority(maker).is_some());
            maker.map(|maker| self.scope.replace(tasks.scope(maker)));
            let scope = self.scope.borrow().clone();
            let (handle, child) = scoped::spawn(core, body, scope.into(), location);
            let key = self.children.borrow_mut().insert(handle);
            tasks.attach(child, Announcement { ended: Rc::downgrade(&self.ended), key });
            tasks.tie(child, Tie::Follows, maker);
            tasks.set_keep_alive(
                child,
                maker.is_none_or(|maker| tasks.keeps_alive(tasks.principal(maker))),
            );
            shifts::announce(core);
        });
    }

    /// Aborts every child, and waits until they have all been dropped. Their results are discarded.
    pub fn shutdown(&mut self) -> GroupShutdown<'_, T> {
        self.abort_all();
        GroupShutdown(self)
    }
}

impl<T> TaskGroup<T> {
    /// How many children are running, or have a result that has yet to be read.
    pub fn len(&self) -> usize {
        self.children.borrow().len()
    }

    /// Whether the stream would give `None`.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// [Aborts](JoinHandle::abort) every child. The stream still gives a result for each.
    pub fn abort_all(&self) {
        self.children.borrow().iter().for_each(|(_, child)| child.abort());
    }
}

/// The running task, unless the running code has a scope of its own, as a microtask has.
fn maker(core: &Core) -> Option<Rc<Maker>> {
    let task = core.running().task().filter(|_| !core.running().has_scope())?;
    core.tasks().attachment(task).or_else(|| {
        core.tasks().attach(task, Rc::new(Maker(task)));
        core.tasks().attachment(task)
    })
}

impl<T: 'static> Stream for TaskGroup<T> {
    type Item = Result<T, JoinError>;

    fn poll_next(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Option<Self::Item>> {
        let key = self.ended.keys.borrow_mut().pop_front();
        let Some(key) = key else {
            if self.is_empty() {
                // Gives back the room of a burst.
                drop((self.children.take(), self.ended.keys.take()));
                return Poll::Ready(None);
            }
            self.ended.reader.set(Some(cx.waker().clone()));
            return Poll::Pending;
        };
        let mut child = self.children.borrow_mut().remove(key);
        Pin::new(&mut child).poll(cx).map(Some)
    }

    fn size_hint(&self) -> (usize, Option<usize>) {
        (self.len(), None)
    }
}

impl<T> Drop for TaskGroup<T> {
    fn drop(&mut self) {
        self.abort_all();
    }
}

impl<T> fmt::Debug for TaskGroup<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("TaskGroup").field("len", &self.len()).finish()
    }
}

/// The future of [`TaskGroup::shutdown`]. If it is dropped, the children stay aborted.
#[must_use = "the children are aborted already, but only awaiting this waits for them"]
pub struct GroupShutdown<'a, T>(&'a mut TaskGroup<T>);

impl<T: 'static> Future for GroupShutdown<'_, T> {
    type Output = ();

    fn poll(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<()> {
        while ready!(Pin::new(&mut *self.0).poll_next(cx)).is_some() {}
        Poll::Ready(())
    }
}

impl<T> fmt::Debug for GroupShutdown<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("GroupShutdown").field(&self.0).finish()
    }
}
