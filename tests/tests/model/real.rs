//! Runs a program on the real loop.

use std::cell::RefCell;
use std::future::poll_fn;
use std::rc::Rc;
use std::task::{Poll, Waker};

use frameloop::frame::{AnimationFrameHandle, Visibility, request_animation_frame, set_visibility};
use frameloop::scheduler::{PauseGuard, TaskQueue};
use frameloop::time::{Instant, TimerHandle, advance, set_timeout};
use frameloop::{EventLoop, JoinHandle, Priority, TurnStatus};
use frameloop_tests::support::ms;

use crate::program::{Body, FRAME_INTERVAL, Op, QUEUES, Seen, Step, target};

enum Made {
    Closure,
    Timer(TimerHandle),
    Frame(AnimationFrameHandle),
    Future(JoinHandle<()>, Option<Waker>),
}

/// Each pending closure and future holds one reference to this, so the count tells of their drops.
struct World {
    start: Instant,
    seen: Rc<RefCell<Vec<Seen>>>,
    made: RefCell<Vec<Made>>,
    queues: [(TaskQueue, RefCell<Option<PauseGuard>>); QUEUES],
}

pub fn run(steps: &[Step], starvation_limit: Option<u64>) -> Vec<Seen> {
    let seen = Rc::new(RefCell::new(Vec::new()));
    let hook_seen = seen.clone();
    let event_loop = EventLoop::builder()
        .virtual_time()
        .frame_rate(1e3 / FRAME_INTERVAL as f64)
        .starvation_limit(starvation_limit.map(ms))
        .on_error(move |_| hook_seen.borrow_mut().push(Seen::Panicked))
        .build()
        .unwrap();
    let world = event_loop.enter(|| {
        let queue = |_| (TaskQueue::new("queue", Priority::UserVisible), RefCell::default());
        let queues = std::array::from_fn(queue);
        Rc::new(World {
            start: Instant::now(),
            seen: seen.clone(),
            made: RefCell::default(),
            queues,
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
    drop(event_loop);
    assert_eq!(Rc::strong_count(&world), 1, "the loop's end drops all that is pending");
    seen.take()
}

impl World {
    fn now(&self) -> u64 {
        self.start.elapsed().as_millis() as u64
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

    fn change(&self, op: &Op) {
        let made = self.made.borrow();
        let find = |back| target(made.len(), back).map(|id| &made[id]);
        match *op {
            Op::Wake(back) => {
                if let Some(Made::Future(_, Some(waker))) = find(back) {
                    waker.wake_by_ref();
                }
            }
            Op::Cancel(back) => match find(back) {
                Some(Made::Timer(timer)) => timer.cancel(),
                Some(Made::Frame(request)) => request.cancel(),
                Some(Made::Future(task, _)) => task.abort(),
                Some(Made::Closure) | None => {}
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
