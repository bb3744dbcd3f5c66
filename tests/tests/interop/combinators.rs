//! `FuturesUnordered` and other combinators that wrap the task's waker.

use std::cell::Cell;
use std::rc::Rc;
use std::time::Duration;

use frameloop::frame::next_frame;
use frameloop::net::{TcpListener, TcpStream};
use frameloop::time::{self, Instant};
use frameloop::{spawn, yield_now};
use frameloop_tests::support::{ms, virtual_loop};
use futures_util::stream::FuturesUnordered;
use futures_util::{AsyncReadExt, AsyncWriteExt, StreamExt};

use crate::real_time::run;

#[test]
fn futures_unordered_gives_timers_in_the_order_that_they_fire() {
    virtual_loop().block_on(async {
        let start = Instant::now();
        let wait = |delay| async move {
            time::sleep(ms(delay)).await;
            (delay, start.elapsed())
        };
        let fired: Vec<_> = FuturesUnordered::from_iter([30, 10, 20].map(wait)).collect().await;
        assert_eq!(fired, [(10, ms(10)), (20, ms(20)), (30, ms(30))]);
    });
}

#[test]
fn frames_go_on_beside_a_thousand_children_that_wake_themselves() {
    virtual_loop().block_on(async {
        let polls = Rc::new(Cell::new(0));
        let child = |polls: Rc<Cell<u32>>| async move {
            loop {
                polls.set(polls.get() + 1);
                time::advance(Duration::from_micros(10));
                yield_now().await;
            }
        };
        let children: FuturesUnordered<_> = (0..1000).map(|_| child(polls.clone())).collect();
        spawn(children.count());
        for _ in 0..5 {
            assert_eq!(next_frame().await.missed(), 0);
        }
        assert!(polls.get() > 5000);
    });
}

#[test]
fn one_task_drives_more_sockets_than_it_may_use_in_one_poll() {
    const CLIENTS: u8 = 80;
    run(async {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let address = listener.local_addr().unwrap();
        spawn(async move {
            loop {
                let (stream, _) = listener.accept().await.unwrap();
                spawn(async move { futures_util::io::copy(&stream, &mut &stream).await.unwrap() });
            }
        });
        let ask = |number| async move {
            let (mut stream, mut echo) = (TcpStream::connect(address).await.unwrap(), [0]);
            stream.write_all(&[number]).await.unwrap();
            stream.read_exact(&mut echo).await.unwrap();
            echo[0]
        };
        let mut echoes: Vec<_> = FuturesUnordered::from_iter((0..CLIENTS).map(ask)).collect().await;
        echoes.sort_unstable();
        assert_eq!(echoes, Vec::from_iter(0..CLIENTS));
    });
}
