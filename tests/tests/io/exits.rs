//! What dropping a loop waits for, and what it reports meanwhile.

use std::future::pending;
use std::sync::mpsc::{self, Receiver, Sender};
use std::thread;

use frameloop::fs::File;
use frameloop::worker::{Port, Worker};
use frameloop::{Builder, EventLoop, Priority, blocking, spawn, spawn_blocking, time};
use frameloop_tests::support::{Log, ms, on_drop, panic_quietly};
use futures_lite::{AsyncWriteExt, StreamExt};

use crate::fixtures::assert_mentions;
use crate::open_files::{file_of, listening_builder};
use crate::pool::{occupy_a_thread, with_one_thread};
use crate::real_time::{self, pattern, run};
use crate::subprocess::{Subprocess, command, run_alone};

fn until_aborted() {
    while !blocking::is_aborted() {
        thread::yield_now();
    }
}

/// Stands for work that takes long enough to be cut off if nothing waits for it.
fn finish_slowly(finished: Sender<()>) {
    thread::sleep(ms(30));
    finished.send(()).unwrap();
}

/// Starts a job that ends only once the returned sender is dropped, and then tells `finished`.
fn start_a_logger(finished: Sender<()>) -> Sender<()> {
    let (feed, lines) = mpsc::channel();
    spawn_blocking(move || log_until_closed(lines, finished));
    feed
}

fn log_until_closed(lines: Receiver<()>, finished: Sender<()>) {
    let closed = lines.recv_timeout(real_time::PATIENCE);
    assert_eq!(closed, Err(mpsc::RecvTimeoutError::Disconnected));
    finish_slowly(finished);
}

#[test]
fn a_started_job_is_told_and_waited_for_even_if_it_was_aborted() {
    for is_aborted in [false, true] {
        let (finish, finished) = mpsc::channel();
        run(async {
            let job = spawn_blocking(|| {
                until_aborted();
                finish_slowly(finish);
            });
            if is_aborted {
                job.abort();
            }
        });
        assert_eq!(finished.try_recv(), Ok(()));
    }
}

#[test]
fn a_job_that_waits_for_a_thread_still_runs_unless_it_was_aborted() {
    with_one_thread(|| {
        let (to, started) = mpsc::channel();
        run(async move {
            let (_, release) = occupy_a_thread();
            let [_, aborted] = ["detached", "aborted"].map(|name| {
                let to = to.clone();
                spawn_blocking(move || to.send((name, blocking::is_aborted())))
            });
            aborted.abort();
            spawn(async move {
                pending::<()>().await;
                drop(release)
            });
        });
        assert_eq!(started.try_iter().collect::<Vec<_>>(), [("detached", true)]);
    });
}

#[test]
fn keep_alive_and_the_time_limit_are_the_ways_out() {
    let builders = [real_time::builder(), real_time::builder().shutdown_timeout(ms(5))];
    for (builder, keeps_alive) in builders.into_iter().zip([false, true]) {
        let (event_loop, (finish, finished)) = (builder.build().unwrap(), mpsc::channel());
        let (feed, lines) = mpsc::channel();
        let job = event_loop.enter(|| spawn_blocking(|| log_until_closed(lines, finish)));
        job.set_keep_alive(keeps_alive);
        drop(event_loop);
        assert_eq!(finished.try_recv(), Err(mpsc::TryRecvError::Empty));
        drop(feed);
        assert_eq!(finished.recv(), Ok(()));
    }
}

