//! The order of the blocking pool's line, with one thread to serve it.

use std::sync::mpsc;

use frameloop::Priority::{Background, Input, UserBlocking, UserVisible};
use frameloop::scheduler::with_priority;
use frameloop::{JoinHandle, Priority, TurnStatus, blocking, post_task, spawn_at, spawn_blocking};
use frameloop_tests::support::{Log, ms, virtual_loop};

use crate::real_time::{self, run};
use crate::subprocess::{Subprocess, command};

pub fn with_one_thread(test: impl FnOnce()) {
    Subprocess::start(command(test).env("BLOCKING_MAX_THREADS", "1")).expect_success();
}

/// Takes up a thread until the sender is dropped.
pub fn occupy_a_thread() -> (JoinHandle<()>, mpsc::Sender<()>) {
    let ((release, released), (start, started)) = (mpsc::channel(), mpsc::channel());
    let job = spawn_blocking(move || {
        start.send(()).unwrap();
        released.recv().unwrap_err();
    });
    started.recv().unwrap();
    (job, release)
}

async fn submit(
    at: Priority,
    name: &'static str,
    to: &mpsc::Sender<&'static str>,
) -> [JoinHandle<()>; 1] {
    let to = to.clone();
    with_priority(at, async { [spawn_blocking(move || to.send(name).unwrap())] }).await
}

#[test]
fn jobs_start_by_priority_and_never_once_aborted() {
    with_one_thread(|| {
        let (to, started) = mpsc::channel();
        run(async move {
            let (_, release) = occupy_a_thread();
            let [last] = submit(Background, "bulk", &to).await;
            let [raised] = submit(Background, "raised", &to).await;
            let [aborted] = submit(Input, "aborted", &to).await;
            submit(UserBlocking, "urgent", &to).await;
            raised.set_priority(UserVisible);
            aborted.abort();
            aborted.await.unwrap_err();
            drop(release);
            last.await.unwrap();
        });
        assert_eq!(started.iter().collect::<Vec<_>>(), ["urgent", "raised", "bulk"]);
    });
}

#[test]
fn a_running_job_learns_that_it_was_aborted() {
    let (report, reports) = mpsc::channel();
    run(async {
        let job = spawn_blocking(move || {
            report.send(blocking::is_aborted()).unwrap();
            while !blocking::is_aborted() {
                std::thread::yield_now();
            }
            report.send(true).unwrap();
        });
        assert_eq!(reports.recv(), Ok(false));
        job.abort();
        job.await.unwrap_err();
        assert_eq!(reports.recv_timeout(real_time::PATIENCE), Ok(true));
    });
    assert!(!blocking::is_aborted());
}

#[test]
fn a_reply_does_not_queue_behind_ordinary_tasks() {
    with_one_thread(|| {
        let (event_loop, log) = (real_time::builder().build().unwrap(), Log::default());
        let reply = log.says("reply");
        let (job, release) = event_loop.enter(occupy_a_thread);
        event_loop.enter(|| spawn_at(Input, async move { job.await.map(|()| reply()) }));
        event_loop.turn(ms(0));
        drop(release);
        // The one thread has replied by the time that it takes the next job.
        drop(event_loop.enter(occupy_a_thread));
        event_loop.enter(|| post_task(UserBlocking, log.says("other")));
        event_loop.run();
        assert_eq!(log.take(), ["reply", "other"]);
    });
}

#[test]
fn a_job_that_does_not_keep_the_loop_alive_does_not_hold_the_clock_either() {
    let event_loop = virtual_loop();
    let (job, _release) = event_loop.enter(occupy_a_thread);
    assert_eq!(event_loop.turn(ms(0)), TurnStatus::Waiting);
    job.set_keep_alive(false);
    assert_eq!(event_loop.turn(ms(0)), TurnStatus::Finished);
    assert!(event_loop.block_on(async { frameloop::time::timeout(ms(1), job).await }).is_err());
}

#[test]
fn a_job_that_found_room_is_not_overtaken_while_its_thread_starts() {
    with_one_thread(|| {
        let (to, started) = mpsc::channel();
        run(async move {
            let [first] = submit(UserVisible, "first", &to).await;
            let [second] = submit(Input, "second", &to).await;
            first.await.and(second.await).unwrap();
        });
        assert_eq!(started.iter().collect::<Vec<_>>(), ["first", "second"]);
    });
}
