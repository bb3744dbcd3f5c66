//! Random tasks take locks in any order, deadlock, give up, and are aborted, paused and moved.
//! Whenever one runs, its priority must be what the rule for loans gives when worked out afresh.

use std::cell::RefCell;
use std::collections::BTreeSet;
use std::rc::Rc;
use std::sync::Arc;

use frameloop::scheduler::{TaskBuilder, TaskQueue, current_priority};
use frameloop::sync::{OwnedSemaphorePermit, Semaphore};
use frameloop::time::{sleep, timeout};
use frameloop::{Priority, yield_now};
use frameloop_tests::support::{PRIORITIES, ms, on_drop, strict_builder};
use proptest::collection::vec;
use proptest::prelude::*;

const PERMITS: [usize; 4] = [1, 1, 1, 2];
const TASKS: usize = 7;
const QUEUES: usize = 2;

#[derive(Clone, Copy, Debug)]
pub enum Action {
    /// Gives up after this many milliseconds.
    Acquire(usize, u64),
    Release,
    Sleep(u64),
    Yield,
}

#[derive(Clone, Copy, Debug)]
pub enum Home {
    Fixed(Priority),
    Queue(usize),
}

#[derive(Clone, Copy, Debug)]
pub enum Change {
    Turn,
    Abort(usize),
    SetPriority(usize, Priority),
    SetQueuePriority(usize, Priority),
    SetPaused(usize, bool),
}

pub type Program = (Vec<(Home, Vec<Action>)>, Vec<Change>);

pub fn programs() -> impl Strategy<Value = Program> {
    let priority = || prop::sample::select(&PRIORITIES[..]);
    let action = prop_oneof![
        4 => (0..PERMITS.len(), 1..40_u64).prop_map(|(lock, patience)| Action::Acquire(lock, patience)),
        1 => Just(Action::Release),
        3 => (1..6_u64).prop_map(Action::Sleep),
        1 => Just(Action::Yield),
    ];
    let home = prop_oneof![priority().prop_map(Home::Fixed), (0..QUEUES).prop_map(Home::Queue)];
    let change = prop_oneof![
        40 => Just(Change::Turn),
        1 => (0..TASKS).prop_map(Change::Abort),
        3 => (0..TASKS, priority()).prop_map(|(task, to)| Change::SetPriority(task, to)),
        3 => (0..QUEUES, priority()).prop_map(|(queue, to)| Change::SetQueuePriority(queue, to)),
        2 => (0..QUEUES, prop::bool::weighted(0.4)).prop_map(|(queue, is)| Change::SetPaused(queue, is)),
    ];
    (vec((home, vec(action, 0..14)), TASKS), vec(change, 0..200))
}

#[derive(Default)]
struct Model {
    homes: Vec<Home>,
    /// Each queue's priority, and whether it is paused.
    queues: [(Priority, bool); QUEUES],
    free: [usize; PERMITS.len()],
    /// Locks with their tasks. Waiters are oldest first.
    holders: Vec<(usize, usize)>,
    waiters: Vec<(usize, usize)>,
    aborted: BTreeSet<usize>,
    differences: Vec<String>,
}

fn rank(priority: Priority) -> usize {
    PRIORITIES.iter().position(|&other| other == priority).unwrap()
}

impl Model {
    /// The least urgent priorities that satisfy the rule, so that no cycle supports itself.
    fn ranks(&self) -> Vec<usize> {
        let own = |home: &Home| match *home {
            Home::Fixed(priority) => (priority, false),
            Home::Queue(queue) => self.queues[queue],
        };
        let mut ranks: Vec<_> = self.homes.iter().map(|home| rank(own(home).0)).collect();
        for _ in 0..TASKS {
            for &(lock, holder) in
                self.holders.iter().filter(|(_, task)| !own(&self.homes[*task]).1)
            {
                let waiters = self.waiters.iter().filter(|waiter| waiter.0 == lock);
                ranks[holder] =
                    waiters.map(|waiter| ranks[waiter.1]).fold(ranks[holder], usize::min);
            }
        }
        ranks
    }

    fn ask(&mut self, lock: usize, task: usize) {
        self.waiters.push((lock, task));
        self.grant(lock);
    }

