use std::future::pending;

use frameloop::event::Event;
use frameloop::scheduler::{
    AbortController, AbortReason, AbortSignal, PriorityChange, TaskBuilder, TaskController,
    TaskQueue, should_yield, yield_if_needed,
};
use frameloop::time::{Instant, advance, set_timeout};
use frameloop::{JoinError, Priority, frame, post_task, spawn};
use frameloop_tests::support::{ms, trace, virtual_loop};

use crate::timed;

#[test]
fn an_abort_marks_dependent_signals_before_any_callback_and_counts_once() {
    let log = trace(|log| {
        let (first, second) = (AbortController::new(), AbortController::new());
        let either = AbortSignal::any([first.signal(), second.signal()]);
        let (of_either, of_second, watched) = (log.clone(), log.clone(), either.clone());
        either.on_abort(move |reason| of_either.push(format!("either: {reason}")));
        second.signal().on_abort(move |_| of_second.push(watched.is_aborted().to_string()));
        second.abort_with(AbortReason::other("second"));
        first.abort();
        log.push("returned");
    });
    assert_eq!(log, ["true", "either: second", "returned"]);
}

#[test]
fn a_timeout_signal_cancels_a_spawned_future() {
    virtual_loop().block_on(async {
        let (start, signal) = (Instant::now(), AbortSignal::timeout(ms(30)));
        let task = TaskBuilder::new().signal(&signal).spawn(pending::<()>());
        assert!(matches!(signal.aborted().await, AbortReason::TimedOut));
        assert_eq!((task.await, start.elapsed()), (Err(JoinError::Cancelled), ms(30)));
        let late = TaskBuilder::new().signal(&signal).spawn(async {});
        assert_eq!(late.await, Err(JoinError::Cancelled));
    });
}

#[test]
fn either_of_a_builders_two_signals_cancels_the_task() {
    virtual_loop().block_on(async {
        for aborts_the_first in [true, false] {
            let (first, second) =
                (TaskController::new(Priority::Background), AbortController::new());
            let builder = TaskBuilder::new().task_signal(first.signal()).signal(second.signal());
            let task = builder.spawn(frameloop::time::sleep(ms(30)));
            if aborts_the_first {
                first.abort()
            } else {
                second.abort()
            }
            assert_eq!(task.await, Err(JoinError::Cancelled));
        }
    });
}

#[test]
fn a_priority_change_moves_futures_is_announced_and_cannot_nest() {
    let log = trace(|log| {
        let controller = TaskController::new(Priority::Background);
        let (job, heard, nested) = (log.says("job"), log.clone(), controller.clone());
        TaskBuilder::new().task_signal(controller.signal()).spawn(async move { job() });
        post_task(Priority::UserVisible, log.says("task"));
        // Given up when it is called, since a listener that owns its controller is a cycle.
        let nested = std::cell::Cell::new(Some(nested));
        controller.signal().event_target().add_listener(move |event: &Event<PriorityChange>| {
            assert!(nested.take().unwrap().set_priority(Priority::Idle).is_err());
            heard.push(format!("was {:?}", event.previous));
        });
        controller.set_priority(Priority::UserVisible).unwrap();
        controller.set_priority(Priority::UserVisible).unwrap();
    });
    assert_eq!(log, ["was Background", "job", "task"]);
}

/// How many milliseconds a task that starts with `prepare` works before it should yield.
fn slice_after(prepare: impl FnOnce()) -> usize {
    virtual_loop().block_on(async {
        prepare();
        (0..100).take_while(|_| !should_yield()).map(|_| advance(ms(1))).count()
    })
}

#[test]
fn should_yield_after_five_milliseconds_for_urgent_work_or_for_a_frame() {
    assert_eq!(slice_after(|| {}), 5);
    assert_eq!(slice_after(|| post_task(Priority::UserVisible, || {})), 5);
    assert_eq!(slice_after(|| post_task(Priority::UserBlocking, || {})), 0);
    let frame_in_two_milliseconds = || {
        frame::set_frame_rate(500.0).unwrap();
        frame::request_animation_frame(|_| {});
    };
    assert_eq!(slice_after(frame_in_two_milliseconds), 2);
}

#[test]
fn sliced_jobs_take_turns() {
    let log = trace(|log| {
        for done in [timed(log, "a"), timed(log, "b")] {
            spawn(async move {
                for _ in 0..7 {
                    advance(ms(1));
                    yield_if_needed().await;
                }
                done();
            });
        }
    });
    assert_eq!(log, ["a@12", "b@14"]);
}

#[test]
fn a_queues_tasks_keep_their_age_when_it_moves() {
    let log = trace(|log| {
        let queue = TaskQueue::new("moved", Priority::Background);
        queue.post_task(log.says("1")).unwrap();
        post_task(Priority::UserBlocking, log.says("2"));
        queue.post_task(log.says("3")).unwrap();
        post_task(Priority::UserBlocking, log.says("4"));
        queue.set_priority(Priority::UserBlocking);
    });
    assert_eq!(log, ["1", "2", "3", "4"]);
}

#[test]
fn a_queue_is_paused_until_its_last_guard_goes() {
    let log = trace(|log| {
        let queue = TaskQueue::new("paused", Priority::Input);
        queue.post_task(timed(log, "held")).unwrap();
        post_task(Priority::Background, timed(log, "free"));
        for (delay, guard) in [(20, queue.pause()), (10, queue.pause())] {
            set_timeout(ms(delay), || drop(guard));
        }
    });
    assert_eq!(log, ["free@0", "held@20"]);
}

#[test]
fn a_budget_holds_a_queue_to_its_share() {
    let log = trace(|log| {
        let queue = TaskQueue::new("rationed", Priority::UserBlocking);
        queue.set_cpu_budget(Some(0.25));
        let (start, log) = (Instant::now(), log.clone());
        // From rest, 25 ms are free. After that, each task's 25 ms take 100 ms to earn.
        set_timeout(ms(1000), move || {
            for log in vec![log; 4] {
                let work = move || {
                    log.push(start.elapsed().as_millis().to_string());
                    advance(ms(25));
                };
                queue.post_task(work).unwrap();
            }
        });
    });
    assert_eq!(log, ["1000", "1025", "1100", "1200"]);
}

#[test]
fn a_new_budget_keeps_the_debt_of_the_old_one() {
    for (share, wait) in [(Some(0.25), ms(275)), (Some(0.5), ms(275) / 2), (None, ms(0))] {
        virtual_loop().block_on(async {
            let queue = TaskQueue::new("rationed", Priority::UserBlocking);
            let task = || TaskBuilder::new().queue(&queue);
            queue.set_cpu_budget(Some(0.25));
            task().spawn(async { advance(ms(125)) }).await.unwrap();
            let start = Instant::now();
            queue.set_cpu_budget(share);
            task().spawn(async {}).await.unwrap();
            assert_eq!(start.elapsed(), wait);
        });
    }
}

#[test]
fn closing_a_queue_ends_its_work_and_refuses_more() {
    virtual_loop().block_on(async {
        let queue = TaskQueue::new("closed", Priority::Background);
        let promise = TaskBuilder::new().queue(&queue).post_task(|| ());
        let future = TaskBuilder::new().queue(&queue).spawn(async {});
        queue.close();
        assert!(matches!(promise.await, Err(AbortReason::Closed)));
        assert_eq!(future.await, Err(JoinError::Cancelled));
        assert!(queue.post_task(|| ()).is_err());
    });
}
