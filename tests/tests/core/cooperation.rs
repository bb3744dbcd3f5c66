//! A task that loops over a source which is always ready still lets others run.

use std::cell::Cell;
use std::rc::Rc;

use frameloop::scheduler::{AbortController, with_priority};
use frameloop::sync::{Mutex, Semaphore};
use frameloop::time::{Instant, advance, sleep, sleep_until};
use frameloop::{JoinHandle, Priority, TaskGroup, message, post_task, spawn, yield_now};
use frameloop_tests::support::{ms, virtual_loop};
use futures_lite::{StreamExt, future};
use futures_util::FutureExt;
use futures_util::future::select_all;

use crate::rig::{assert_mentions, forgiving_loop};

const ROUNDS: usize = 1_000;

async fn assert_yields(source: &str, mut step: impl AsyncFnMut()) {
    let has_yielded = Rc::new(Cell::new(false));
    let theirs = has_yielded.clone();
    post_task(Priority::default(), move || theirs.set(true));
    for _ in 0..ROUNDS {
        step().await;
    }
    assert!(has_yielded.get(), "{source} never yielded");
}

#[test]
fn every_source_forces_a_yield() {
    virtual_loop().block_on(async {
        let (mutex, pool) = (Mutex::new(()), Semaphore::new(2));
        assert_yields("a free mutex", async || drop(mutex.lock().await)).await;
        let _other = pool.acquire().await;
        assert_yields("a free permit", async || drop(pool.acquire().await)).await;

        let mut finished: Vec<_> = (0..ROUNDS).map(|_| spawn(async {})).collect();
        yield_now().await;
        assert_yields("a finished task", async || finished.pop().unwrap().await.unwrap()).await;
        let mut group = TaskGroup::<()>::new();
        assert_yields("an empty group", async || drop(group.next().await)).await;

        let controller = AbortController::new();
        controller.abort();
        assert_yields("an abort", async || drop(controller.signal().aborted().await)).await;
        let mut elapsed = sleep(ms(1));
        (&mut elapsed).await;
        assert_yields("an elapsed sleep", async || (&mut elapsed).await).await;
        let (mut port, _) = message::channel::<()>();
        assert_yields("a closed port", async || assert!(port.next().await.is_none())).await;
    });
}

#[test]
fn outside_a_task_a_free_lock_is_always_ready() {
    let mutex = Mutex::new(());
    let is_ready = || (0..ROUNDS).all(|_| mutex.lock().now_or_never().is_some());
    assert!(virtual_loop().enter(is_ready));
}

#[test]
fn a_task_that_awaits_itself_inside_a_wrapper_panics() {
    let (event_loop, log) = forgiving_loop();
    let own = Rc::new(Cell::new(None::<JoinHandle<()>>));
    let theirs = own.clone();
    let join =
        async move { drop(with_priority(Priority::Background, theirs.take().unwrap()).await) };
    event_loop.enter(|| own.set(Some(spawn(join))));
    for _ in 0..10 {
        event_loop.turn(ms(0));
    }
    assert_mentions(&log.take().concat(), &["awaited its own `JoinHandle`"]);
}

#[test]
fn two_overdue_sleeps_that_race_yield() {
    virtual_loop().block_on(async {
        let past = Instant::now();
        let race = async || {
            advance(ms(1));
            future::or(sleep_until(Instant::now()), sleep_until(past)).await
        };
        race().await;
        assert_yields("a race of overdue sleeps", race).await;
    });
}

#[test]
fn waiting_on_many_groups_is_free() {
    virtual_loop().block_on(async {
        let mut groups = Vec::from_iter((0..1_000).map(|_| TaskGroup::new()));
        for (group, left) in groups.iter().zip((1..=1_000).rev()) {
            group.spawn(async move { (sleep(ms(left)).await, left).1 });
        }
        sleep(ms(3) / 2).await;
        let first = select_all(groups.iter_mut().map(StreamExt::next)).now_or_never();
        assert_eq!(first.map(|(result, ..)| result), Some(Some(Ok(1))));
    });
}

#[test]
fn a_wrapper_has_a_budget_of_its_own_beside_a_branch_that_is_always_ready() {
    virtual_loop().block_on(async {
        let mutex = Mutex::new(());
        let busy = async {
            for _ in 0..100 * ROUNDS {
                drop(mutex.lock().await);
            }
            false
        };
        let part = with_priority(Priority::Input, async { mutex.lock().map(|_| true).await });
        assert!(future::or(busy, part).await);
    });
}

#[test]
fn a_port_with_a_backlog_leaves_the_budget_to_later_branches() {
    virtual_loop().block_on(async {
        let ((ours, mut theirs), mutex) = (message::channel(), Mutex::new(()));
        for number in 0..ROUNDS {
            ours.post_message(number).unwrap();
        }
        let drain = async {
            while theirs.next().await != Some(ROUNDS - 1) {}
            false
        };
        let later = async {
            yield_now().await;
            yield_now().await;
            mutex.lock().map(|_| true).await
        };
        assert!(future::or(drain, later).await);
    });
}

#[test]
fn a_wait_for_an_abort_ends_beside_a_branch_that_is_always_ready() {
    virtual_loop().block_on(async {
        let (controller, mutex) = (AbortController::new(), Mutex::new(()));
        let aborted = controller.signal().aborted().map(|_| true);
        spawn(async move { controller.abort() });
        let busy = async {
            for _ in 0..100 * ROUNDS {
                drop(mutex.lock().await);
            }
            false
        };
        assert!(future::or(busy, aborted).await);
    });
}
