//! Posting, spawning and quitting from other threads.

use std::sync::mpsc;
use std::thread;

use frameloop::Priority::{Input, UserVisible};
use frameloop::time::sleep;
use frameloop::{Handle, JoinError, post_task, spawn};
use frameloop_tests::support::{Log, ms, trace, virtual_loop};

use crate::rig::{PRIORITIES, forgiving_loop, hold, on_another_thread, real_loop};

#[test]
fn posts_from_another_thread_run_by_priority_on_the_loops_thread() {
    let (event_loop, (sender, receiver)) = (virtual_loop(), mpsc::channel());
    let handle = event_loop.handle();
    on_another_thread(move || {
        for priority in PRIORITIES.into_iter().rev() {
            let sender = sender.clone();
            let report = move || sender.send((priority, thread::current().id())).unwrap();
            handle.post_task(priority, report).unwrap();
        }
    });
    event_loop.run();
    let expected = PRIORITIES.map(|priority| (priority, thread::current().id()));
    assert_eq!(receiver.iter().collect::<Vec<_>>(), expected);
}

#[test]
fn each_threads_posts_run_once_and_in_order() {
    const POSTS: u32 = 5_000;
    let (event_loop, (sender, receiver)) = (real_loop(), mpsc::channel());
    thread::scope(|scope| {
        for poster in 0..4 {
            let (handle, sender) = (event_loop.handle(), sender.clone());
            let keep_alive = handle.keep_alive();
            scope.spawn(move || {
                for n in 0..POSTS {
                    let sender = sender.clone();
                    handle
                        .post_task(UserVisible, move || sender.send((poster, n)).unwrap())
                        .unwrap();
                }
                drop(keep_alive);
            });
        }
        event_loop.run();
    });
    let mut next = [0; 4];
    for (poster, n) in receiver.try_iter() {
        assert_eq!(n, next[poster]);
        next[poster] += 1;
    }
    assert_eq!(next, [POSTS; 4]);
}

#[test]
fn a_post_made_just_before_the_last_guard_is_dropped_still_runs() {
    let (event_loop, (sender, receiver)) = (real_loop(), mpsc::channel());
    for round in 0..500 {
        let (handle, sender) = (event_loop.handle(), sender.clone());
        let keep_alive = handle.keep_alive();
        let poster = thread::spawn(move || {
            handle.post_task(UserVisible, move || sender.send(round).unwrap()).unwrap();
            drop(keep_alive);
        });
        event_loop.run();
        assert_eq!(receiver.try_recv(), Ok(round));
        poster.join().unwrap();
    }
}

#[test]
fn another_thread_spawns_a_future_awaits_it_and_quits_the_loop() {
    let event_loop = real_loop();
    let handle = event_loop.handle();
    let _keep_alive = handle.keep_alive();
    let client = thread::spawn(move || {
        let task = handle.spawn_at(Input, async {
            sleep(ms(1)).await;
            thread::current().id()
        });
        let ran_on = futures_lite::future::block_on(task.unwrap());
        handle.quit();
        ran_on
    });
    event_loop.run();
    assert_eq!(client.join().unwrap(), Ok(thread::current().id()));
}

#[test]
fn a_remote_future_reports_its_panic_or_its_loops_end() {
    let (event_loop, log) = forgiving_loop();
    let handle = event_loop.handle();
    let failed = handle.spawn_at(Input, async { panic!("boom") }).unwrap();
    let parked = handle.spawn_at(Input, hold(())).unwrap();
    assert!(matches!(event_loop.block_on(failed), Err::<(), _>(JoinError::Panicked(_))));
    assert_eq!(log.take(), ["hook: boom"]);
    let unstarted = handle.spawn_at(Input, async {}).unwrap();
    drop(event_loop);
    assert_eq!(frameloop::block_on(parked), Err(JoinError::Cancelled));
    assert_eq!(frameloop::block_on(unstarted), Err(JoinError::Cancelled));
}

#[test]
fn quit_through_a_handle_takes_effect_before_the_next_task() {
    let quitters: [fn(Handle); 2] = [|own| own.quit(), |far| on_another_thread(|| far.quit())];
    for quit in quitters {
        let order = trace(|log| {
            post_task(UserVisible, move || quit(Handle::current()));
            post_task(UserVisible, log.says("next task"));
        });
        assert_eq!(order, [""; 0]);
    }
}

#[test]
fn a_quit_before_run_ends_that_run_only() {
    let (event_loop, log) = (virtual_loop(), Log::default());
    event_loop.enter(|| post_task(UserVisible, log.says("task")));
    event_loop.handle().quit();
    event_loop.run();
    log.push("returned");
    event_loop.run();
    assert_eq!(log.take(), ["returned", "task"]);
}

#[test]
fn try_current_finds_a_loop_only_inside_one() {
    assert!(Handle::try_current().is_none());
    let event_loop = virtual_loop();
    assert!(
        event_loop
            .block_on(async { spawn(async { Handle::try_current().is_some() }).await.unwrap() })
    );
    assert!(Handle::try_current().is_none());
}
