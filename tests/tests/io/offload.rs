//! Offloaded futures: what works inside them, their order, and how they end.

use std::future::{pending, poll_fn};
use std::sync::{Arc, Barrier, mpsc};
use std::task::Poll;
use std::thread;

use frameloop::Priority::{Background, Idle, Input, UserBlocking, UserVisible};
use frameloop::scheduler::{current_priority, should_yield, yield_if_needed};
use frameloop::sync::Mutex;
use frameloop::time::{Instant, interval, sleep, timeout};
use frameloop::{EventLoop, JoinError, JoinHandle, Priority, blocking, fs, offload};
use frameloop::{spawn, spawn_at, spawn_blocking, yield_now};
use frameloop_tests::support::{Log, PRIORITIES, ms, on_drop, panic_quietly, virtual_loop};
use futures_lite::AsyncWriteExt;
use futures_lite::future::{poll_once, zip};

use crate::fixtures::read_all;
use crate::open_files::file_of;
use crate::real_time::{self, PATIENCE, run};
use crate::subprocess::run_alone;

fn with_threads(threads: usize, test: impl Future<Output = ()>) {
    run_alone(|| {
        frameloop::thread::set_offload_threads(threads);
        run(test);
    });
}

/// Takes up a thread in one long poll, until the sender is dropped.
fn occupy(priority: Priority) -> (JoinHandle<()>, mpsc::Sender<()>) {
    let ((release, released), (start, started)) = (mpsc::channel(), mpsc::channel());
    let task = offload(priority, async move {
        start.send(()).unwrap();
        released.recv().unwrap_err();
    });
    started.recv().unwrap();
    (task, release)
}

#[test]
fn a_future_runs_on_another_thread_at_its_priority() {
    run(async {
        for priority in PRIORITIES {
            let seen = offload(priority, async { (thread::current().id(), current_priority()) });
            let (thread, seen) = seen.await.unwrap();
            assert_ne!(thread, thread::current().id());
            assert_eq!(seen, priority);
        }
    });
}

#[test]
fn a_long_poll_does_not_hold_up_the_future_that_it_wakes() {
    with_threads(2, async {
        let (meet, (wake, woken)) = (Arc::new(Barrier::new(2)), async_channel::bounded(1));
        let theirs = meet.clone();
        let second = offload(Background, async move { woken.recv().await.map(|()| theirs.wait()) });
        let first = offload(Background, async move { wake.try_send(()).map(|()| meet.wait()) });
        first.await.unwrap().unwrap();
        second.await.unwrap().unwrap();
    });
}

#[test]
fn polls_start_by_priority_and_follow_a_change() {
    with_threads(1, async {
        let ((_, release), (to, started)) = (occupy(Input), mpsc::channel());
        let submit = |priority, name| {
            let to = to.clone();
            offload(priority, async move { to.send(name).unwrap() })
        };
        let (last, raised) = (submit(Idle, "idle"), submit(Idle, "raised"));
        let aborted = submit(Input, "aborted");
        submit(UserBlocking, "urgent");
        raised.set_priority(UserBlocking);
        aborted.abort();
        assert_eq!(aborted.await, Err(JoinError::Cancelled));
        drop(release);
        last.await.unwrap();
        assert_eq!(started.try_iter().collect::<Vec<_>>(), ["raised", "urgent", "idle"]);
    });
}

#[test]
fn urgent_work_does_not_wait_for_a_pool_full_of_lowered_work() {
    with_threads(1, async {
        let (_, _release) = occupy(Background);
        let waiting = offload(Background, async { current_priority() });
        assert_eq!(offload(UserVisible, async { 1 }).await, Ok(1));
        assert!(!waiting.is_finished());
        waiting.set_priority(Input);
        assert_eq!(waiting.await, Ok(Input));
    });
}

