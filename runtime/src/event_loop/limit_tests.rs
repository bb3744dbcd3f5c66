//! Tests of a loop whose task table is full. They are here because only unit tests can lower the
//! limit.

use std::cell::RefCell;
use std::rc::Rc;

use crate::scheduler::TaskQueue;
use crate::web::promise::Promise;
use crate::{
    EventLoop, JoinError, PostError, Priority, message, post_task, queue_microtask, spawn,
};

const LIMIT: usize = 4;

type Log = Rc<RefCell<Vec<String>>>;

fn limited_loop() -> (EventLoop, Log) {
    let log = Log::default();
    let errors = log.clone();
    let builder = EventLoop::builder().virtual_time().task_limit(LIMIT);
    let builder = builder.on_error(move |error| errors.borrow_mut().push(error.to_string()));
    (builder.build().unwrap(), log)
}

fn fill() {
    for _ in 0..LIMIT {
        post_task(Priority::Background, || {});
    }
}

#[test]
fn whatever_can_hand_its_work_back_does() {
    let (event_loop, errors) = limited_loop();
    let handle = event_loop.handle();
    event_loop.enter(|| {
        let (queue, (port, other)) = (TaskQueue::new("q", Priority::Input), message::channel());
        other.on_message(|()| {});
        fill();
        assert!(matches!(handle.post_task(Priority::Input, || {}), Err(PostError::Full(_))));
        assert!(matches!(handle.spawn_at(Priority::Input, async {}), Err(PostError::Full(_))));
        assert!(matches!(queue.post_task(|| {}), Err(PostError::Full(_))));
        assert!(matches!(port.post_message(()), Err(PostError::Full(()))));
    });
    event_loop.run();
    assert_eq!(*errors.borrow(), [""; 0]);
}

#[test]
fn a_spawn_panics_in_its_caller_and_the_loop_goes_on() {
    let (event_loop, errors) = limited_loop();
    let spawner = event_loop.enter(|| spawn(async { fill() }));
    event_loop.run();
    let result = event_loop.block_on(spawner);
    assert!(
        matches!(result, Err(JoinError::Panicked(panic)) if panic.message().contains("at most 4"))
    );
    assert_eq!(errors.borrow().len(), 1);
}

#[test]
fn a_post_that_was_accepted_from_outside_runs() {
    let (event_loop, errors) = limited_loop();
    event_loop.enter(fill);
    let (sender, ran) = std::sync::mpsc::channel();
    for number in 0..1_000 {
        let sender = sender.clone();
        event_loop
            .handle()
            .post_task(Priority::Input, move || sender.send(number).unwrap())
            .unwrap();
    }
    event_loop.run();
    assert!(ran.try_iter().eq(0..1_000));
    assert_eq!(*errors.borrow(), [""; 0]);
}

#[test]
fn a_rejection_is_reported_and_microtasks_go_on() {
    let (event_loop, log) = limited_loop();
    event_loop.enter(|| {
        fill();
        Promise::<(), _>::rejected("no room");
    });
    let noted = log.clone();
    event_loop.enter(|| queue_microtask(move || noted.borrow_mut().push("microtask".to_owned())));
    let log = log.borrow();
    assert!(
        matches!(&log[..], [first, second] if first.contains("no room") && second == "microtask")
    );
}
