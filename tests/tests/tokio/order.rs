//! tokio's tasks among ours.

use frameloop::Priority::{Background, Input, UserBlocking, UserVisible};
use frameloop::performance::{self, Entry};
use frameloop::scheduler::{current_priority, with_priority, yield_if_needed};
use frameloop::time::{self, Instant, advance};
use frameloop::{idle, post_task, spawn_at};
use frameloop_tests::support::ms;

use crate::{Log, virtual_loop};

#[test]
fn they_run_at_the_priority_that_the_builder_gave() {
    let (event_loop, log) = (virtual_loop(UserVisible), Log::default());
    event_loop.enter(|| {
        let (on_idle, in_tokio) = (log.says("idle"), log.says("tokio"));
        idle::request_idle_callback(move |_| on_idle());
        post_task(Background, log.says("below"));
        tokio::spawn(async move { in_tokio() });
        post_task(UserBlocking, log.says("above"));
    });
    event_loop.run();
    assert_eq!(log.take(), ["above", "tokio", "below", "idle"]);
}

#[test]
fn input_and_frames_do_not_wait_for_a_backlog_of_them() {
    virtual_loop(UserVisible).block_on(async {
        (0..1_000).for_each(|_| drop(tokio::spawn(async { advance(ms(1)) })));
        let lateness = spawn_at(Input, async {
            let due = Instant::now() + ms(10);
            time::sleep_until(due).await;
            (due.elapsed(), frameloop::frame::next_frame().await.timestamp().elapsed())
        });
        let (timer, frame) = lateness.await.unwrap();
        assert!(timer <= ms(2) && frame <= ms(2), "{timer:?} {frame:?}");
    });
}

#[test]
fn a_thousand_lowered_tasks_keep_an_unmarked_one_waiting_for_about_one() {
    virtual_loop(UserBlocking).block_on(async {
        for _ in 0..1_000 {
            tokio::spawn(with_priority(Background, async {
                assert_eq!(current_priority(), Background);
                for _ in 0..3 {
                    advance(ms(1));
                    yield_if_needed().await;
                }
            }));
        }
        let lateness = tokio::spawn(async {
            let start = Instant::now();
            tokio::time::sleep(ms(1_500)).await;
            start.elapsed() - ms(1_500)
        });
        let lateness = lateness.await.unwrap();
        assert!(lateness <= ms(2), "{lateness:?}");
        let queues = performance::metrics().queues;
        let bulk = queues.iter().find(|queue| queue.priority == Background).unwrap();
        assert!(bulk.run_time >= ms(1_400), "{queues:?}");
    });
}

#[test]
fn a_slow_one_is_a_long_task() {
    let event_loop = virtual_loop(UserBlocking);
    for delay in [0, 5] {
        let slow = async move {
            tokio::time::sleep(ms(delay)).await;
            advance(ms(80));
        };
        event_loop.block_on(async { tokio::spawn(slow).await.unwrap() });
    }
    let describe = |entry| match entry {
        Entry::LongTask(task) => (task.name, task.priority, task.ran),
        other => panic!("{other}"),
    };
    let entries: Vec<_> =
        event_loop.enter(performance::entries).into_iter().map(describe).collect();
    assert_eq!(entries, vec![(Some("tokio".to_owned()), UserBlocking, ms(80)); 2]);
}