#[test]
fn a_future_that_yields_when_asked_shares_its_thread_and_can_be_aborted() {
    with_threads(1, async {
        let (held, dropped) = async_channel::bounded::<()>(1);
        let endless = offload(Background, async move {
            let _held = held;
            loop {
                yield_if_needed().await;
            }
        });
        assert_eq!(offload(Background, async { 2 }).await, Ok(2));
        endless.abort();
        dropped.recv().await.unwrap_err();
    });
}

#[test]
fn a_future_whose_sleeps_are_all_overdue_can_be_aborted() {
    run(async {
        let (held, dropped) = async_channel::bounded(1);
        let endless = offload(Background, async move {
            held.try_send(()).unwrap();
            loop {
                sleep(ms(0)).await;
            }
        });
        dropped.recv().await.unwrap();
        endless.abort();
        dropped.recv().await.unwrap_err();
    });
}

#[test]
fn timers_work_and_are_never_early() {
    run(async {
        let mut moved = sleep(ms(3));
        assert_eq!(poll_once(&mut moved).await, None);
        let timers = offload(Background, async move {
            (&mut moved).await;
            assert!(Instant::now() >= moved.deadline());
            assert!(timeout(ms(1), pending::<()>()).await.is_err());
            let mut reset = sleep(PATIENCE * 2);
            assert_eq!(poll_once(&mut reset).await, None);
            reset.reset(Instant::now() + ms(1));
            reset.await;
            let mut back = sleep(ms(20));
            poll_once(&mut back).await;
            [back]
        });
        let [mut back] = timers.await.unwrap();
        (&mut back).await;
        assert!(Instant::now() >= back.deadline());
    });
}

#[test]
fn a_dropped_sleep_leaves_no_timer() {
    let pending_timers = virtual_loop().block_on(async {
        offload(Background, timeout(PATIENCE, sleep(ms(1)))).await.unwrap().unwrap();
        frameloop::performance::metrics().pending_timers
    });
    assert_eq!(pending_timers, 0);
}

#[test]
fn work_goes_on_beside_a_saturated_loop() {
    run(async {
        let _busy = spawn_at(UserBlocking, async {
            loop {
                yield_now().await;
            }
        });
        let nested = offload(Idle, async {
            sleep(ms(1)).await;
            zip(offload(Idle, async { 1 }), spawn_blocking(|| 2)).await
        });
        assert_eq!(nested.await, Ok((Ok(1), Ok(2))));
    });
}

#[test]
fn virtual_time_waits_for_polls_and_jumps_over_sleeps() {
    for _ in 0..50 {
        virtual_loop().block_on(async {
            let start = Instant::now();
            let ticks = offload(Background, async move {
                let (mut ticks, mut seen) = (interval(ms(60_000)), Vec::new());
                for _ in 0..3 {
                    ticks.tick().await;
                    yield_now().await;
                    offload(Idle, sleep(ms(5))).await.unwrap();
                    spawn_blocking(thread::yield_now).await.unwrap();
                    seen.push(start.elapsed());
                }
                seen
            });
            let seen = timeout(ms(180_006), ticks).await;
            assert_eq!(seen, Ok(Ok(vec![ms(60_005), ms(120_005), ms(180_005)])));
        });
    }
}

#[test]
fn a_future_that_spins_on_virtual_time_ends_and_its_clock_never_goes_back() {
    for asks_to_yield in [false, true] {
        let spun = virtual_loop().block_on(async {
            let spin = offload(UserVisible, async move {
                let (start, real_start) = (Instant::now(), std::time::Instant::now());
                while start.elapsed() < ms(5) {
                    assert!(real_start.elapsed() < PATIENCE, "the clock stands still");
                    if asks_to_yield {
                        yield_if_needed().await;
                    }
                }
                yield_now().await;
                start.elapsed()
            });
            spin.await.unwrap()
        });
        assert!((ms(5)..ms(6)).contains(&spun), "{spun:?}");
    }
}

#[test]
fn sliced_work_that_reads_virtual_time_does_not_hurry_it() {
    let took = virtual_loop().block_on(async {
        let work = offload(UserVisible, async {
            let start = Instant::now();
            for _ in 0..200_000 {
                Instant::now();
                yield_if_needed().await;
            }
            start.elapsed()
        });
        work.await.unwrap()
    });
    assert!(took < ms(100), "{took:?}");
}

