//! Random tasks take locks in any order, deadlock, give up, make groups and wrappers, and are
//! aborted, paused and moved, also from other threads. Whenever one runs, its queue must not be
//! paused, and its priority must be what the rules of the scheduling tree give when worked out afresh.

use std::cell::RefCell;
use std::future::poll_fn;
use std::pin::Pin;
use std::rc::Rc;
use std::sync::Arc;

use frameloop::scheduler::{TaskBuilder, TaskQueue, current_priority, with_priority};
use frameloop::sync::Semaphore;
use frameloop::time::{sleep, timeout};
use frameloop::{JoinHandle, Priority, TaskGroup, yield_now};
use frameloop_tests::support::{PRIORITIES, ms, on_drop, strict_builder};
use proptest::collection::vec;
use proptest::prelude::*;

const PERMITS: [usize; 4] = [1, 1, 1, 2];
const TASKS: usize = 7;
const QUEUES: usize = 2;

#[derive(Clone, Debug)]
pub enum Action {
    /// The task gives up after this many milliseconds.
    Acquire(usize, u64),
    Release,
    Sleep(u64),
    Yield,
    Wrap(Priority, Vec<Action>),
    /// The child is aborted when the task or wrapper that spawned it ends.
    SpawnChild(Vec<Action>),
}

#[derive(Clone, Copy, Debug)]
pub enum Home {
    Fixed(Priority),
    Queue(usize),
}

#[derive(Clone, Copy, Debug)]
pub enum Caller {
    OwnThread,
    OtherThread,
}

#[derive(Clone, Copy, Debug)]
pub enum Change {
    Turn,
    Abort(usize, Caller),
    SetPriority(usize, Priority, Caller),
    SetQueuePriority(usize, Priority),
    SetPaused(usize, bool),
}

pub type Program = (Vec<(Home, Vec<Action>)>, Vec<Change>);

fn priority() -> impl Strategy<Value = Priority> {
    prop::sample::select(&PRIORITIES[..])
}

fn action(depth: u32) -> BoxedStrategy<Action> {
    let plain = prop_oneof![
        4 => (0..PERMITS.len(), 1..40_u64).prop_map(|(lock, patience)| Action::Acquire(lock, patience)),
        1 => Just(Action::Release),
        3 => (1..6_u64).prop_map(Action::Sleep),
        1 => Just(Action::Yield),
    ];
    if depth == 0 {
        return plain.boxed();
    }
    let body = vec(action(depth - 1), 0..6);
    prop_oneof![
        8 => plain,
        1 => (priority(), body.clone()).prop_map(|(at, body)| Action::Wrap(at, body)),
        1 => body.prop_map(Action::SpawnChild),
    ]
    .boxed()
}

pub fn programs() -> impl Strategy<Value = Program> {
    let home = prop_oneof![priority().prop_map(Home::Fixed), (0..QUEUES).prop_map(Home::Queue)];
    let caller = || prop_oneof![Just(Caller::OwnThread), Just(Caller::OtherThread)];
    let change = prop_oneof![
        40 => Just(Change::Turn),
        1 => (0..TASKS, caller()).prop_map(|(task, by)| Change::Abort(task, by)),
        3 => (0..TASKS, priority(), caller()).prop_map(|(task, to, by)| Change::SetPriority(task, to, by)),
        3 => (0..QUEUES, priority()).prop_map(|(queue, to)| Change::SetQueuePriority(queue, to)),
        2 => (0..QUEUES, prop::bool::weighted(0.4)).prop_map(|(queue, is)| Change::SetPaused(queue, is)),
    ];
    (vec((home, vec(action(3), 0..14)), TASKS), vec(change, 0..300))
}

/// A task, a wrapper or a group's child.
#[derive(Clone, Copy, Default)]
struct Node {
    parent: Option<usize>,
    priority: Option<Priority>,
    queue: Option<usize>,
    is_aborted: bool,
}

#[derive(Clone, Copy, PartialEq)]
enum Stage {
    InLine,
    Offered,
    Lapsed,
    Held,
}

/// One node's interest in one permit.
struct Request {
    number: usize,
    lock: usize,
    node: usize,
    stage: Stage,
}

#[derive(Default)]
struct Model {
    nodes: Vec<Node>,
    /// Each queue's priority, and whether it is paused.
    queues: [(Priority, bool); QUEUES],
    /// The oldest request comes first.
    requests: Vec<Request>,
    requests_made: usize,
    differences: Vec<String>,
}

fn rank(priority: Priority) -> usize {
    PRIORITIES.iter().position(|&other| other == priority).unwrap()
}

