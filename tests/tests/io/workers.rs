//! Workers: messages, back-pressure, and the ways in which one ends.

use std::future::pending;
use std::io::ErrorKind;
use std::rc::Rc;
use std::sync::mpsc;
use std::thread;

use frameloop::worker::{Port, Worker};
use frameloop::{EventLoop, JoinError, PostError, Priority, queue_microtask, spawn, time};
use frameloop_tests::support::{Log, ms};
use futures_lite::{StreamExt, future};

use crate::fixtures::assert_mentions;
use crate::real_time::{run, unless_stuck};

async fn double(mut port: Port<u32, u32>) {
    while let Some(number) = port.next().await {
        port.send(number * 2).await.unwrap();
    }
}

#[test]
fn messages_go_both_ways_in_order_and_the_worker_ends_with_its_port() {
    run(async {
        let (worker, mut port) = Worker::builder("double").spawn(double).unwrap();
        (0..1000).for_each(|number| port.post_message(number).unwrap());
        for number in 0..1000 {
            assert_eq!(port.next().await, Some(number * 2));
        }
        drop(port);
        assert_eq!(worker.join().await, Ok(()));
    });
}

#[test]
fn a_worker_has_a_named_thread_and_a_loop_that_outlives_its_main_future() {
    run(async {
        let main = |port: Port<String, ()>| async move {
            let not_send = Rc::new(thread::current().name().unwrap().to_owned());
            time::sleep(ms(1)).await;
            time::set_timeout(ms(1), move || port.post_message(not_send.to_string()).unwrap());
        };
        let (_worker, port) = Worker::builder("indexer").spawn(main).unwrap();
        assert_eq!(port.collect::<Vec<_>>().await, ["indexer"]);
    });
}

#[test]
fn each_message_is_a_task_of_its_own() {
    run(async {
        let main = |port: Port<u32, ()>| async move {
            (1..=3).for_each(|number| port.post_message(number).unwrap());
        };
        let (worker, mut port) = Worker::builder("burst").spawn(main).unwrap();
        worker.join().await.unwrap();

        let log = Log::default();
        while let Some(number) = port.next().await {
            log.push(number.to_string());
            queue_microtask(log.says("microtask"));
            frameloop::post_task(Priority::Input, log.says("input"));
        }
        assert_eq!(log.take(), ["1", "microtask", "input", "2", "microtask", "input", "3"]);
    });
}

#[test]
fn a_sender_works_from_any_thread_and_keeps_the_link_open() {
    run(async {
        let (sum, summed) = mpsc::channel();
        let main = |port: Port<(), u32>| async move {
            sum.send(port.fold(0, |total, number| total + number).await).unwrap();
        };
        let (worker, port) = Worker::builder("sum").spawn(main).unwrap();
        let sender = port.sender();
        drop(port);
        thread::spawn(move || (1..=10).for_each(|number| sender.post_message(number).unwrap()));
        worker.join().await.unwrap();
        assert_eq!(summed.try_recv(), Ok(55));
    });
}

#[test]
fn terminating_drops_pending_work_and_hands_later_messages_back() {
    run(async {
        let (held_by_a_task, dropped) = mpsc::channel::<()>();
        let main = |port: Port<&'static str, u32>| async move {
            let _held = held_by_a_task;
            time::set_interval(ms(1), || {});
            port.post_message("busy").unwrap();
            loop {
                frameloop::yield_now().await;
            }
        };
        let (worker, mut port) = Worker::builder("endless").spawn(main).unwrap();
        assert_eq!(port.next().await, Some("busy"));
        worker.terminate();
        assert_eq!(worker.join().await.err(), Some(JoinError::Cancelled));
        assert_eq!(dropped.try_recv(), Err(mpsc::TryRecvError::Disconnected));
        assert_eq!(port.next().await, None);
        assert!(matches!(port.post_message(5), Err(PostError::Closed(5))));
    });
}

#[test]
fn joining_gives_the_main_futures_output() {
    run(async {
        let main = |_: Port<(), ()>| async { "forty-two".to_owned() };
        let (worker, _port) = Worker::builder("answer").spawn(main).unwrap();
        assert_eq!(worker.join().await.as_deref(), Ok("forty-two"));
    });
}

#[test]
fn terminating_works_however_early_it_comes() {
    run(async {
        for _ in 0..50 {
            let (worker, _port) =
                Worker::builder("brief").spawn(|_: Port<(), ()>| pending::<()>()).unwrap();
            worker.terminate();
            assert_eq!(worker.join().await, Err(JoinError::Cancelled));
        }
    });
}