#[test]
fn whatever_could_feed_a_job_is_dropped_before_the_wait() {
    use frameloop::{event, frame, idle, performance, post_task, promise, scheduler};

    let holders: [fn(Sender<()>); 11] = [
        |feed| {
            drop(spawn(async move {
                pending::<()>().await;
                drop(feed)
            }))
        },
        |feed| post_task(Priority::Idle, move || drop(feed)),
        |feed| drop(time::set_interval(ms(1), move || _ = &feed)),
        |feed| drop(frame::request_animation_frame(move |_| drop(feed))),
        |feed| drop(idle::request_idle_callback(move |_| drop(feed))),
        |feed| drop(performance::observe(move |_| _ = &feed)),
        |feed| drop(event::global().add_listener(move |_: &event::Event<u8>| _ = &feed)),
        |feed| drop(scheduler::AbortSignal::timeout(ms(60_000)).on_abort(move |_| drop(feed))),
        |feed| {
            drop(promise::Promise::<(), ()>::from_async(async move {
                pending::<()>().await;
                drop(feed);
                Ok(())
            }))
        },
        |feed| drop(frameloop::Handle::current().post_task(Priority::Idle, move || drop(feed))),
        |feed| {
            let main = |mut port: Port<(), ()>| async move {
                port.next().await;
                drop(feed)
            };
            let link = Worker::builder("feeder").spawn(main).unwrap();
            spawn(async move {
                pending::<()>().await;
                drop(link)
            });
        },
    ];
    for (index, hold) in holders.into_iter().enumerate() {
        let (event_loop, (finish, finished)) =
            (real_time::builder().build().unwrap(), mpsc::channel());
        event_loop.enter(|| hold(start_a_logger(finish)));
        drop(event_loop);
        assert_eq!(finished.try_recv(), Ok(()), "holder {index}");
    }
}

#[test]
fn the_builders_callbacks_are_dropped_too() {
    let holders: [fn(Builder, Sender<()>) -> Builder; 4] = [
        |builder, feed| builder.on_wake(move || _ = &feed),
        |builder, feed| {
            builder.pending_input(move || {
                _ = &feed;
                false
            })
        },
        |builder, feed| builder.watchdog(real_time::PATIENCE, move |_| _ = &feed),
        |builder, feed| builder.on_error(move |_| _ = &feed),
    ];
    for (index, hold) in holders.into_iter().enumerate() {
        let ((feed, lines), (finish, finished)) = (mpsc::channel(), mpsc::channel());
        let event_loop = hold(real_time::builder(), feed).build().unwrap();
        event_loop.enter(|| spawn_blocking(|| log_until_closed(lines, finish)));
        drop(event_loop);
        assert_eq!(finished.try_recv(), Ok(()), "holder {index}");
    }
}

#[test]
fn a_panic_that_no_handle_will_hear_of_reaches_the_hook() {
    let jobs: [fn(); 2] = [
        || {
            drop(spawn_blocking(|| {
                until_aborted();
                panic_quietly("unheard")
            }))
        },
        || {
            drop(spawn_blocking(|| {
                until_aborted();
                on_drop(|| panic_quietly("unheard"))
            }))
        },
    ];
    for start in jobs {
        let log = Log::default();
        listening_builder(&log).build().unwrap().enter(start);
        let [report] = log.take().try_into().unwrap();
        assert_mentions(report, "unheard");
    }
}

#[test]
fn an_aborted_jobs_panic_reaches_the_hook_with_its_line() {
    let log = Log::default();
    let event_loop = listening_builder(&log).build().unwrap();
    event_loop.enter(|| {
        spawn_blocking(|| {
            until_aborted();
            panic_quietly("unheard")
        })
        .abort()
    });
    event_loop.run();
    let [report] = log.take().try_into().unwrap();
    assert_mentions(&report, "unheard");
    assert_mentions(report, file!());
}

/// Runs `work` in a worker that lies `depth` workers down and then waits for ever, holding the
/// output. Every worker on the way is detached.
async fn in_a_detached_worker<F: Future + 'static>(
    depth: usize,
    work: impl FnOnce() -> F + Send + 'static,
) {
    let main = move |port: Port<(), ()>| async move {
        let _held = match depth {
            1 => Some(work().await),
            _ => {
                Box::pin(in_a_detached_worker(depth - 1, work)).await;
                None
            }
        };
        port.post_message(()).unwrap();
        pending::<()>().await;
    };
    Worker::builder("detached").spawn(main).unwrap().1.next().await.unwrap();
}

#[test]
fn a_workers_jobs_are_waited_for() {
    for depth in [1, 2] {
        let (finish, finished) = mpsc::channel();
        run(in_a_detached_worker(depth, async || start_a_logger(finish)));
        assert_eq!(finished.try_recv(), Ok(()));
    }
}

