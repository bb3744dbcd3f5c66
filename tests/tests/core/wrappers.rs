//! `with_priority`.

use std::future::pending;

use frameloop::Priority::{Background, Idle, Input, UserBlocking, UserVisible};
use frameloop::scheduler::{
    TaskBuilder, TaskQueue, current_priority, should_yield, with_priority, yield_if_needed,
};
use frameloop::time::{Instant, advance, set_timeout, sleep, sleep_until, timeout};
use frameloop::{JoinError, TaskGroup, post_task, spawn, spawn_at};
use frameloop_tests::support::{ms, panic_quietly, virtual_loop};
use futures_lite::{StreamExt, future, stream};
use futures_util::stream::FuturesUnordered;

use crate::rig::{assert_mentions, busy, forgiving_loop, panic_message, timeline};

#[test]
fn a_lowered_branch_waits_while_the_other_goes_on() {
    let log = timeline(|t| {
        let (low, own) = (t.marks("low"), t.marks("own"));
        spawn_at(UserBlocking, async move {
            let own = async {
                sleep(ms(2)).await;
                own();
            };
            future::zip(with_priority(Background, async { low() }), own).await;
        });
        busy(UserVisible, 5, 1);
    });
    assert_eq!(log, ["own@2", "low@5"]);
}

#[test]
fn a_raised_branch_goes_ahead_even_among_wakers_of_a_combinator() {
    let log = timeline(|t| {
        let t = t.clone();
        spawn_at(Background, async move {
            let branch = |priority| {
                let t = &t;
                with_priority(priority, async move {
                    sleep(ms(2)).await;
                    t.mark(format_args!("{:?}", current_priority()));
                })
            };
            busy(UserVisible, 5, 1);
            FuturesUnordered::from_iter([Background, Input].map(branch)).count().await;
        });
    });
    assert_eq!(log, ["Input@2", "Background@5"]);
}

#[test]
fn should_yield_and_groups_see_the_wrappers_priority() {
    virtual_loop().block_on(async {
        let inside = with_priority(Background, async {
            let mut group = TaskGroup::new();
            group.spawn(async { current_priority() });
            let child = group.next().await;
            post_task(UserVisible, || {});
            (child, should_yield())
        });
        assert_eq!(inside.await, (Some(Ok(Background)), true));
        assert!(!should_yield());
    });
}

#[test]
fn a_stream_that_is_always_ready_gives_way_to_more_urgent_work() {
    let log = timeline(|t| {
        set_timeout(ms(2), t.marks("timer"));
        let (body, done) = (stream::repeat_with(|| advance(ms(1))).take(20), t.marks("done"));
        spawn_at(UserBlocking, async move {
            with_priority(Background, body).count().await;
            done();
        });
    });
    assert_eq!(log, ["timer@2", "done@20"]);
}

#[test]
fn a_raised_part_of_a_paused_task_waits_too() {
    let log = timeline(|t| {
        let (queue, mark) = (TaskQueue::new("queue", UserVisible), t.marks("part"));
        let part = with_priority(Input, async move {
            sleep(ms(2)).await;
            mark();
        });
        TaskBuilder::new().queue(&queue).spawn(part);
        set_timeout(ms(1), move || {
            let pause = queue.pause();
            set_timeout(ms(9), || drop(pause));
        });
    });
    assert_eq!(log, ["part@10"]);
}

#[test]
fn a_wrapper_that_is_dropped_leaves_nothing_to_keep_the_loop_alive() {
    let log = timeline(|t| {
        let done = t.marks("done");
        spawn(async move {
            future::or(with_priority(Idle, pending()), sleep(ms(1))).await;
            done();
        });
    });
    assert_eq!(log, ["done@1"]);
}

#[test]
fn a_panic_within_ends_the_whole_task_once() {
    let (event_loop, log) = forgiving_loop();
    let result = event_loop.block_on(async {
        spawn(with_priority(Background, async { panic_quietly("part") })).await
    });
    event_loop.run();
    assert!(matches!(result, Err(JoinError::Panicked(_))));
    assert_eq!(log.take(), ["hook: part"]);
}

#[test]
fn outside_a_loop_it_says_what_to_do() {
    let message = panic_message(|| future::block_on(with_priority(Input, async {})));
    assert_mentions(&message, &["with_priority", "block_on"]);
}

#[test]
fn a_stream_that_was_left_alone_waits_its_turn_again() {
    // After a quick item it could have gone straight on, and after a slow one it was due to yield.
    for cost in [0, 6] {
        let log = timeline(|t| {
            let item = t.marks("item");
            let items = stream::repeat_with(move || (item(), advance(ms(cost))));
            spawn_at(UserBlocking, async move {
                let mut items = with_priority(Background, items);
                items.next().await;
                sleep(ms(10 - cost)).await;
                busy(UserVisible, 5, 1);
                items.next().await;
            });
        });
        assert_eq!(log, ["item@0", "item@15"]);
    }
}

