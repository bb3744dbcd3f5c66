//! Each runtime's resources in the other's tasks.

use std::io::Write;
use std::thread;

use frameloop::scheduler::current_priority;
use frameloop::worker::{Port, Worker};
use frameloop::{Priority, Profile, performance, spawn_at, yield_now};
use frameloop_tests::support::ms;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};

use crate::{real_builder, real_loop};

/// A byte goes to a task of tokio's and back, with a timer of each runtime on the way.
pub async fn echo() -> u8 {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let (address, this_thread) = (listener.local_addr().unwrap(), thread::current().id());
    let server = tokio::spawn(async move {
        let (mut stream, _) = listener.accept().await.unwrap();
        frameloop::time::sleep(ms(2)).await;
        let byte = stream.read_u8().await.unwrap();
        let doubled = spawn_at(Priority::Background, async move { 2 * byte });
        stream.write_u8(doubled.await.unwrap()).await.unwrap();
        thread::current().id()
    });
    let mut stream = TcpStream::connect(address).await.unwrap();
    tokio::time::sleep(ms(5)).await;
    stream.write_u8(21).await.unwrap();
    assert_eq!(server.await.unwrap(), this_thread);
    stream.read_u8().await.unwrap()
}

#[test]
fn sockets_timers_and_spawns_work_both_ways_in_each_profile() {
    for profile in [Profile::Browser, Profile::Node] {
        assert_eq!(real_builder().profile(profile).build().unwrap().block_on(echo()), 42);
    }
}

#[test]
fn they_work_in_a_worker() {
    let output = real_loop().block_on(async {
        let builder =
            Worker::builder("tokio").configure(|options| options.drive_tokio(Priority::Input));
        builder.spawn(|_: Port<(), ()>| echo()).unwrap().0.join().await
    });
    assert_eq!(output, Ok(42));
}

#[test]
#[cfg(unix)]
fn processes_and_signals_work() {
    use tokio::signal::unix::{SignalKind, signal};

    real_loop().block_on(async {
        let mut signals = signal(SignalKind::user_defined1()).unwrap();
        let script = format!("kill -USR1 {}; echo sent", std::process::id());
        let output = tokio::process::Command::new("sh").args(["-c", &script]).output().await;
        assert_eq!(output.unwrap().stdout, b"sent\n");
        assert_eq!(signals.recv().await, Some(()));
    });
}

#[test]
fn other_threads_wake_the_tasks_of_either_runtime() {
    real_loop().block_on(async {
        for number in 0..500 {
            assert_eq!(frameloop::spawn_blocking(move || number).await, Ok(number));
            let job =
                tokio::spawn(async move { tokio::task::spawn_blocking(move || number).await });
            assert_eq!(job.await.unwrap().unwrap(), number);
        }
    });
}

#[test]
fn our_blocking_jobs_can_spawn_and_block_on_tokio() {
    let job = || tokio::runtime::Handle::current().block_on(tokio::spawn(async { 7 })).unwrap();
    assert_eq!(real_loop().block_on(async { frameloop::spawn_blocking(job).await }), Ok(7));
}

#[test]
fn our_own_socket_ends_a_sleep_in_tokio() {
    real_loop().block_on(async {
        let listener = frameloop::net::TcpListener::bind("127.0.0.1:0").unwrap();
        let address = listener.local_addr().unwrap();
        for _ in 0..50 {
            thread::spawn(move || std::net::TcpStream::connect(address));
            listener.accept().await.unwrap();
        }
    });
}

#[test]
fn an_urgent_task_hears_its_tokio_socket_while_tokios_own_tasks_are_starved() {
    let builder = real_builder().drive_tokio(Priority::Background).starvation_limit(None);
    let priority =
        builder.build().unwrap().block_on(async {
            let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
            let mut peer = std::net::TcpStream::connect(listener.local_addr().unwrap()).unwrap();
            let (mut stream, _) = listener.accept().await.unwrap();
            tokio::spawn(async {
                loop {
                    tokio::task::yield_now().await;
                }
            });
            let reader = spawn_at(Priority::Input, async move {
                stream.read_u8().await.map(|_| current_priority())
            });
            yield_now().await;
            peer.write_all(b"!").unwrap();
            while !reader.is_finished() {
                yield_now().await;
            }
            reader.await
        });
    assert_eq!(priority.unwrap().unwrap(), Priority::Input);
}

#[test]
fn an_idle_loop_stays_asleep() {
    real_loop().block_on(async {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        tokio::spawn(async move { listener.accept().await.map(drop) });
        let before = performance::metrics().sleeps;
        frameloop::time::sleep(ms(200)).await;
        let sleeps = performance::metrics().sleeps - before;
        assert!((1..=3).contains(&sleeps), "{sleeps}");
    });
}