#[test]
fn a_panic_in_any_task_ends_the_worker_and_reaches_the_parent() {
    let log = Log::default();
    let hook_log = log.clone();
    let builder = EventLoop::builder().on_error(move |error| hook_log.push(error.to_string()));
    builder.build().unwrap().block_on(unless_stuck(async {
        let main = |port: Port<&'static str, ()>| async move {
            port.post_message("last words").unwrap();
            spawn(async { panic!("out of cheese") });
            pending::<()>().await
        };
        let (worker, port) = Worker::builder("doomed").spawn(main).unwrap();
        assert_eq!(port.collect::<Vec<_>>().await, ["last words"]);
        let Err(JoinError::Panicked(panic)) = worker.join().await else { panic!("no panic came") };
        assert_eq!(panic.message(), "out of cheese");
        frameloop::yield_now().await;
    }));
    let reports = log.take();
    assert_eq!(reports.len(), 1, "{reports:?}");
    assert_mentions(&reports[0], "out of cheese");
}

#[test]
fn a_detached_workers_panic_reaches_the_error_hook() {
    let (report, reports) = async_channel::unbounded();
    let builder =
        EventLoop::builder().on_error(move |error| report.try_send(error.to_string()).unwrap());
    builder.build().unwrap().block_on(unless_stuck(async {
        let main = |_: Port<(), ()>| -> future::Ready<()> { panic!("before any future") };
        drop(Worker::builder("detached").spawn(main).unwrap());
        assert_mentions(reports.recv().await.unwrap(), "before any future");
    }));
}

#[test]
fn a_bounded_link_refuses_or_waits_while_it_is_full() {
    run(async {
        let (release, released) = mpsc::channel();
        let main = move |port| {
            released.recv().unwrap();
            double(port)
        };
        let (_worker, mut port) = Worker::builder("slow").capacity(2).spawn(main).unwrap();
        port.post_message(0).unwrap();
        port.post_message(1).unwrap();
        assert!(matches!(port.post_message(2), Err(PostError::Full(2))));
        assert!(future::poll_once(port.send(2)).await.is_none());

        release.send(()).unwrap();
        let sender = port.sender();
        spawn(async move {
            for number in 2..200 {
                sender.send(number).await.unwrap();
            }
        });
        for number in 0..200 {
            assert_eq!(port.next().await, Some(number * 2));
        }
    });
}

#[test]
fn a_bounded_link_holds_the_worker_back_too() {
    run(async {
        let main = |port: Port<u32, ()>| async move {
            let refused = (0..10).find_map(|number| port.post_message(number).err());
            assert!(matches!(refused, Some(PostError::Full(3))));
        };
        let (worker, port) = Worker::builder("fast").capacity(3).spawn(main).unwrap();
        assert_eq!(worker.join().await, Ok(()));
        assert_eq!(port.collect::<Vec<_>>().await, [0, 1, 2]);
    });
}

#[test]
fn a_send_that_waits_gets_its_message_back_when_the_worker_ends() {
    run(async {
        let main = |port: Port<(), u32>| async move {
            let _unread = port;
            pending::<()>().await
        };
        let (worker, port) = Worker::builder("deaf").capacity(1).spawn(main).unwrap();
        port.post_message(1).unwrap();
        spawn(async move { worker.terminate() });
        assert!(matches!(port.send(2).await, Err(PostError::Closed(2))));
    });
}

#[test]
fn the_messages_that_a_worker_never_read_are_dropped_when_it_ends() {
    run(async {
        let main = |port: Port<(), mpsc::Sender<()>>| async move {
            let _unread = port;
            pending::<()>().await
        };
        let (worker, port) = Worker::builder("deaf").spawn(main).unwrap();
        let (request, reply) = mpsc::channel();
        port.post_message(request).unwrap();
        worker.terminate();
        assert_eq!(worker.join().await, Err(JoinError::Cancelled));
        assert_eq!(reply.try_recv(), Err(mpsc::TryRecvError::Disconnected));
    });
}

#[test]
fn bad_options_are_refused_by_name() {
    run(async {
        for (builder, cause) in [
            (Worker::builder("empty").capacity(0), "capacity"),
            (Worker::builder("huge").capacity(usize::MAX), "capacity"),
            (Worker::builder("a\0b"), "NUL"),
        ] {
            let error = builder.spawn(double).unwrap_err();
            assert_eq!(error.kind(), ErrorKind::InvalidInput);
            assert_mentions(error, cause);
        }
    });
}

#[test]
fn a_configured_worker_survives_a_panic_and_its_parent_hears_every_error() {
    let log = Log::default();
    let heard = log.clone();
    let builder = EventLoop::builder().on_error(move |error| heard.push(error.to_string()));
    builder.build().unwrap().block_on(unless_stuck(async {
        let main = |_: Port<(), ()>| async {
            spawn(async { frameloop_tests::support::panic_quietly("a handler's bug") });
            frameloop::promise::Promise::<(), _>::rejected("nobody listens");
            let start = time::Instant::now();
            time::sleep(ms(3_600_000)).await;
            start.elapsed()
        };
        let builder = Worker::builder("sturdy").capacity(1 << 24);
        let builder = builder.configure(|options| {
            options.virtual_time().panic_policy(frameloop::PanicPolicy::Isolate)
        });
        assert_eq!(builder.spawn(main).unwrap().0.join().await, Ok(ms(3_600_000)));
    }));
    let heard = log.take().join("\n");
    assert_mentions(&heard, "a handler's bug");
    assert_mentions(&heard, "nobody listens");
}
