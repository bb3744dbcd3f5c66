//! Jobs on the blocking pool.

use std::sync::{Arc, Barrier, mpsc};
use std::thread;
use std::time::Duration;

use frameloop::time::{self, Instant};
use frameloop::{EventLoop, JoinError, TurnStatus, spawn, spawn_blocking};
use frameloop_tests::support::{Log, ms, virtual_loop};

use crate::real_time::{self, run};

#[test]
fn a_job_runs_on_another_thread_while_the_loop_goes_on() {
    run(async {
        let (release, released) = mpsc::channel();
        let job = spawn_blocking(move || (released.recv().unwrap(), thread::current().id()));
        time::set_timeout(ms(1), move || release.send("from a timer").unwrap());
        let (message, thread) = job.await.unwrap();
        assert_eq!(message, "from a timer");
        assert_ne!(thread, thread::current().id());
    });
}

#[test]
fn jobs_run_side_by_side() {
    run(async {
        let barrier = Arc::new(Barrier::new(8));
        let jobs = [(); 8].map(|()| {
            let barrier = barrier.clone();
            spawn_blocking(move || barrier.wait().is_leader())
        });
        let mut leaders = 0;
        for job in jobs {
            leaders += u32::from(job.await.unwrap());
        }
        assert_eq!(leaders, 1);
    });
}

/// Sleeping threads wake each other, and one may be spinning, so each round finds them in another state.
#[test]
fn every_job_of_a_burst_gets_a_thread_though_the_first_ones_block() {
    // Without the limit, a failure would wait for ever for the jobs that are blocked.
    let event_loop = real_time::builder().shutdown_timeout(ms(1)).build().unwrap();
    event_loop.block_on(real_time::unless_stuck(async {
        for size in (1..=12).cycle().take(300) {
            let barrier = Arc::new(Barrier::new(size));
            let start = |barrier: Arc<Barrier>| spawn_blocking(move || _ = barrier.wait());
            for job in vec![barrier; size].into_iter().map(start).collect::<Vec<_>>() {
                job.await.unwrap();
            }
        }
    }));
}

#[test]
fn a_panic_reaches_the_handle_and_the_error_hook() {
    let log = Log::default();
    let hook = log.says("reported");
    let event_loop = EventLoop::builder().on_error(move |_| hook()).build().unwrap();
    let outcome = event_loop.block_on(async { spawn_blocking(|| panic!("disk on fire")).await });
    let Err(JoinError::Panicked(panic)) = outcome else { panic!("the job gave {outcome:?}") };
    assert_eq!((panic.message(), panic.location().file()), ("disk on fire", file!()));
    assert_eq!(log.take(), ["reported"]);
    assert_eq!(event_loop.block_on(async { spawn_blocking(|| 7).await }), Ok(7));
}

#[test]
fn a_job_keeps_the_loop_alive_even_once_aborted() {
    let event_loop = real_time::builder().build().unwrap();
    let (release, released) = mpsc::channel();
    let (finish, finished) = mpsc::channel();
    event_loop.block_on(async {
        let job = spawn_blocking(move || finish.send(released.recv().unwrap()).unwrap());
        job.abort();
        assert_eq!(job.await, Err(JoinError::Cancelled));
    });
    assert_eq!(event_loop.turn(Duration::ZERO), TurnStatus::Waiting);
    release.send("ran to its end").unwrap();
    event_loop.run();
    assert_eq!(finished.try_recv(), Ok("ran to its end"));
}

#[test]
fn virtual_time_stands_still_for_a_job_and_then_goes_on() {
    let (event_loop, log) = (virtual_loop(), Log::default());
    let (release, released) = mpsc::channel();
    let start = event_loop.enter(|| {
        time::set_timeout(ms(1), log.says("timer"));
        let (job, done) = (spawn_blocking(move || released.recv().unwrap()), log.says("job"));
        spawn(async move { job.await.map(|()| done()).unwrap() });
        Instant::now()
    });
    for _ in 0..5 {
        event_loop.turn(ms(2));
    }
    assert_eq!(event_loop.enter(Instant::now), start);

    release.send(()).unwrap();
    event_loop.run();
    assert_eq!(log.take(), ["job", "timer"]);
    assert_eq!(event_loop.enter(Instant::now), start + ms(1));
}

#[test]
fn a_chain_of_jobs_never_loses_to_a_virtual_timeout() {
    virtual_loop().block_on(async {
        let start = Instant::now();
        for number in 0..500 {
            assert_eq!(time::timeout(ms(1), spawn_blocking(move || number)).await, Ok(Ok(number)));
        }
        assert_eq!(start.elapsed(), Duration::ZERO);
    });
}
