//! Virtual time beside real sockets, workers and child processes.

use std::future::pending;
use std::io::{BufReader, Read, Write};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::time::Duration;
use std::{net, thread};

use frameloop::net::{TcpListener, TcpStream, UdpSocket};
use frameloop::time::{Instant, interval, sleep, timeout};
use frameloop::worker::{Port, Worker};
use frameloop::{Handle, fs, performance, spawn};
use frameloop_tests::support::{HOUR, after_a_moment, ms, strict_builder, virtual_loop};
use futures_lite::{AsyncReadExt, AsyncWriteExt, StreamExt, future};

fn listener() -> (net::TcpListener, net::SocketAddr) {
    let listener = net::TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap();
    (listener, address)
}

#[test]
fn neither_a_timeout_nor_a_sleep_beats_a_prompt_answer() {
    let (listener, address) = listener();
    virtual_loop().block_on(async {
        let mut stream = TcpStream::connect(address).await.unwrap();
        let (peer, _) = listener.accept().unwrap();
        let (start, mut byte) = (Instant::now(), [0]);
        for _ in 0..5 {
            let mut peer = peer.try_clone().unwrap();
            after_a_moment(move || peer.write_all(b"!").unwrap());
            let limit = async {
                sleep(ms(1)).await;
                Err(())
            };
            assert_eq!(
                future::or(async { Ok(stream.read(&mut byte).await.unwrap()) }, limit).await,
                Ok(1)
            );
        }
        assert_eq!(start.elapsed(), Duration::ZERO);
    });
}

/// Connects to a peer that ignores its first `ignored` bytes, and answers each later one after 20 ms.
async fn slow_echo(ignored: usize) -> TcpStream {
    let (listener, address) = listener();
    thread::spawn(move || {
        let (mut peer, _) = listener.accept().unwrap();
        for _ in BufReader::new(peer.try_clone().unwrap()).bytes().skip(ignored) {
            thread::sleep(ms(20));
            _ = peer.write_all(b"!");
        }
    });
    TcpStream::connect(address).await.unwrap()
}

async fn is_answered(stream: &mut TcpStream) -> bool {
    stream.write_all(b"?").await.unwrap();
    timeout(ms(5), stream.read_exact(&mut [0])).await.is_ok()
}

#[test]
fn no_timeout_of_a_long_conversation_beats_its_answer_and_a_sleep_beside_it_ends() {
    virtual_loop().block_on(async {
        let (mut stream, sleeper) = (slow_echo(0).await, spawn(sleep(ms(200))));
        while !sleeper.is_finished() {
            assert!(is_answered(&mut stream).await);
        }
    });
}

#[test]
fn a_retry_is_waited_for_after_silences() {
    virtual_loop().block_on(async {
        let mut stream = slow_echo(3).await;
        for expected in [false, false, false, true] {
            assert_eq!(is_answered(&mut stream).await, expected);
        }
    });
}

#[test]
fn a_listener_is_waited_for_only_under_a_timeout() {
    virtual_loop().block_on(async {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let socket = UdpSocket::bind("127.0.0.1:0").unwrap();
        let idle = future::zip(listener.accept(), async { socket.recv_from(&mut [0]).await });
        future::or(async { drop(idle.await) }, sleep(HOUR)).await;
        assert_eq!(performance::metrics().sleeps, 0);

        let address = listener.local_addr().unwrap();
        after_a_moment(move || drop(net::TcpStream::connect(address)));
        timeout(ms(1), listener.accept()).await.unwrap().unwrap();
    });
}

#[test]
fn a_silent_peer_times_out_and_soon_costs_no_more_waits() {
    let (_listener, address) = listener();
    virtual_loop().block_on(async {
        let mut stream = TcpStream::connect(address).await.unwrap();
        for _ in 0..100 {
            assert!(timeout(HOUR, stream.read(&mut [0])).await.is_err());
        }
        assert!(performance::metrics().sleeps < 20);
    });
}

#[test]
fn a_peer_that_never_stops_talking_does_not_stop_the_clock() {
    let (listener, address) = listener();
    virtual_loop().block_on(async {
        let mut stream = TcpStream::connect(address).await.unwrap();
        let (mut peer, _) = listener.accept().unwrap();
        thread::spawn(move || {
            for _ in (0..3_000).take_while(|_| peer.write_all(b"!").is_ok()) {
                thread::sleep(ms(10));
            }
        });
        assert!(timeout(ms(100), stream.read_to_end(&mut Vec::new())).await.is_err());
    });
}

