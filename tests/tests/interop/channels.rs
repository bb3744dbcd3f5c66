//! async-channel, futures-channel and `tokio::sync`'s channels, none of which needs a runtime.

use std::thread;

use frameloop::{Priority, post_task, spawn, spawn_at, time};
use frameloop_tests::support::{ms, trace, virtual_loop};
use futures_lite::StreamExt;
use tokio::sync::{broadcast, mpsc, oneshot, watch};

use crate::real_time::run;

#[test]
fn async_channel_holds_a_thread_back_and_wakes_the_loop() {
    let (sender, receiver) = async_channel::bounded(1);
    thread::spawn(move || (0..2000).for_each(|number| sender.send_blocking(number).unwrap()));
    assert_eq!(run(receiver.collect::<Vec<_>>()), Vec::from_iter(0..2000));
}

#[test]
fn a_send_wakes_the_receiver_at_its_own_priority() {
    let order = trace(|log| {
        let (sender, receiver) = futures_channel::oneshot::channel();
        let (received, other) = (log.says("background receiver"), log.says("visible task"));
        spawn_at(Priority::Background, async move { receiver.await.map(|()| received()) });
        spawn_at(Priority::Input, async move {
            time::sleep(ms(1)).await;
            sender.send(()).unwrap();
            post_task(Priority::UserVisible, other);
        });
    });
    assert_eq!(order, ["visible task", "background receiver"]);
}

#[test]
fn tokio_channels_carry_requests_from_a_thread_and_replies_back() {
    let (requests, mut inbox) = mpsc::channel::<(u32, oneshot::Sender<u32>)>(1);
    let ask = move |number| {
        let (reply, answer) = oneshot::channel();
        requests.blocking_send((number, reply)).unwrap();
        answer.blocking_recv().unwrap()
    };
    let client = thread::spawn(move || (0..500).map(ask).collect::<Vec<_>>());
    run(async {
        while let Some((number, reply)) = inbox.recv().await {
            reply.send(number + 1).unwrap();
        }
    });
    assert_eq!(client.join().unwrap(), Vec::from_iter(1..=500));
}

#[test]
fn tokio_watch_and_broadcast_reach_every_task() {
    virtual_loop().block_on(async {
        let ((state, watcher), (events, _)) = (watch::channel(0), broadcast::channel(4));
        let listeners = [(); 3].map(|()| {
            let (mut watcher, mut events) = (watcher.clone(), events.subscribe());
            spawn(async move {
                let state = *watcher.wait_for(|&state| state > 0).await.unwrap();
                (state, events.recv().await.unwrap())
            })
        });
        time::sleep(ms(1)).await;
        state.send(7).unwrap();
        time::sleep(ms(1)).await;
        events.send("go").unwrap();
        for listener in listeners {
            assert_eq!(listener.await, Ok((7, "go")));
        }
    });
}
