//! Work stays under its queue's pause, budget and closing, however it was started or resumed.

use std::cell::Cell;
use std::pin::Pin;
use std::rc::Rc;

use frameloop::Priority::{Background, Input, UserVisible};
use frameloop::promise::Promise;
use frameloop::scheduler::{TaskBuilder, TaskQueue, with_priority, yield_to_higher};
use frameloop::time::{Instant, advance, set_timeout, sleep};
use frameloop::{TaskGroup, frame, idle};
use frameloop_tests::support::{ms, virtual_loop};

type Work = Pin<Box<dyn Future<Output = ()>>>;
type Step = Rc<dyn Fn()>;
type Way = fn(Step) -> Work;

async fn on_timers(step: Step) {
    loop {
        sleep(ms(1)).await;
        step();
    }
}

async fn in_group(work: impl Future<Output = ()> + 'static) {
    let group = TaskGroup::new();
    group.spawn(work);
    std::future::pending().await
}

/// A promise that is settled from outside the queue.
fn later() -> Promise<(), ()> {
    let (promise, resolver) = Promise::pending();
    set_timeout(ms(1), move || resolver.resolve(()));
    promise
}

async fn on_promises(step: Step) {
    while later().await.is_ok() {
        step();
    }
}

fn on_reactions(step: Step) {
    later().then(move |()| {
        step();
        on_reactions(step);
    });
}

const WAYS: [(&str, Way); 9] = [
    ("a wrapper", |step| Box::pin(with_priority(Input, on_timers(step)))),
    ("a group", |step| Box::pin(in_group(on_timers(step)))),
    ("a group in a wrapper", |step| Box::pin(with_priority(Background, in_group(on_timers(step))))),
    ("a promise", |step| Box::pin(on_promises(step))),
    ("a reaction", |step| Box::pin(async { on_reactions(step) })),
    ("an async function in a wrapper", |step| {
        Box::pin(with_priority(Background, async {
            Promise::<(), ()>::from_async(on_promises(step));
        }))
    }),
    ("a continuation in a wrapper", |step| {
        Box::pin(with_priority(Input, async move {
            while later().await.is_ok() && yield_to_higher().await.is_ok() {
                step();
            }
        }))
    }),
    ("a frame", |step| {
        Box::pin(async move {
            loop {
                frame::next_frame().await;
                step();
            }
        })
    }),
    ("an idle period", |step| {
        Box::pin(async move {
            loop {
                idle::next_idle().await;
                step();
            }
        })
    }),
];

/// Starts work in `queue` whose steps each take 10 ms. Returns their count.
fn start(queue: &TaskQueue, way: Way) -> Rc<Cell<u32>> {
    let steps = Rc::new(Cell::new(0));
    let theirs = steps.clone();
    TaskBuilder::new().queue(queue).spawn(way(Rc::new(move || {
        theirs.set(theirs.get() + 1);
        advance(ms(10));
    })));
    steps
}

#[test]
fn nothing_runs_during_a_pause_and_everything_goes_on_after_it() {
    for (name, way) in WAYS {
        virtual_loop().block_on(async {
            let queue = TaskQueue::new("tenant", UserVisible);
            let steps = start(&queue, way);
            sleep(ms(200)).await;
            let pause = queue.pause();
            assert!(steps.take() > 0, "{name} never started");
            sleep(ms(1_000)).await;
            assert_eq!(steps.get(), 0, "{name} escaped the pause");
            drop(pause);
            sleep(ms(200)).await;
            assert!(steps.get() > 1, "{name} did not go on");
        });
    }
}

#[test]
fn every_step_is_charged_to_the_budget_once() {
    for (name, way) in WAYS {
        virtual_loop().block_on(async {
            let (queue, started) = (TaskQueue::new("tenant", UserVisible), Instant::now());
            queue.set_cpu_budget(Some(0.05));
            let steps = start(&queue, way);
            sleep(ms(20_000)).await;
            let share = (ms(10) * steps.get()).div_duration_f64(started.elapsed());
            assert!((0.045..0.055).contains(&share), "{name} had a share of {share}");
        });
    }
}

#[test]
fn a_task_that_is_given_a_priority_stays_in_its_queue() {
    virtual_loop().block_on(async {
        let queue = TaskQueue::new("tenant", UserVisible);
        let (_pause, task) = (queue.pause(), TaskBuilder::new().queue(&queue).spawn(async {}));
        task.set_priority(Input);
        sleep(ms(10)).await;
        assert!(!task.is_finished());
        queue.close();
        assert_eq!(task.await, Err(frameloop::JoinError::Cancelled));
    });
}

#[test]
fn a_task_that_was_moved_while_queued_pauses_and_resumes_with_its_queue() {
    virtual_loop().block_on(async {
        let queue = TaskQueue::new("tenant", UserVisible);
        let task = TaskBuilder::new().queue(&queue).spawn(async {});
        task.set_priority(Input);
        let pause = queue.pause();
        sleep(ms(1)).await;
        assert!(!task.is_finished());
        drop(pause);
        sleep(ms(1)).await;
        assert!(task.is_finished());
    });
}

#[test]
fn a_reaction_that_waits_in_a_paused_queue_runs_when_that_is_closed() {
    virtual_loop().block_on(async {
        let queue = TaskQueue::new("closed", UserVisible);
        let chain = async { (later().then(|()| Ok(7)),) };
        let (chained,) = TaskBuilder::new().queue(&queue).spawn(chain).await.unwrap();
        let _pause = queue.pause();
        sleep(ms(5)).await;
        queue.close();
        assert_eq!(frameloop::time::timeout(ms(1), chained).await, Ok(Ok(7)));
    });
}
