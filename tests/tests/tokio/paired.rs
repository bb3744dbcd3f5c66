//! Programs that must give the same result on tokio's own runtime and on the loop.

use std::fmt::Debug;
use std::future::poll_fn;
use std::io::Write;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use frameloop::Priority::{self, UserVisible};
use frameloop::{Profile, spawn_at};
use frameloop_tests::support::{ms, strict_real_builder};
use tokio::io::AsyncReadExt;
use tokio::net::TcpListener;
use tokio::runtime::{Builder, Handle};
use tokio::sync::{Mutex, mpsc, oneshot};
use tokio::task::{coop, yield_now};
use tokio::time::{self, Instant};

#[derive(Clone, Copy, PartialEq)]
enum Clock {
    Running,
    Paused,
}

/// Runs `program` on tokio, and then in each profile as `main` and as a spawned task.
#[track_caller]
fn gives<T, F>(clock: Clock, expected: T, program: impl Fn() -> F)
where
    T: Debug + PartialEq + 'static,
    F: Future<Output = T> + 'static,
{
    let is_paused = clock == Clock::Paused;
    let tokio = Builder::new_current_thread().enable_all().start_paused(is_paused).build().unwrap();
    assert_eq!(tokio.block_on(program()), expected, "on tokio");
    for profile in [Profile::Browser, Profile::Node] {
        let builder = || strict_real_builder().profile(profile).drive_tokio(UserVisible);
        let build =
            || if is_paused { builder().virtual_time() } else { builder() }.build().unwrap();
        assert_eq!(build().block_on(program()), expected, "in main, {profile:?}");
        for priority in [UserVisible, Priority::UserBlocking] {
            let spawned = build().block_on(async { spawn_at(priority, program()).await.unwrap() });
            assert_eq!(spawned, expected, "at {priority:?}, {profile:?}");
        }
    }
}

/// How often `future` returns `Pending`.
async fn yields_of(future: impl Future<Output = ()>) -> u32 {
    let (mut future, mut polls) = (pin!(future), 0);
    poll_fn(|cx| {
        polls += 1;
        future.as_mut().poll(cx)
    })
    .await;
    polls - 1
}

#[test]
fn sources_that_are_always_ready_yield_after_128_operations() {
    gives(Clock::Running, [7; 3], async || {
        let ((sender, mut receiver), lock) = (mpsc::unbounded_channel(), Mutex::new(()));
        let mut yields = [0; 3];
        for (source, yields) in yields.iter_mut().enumerate() {
            yield_now().await;
            let operations = async {
                for _ in 0..1_000 {
                    match source {
                        0 => coop::consume_budget().await,
                        1 => drop(lock.lock().await),
                        _ => (sender.send(()).unwrap(), receiver.recv().await.unwrap()).1,
                    }
                }
            };
            *yields = yields_of(operations).await;
        }
        yields
    });
}

#[test]
fn a_socket_that_is_always_ready_yields() {
    gives(Clock::Running, true, async || {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let mut peer = std::net::TcpStream::connect(listener.local_addr().unwrap()).unwrap();
        peer.write_all(&[0; 1_000]).unwrap();
        let (mut stream, _) = listener.accept().await.unwrap();
        stream.readable().await.unwrap();
        let reads = async {
            for _ in 0..1_000 {
                stream.read_u8().await.unwrap();
            }
        };
        yields_of(reads).await >= 7
    });
}

#[test]
fn a_yield_lets_spawned_tasks_start() {
    for clock in [Clock::Running, Clock::Paused] {
        gives(clock, 30, async || {
            let started = Arc::new(AtomicU32::new(0));
            for started in std::iter::repeat_n(started.clone(), 30) {
                tokio::spawn(async move { started.fetch_add(1, Relaxed) });
            }
            yield_now().await;
            started.load(Relaxed)
        });
    }
}

#[test]
fn a_yield_lets_timers_fire() {
    gives(Clock::Running, true, async || {
        let mut sleep = pin!(time::sleep(ms(1)));
        futures_lite::future::poll_once(sleep.as_mut()).await;
        std::thread::sleep(ms(3));
        yield_now().await;
        sleep.is_elapsed()
    });
}

#[test]
fn calls_that_would_block_the_thread_panic() {
    gives(Clock::Running, [true; 2], async || {
        let (sender, receiver) = oneshot::channel();
        sender.send(()).unwrap();
        [
            catch_unwind(AssertUnwindSafe(|| receiver.blocking_recv())).is_err(),
            catch_unwind(|| Handle::current().block_on(async {})).is_err(),
        ]
    });
}

#[test]
fn a_clock_that_is_paused_later_jumps_until_it_is_resumed() {
    gives(Clock::Running, (3_660, true), async || {
        time::pause();
        let start = Instant::now();
        time::advance(ms(60_000)).await;
        tokio::spawn(time::sleep(ms(3_600_000))).await.unwrap();
        let paused_for = start.elapsed().as_secs();
        time::resume();
        let real = std::time::Instant::now();
        time::sleep(ms(10)).await;
        (paused_for, real.elapsed() >= ms(10))
    });
}

#[test]
fn an_advance_ends_the_sleeps_that_have_started() {
    gives(Clock::Paused, (5, ms(102)), async || {
        let start = Instant::now();
        let tasks = [(); 5].map(|()| tokio::spawn(async { time::sleep(ms(100)).await }));
        yield_now().await;
        time::advance(ms(101)).await;
        time::sleep(ms(1)).await;
        (tasks.iter().filter(|task| task.is_finished()).count(), start.elapsed())
    });
}

#[test]
fn a_blocking_job_holds_a_paused_clock() {
    gives(Clock::Paused, true, async || {
        let job = tokio::task::spawn_blocking(|| std::thread::sleep(ms(20)));
        time::timeout(ms(2), job).await.is_ok()
    });
}