#[test]
fn a_connection_within_one_loop_is_never_waited_for() {
    virtual_loop().block_on(async {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let address = listener.local_addr().unwrap();
        spawn(async move {
            let (mut stream, _) = listener.accept().await.unwrap();
            while stream.read(&mut [0]).await.unwrap() > 0 {
                sleep(HOUR).await;
                stream.write_all(b"!").await.unwrap();
            }
        });
        let (mut stream, start) = (TcpStream::connect(address).await.unwrap(), Instant::now());
        for _ in 0..20 {
            stream.write_all(b"?").await.unwrap();
            timeout(2 * HOUR, stream.read_exact(&mut [0])).await.unwrap().unwrap();
        }
        assert_eq!(start.elapsed(), 20 * HOUR);
        assert!(performance::metrics().sleeps < 20 || !cfg!(target_os = "linux"));
    });
}

#[cfg(unix)]
#[test]
fn a_timeout_does_not_beat_a_prompt_child_process() {
    virtual_loop().block_on(async {
        for _ in 0..4 {
            let child = async_process::Command::new("sleep").arg("0.02").status();
            assert!(timeout(ms(1), child).await.unwrap().unwrap().success());
        }
        let silent = async_process::Command::new("sleep").arg("60").kill_on_drop(true).status();
        assert!(timeout(HOUR, silent).await.is_err());
    });
}

#[test]
fn a_worker_shares_its_parents_clock() {
    async fn serve(mut port: Port<Instant, Duration>) {
        while let Some(delay) = port.next().await {
            thread::sleep(ms(20));
            sleep(delay).await;
            port.post_message(Instant::now()).unwrap();
        }
    }
    virtual_loop().block_on(async {
        sleep(HOUR).await;
        let ((worker, mut port), start) =
            (Worker::builder("slow").spawn(serve).unwrap(), Instant::now());
        port.post_message(ms(10)).unwrap();
        assert_eq!(timeout(ms(11), port.next()).await, Ok(Some(start + ms(10))));
        port.post_message(HOUR).unwrap();
        assert!(timeout(HOUR / 2, port.next()).await.is_err());
        assert_eq!(timeout(HOUR, port.next()).await, Ok(Some(start + ms(10) + HOUR)));
        drop(port);
        assert_eq!(timeout(ms(1), worker.join()).await, Ok(Ok(())));
    });
}

#[test]
fn a_workers_ticks_neither_run_ahead_of_its_parent_nor_wait_for_it_for_ever() {
    async fn tick(port: Port<(), ()>, ticked: std::sync::mpsc::Sender<()>) {
        let mut ticks = interval(ms(100));
        while ticks.next().await.is_some() && ticked.send(()).is_ok() {}
        drop(port);
    }
    let (ticked, ticks) = std::sync::mpsc::channel();
    let event_loop = virtual_loop();
    event_loop.block_on(async {
        Worker::builder("ticker").spawn(|port| tick(port, ticked)).unwrap();
        sleep(ms(1_050)).await;
        assert_eq!(ticks.try_iter().count(), 10);
    });
    ticks.recv_timeout(ms(60_000)).expect("the worker waited for a parent that had left its loop");
}

#[test]
fn what_can_no_longer_send_work_does_not_hide_a_deadlock() {
    fn assert_deadlock(set_up: impl Future<Output: 'static> + Send + 'static) {
        let (report, reported) = std::sync::mpsc::channel();
        thread::spawn(move || {
            let event_loop = strict_builder().deadlock_timeout(Some(ms(50))).build().unwrap();
            let stuck = async {
                let _kept = set_up.await;
                pending::<()>().await;
            };
            report.send(catch_unwind(AssertUnwindSafe(|| event_loop.block_on(stuck))).is_err())
        });
        assert_eq!(reported.recv_timeout(ms(60_000)), Ok(true), "no deadlock was reported");
    }
    assert_deadlock(async {
        let directory = tempfile::tempdir().unwrap();
        let mut file = fs::File::create(directory.path().join("log")).await.unwrap();
        file.write_all(b"a line\n").await.unwrap();
        file.flush().await.unwrap();
        file
    });
    assert_deadlock(async {
        let handle = Handle::current();
        after_a_moment(|| drop(handle));
    });
    assert_deadlock(async { Worker::builder("brief").spawn(async |_: Port<(), ()>| ()).unwrap() });
}
