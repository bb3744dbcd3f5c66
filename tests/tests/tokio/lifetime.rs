//! Starting, staying alive and shutting down.

use std::cell::OnceCell;
use std::future::pending;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::mpsc;

use frameloop::scheduler::with_priority;
use frameloop::{EventLoop, Priority, spawn};
use frameloop_tests::support::{ms, on_drop, panic_quietly};

use crate::{Log, real_builder, real_loop};

#[test]
fn inside_another_tokio_runtime_it_says_what_to_do() {
    let (other, built_outside) =
        (tokio::runtime::Builder::new_current_thread().build().unwrap(), real_loop());
    other.block_on(async {
        let error = real_builder().build().unwrap_err();
        assert!(error.to_string().contains("inside another tokio runtime"), "{error}");
        let panic = catch_unwind(AssertUnwindSafe(|| built_outside.run())).unwrap_err();
        assert!(panic.downcast_ref::<String>().unwrap().contains("inside another tokio runtime"));
    });
    assert_eq!(built_outside.block_on(async { tokio::spawn(async { 1 }).await.unwrap() }), 1);
}

#[test]
fn run_waits_for_tokios_tasks() {
    let (event_loop, log) = (real_loop(), Log::default());
    let (slept, chained) = (log.says("slept"), log.says("spawned by the last task"));
    event_loop.enter(|| {
        tokio::spawn(async move {
            tokio::time::sleep(ms(20)).await;
            slept();
        });
        frameloop::post_task(Priority::Idle, || drop(tokio::spawn(async move { chained() })));
    });
    event_loop.run();
    let mut lines = log.take();
    lines.sort_unstable();
    assert_eq!(lines, ["slept", "spawned by the last task"]);
}

#[test]
fn a_loop_in_a_thread_local_outlives_tokios_own() {
    thread_local!(static LOOP: OnceCell<EventLoop> = const { OnceCell::new() });
    let log = Log::default();
    let guard = on_drop(log.says("dropped"));
    let leave_a_task = async move {
        tokio::spawn(with_priority(Priority::Background, async move {
            let _guard = guard;
            tokio::time::sleep(ms(60_000)).await;
        }));
        tokio::time::sleep(ms(1)).await;
    };
    let thread = || LOOP.with(|cell| cell.get_or_init(real_loop).block_on(leave_a_task));
    std::thread::spawn(thread).join().unwrap();
    assert_eq!(log.take(), ["dropped"]);
}

#[test]
fn a_blocking_job_can_drive_a_runtime_of_its_own() {
    let job = || real_loop().block_on(crate::resources::echo());
    assert_eq!(real_loop().block_on(async { frameloop::spawn_blocking(job).await }), Ok(42));
}

#[test]
fn our_tasks_are_dropped_first_and_each_runtime_serves_the_others_destructors() {
    let log = Log::default();
    let holding = |guard| async move {
        let _guard: Box<dyn Send> = guard;
        pending::<()>().await;
    };
    real_loop().block_on(async {
        let (ours, theirs, late) =
            (log.says("ours"), log.says("tokio's"), on_drop(log.says("late")));
        tokio::spawn(holding(Box::new(on_drop(move || {
            theirs();
            spawn(async { drop(late) });
        }))));
        spawn(holding(Box::new(on_drop(move || {
            tokio::spawn(tokio::time::sleep(ms(1)));
            ours();
        }))));
        frameloop::yield_now().await;
    });
    assert_eq!(log.take(), ["ours", "tokio's", "late"]);
}

#[test]
fn shutdown_waits_for_tokios_blocking_jobs_only_up_to_the_limit() {
    let ((release, released), (start, started)) = (mpsc::channel::<()>(), mpsc::channel());
    let event_loop = real_builder().shutdown_timeout(ms(5)).build().unwrap();
    event_loop.enter(|| tokio::task::spawn_blocking(move || (start.send(()), released.recv())));
    started.recv().unwrap();
    drop(event_loop);
    assert_eq!(release.send(()), Ok(()));
}

#[test]
fn whatever_feeds_a_blocking_job_of_either_runtime_is_dropped_before_the_wait() {
    let log = Log::default();
    real_loop().block_on(async {
        let [(to_ours, ours), (to_tokios, tokios)] = [(); 2].map(|()| mpsc::channel::<()>());
        let (start, started) = mpsc::channel();
        let logger = |lines: mpsc::Receiver<()>| {
            let (start, finish) = (start.clone(), log.says("finished"));
            move || {
                start.send(()).unwrap();
                let closed = lines.recv_timeout(ms(60_000));
                assert_eq!(closed, Err(mpsc::RecvTimeoutError::Disconnected));
                // This stands for work that would be cut off if nothing waited for it.
                std::thread::sleep(ms(30));
                finish();
            }
        };
        frameloop::performance::observe(move |_| _ = &to_tokios);
        tokio::spawn(async move {
            pending::<()>().await;
            drop(to_ours);
        });
        frameloop::spawn_blocking(logger(ours));
        tokio::task::spawn_blocking(logger(tokios));
        assert_eq!(started.iter().take(2).count(), 2);
    });
    assert_eq!(log.take(), ["finished"; 2]);
}

#[test]
fn a_panic_in_one_of_tokios_tasks_goes_to_its_handle() {
    real_loop().block_on(async {
        assert!(
            tokio::spawn(async { panic_quietly("tokio's") }).await.is_err_and(|e| e.is_panic())
        );
        assert_eq!(crate::resources::echo().await, 42);
    });
}

#[cfg(target_os = "linux")]
#[test]
fn a_dropped_loop_leaves_none_of_tokios_descriptors_open() {
    let open = || std::fs::read_dir("/proc/self/fd").unwrap().count();
    let before = open();
    for _ in 0..300 {
        crate::virtual_loop(Priority::UserVisible).block_on(async {});
    }
    // Other tests have some open meanwhile.
    assert!(open() < before + 300, "{before}, and then {}", open());
}
