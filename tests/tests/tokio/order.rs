//! tokio's tasks among ours.

use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::time::Duration;

use frameloop::Priority::{Background, Input, UserBlocking, UserVisible};
use frameloop::performance::{self, Entry, TaskState};
use frameloop::scheduler::{current_priority, should_yield, with_priority, yield_if_needed};
use frameloop::time::{self, Instant, advance};
use frameloop::{idle, post_task, spawn_at};
use frameloop_tests::support::{ms, strict_builder};
use futures_util::{StreamExt, stream};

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

#[test]
fn endless_input_leaves_tokios_timers_what_the_starvation_guard_gives() {
    virtual_loop(UserVisible).block_on(async {
        let start = Instant::now();
        spawn_at(Input, async move {
            while start.elapsed() < ms(5_000) {
                advance(ms(1));
                frameloop::yield_now().await;
            }
        });
        let slept = spawn_at(Input, async move {
            tokio::time::sleep(ms(10)).await;
            start.elapsed()
        });
        let slept = slept.await.unwrap();
        assert!(slept <= ms(110), "{slept:?}");
    });
}

/// How long 20 ms of work takes on a share of 5%, beside eight tasks that never rest.
fn export_beside_a_flood<F: Future<Output = ()> + Send + 'static>(pause: fn() -> F) -> Duration {
    let step = || advance(ms(1) / 50);
    let builder = strict_builder().drive_tokio(UserBlocking).min_share(Background, 0.05);
    builder.build().unwrap().block_on(async {
        for _ in 0..8 {
            tokio::spawn(async move {
                loop {
                    step();
                    tokio::task::yield_now().await;
                }
            });
        }
        let start = Instant::now();
        let export = async move {
            for _ in 0..1_000 {
                step();
                pause().await;
            }
            start.elapsed()
        };
        tokio::spawn(with_priority(Background, export)).await.unwrap()
    })
}

#[test]
fn a_lowered_task_gets_its_minimum_share_and_no_more_beside_a_flood() {
    for took in
        [export_beside_a_flood(yield_if_needed), export_beside_a_flood(tokio::task::yield_now)]
    {
        assert!((ms(380)..ms(460)).contains(&took), "{took:?}");
    }
}

#[test]
fn one_that_lists_the_live_tasks_is_listed_as_running() {
    let list = |delay| async move {
        tokio::time::sleep(ms(delay)).await;
        let plain = performance::outstanding();
        let lowered = with_priority(Background, async { performance::outstanding() }).await;
        [plain, lowered].map(|list| {
            let running = list.tasks.into_iter().filter(|task| task.state == TaskState::Running);
            running.map(|task| task.priority).collect::<Vec<_>>()
        })
    };
    virtual_loop(UserBlocking).block_on(async {
        for delay in [0, 5] {
            let [plain, lowered] = tokio::spawn(list(delay)).await.unwrap();
            assert_eq!((plain, lowered), (vec![UserBlocking], vec![UserBlocking, Background]));
        }
    });
}

async fn flood(step: Duration) {
    loop {
        advance(step);
        frameloop::yield_now().await;
    }
}

#[test]
fn a_lowered_stream_gets_its_share_beside_the_tasks_of_either_runtime() {
    let spawners: [fn(_); 2] =
        [|task| drop(frameloop::spawn(task)), |task| drop(tokio::spawn(task))];
    for spawn in spawners {
        let builder = strict_builder().drive_tokio(UserVisible).min_share(Background, 0.2);
        let took = builder.build().unwrap().block_on(async {
            for _ in 0..100 {
                spawn(flood(ms(1) / 50));
            }
            let start = Instant::now();
            let rows = stream::repeat_with(|| advance(ms(1) / 200)).take(20_000);
            tokio::spawn(with_priority(Background, rows).count()).await.unwrap();
            start.elapsed()
        });
        assert!((ms(480)..ms(560)).contains(&took), "{took:?}");
    }
}

#[test]
fn a_share_comes_a_chunk_at_a_time() {
    let builder = strict_builder().drive_tokio(UserBlocking).min_share(Background, 0.05);
    let most = builder.build().unwrap().block_on(async {
        let chunks = Arc::new(AtomicU32::new(0));
        for _ in 0..50 {
            let chunks = chunks.clone();
            tokio::spawn(with_priority(Background, async move {
                loop {
                    advance(ms(1));
                    chunks.fetch_add(1, Relaxed);
                    frameloop::yield_now().await;
                }
            }));
        }
        for _ in 0..200 {
            tokio::spawn(flood(ms(1) / 20));
        }
        let most_between_polls = async move {
            let mut most = 0;
            for _ in 0..50 {
                let before = chunks.load(Relaxed);
                frameloop::yield_now().await;
                most = most.max(chunks.load(Relaxed) - before);
            }
            most
        };
        tokio::spawn(most_between_polls).await.unwrap()
    });
    assert!((1..=2).contains(&most), "{most}");
}

#[test]
fn lowered_work_is_reported_and_metered_as_itself_while_tokio_is_busy() {
    virtual_loop(UserBlocking).block_on(async {
        for _ in 0..8 {
            tokio::spawn(flood(ms(1)));
        }
        let (export, line) = (with_priority(Background, async { advance(ms(80)) }), line!());
        tokio::spawn(export).await.unwrap();
        let [Entry::LongTask(task)] = &performance::entries()[..] else { panic!("not one task") };
        assert_eq!((task.priority, task.location.line(), task.ran), (Background, line, ms(80)));
        let queues = performance::metrics().queues;
        let bulk = queues.iter().find(|queue| queue.priority == Background).unwrap();
        assert_eq!(bulk.run_time, ms(80));
    });
}

#[test]
fn an_urgent_task_that_tokio_has_woken_waits_for_about_two_rounds_from_then_on() {
    virtual_loop(UserVisible).block_on(async {
        for _ in 0..8 {
            tokio::spawn(flood(ms(1)));
        }
        spawn_at(UserBlocking, flood(ms(1) / 10));
        let reader = spawn_at(Input, async {
            tokio::time::sleep(ms(10)).await;
            let mut worst = Duration::ZERO;
            for delay in 10..30 {
                let start = Instant::now();
                tokio::time::sleep(ms(delay)).await;
                worst = worst.max(start.elapsed() - ms(delay));
            }
            worst
        });
        let worst = reader.await.unwrap();
        assert!(worst <= ms(5), "{worst:?}");
    });
}

#[test]
fn a_raised_part_has_a_whole_slice_though_slow_tasks_ran_before_it_in_the_round() {
    let used_up = virtual_loop(UserVisible).block_on(async {
        for _ in 0..8 {
            tokio::spawn(flood(ms(6)));
        }
        let part = with_priority(Input, async {
            let mut used_up = 0;
            for _ in 0..20 {
                time::sleep(ms(1)).await;
                used_up += u32::from(should_yield());
            }
            used_up
        });
        tokio::spawn(part).await.unwrap()
    });
    assert_eq!(used_up, 0);
}

#[test]
fn a_part_that_did_not_have_to_wait_gives_way_to_the_next_priority_at_once() {
    virtual_loop(UserVisible).block_on(async {
        let part = with_priority(UserVisible, async {
            post_task(UserBlocking, || {});
            should_yield()
        });
        assert!(tokio::spawn(part).await.unwrap());
    });
}
