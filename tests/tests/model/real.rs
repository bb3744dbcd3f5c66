//! Runs a program on the real loop.

use std::cell::RefCell;
use std::future::poll_fn;
use std::rc::Rc;
use std::task::{Poll, Waker};
use std::time::Duration;

use frameloop::CallbackHandle;
use frameloop::event::{Bubbles, Event, EventTarget};
use frameloop::frame::{Visibility, request_animation_frame, set_visibility};
use frameloop::idle::request_idle_callback_with_timeout;
use frameloop::promise::{Promise, Resolver};
use frameloop::scheduler::{AbortController, PauseGuard, TaskBuilder, TaskQueue};
use frameloop::time::{Instant, advance, set_timeout};
use frameloop::{EventLoop, JoinHandle, Priority, TurnStatus};
use frameloop_tests::support::ms;

use crate::program::{Body, FRAME_INTERVAL, Op, QUEUES, Seen, Step, Wait, promise_target, target};

enum Made {
    Closure,
    Timer(CallbackHandle),
    Frame(CallbackHandle),
    Future(JoinHandle<()>, Option<Waker>),
    Function(Option<Waker>),
    Idle(CallbackHandle),
}

type Resolvable = (Promise<(), ()>, Resolver<(), ()>);

/// An event that says what its listener is to do.
struct Input(Box<dyn Fn()>);

/// Each pending closure and future holds one reference to this, so the count tells of their drops.
struct World {
    start: Instant,
    seen: Rc<RefCell<Vec<Seen>>>,
    made: RefCell<Vec<Made>>,
    queues: [(TaskQueue, RefCell<Option<PauseGuard>>); QUEUES],
    promises: RefCell<Vec<Resolvable>>,
    controller: RefCell<AbortController>,
    target: EventTarget,
}

pub fn run(steps: &[Step], starvation_limit: Option<u64>, seed: Option<u64>) -> Vec<Seen> {
    let seen = Rc::new(RefCell::new(Vec::new()));
    let hook_seen = seen.clone();
    let event_loop = seed
        .map_or(EventLoop::builder().virtual_time(), |seed| EventLoop::builder().seed(seed))
        .frame_rate(1e9 / FRAME_INTERVAL as f64)
        .starvation_limit(starvation_limit.map(ms))
        .on_error(move |_| hook_seen.borrow_mut().push(Seen::Panicked))
        .build()
        .unwrap();
    let world = event_loop.enter(|| {
        let queue = |_| (TaskQueue::new("queue", Priority::UserVisible), RefCell::default());
        let queues = std::array::from_fn(queue);
        let target = EventTarget::new();
        target.add_listener(|event: &Event<Input>| {
            event.coalesced().iter().chain([&**event]).for_each(|input| input.0());
        });
        Rc::new(World {
            start: Instant::now(),
            seen: seen.clone(),
            made: RefCell::default(),
            queues,
            promises: RefCell::new(vec![Promise::pending()]),
            controller: RefCell::new(AbortController::new()),
            target,
        })
    });
    for step in steps {
        match step {
            Step::Enter(op) => event_loop.enter(|| world.apply(op)),
            Step::Turn { timeout } => {
                let status = event_loop.turn(ms(*timeout));
                seen.borrow_mut().push(Seen::Turned {
                    at: event_loop.enter(|| world.now()),
                    held: Rc::strong_count(&world) - 1,
                    quit: status == TurnStatus::Quit,
                    finished: status == TurnStatus::Finished,
                });
            }
        }
    }
    event_loop.enter(|| (world.promises.take(), world.controller.replace(AbortController::new())));
    drop(event_loop);
    assert_eq!(Rc::strong_count(&world), 1, "the loop's end drops all that is pending");
    seen.take()
}

impl World {
    fn now(&self) -> u64 {
        self.start.elapsed().as_nanos() as u64
    }

    fn perform(self: &Rc<Self>, id: usize, body: &Body) {
        self.seen.borrow_mut().push(Seen::Ran { id, at: self.now() });
        body.iter().for_each(|op| self.apply(op));
    }