impl Model {
    fn add_node(&mut self, parent: usize, priority: Option<Priority>) -> usize {
        let queue = self.nodes[parent].queue;
        self.nodes.push(Node { parent: Some(parent), priority, queue, is_aborted: false });
        self.nodes.len() - 1
    }

    fn abort_children(&mut self, parent: usize) {
        for node in self.nodes.iter_mut().filter(|node| node.parent == Some(parent)) {
            node.is_aborted = true;
        }
    }

    fn end_node(&mut self, parent: usize) {
        let priority = self.nearest_priority(parent);
        for node in self.nodes.iter_mut().filter(|node| node.parent == Some(parent)) {
            (node.parent, node.priority) = (None, node.priority.or(priority));
        }
    }

    fn ancestors(&self, node: usize) -> impl Iterator<Item = usize> {
        std::iter::successors(Some(node), |&node| self.nodes[node].parent)
    }

    fn nearest_priority(&self, node: usize) -> Option<Priority> {
        self.ancestors(node).find_map(|node| self.nodes[node].priority)
    }

    fn is_paused(&self, node: usize) -> bool {
        self.nodes[node].queue.is_some_and(|queue| self.queues[queue].1)
    }

    fn at(&self, lock: usize, stages: &[Stage]) -> impl Iterator<Item = &Request> {
        self.requests.iter().filter(move |it| it.lock == lock && stages.contains(&it.stage))
    }

    /// The least urgent priorities that satisfy the rules, so that no cycle supports itself.
    fn ranks(&self) -> Vec<usize> {
        let of_queue = |node: usize| self.queues[self.nodes[node].queue.unwrap()].0;
        let base = |node| rank(self.nearest_priority(node).unwrap_or_else(|| of_queue(node)));
        let mut ranks: Vec<_> = (0..self.nodes.len()).map(base).collect();
        loop {
            let before = ranks.clone();
            for lock in 0..PERMITS.len() {
                let boost = self.at(lock, &[Stage::InLine]).map(|it| ranks[it.node]).min();
                for holder in self.at(lock, &[Stage::Offered, Stage::Held]) {
                    for (node, rank) in ranks.iter_mut().enumerate() {
                        if self.ancestors(node).any(|above| above == holder.node) {
                            *rank = boost.unwrap_or(*rank).min(*rank);
                        }
                    }
                }
            }
            if ranks == before {
                return ranks;
            }
        }
    }

    fn has_free_permit(&self, lock: usize) -> bool {
        self.at(lock, &[Stage::Offered, Stage::Held]).count() < PERMITS[lock]
    }

    fn request(&mut self, number: usize) -> &mut Request {
        self.requests.iter_mut().find(|request| request.number == number).unwrap()
    }

    fn ask(&mut self, lock: usize, node: usize) -> usize {
        self.requests_made += 1;
        self.requests.push(Request {
            number: self.requests_made,
            lock,
            node,
            stage: Stage::Lapsed,
        });
        self.requests_made
    }

    /// Returns whether the poll gets the permit.
    fn poll(&mut self, number: usize) -> bool {
        let Request { lock, stage, .. } = *self.request(number);
        let is_held =
            stage == Stage::Offered || stage == Stage::Lapsed && self.has_free_permit(lock);
        self.request(number).stage = if is_held { Stage::Held } else { Stage::InLine };
        is_held
    }

    fn leave(&mut self, number: usize) {
        self.pass_on(number);
        self.requests.retain(|request| request.number != number);
    }

    /// Offers the request's permit, if it has one, to the waiter that is most urgent at this moment.
    fn pass_on(&mut self, number: usize) {
        let (ranks, lock) = (self.ranks(), self.request(number).lock);
        self.request(number).stage = Stage::Lapsed;
        let first = self.at(lock, &[Stage::InLine]).min_by_key(|it| ranks[it.node]);
        if let Some(&Request { number, node, .. }) = first.filter(|_| self.has_free_permit(lock)) {
            self.request(number).stage = Stage::Offered;
            if self.is_paused(node) || self.nodes[node].is_aborted {
                self.pass_on(number);
            }
        }
    }

    fn set_paused(&mut self, queue: usize, is_paused: bool) {
        self.queues[queue].1 = is_paused;
        while let Some(place) = self
            .requests
            .iter()
            .position(|it| it.stage == Stage::Offered && self.is_paused(it.node))
        {
            self.pass_on(self.requests[place].number);
        }
    }

    fn check(&mut self, node: usize) {
        let (expected, actual) = (PRIORITIES[self.ranks()[node]], current_priority());
        if expected != actual {
            self.differences.push(format!("node {node} ran at {actual:?}, not {expected:?}"));
        }
        if self.is_paused(node) {
            self.differences.push(format!("node {node} ran while its queue was paused"));
        }
    }
}

