//! A failure stays with the work that it belongs to, and is heard of.

use std::error::Error;
use std::io;

use frameloop::net::TcpListener;
use frameloop::promise::Promise;
use frameloop::scheduler::{AbortController, TaskBuilder};
use frameloop::worker::{Port, Worker};
use frameloop::{EventLoop, JoinError, Priority, block_on, post_task, spawn};
use frameloop_tests::support::{Log, trace};

struct OnDrop<F: Fn()>(F);

impl<F: Fn()> Drop for OnDrop<F> {
    fn drop(&mut self) {
        self.0();
    }
}

fn loop_that_logs_errors(log: &Log) -> EventLoop {
    let log = log.clone();
    EventLoop::builder().on_error(move |error| log.push(error.to_string())).build().unwrap()
}

#[test]
fn an_abort_by_a_finished_tasks_output_spares_the_next_task() {
    let lines = trace(|log| {
        let (controller, ran) = (AbortController::new(), log.says("the bystander ran"));
        let task = TaskBuilder::new().signal(controller.signal());
        let output = OnDrop(move || {
            let ran = ran.clone();
            spawn(async move { ran() });
            controller.abort();
        });
        task.spawn(async { output });
    });
    assert_eq!(lines, ["the bystander ran"]);
}

#[test]
fn a_panic_in_on_settled_spares_the_other_reactions() {
    let log = Log::default();
    let event_loop = loop_that_logs_errors(&log);
    event_loop.enter(|| {
        let ((promise, resolver), then) = (Promise::<(), ()>::pending(), log.says("then"));
        promise.on_settled(|_| panic!("on purpose"));
        promise.then(move |()| then());
        post_task(Priority::UserVisible, move || resolver.resolve(()));
    });
    event_loop.run();
    let lines = log.take();
    assert!(matches!(&lines[..], [e, then] if e.ends_with("on purpose") && then == "then"));
}

#[test]
fn a_rejection_in_the_last_task_is_reported_unless_it_was_handled() {
    let log = Log::default();
    loop_that_logs_errors(&log).block_on(async {
        drop(Promise::<(), _>::rejected("unhandled"));
        Promise::<(), _>::rejected("handled").catch(|_| ());
    });
    let lines = log.take();
    assert!(matches!(&lines[..], [error] if error.ends_with("\"unhandled\"")), "{lines:?}");
}

#[test]
fn a_panic_while_a_worker_drops_its_work_reaches_join() {
    let joined = loop_that_logs_errors(&Log::default()).block_on(async {
        let main = |_: Port<(), ()>| {
            let guard = OnDrop(|| panic!("on purpose"));
            async move {
                let _guard = guard;
                std::future::pending::<()>().await
            }
        };
        let (worker, _port) = Worker::builder("worker").spawn(main).unwrap();
        worker.terminate();
        worker.join().await
    });
    assert!(matches!(&joined, Err(JoinError::Panicked(p)) if p.message() == "on purpose"));
}

#[test]
fn an_io_error_names_its_subject_and_keeps_the_systems_code() {
    let first = TcpListener::bind("127.0.0.1:0").unwrap();
    let taken = first.local_addr().unwrap();
    let errors = [
        (TcpListener::bind(taken).unwrap_err(), taken.to_string()),
        (block_on(frameloop::fs::read("no-such-file")).unwrap_err(), "no-such-file".to_owned()),
    ];
    for (error, subject) in errors {
        assert!(error.to_string().contains(&subject), "{error}");
        let cause = error.source().and_then(|cause| cause.downcast_ref::<io::Error>());
        assert!(cause.and_then(io::Error::raw_os_error).is_some(), "{error:?}");
    }
}
