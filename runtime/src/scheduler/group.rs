//! Groups of tasks that belong to the task that made them.

use std::cell::{Cell, RefCell};
use std::collections::VecDeque;
use std::fmt;
use std::future::poll_fn;
use std::panic::Location;
use std::pin::Pin;
use std::rc::{Rc, Weak};
use std::task::{Context, Poll, Waker, ready};

use futures_core::Stream;
use slab::Slab;

use super::scoped;
use super::scoped::Inheriting;
use crate::core::context;
use crate::core::errors::JoinError;
use crate::sched::{Link, Placement, Scope, coop, current};
use crate::task::{JoinHandle, LoopId, TaskId};

/// Tasks that inherit from whoever made the group, and do not outlive it.
///
/// Children get the maker's priority, queue and abort signal, and follow when its priority changes
/// or it [inherits](crate::sync) one. Dropping the group aborts them, so aborting the maker does too.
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
    parent: Option<TaskId>,
    /// The parent's scope as it was last seen, for children that are spawned after it has ended.
    scope: RefCell<Scope>,
    children: RefCell<Slab<JoinHandle<T>>>,
    ended: Rc<Ended>,
}

/// The children whose results have yet to be read, in the order they ended.
#[derive(Default)]
struct Ended {
    keys: RefCell<VecDeque<usize>>,
    reader: Cell<Option<Waker>>,
}

/// This is attached to a child, and so dropped when the child ends.
struct EndNotice {
    ended: Weak<Ended>,
    key: usize,
}

impl Drop for EndNotice {
    fn drop(&mut self) {
        if let Some(ended) = self.ended.upgrade() {
            ended.keys.borrow_mut().push_back(self.key);
            if let Some(reader) = ended.reader.take() {
                reader.wake();
            }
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
            parent: current::task(core),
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
        self.spawn_new(Inheriting::new("TaskGroup::spawn", future));
    }

    #[track_caller]
    fn spawn_new(&self, future: Inheriting<T>) {
        let location = Location::caller();
        context::with("TaskGroup::spawn", |core| {
            assert!(
                self.owner == core.id(),
                "frameloop: a `TaskGroup` was used in a loop other than the one that made it"
            );
            let tasks = core.tasks();
            let parent = self.parent.filter(|&parent| tasks.priority(parent).is_some());
            if let Some(parent) = parent {
                self.scope.replace(tasks.scope(parent));
            }
            let (scope, link) =
                (self.scope.borrow().clone(), parent.map_or(Link::None, Link::Child));
            let (handle, child) =
                scoped::spawn(core, future, Placement { link, ..scope.into() }, location);
            let key = self.children.borrow_mut().insert(handle);
            tasks.attach(child, EndNotice { ended: Rc::downgrade(&self.ended), key });
            if parent.is_some_and(|parent| !tasks.children_keep_alive(tasks.owner(parent))) {
                tasks.set_keep_alive_with_groups(child, false);
            }
        });
    }

    /// Aborts every child, and waits until they have all been dropped. Their results are discarded.
    /// They stay aborted even if the future is dropped.
    pub fn shutdown(&mut self) -> impl Future<Output = ()> + Unpin {
        self.abort_all();
        poll_fn(move |cx| {
            while ready!(Pin::new(&mut *self).poll_next(cx)).is_some() {}
            Poll::Ready(())
        })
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
        for (_, child) in self.children.borrow().iter() {
            child.abort();
        }
    }
}

impl<T: 'static> Stream for TaskGroup<T> {
    type Item = Result<T, JoinError>;

    fn poll_next(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Option<Self::Item>> {
        // Waiting is free, or else a task could not wait on many groups.
        if self.is_empty() || !self.ended.keys.borrow().is_empty() {
            ready!(coop::poll_ready(cx, || ()));
        }
        let key = self.ended.keys.borrow_mut().pop_front();
        let Some(key) = key else {
            if self.is_empty() {
                // Dropping the empty containers frees the memory that a burst took.
                drop((self.children.take(), self.ended.keys.take()));
                return Poll::Ready(None);
            }
            self.ended.reader.set(Some(cx.waker().clone()));
            return Poll::Pending;
        };
        let mut child = self.children.borrow_mut().remove(key);
        Poll::Ready(Some(context::try_with(|core| child.take_result(core))))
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