struct World {
    locks: [Arc<Semaphore>; PERMITS.len()],
    model: RefCell<Model>,
}

fn act(world: Rc<World>, node: usize, actions: Vec<Action>) -> Pin<Box<dyn Future<Output = ()>>> {
    Box::pin(async move {
        let model = &world.model;
        let _end = on_drop(|| model.borrow_mut().end_node(node));
        let mut held = Vec::new();
        let group = (TaskGroup::new(), on_drop(|| model.borrow_mut().abort_children(node)));
        for action in actions {
            match action {
                Action::Acquire(lock, patience) => {
                    let number = model.borrow_mut().ask(lock, node);
                    let leave = on_drop(move || model.borrow_mut().leave(number));
                    let mut acquire = world.locks[lock].clone().acquire_owned();
                    let checked = poll_fn(move |cx| {
                        let polled = Pin::new(&mut acquire).poll(cx);
                        if model.borrow_mut().poll(number) != polled.is_ready() {
                            let difference = format!("node {node} got {polled:?} of lock {lock}");
                            model.borrow_mut().differences.push(difference);
                        }
                        polled
                    });
                    if let Ok(permit) = timeout(ms(patience), checked).await {
                        held.push((permit, leave));
                    }
                }
                Action::Release => drop(held.pop()),
                Action::Sleep(time) => sleep(ms(time)).await,
                Action::Yield => yield_now().await,
                Action::Wrap(priority, actions) => {
                    let part = model.borrow_mut().add_node(node, Some(priority));
                    with_priority(priority, act(world.clone(), part, actions)).await;
                }
                Action::SpawnChild(actions) => {
                    let child = model.borrow_mut().add_node(node, None);
                    group.0.spawn(act(world.clone(), child, actions));
                }
            }
            model.borrow_mut().check(node);
        }
        while held.pop().is_some() {}
    })
}

/// Returns how the loop differed from the model.
pub fn differences((tasks, changes): Program, seed: Option<u64>) -> Vec<String> {
    let builder = seed.into_iter().fold(strict_builder(), frameloop::Builder::seed);
    let event_loop = builder.starvation_limit(None).build().unwrap();
    let locks = PERMITS.map(|permits| Arc::new(Semaphore::new(permits)));
    let world = Rc::new(World { locks, model: RefCell::default() });
    let model = &world.model;
    let queues =
        [(); QUEUES].map(|()| event_loop.enter(|| TaskQueue::new("queue", Priority::default())));
    let mut pauses = [const { None }; QUEUES];
    let spawn = |(task, (home, actions))| {
        let (builder, priority, queue) = match home {
            Home::Fixed(at) => (TaskBuilder::new().priority(at), Some(at), None),
            Home::Queue(queue) => (TaskBuilder::new().queue(&queues[queue]), None, Some(queue)),
        };
        model.borrow_mut().nodes.push(Node { priority, queue, ..Node::default() });
        builder.spawn(act(world.clone(), task, actions))
    };
    let handles: Vec<_> = event_loop.enter(|| tasks.into_iter().enumerate().map(spawn).collect());
    let call = |task: usize, caller, f: &(dyn Fn(&JoinHandle<()>) + Sync)| match caller {
        Caller::OwnThread => f(&handles[task]),
        Caller::OtherThread => {
            std::thread::scope(|scope| _ = scope.spawn(|| f(&handles[task])));
            // A turn begins by taking the change in.
            event_loop.turn(ms(0));
        }
    };
    for change in changes {
        match change {
            Change::Turn => drop(event_loop.turn(ms(2))),
            Change::Abort(task, caller) => {
                model.borrow_mut().nodes[task].is_aborted = true;
                call(task, caller, &JoinHandle::abort);
            }
            Change::SetPriority(task, to, caller) => {
                if !model.borrow().nodes[task].is_aborted {
                    model.borrow_mut().nodes[task].priority = Some(to);
                }
                call(task, caller, &|handle| handle.set_priority(to));
            }
            Change::SetQueuePriority(queue, to) => {
                model.borrow_mut().queues[queue].0 = to;
                queues[queue].set_priority(to);
            }
            Change::SetPaused(queue, is_paused) => {
                model.borrow_mut().set_paused(queue, is_paused);
                pauses[queue] = is_paused.then(|| queues[queue].pause());
            }
        }
    }
    for queue in 0..QUEUES {
        model.borrow_mut().set_paused(queue, false);
    }
    drop(pauses);
    event_loop.run();
    assert_eq!(world.locks.each_ref().map(|lock| lock.available_permits()), PERMITS);
    model.take().differences
}
