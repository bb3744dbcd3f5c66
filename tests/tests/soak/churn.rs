//! Ten million tasks, each with a timer and a wake from another thread, amid connections and panics.

use std::cell::Cell;
use std::rc::Rc;
use std::sync::mpsc;
use std::time::Duration;

use frameloop::net::{TcpListener, TcpStream};
use frameloop::time::sleep;
use frameloop::{EventLoop, JoinError, Priority, spawn, spawn_at};
use futures_channel::oneshot;
use futures_lite::{AsyncReadExt, AsyncWriteExt};

use crate::{Held, alone};

const ROUNDS: u64 = 2_000;
const TASKS_A_ROUND: u64 = 5_000;
const CONNECTIONS_A_ROUND: u64 = 4;
const PANIC_EVERY: u64 = 1_000;

/// A number, and where the other thread is to send it back.
type Question = (u64, oneshot::Sender<u64>);

async fn job(n: u64, ask: mpsc::SyncSender<Question>, runs: Rc<Cell<u64>>) -> u64 {
    sleep(Duration::from_micros(n % 500)).await;
    let (reply, answer) = oneshot::channel();
    ask.send((n, reply)).unwrap();
    let answer = answer.await.unwrap();
    runs.set(runs.get() + 1);
    if n.is_multiple_of(PANIC_EVERY) {
        // Unlike `panic!`, this prints nothing.
        std::panic::resume_unwind(Box::new("injected"));
    }
    answer
}

async fn exchange(listener: &TcpListener, n: u64) {
    let address = listener.local_addr().unwrap();
    let client = spawn(async move {
        TcpStream::connect(address).await.unwrap().write_all(&n.to_le_bytes()).await.unwrap();
    });
    let mut received = Vec::new();
    listener.accept().await.unwrap().0.read_to_end(&mut received).await.unwrap();
    assert_eq!(received, n.to_le_bytes());
    client.await.unwrap();
}

#[test]
#[ignore = "a long run"]
fn ten_million_tasks_timers_and_remote_wakes_leave_nothing_behind() {
    let _alone = alone();
    let (runs, panics) = (Rc::new(Cell::new(0)), Rc::new(Cell::new(0)));
    let heard = panics.clone();
    let event_loop = EventLoop::builder().on_error(move |_| heard.set(heard.get() + 1));
    let (ask, questions) = mpsc::sync_channel::<Question>(TASKS_A_ROUND as usize);
    let answerer = std::thread::spawn(move || {
        questions.iter().for_each(|(n, reply)| reply.send(n).unwrap());
    });
    event_loop.build().unwrap().block_on(async {
        let (listener, mut warm) = (TcpListener::bind("127.0.0.1:0").unwrap(), None);
        for round in 0..ROUNDS {
            let start = |n| {
                let priority = [Priority::Input, Priority::UserVisible, Priority::Background];
                (n, spawn_at(priority[n as usize % 3], job(n, ask.clone(), runs.clone())))
            };
            let tasks: Vec<_> =
                (0..TASKS_A_ROUND).map(|n| start(round * TASKS_A_ROUND + n)).collect();
            for _ in 0..CONNECTIONS_A_ROUND {
                exchange(&listener, round).await;
            }
            for (n, task) in tasks {
                match task.await {
                    Err(JoinError::Panicked(_)) if n.is_multiple_of(PANIC_EVERY) => {}
                    result => assert_eq!(result, Ok(n)),
                }
            }
            if round == ROUNDS / 4 {
                warm = Some(Held::now());
            }
        }
        Held::assert_flat_since(&warm.unwrap());
    });
    drop(ask);
    answerer.join().unwrap();
    assert_eq!(runs.get(), ROUNDS * TASKS_A_ROUND);
    assert_eq!(panics.get(), runs.get() / PANIC_EVERY);
}