#[test]
fn a_poll_that_is_under_way_can_let_go_of_virtual_time() {
    let event_loop = virtual_loop();
    let (task, _release) = event_loop.enter(|| occupy(Input));
    task.set_keep_alive(false);
    let start = event_loop.enter(Instant::now);
    event_loop.enter(|| spawn(sleep(ms(1))));
    for _ in 0..5 {
        event_loop.turn(ms(2));
    }
    assert!(event_loop.enter(Instant::now) > start);
}

#[test]
fn an_offloaded_holder_inherits_a_waiters_priority() {
    virtual_loop().block_on(async {
        let lock = Arc::new(Mutex::new(()));
        let theirs = lock.clone();
        let holder = offload(Background, async move {
            let guard = theirs.lock().await;
            sleep(ms(2)).await;
            let raised = current_priority();
            drop(guard);
            sleep(ms(1)).await;
            [raised, current_priority()]
        });
        sleep(ms(1)).await;
        spawn_at(Input, async move { drop(lock.lock().await) });
        assert_eq!(holder.await, Ok([Input, Background]));
    });
}

#[test]
fn offloaded_waiters_raise_the_holder_and_are_served_by_priority() {
    virtual_loop().block_on(async {
        let lock = Arc::new(Mutex::new(Vec::new()));
        let (guard, mut waiters) = (lock.lock().await, Vec::new());
        for priority in [Background, Input, UserVisible] {
            let lock = lock.clone();
            waiters.push(offload(priority, async move { lock.lock().await.push(priority) }));
            sleep(ms(1)).await;
        }
        assert_eq!(current_priority(), Input);
        drop(guard);
        for waiter in waiters {
            waiter.await.unwrap();
        }
        assert_eq!(*lock.lock().await, [Input, UserVisible, Background]);
    });
}

#[test]
fn an_abort_drops_a_waiting_future_before_the_handle_says_so() {
    virtual_loop().block_on(async {
        let held = Arc::new(());
        let theirs = held.clone();
        let task = offload(Background, async move {
            let _held = theirs;
            pending::<()>().await;
        });
        sleep(ms(1)).await;
        task.abort();
        assert_eq!(task.await, Err(JoinError::Cancelled));
        assert_eq!(Arc::strong_count(&held), 1);
    });
}

#[test]
fn dropping_the_loop_waits_for_a_poll_and_polls_no_more() {
    let (event_loop, (to, heard)) = (real_time::builder().build().unwrap(), mpsc::channel());
    let task = event_loop.enter(|| {
        offload(Background, async move {
            let _dropped = on_drop(|| to.send("dropped").unwrap());
            to.send("started").unwrap();
            while !(blocking::is_aborted() && should_yield()) {
                thread::yield_now();
            }
            thread::sleep(ms(20));
            yield_now().await;
            to.send("polled again").unwrap();
        })
    });
    assert_eq!(heard.recv(), Ok("started"));
    drop(event_loop);
    assert_eq!(heard.try_iter().collect::<Vec<_>>(), ["dropped"]);
    assert_eq!(futures_lite::future::block_on(task), Err(JoinError::Cancelled));
}

#[test]
fn run_waits_for_a_detached_future_unless_told_not_to() {
    let (event_loop, (to, heard)) = (real_time::builder().build().unwrap(), mpsc::channel());
    event_loop.enter(|| {
        offload(Background, sleep(PATIENCE * 2)).set_keep_alive(false);
        offload(Background, async move {
            sleep(ms(5)).await;
            to.send(()).unwrap();
        });
    });
    event_loop.run();
    assert_eq!(heard.try_recv(), Ok(()));
}

