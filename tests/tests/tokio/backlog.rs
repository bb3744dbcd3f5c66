//! A backlog of the loop's own tasks in real time, where they share one entry into tokio's context.

use std::cell::Cell;
use std::rc::Rc;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use frameloop::Priority::{Background, Input, UserBlocking, UserVisible};
use frameloop::{JoinHandle, post_task, spawn, spawn_at};
use futures_lite::future::poll_once;
use tokio::task::{coop, yield_now};

use crate::{Log, real_loop};

const TASKS: usize = 200;

async fn join_all<T: 'static>(tasks: impl Iterator<Item = JoinHandle<T>>) -> Vec<T> {
    let mut outputs = Vec::new();
    for task in Vec::from_iter(tasks) {
        outputs.push(task.await.unwrap());
    }
    outputs
}

/// Spends the whole budget, and returns how much that was.
async fn spend_budget() -> usize {
    let mut spent = 0;
    while poll_once(coop::consume_budget()).await.is_some() {
        spent += 1;
    }
    spent
}

#[test]
fn each_task_has_a_budget_of_its_own() {
    let budgets =
        real_loop().block_on(async { join_all((0..TASKS).map(|_| spawn(spend_budget()))).await });
    assert!(budgets.iter().all(|budget| (126..=128).contains(budget)), "{budgets:?}");
}

#[test]
fn a_yield_lets_tokios_tasks_run_and_ends_before_lower_work() {
    let log = Log::default();
    real_loop().block_on(async {
        let yielder = async || {
            let has_run = Arc::new(AtomicBool::new(false));
            let theirs = has_run.clone();
            yield_now().await;
            tokio::spawn(async move { theirs.store(true, Relaxed) });
            yield_now().await;
            has_run.load(Relaxed)
        };
        post_task(Background, log.says("below"));
        let tasks = join_all((0..20).map(|_| spawn_at(UserBlocking, yielder())));
        assert_eq!(tasks.await, [true; 20]);
        assert_eq!(log.take(), [""; 0]);
    });
}

#[test]
fn urgent_work_and_a_quit_come_straight_after_their_task() {
    let (event_loop, count) = (real_loop(), Rc::new(Cell::new(0)));
    let seen = Rc::new(Cell::new(0));
    event_loop.enter(|| {
        for _ in 0..TASKS {
            let (count, seen) = (count.clone(), seen.clone());
            post_task(UserVisible, move || {
                count.update(|count| count + 1);
                match count.get() {
                    50 => post_task(Input, move || seen.set(count.get())),
                    100 => frameloop::quit(),
                    _ => {}
                }
            });
        }
    });
    event_loop.run();
    assert_eq!((seen.get(), count.get()), (50, 100));
}

#[cfg(unix)]
#[test]
fn a_more_urgent_task_hears_from_a_tokio_socket_within_a_poll_interval() {
    use std::time::{Duration, Instant};

    use tokio::io::AsyncReadExt;

    real_loop().block_on(async {
        let (writer, mut reader) = tokio::net::UnixStream::pair().unwrap();
        writer.writable().await.unwrap();
        let (writer, count) = (Rc::new(writer), Rc::new(Cell::new(0_u8)));
        for _ in 0..TASKS {
            let (writer, count) = (writer.clone(), count.clone());
            post_task(UserVisible, move || {
                count.update(|count| count + 1);
                if count.get() % 19 == 0 {
                    writer.try_write(&[count.get()]).unwrap();
                }
                let start = Instant::now();
                while start.elapsed() < Duration::from_micros(60) {}
            });
        }
        let delays = spawn_at(UserBlocking, async move {
            let mut delays = [0; 10];
            for delay in &mut delays {
                let sent = reader.read_u8().await.unwrap();
                *delay = count.get() - sent;
            }
            delays
        });
        let delays = delays.await.unwrap();
        assert!(delays.iter().all(|&tasks| tasks <= 1), "{delays:?}");
    });
}