    fn apply(self: &Rc<Self>, op: &Op) {
        let id = self.made.borrow().len();
        let callback = |body: &Body| {
            let (world, body) = (self.clone(), body.clone());
            move || world.perform(id, &body)
        };
        let made = match op {
            Op::Post(priority, body) => {
                frameloop::post_task(*priority, callback(body));
                Made::Closure
            }
            Op::PostToQueue(queue, body) => {
                self.queues[*queue].0.post_task(callback(body)).unwrap();
                Made::Closure
            }
            Op::Microtask(body) => {
                frameloop::queue_microtask(callback(body));
                Made::Closure
            }
            Op::Timer(delay, body) => Made::Timer(set_timeout(ms(*delay), callback(body))),
            Op::Frame(body) => {
                let callback = callback(body);
                Made::Frame(request_animation_frame(move |_| callback()))
            }
            Op::Spawn(priority, polls) => {
                Made::Future(frameloop::spawn_at(*priority, self.future(id, polls.clone())), None)
            }
            Op::SpawnUnderSignal(priority, polls) => {
                let builder = TaskBuilder::new().signal(self.controller.borrow().signal());
                Made::Future(
                    builder.priority(*priority).spawn(self.future(id, polls.clone())),
                    None,
                )
            }
            Op::OnAbort(body) => {
                let callback = callback(body);
                self.controller.borrow().signal().on_abort(move |_| callback());
                Made::Closure
            }
            Op::Then(back, body) => {
                let callback = callback(body);
                self.promise(*back).0.then(move |()| callback());
                Made::Closure
            }
            Op::Function(first, rest) => {
                self.made.borrow_mut().push(Made::Function(None));
                let function = self.clone().function(id, first.clone(), rest.clone());
                return drop(Promise::<(), ()>::from_async(function));
            }
            Op::Idle(timeout, body) => {
                let (callback, timeout) = (callback(body), timeout.map_or(Duration::MAX, ms));
                Made::Idle(request_idle_callback_with_timeout(timeout, move |_| callback()))
            }
            Op::DiscreteEvent(body) => {
                self.target.post(Input(Box::new(callback(body))), Bubbles::No);
                Made::Closure
            }
            Op::ContinuousEvent(body) => {
                self.target.post_continuous(Input(Box::new(callback(body))), Bubbles::No);
                Made::Closure
            }
            Op::Abort => return self.controller.replace(AbortController::new()).abort(),
            _ => return self.change(op),
        };
        self.made.borrow_mut().push(made);
    }

    fn future(self: &Rc<Self>, id: usize, polls: Vec<Body>) -> impl Future<Output = ()> + use<> {
        let (world, mut polls) = (self.clone(), polls.into_iter());
        poll_fn(move |cx| {
            if let Made::Future(_, waker) = &mut world.made.borrow_mut()[id] {
                waker.get_or_insert_with(|| cx.waker().clone());
            }
            world.perform(id, &polls.next().unwrap());
            if polls.len() == 0 { Poll::Ready(()) } else { Poll::Pending }
        })
    }

    async fn function(self: Rc<Self>, id: usize, first: Body, rest: Vec<(Wait, Body)>) {
        self.perform(id, &first);
        for (wait, body) in rest {
            let mut has_waited = false;
            let woken = poll_fn(|cx| {
                if std::mem::replace(&mut has_waited, true) {
                    return Poll::Ready(());
                }
                self.made.borrow_mut()[id] = Made::Function(Some(cx.waker().clone()));
                Poll::Pending
            });
            match wait {
                Wait::Wake => woken.await,
                Wait::Promise(back) => self.promise(back).0.await.unwrap(),
            }
            self.perform(id, &body);
        }
    }

    fn promise(&self, back: usize) -> Resolvable {
        let promises = self.promises.borrow();
        promises[promise_target(promises.len(), back)].clone()
    }

    fn change(&self, op: &Op) {
        let mut made = self.made.borrow_mut();
        let count = made.len();
        let made = &mut *made;
        let find = move |back| target(count, back).map(move |id| &mut { made }[id]);
        match *op {
            Op::Promise => self.promises.borrow_mut().push(Promise::pending()),
            Op::Resolve(back) => self.promise(back).1.resolve(()),
            Op::SetKeepAlive(back, keep_alive) => match find(back) {
                Some(Made::Timer(timer)) => timer.set_keep_alive(keep_alive),
                Some(Made::Future(task, _)) => task.set_keep_alive(keep_alive),
                _ => {}
            },
            Op::Wake(back) => match find(back) {
                Some(Made::Future(_, Some(waker))) => waker.wake_by_ref(),
                Some(Made::Function(waker)) => waker.take().into_iter().for_each(Waker::wake),
                _ => {}
            },
            Op::Cancel(back) => match find(back) {
                Some(Made::Timer(timer)) => timer.cancel(),
                Some(Made::Frame(request)) => request.cancel(),
                Some(Made::Future(task, _)) => task.abort(),
                Some(Made::Idle(request)) => request.cancel(),
                Some(Made::Closure | Made::Function(_)) | None => {}
            },
            Op::SetPriority(back, priority) => {
                if let Some(Made::Future(task, _)) = find(back) {
                    task.set_priority(priority);
                }
            }
            Op::SetQueuePriority(queue, priority) => self.queues[queue].0.set_priority(priority),
            Op::SetPaused(queue, is_paused) => {
                let (queue, guard) = &self.queues[queue];
                guard.replace(is_paused.then(|| queue.pause()));
            }
            Op::SetHidden(true) => set_visibility(Visibility::Hidden),
            Op::SetHidden(false) => set_visibility(Visibility::Visible),
            Op::Advance(time) => advance(ms(time)),
            // Unlike `panic!`, this prints nothing.
            Op::Panic => std::panic::resume_unwind(Box::new("injected")),
            Op::Quit => frameloop::quit(),
            _ => unreachable!("{op:?} makes work"),
        }
    }
}
