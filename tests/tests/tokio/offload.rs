//! tokio inside offloaded futures.

use std::future::pending;
use std::sync::Arc;
use std::thread;

use frameloop::Priority::{Background, UserVisible};
use frameloop::scheduler::current_priority;
use frameloop::{offload, time};
use frameloop_tests::support::ms;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};

use crate::{real_loop, virtual_loop};

#[test]
fn sockets_and_timers_work() {
    let received = real_loop().block_on(async {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let address = listener.local_addr().unwrap();
        let client = offload(Background, async move {
            tokio::time::sleep(ms(1)).await;
            TcpStream::connect(address).await.unwrap().read_u8().await.unwrap()
        });
        listener.accept().await.unwrap().0.write_u8(7).await.unwrap();
        client.await
    });
    assert_eq!(received, Ok(7));
}

#[cfg(target_os = "linux")]
#[test]
fn a_lowered_job_leaves_no_lowered_thread_in_the_pool_of_the_loops_tokio() {
    let is_lowered = || rustix::process::getpriority_process(None) == Ok(19);
    real_loop().block_on(async {
        let start = move || tokio::task::spawn_blocking(is_lowered);
        let bulk = frameloop::spawn_at(Background, async move {
            frameloop::spawn_blocking(start).await.unwrap().await.unwrap()
        });
        assert_eq!(bulk.await, Ok(true));
        for _ in 0..20 {
            assert!(!start().await.unwrap());
        }
    });
}

#[test]
fn what_it_spawns_stays_off_the_loop_and_at_its_priority() {
    real_loop().block_on(async {
        for priority in [Background, UserVisible] {
            let observe = async move {
                time::sleep(ms(1)).await;
                #[cfg(target_os = "linux")]
                assert_eq!(
                    rustix::process::getpriority_process(None) == Ok(19),
                    priority == Background
                );
                (thread::current().id(), current_priority())
            };
            let spawned = offload(priority, async { tokio::spawn(observe).await.unwrap() });
            let (thread, seen) = spawned.await.unwrap();
            assert_ne!(thread, thread::current().id());
            assert_eq!(seen, priority);
        }
    });
}

#[test]
fn what_it_spawns_is_dropped_with_the_loop() {
    let held = Arc::new(());
    let theirs = held.clone();
    let endless = async move {
        let _held = theirs;
        pending::<()>().await;
    };
    real_loop()
        .block_on(async { offload(Background, async { drop(tokio::spawn(endless)) }).await })
        .unwrap();
    assert_eq!(Arc::strong_count(&held), 1);
}

#[test]
fn its_timers_follow_virtual_time() {
    virtual_loop(UserVisible).block_on(async {
        let start = time::Instant::now();
        offload(Background, async { tokio::time::sleep(ms(3_600_000)).await }).await.unwrap();
        assert_eq!(start.elapsed().as_secs(), 3_600);
    });
}

/// Whether a later branch of an offloaded future is reached, beside one that calls `step` many times.
fn yields_to_a_later_branch<Step: Future<Output = ()> + Send>(
    mut step: impl FnMut() -> Step + Send + 'static,
) -> bool {
    let busy = async move {
        for _ in 0..10_000 {
            step().await;
        }
        false
    };
    let race = futures_lite::future::or(busy, async { true });
    real_loop().block_on(async { offload(Background, race).await.unwrap() })
}

#[test]
fn a_source_that_is_always_ready_yields_whether_it_is_ours_or_tokios() {
    static OURS: frameloop::sync::Mutex<()> = frameloop::sync::Mutex::new(());
    static THEIRS: tokio::sync::Mutex<()> = tokio::sync::Mutex::const_new(());
    let ours = yields_to_a_later_branch(|| async { drop(OURS.lock().await) });
    let theirs = yields_to_a_later_branch(|| async { drop(THEIRS.lock().await) });
    assert_eq!((ours, theirs), (true, true));
}

#[test]
fn a_sliced_task_that_offloaded_code_has_spawned_can_be_aborted() {
    let parent = async {
        let (started, has_started) = tokio::sync::oneshot::channel();
        let task = tokio::spawn(async {
            let start = std::time::Instant::now();
            started.send(()).unwrap();
            while start.elapsed() < ms(20_000) {
                frameloop::scheduler::yield_if_needed().await;
            }
        });
        has_started.await.unwrap();
        task.abort();
        task.await.is_err()
    };
    assert_eq!(real_loop().block_on(async { offload(Background, parent).await }), Ok(true));
}

#[test]
fn tokio_outlasts_a_poll_that_is_under_way_as_the_loop_is_dropped() {
    let (event_loop, (sender, outcomes)) = (real_loop(), std::sync::mpsc::channel());
    event_loop.block_on(async {
        let (started, has_started) = tokio::sync::oneshot::channel();
        offload(Background, async move {
            started.send(()).unwrap();
            while !frameloop::blocking::is_aborted() {}
            thread::sleep(ms(50));
            let sleep = futures_lite::future::poll_once(tokio::time::sleep(ms(60_000)));
            sender.send(sleep.await).unwrap();
        });
        has_started.await.unwrap();
    });
    drop(event_loop);
    assert_eq!(outcomes.try_recv(), Ok(None));
}