#[test]
fn panics_reach_the_handle_and_the_hook_once() {
    let log = Log::default();
    let heard = log.clone();
    let builder = EventLoop::builder().on_error(move |error| heard.push(error.to_string()));
    builder.build().unwrap().block_on(async {
        let message = |result| match result {
            Err(JoinError::Panicked(panic)) => panic.message().to_owned(),
            other => panic!("{other:?}"),
        };
        assert_eq!(message(offload(Idle, async { panic_quietly("in a poll") }).await), "in a poll");
        let misuse = message(offload(Idle, async { drop(spawn(async {})) }).await);
        assert!(misuse.contains("`spawn` needs the loop's own thread"), "{misuse}");
        let guard = on_drop(|| panic_quietly("in a destructor"));
        let ready = poll_fn(move |_| Poll::Ready(size_of_val(&guard)));
        offload(Idle, ready).await.unwrap();
    });
    let heard = log.take();
    assert_eq!(heard.len(), 3, "{heard:?}");
    assert!(heard[0].contains(file!()) && heard[2].ends_with("in a destructor"), "{heard:?}");
}

#[test]
fn no_wake_is_lost_among_many_futures() {
    run(async {
        let (first, mut previous) = async_channel::bounded::<u32>(1);
        for priority in PRIORITIES.into_iter().cycle().take(300) {
            let (next, received) = async_channel::bounded(1);
            let from = std::mem::replace(&mut previous, received);
            offload(priority, async move {
                while let Ok(number) = from.recv().await {
                    next.send(number + 1).await.unwrap();
                }
            });
        }
        let feed = offload(Input, async move {
            for number in 0..10 {
                first.send(number).await.unwrap();
            }
        });
        for number in 0..10 {
            assert_eq!(previous.recv().await, Ok(number + 300));
        }
        feed.await.unwrap();
    });
}

#[test]
#[should_panic = "a pool has from 1 to 10000 threads, not 0"]
fn a_pool_of_no_threads_is_refused() {
    frameloop::thread::set_offload_threads(0);
}

async fn use_files(path: std::path::PathBuf) -> std::io::Result<()> {
    let bytes = real_time::pattern(3 << 20);
    let mut file = fs::File::create(&path).await?;
    file.write_all(&bytes).await?;
    file.close().await?;
    assert!(read_all(fs::File::open(&path).await?).await == bytes);
    fs::write(&path, "short").await?;
    assert_eq!(fs::read_to_string(&path).await?, "short");
    Ok(())
}

#[test]
fn files_work() {
    let path = file_of("");
    run(async { offload(Background, use_files(path.path().to_owned())).await.unwrap().unwrap() });
}

#[test]
fn a_file_operation_does_not_wait_for_the_loop() {
    let (path, (to, heard)) = (file_of("text"), mpsc::channel());
    let read = fs::read_to_string(&path);
    run(async {
        offload(Background, async move { to.send(read.await.unwrap()) });
        assert_eq!(heard.recv_timeout(PATIENCE).as_deref(), Ok("text"));
    });
}

#[frameloop::test(virtual_time, seeds = 5)]
async fn virtual_time_waits_for_file_operations() {
    let path = file_of("");
    let work = offload(Background, use_files(path.path().to_owned()));
    timeout(ms(60_000), work).await.unwrap().unwrap().unwrap();
}

#[test]
fn a_write_that_is_accepted_while_the_loop_is_dropped_reaches_the_file() {
    for builder in [real_time::builder(), EventLoop::builder().virtual_time()] {
        let (path, (start, started)) = (file_of(""), mpsc::channel());
        let mut file = fs::File::from_std(std::fs::File::create(&path).unwrap());
        let event_loop = builder.build().unwrap();
        event_loop.enter(|| {
            offload(Background, async move {
                start.send(()).unwrap();
                while !blocking::is_aborted() {
                    thread::yield_now();
                }
                // The first poll of an aborted future's operation may only yield.
                while poll_once(file.write(b"last words")).await.is_none() {}
            })
        });
        started.recv().unwrap();
        drop(event_loop);
        assert_eq!(std::fs::read_to_string(&path).unwrap(), "last words");
    }
}