#[test]
fn a_workers_accepted_writes_are_waited_for() {
    with_one_thread(|| {
        for depth in [1, 2] {
            let file = file_of("");
            let (path, (release, released)) = (file.path().to_owned(), mpsc::channel::<()>());
            let write = async move || {
                let mut file = File::create(path).await.unwrap();
                // This holds the write back until after the parent's drop has begun.
                spawn_blocking(move || (released.recv(), thread::sleep(ms(30))))
                    .set_keep_alive(false);
                file.write_all(&pattern(100_000)).await.unwrap();
                file
            };
            run(async {
                in_a_detached_worker(depth, write).await;
                spawn(async move {
                    pending::<()>().await;
                    drop(release)
                });
            });
            assert!(std::fs::read(&file).unwrap() == pattern(100_000));
        }
    });
}

#[test]
fn a_workers_failed_write_reaches_the_hook_though_it_still_holds_the_file() {
    for depth in [1, 2] {
        let (file, log) = (file_of(""), Log::default());
        let path = file.path().to_owned();
        listening_builder(&log).build().unwrap().block_on(in_a_detached_worker(
            depth,
            async || {
                let mut file = File::open(path).await.unwrap();
                file.write_all(b"it is open for reading").await.unwrap();
                file
            },
        ));
        assert_eq!(log.take().len(), 1);
    }
}

#[test]
fn a_worker_that_is_still_held_outlives_its_parents_loop_with_its_jobs() {
    let main = |mut port: Port<(), ()>| async move {
        let (feed, lines) = mpsc::channel::<()>();
        let job = spawn_blocking(move || lines.recv().is_err() && !blocking::is_aborted());
        port.post_message(()).unwrap();
        port.next().await;
        drop(feed);
        job.await
    };
    let (worker, port) = run(async {
        let (worker, mut port) = Worker::builder("held").spawn(main).unwrap();
        port.next().await;
        (worker, port)
    });
    drop(port);
    assert_eq!(run(worker.join()), Ok(Ok(true)));
}

#[test]
fn a_worker_that_is_stuck_in_a_task_holds_up_no_exit() {
    let (release, released) = mpsc::channel::<()>();
    run(async {
        let main = |port: Port<(), ()>| async move { (port.post_message(()), released.recv()) };
        Worker::builder("stuck").spawn(main).unwrap().1.next().await;
    });
    assert_eq!(release.send(()), Ok(()));
}

#[test]
fn a_hook_that_owns_nothing_hears_of_a_panic_however_late() {
    let mut child = Subprocess::start(&mut command(|| {
        let builder = EventLoop::builder().on_error(|_| eprintln!("heard"));
        let late = || {
            thread::sleep(ms(2500));
            panic_quietly("late")
        };
        builder.build().unwrap().enter(|| spawn_blocking(late));
    }));
    child.expect("heard");
    child.expect_success();
}

#[cfg(unix)]
#[test]
#[allow(unsafe_code)]
fn a_loop_built_after_a_fork_has_a_pool_of_its_own() {
    use rustix::process::{Pid, WaitOptions, waitpid};

    run_alone(|| {
        let path = file_of("");
        let round_trip = || {
            run(async {
                File::create(&path).await.unwrap().write_all(b"text").await.unwrap();
                assert_eq!(frameloop::fs::read(&path).await.unwrap(), b"text");
                assert_eq!(spawn_blocking(|| 7).await, Ok(7));
            })
        };
        // The parent has a busy thread and an idle one when it forks.
        let parent = real_time::builder().build().unwrap();
        let (_, _release) = parent.enter(occupy_a_thread);
        round_trip();
        // SAFETY: no other thread holds a lock that the child needs, and the child never returns.
        match Pid::from_raw(unsafe { libc::fork() }) {
            None => {
                // SAFETY: neither call has preconditions.
                unsafe {
                    libc::alarm(30);
                    libc::_exit(std::panic::catch_unwind(round_trip).is_err().into());
                }
            }
            child => {
                let (_, status) = waitpid(child, WaitOptions::empty()).unwrap().unwrap();
                assert_eq!(status.exit_status(), Some(0));
            }
        }
    });
}