#[test]
fn a_parts_time_counts_against_the_budget_of_its_tasks_queue() {
    let finish = |is_wrapped| {
        timeline(|t| {
            let (queue, done) = (TaskQueue::new("rationed", UserVisible), t.marks("done"));
            queue.set_cpu_budget(Some(0.1));
            let work = async move {
                for _ in 0..50 {
                    advance(ms(10));
                    frameloop::yield_now().await;
                }
                done();
            };
            TaskBuilder::new().queue(&queue).spawn(async move {
                if is_wrapped { with_priority(Background, work).await } else { work.await }
            });
            set_timeout(ms(60_000), || drop(queue));
        })
    };
    assert_ne!(finish(false), ["done@500"]);
    assert_eq!(finish(true), finish(false));
}

#[test]
fn a_part_that_waits_is_not_polled_for_the_sake_of_another_branch() {
    let polls = &std::cell::Cell::new(0);
    let part = future::poll_fn(|_| {
        polls.update(|polls| polls + 1);
        std::task::Poll::Pending
    });
    virtual_loop().block_on(future::or(with_priority(Input, part), async {
        sleep(ms(1)).await;
        sleep(ms(1)).await;
    }));
    assert_eq!(polls.get(), 1);
}

#[test]
fn a_lowered_stream_goes_straight_on_until_its_slice_is_used() {
    let log = timeline(|t| {
        let (t, rival) = (t.clone(), t.marks("rival"));
        spawn_at(UserBlocking, async move {
            let mut items = with_priority(Background, stream::repeat_with(|| advance(ms(2))));
            items.next().await;
            post_task(Background, rival);
            items.take(4).count().await;
            t.mark("done");
        });
    });
    assert_eq!(log, ["rival@6", "done@10"]);
}

#[test]
fn a_stream_at_its_tasks_own_priority_yields_when_its_slice_is_used() {
    let log = timeline(|t| {
        let items = stream::repeat_with(|| advance(ms(2))).take(5);
        spawn(with_priority(UserVisible, items).count());
        post_task(UserVisible, t.marks("rival"));
    });
    assert_eq!(log, ["rival@6"]);
}

#[test]
fn a_wrapper_goes_on_in_another_loop() {
    let mut items = with_priority(Background, stream::repeat_with(current_priority));
    for _ in 0..3 {
        assert_eq!(virtual_loop().block_on(items.next()), Some(Background));
    }
}

#[test]
fn a_slice_that_was_used_before_a_wait_costs_a_stream_no_turn() {
    let log = timeline(|t| {
        let (item, rival) = (t.marks("item"), t.marks("rival"));
        let items = stream::repeat_with(move || (item(), advance(ms(6))));
        spawn(async move {
            let mut items = with_priority(UserVisible, items);
            items.next().await;
            sleep(ms(4)).await;
            post_task(UserVisible, rival);
            items.next().await;
        });
    });
    assert_eq!(log, ["item@0", "item@10", "rival@16"]);
}

#[test]
fn a_wrapper_that_leaves_a_queue_is_free_of_its_pause_and_its_closing() {
    for closes in [false, true] {
        virtual_loop().block_on(async {
            let queue = TaskQueue::new("queue", UserVisible);
            let begin = TaskBuilder::new().queue(&queue).spawn(async {
                let mut part = Box::pin(with_priority(UserVisible, sleep(ms(2))));
                (future::poll_once(&mut part).await, part)
            });
            let ((_, part), _pause) = (begin.await.unwrap(), queue.pause());
            if closes {
                queue.close();
                sleep(ms(1)).await;
            }
            let start = Instant::now();
            assert!(timeout(ms(9), part).await.is_ok());
            assert_eq!(start.elapsed(), ms(if closes { 1 } else { 2 }));
        });
    }
}

#[test]
fn a_shared_wrapper_outlasts_the_queue_of_the_task_that_polled_it_last() {
    virtual_loop().block_on(async {
        let shared = futures_util::FutureExt::shared(with_priority(UserBlocking, sleep(ms(100))));
        let (outside, queue) = (spawn(shared.clone()), TaskQueue::new("tab", UserVisible));
        sleep(ms(10)).await;
        TaskBuilder::new().queue(&queue).spawn(shared);
        sleep(ms(10)).await;
        queue.close();
        assert_eq!(timeout(ms(1_000), outside).await, Ok(Ok(())));
    });
}

#[test]
fn a_past_deadline_wins_in_a_wrapper_that_is_made_for_each_pass() {
    virtual_loop().block_on(async {
        let (past, mut wins) = (Instant::now(), 0);
        for _ in 0..4 {
            let pass = future::or(async { (sleep_until(past).await, 1).1 }, async { 0 });
            wins += with_priority(Background, pass).await;
        }
        assert_eq!(wins, 2);
    });
}

#[test]
fn sliced_work_yields_to_an_urgent_wrapper_in_a_later_branch_of_its_task() {
    virtual_loop().block_on(with_priority(Background, async {
        let start = Instant::now();
        let sliced = async {
            loop {
                advance(ms(1));
                yield_if_needed().await;
            }
        };
        future::or(sliced, with_priority(Input, sleep_until(start + ms(7)))).await;
        assert_eq!(start.elapsed(), ms(8));
    }));
}