    fn grant(&mut self, lock: usize) {
        let ranks = self.ranks();
        let line = self.waiters.iter().enumerate().filter(|(_, waiter)| waiter.0 == lock);
        let first = line.min_by_key(|(_, waiter)| ranks[waiter.1]).map(|(place, _)| place);
        if let Some(place) = first.filter(|_| self.free[lock] > 0) {
            self.free[lock] -= 1;
            self.holders.push(self.waiters.remove(place));
        }
    }

    fn release(&mut self, lock: usize, task: usize) {
        let place = self.holders.iter().position(|&holder| holder == (lock, task));
        self.holders.remove(place.expect("the model gave the permit to the same task"));
        self.free[lock] += 1;
        self.grant(lock);
    }

    /// It may have been granted the permit meanwhile.
    fn give_up(&mut self, lock: usize, task: usize) {
        match self.waiters.iter().position(|&waiter| waiter == (lock, task)) {
            Some(place) => drop(self.waiters.remove(place)),
            None => self.release(lock, task),
        }
    }

    fn check(&mut self, task: usize) {
        let (expected, actual) = (PRIORITIES[self.ranks()[task]], current_priority());
        if expected != actual {
            self.differences.push(format!("task {task} ran at {actual:?}, not {expected:?}"));
        }
    }
}

async fn act(
    task: usize,
    actions: Vec<Action>,
    locks: [Arc<Semaphore>; 4],
    model: &RefCell<Model>,
) {
    let mut held: Vec<(OwnedSemaphorePermit, _)> = Vec::new();
    for action in actions {
        match action {
            Action::Acquire(lock, patience) => {
                model.borrow_mut().ask(lock, task);
                let leave = on_drop(move || model.borrow_mut().give_up(lock, task));
                if let Ok(permit) = timeout(ms(patience), locks[lock].clone().acquire_owned()).await
                {
                    std::mem::forget(leave);
                    held.push((permit, on_drop(move || model.borrow_mut().release(lock, task))));
                }
            }
            Action::Release => drop(held.pop()),
            Action::Sleep(time) => sleep(ms(time)).await,
            Action::Yield => yield_now().await,
        }
        model.borrow_mut().check(task);
    }
}

/// Returns how the loop differed from the model.
pub fn differences((tasks, changes): Program) -> Vec<String> {
    let event_loop = strict_builder().starvation_limit(None).build().unwrap();
    let homes = tasks.iter().map(|(home, _)| *home).collect();
    let model = Rc::new(RefCell::new(Model { homes, free: PERMITS, ..Model::default() }));
    let locks = PERMITS.map(|permits| Arc::new(Semaphore::new(permits)));
    let queues =
        [(); QUEUES].map(|()| event_loop.enter(|| TaskQueue::new("queue", Priority::default())));
    let mut pauses = [const { None }; QUEUES];
    let spawn = |(task, (home, actions))| {
        let (locks, model) = (locks.clone(), model.clone());
        let builder = match home {
            Home::Fixed(priority) => TaskBuilder::new().priority(priority),
            Home::Queue(queue) => TaskBuilder::new().queue(&queues[queue]),
        };
        builder.spawn(async move { act(task, actions, locks, &model).await })
    };
    let handles: Vec<_> = event_loop.enter(|| tasks.into_iter().enumerate().map(spawn).collect());
    for change in changes {
        match change {
            Change::Turn => drop(event_loop.turn(ms(2))),
            Change::Abort(task) => {
                model.borrow_mut().aborted.insert(task);
                handles[task].abort();
            }
            Change::SetPriority(task, _) if model.borrow().aborted.contains(&task) => {}
            Change::SetPriority(task, to) => {
                model.borrow_mut().homes[task] = Home::Fixed(to);
                handles[task].set_priority(to);
            }
            Change::SetQueuePriority(queue, to) => {
                model.borrow_mut().queues[queue].0 = to;
                queues[queue].set_priority(to);
            }
            Change::SetPaused(queue, is_paused) => {
                model.borrow_mut().queues[queue].1 = is_paused;
                pauses[queue] = is_paused.then(|| queues[queue].pause());
            }
        }
    }
    model.borrow_mut().queues.iter_mut().for_each(|queue| queue.1 = false);
    drop(pauses);
    event_loop.run();
    assert_eq!(locks.map(|lock| lock.available_permits()), PERMITS);
    model.take().differences
}
