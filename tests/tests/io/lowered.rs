//! Which threads are lowered, as Linux reports it.

use std::sync::mpsc;
use std::{fs, thread};

use frameloop::Priority::{Background, Idle, Input, UserVisible};
use frameloop::scheduler::{current_priority, with_priority};
use frameloop::worker::{Port, Worker};
use frameloop::{JoinHandle, Priority, offload, spawn_blocking, time, yield_now};
use frameloop_tests::support::{PRIORITIES, ms};
use rustix::process::{
    Resource, Rlimit, getpriority_process, getrlimit, setpriority_process, setrlimit,
};

use crate::pool::{occupy_a_thread, with_one_thread};
use crate::real_time::{PATIENCE, run};
use crate::subprocess::run_alone;

fn is_lowered() -> bool {
    getpriority_process(None).unwrap() == 19
}

async fn job_at(priority: Priority) -> [JoinHandle<bool>; 1] {
    with_priority(priority, async { [spawn_blocking(is_lowered)] }).await
}

#[test]
fn only_background_and_idle_work_is_lowered() {
    run(async {
        // The second pass finds threads of both kinds waiting.
        for priority in [PRIORITIES, PRIORITIES].concat() {
            let expected = Ok(matches!(priority, Background | Idle));
            let [job] = job_at(priority).await;
            assert_eq!(job.await, expected, "{priority:?}");
            assert_eq!(offload(priority, async { is_lowered() }).await, expected, "{priority:?}");
        }
        assert!(!is_lowered());
    });
}

#[test]
fn an_urgent_job_does_not_wait_for_a_pool_full_of_lowered_ones() {
    run_alone(|| {
        frameloop::thread::set_blocking_threads(1);
        run(async {
            let (_, _release) = with_priority(Background, async { occupy_a_thread() }).await;
            let ([waiting], [urgent]) = (job_at(Background).await, job_at(Input).await);
            assert_eq!(urgent.await, Ok(false));
            assert!(!waiting.is_finished());
            waiting.set_priority(UserVisible);
            assert_eq!(waiting.await, Ok(false));
        });
    });
}

#[test]
fn a_background_file_operation_is_lowered_only_beside_several_other_jobs() {
    async fn read_is_lowered() -> bool {
        let read = frameloop::fs::read_to_string("/proc/thread-self/stat");
        let stat = with_priority(Background, read).await.unwrap();
        // The nice value is the nineteenth field.
        stat.split(' ').nth(18) == Some("19")
    }

    run_alone(|| {
        run(async {
            assert!(!read_is_lowered().await);
            let _occupied = [(); 4].map(|()| occupy_a_thread());
            assert!(read_is_lowered().await);
        });
    });
}

#[test]
fn a_job_that_is_lowered_while_it_waits_gets_a_lowered_thread() {
    with_one_thread(|| {
        run(async {
            let (_, release) = occupy_a_thread();
            let job = spawn_blocking(is_lowered);
            job.set_priority(Background);
            drop(release);
            assert_eq!(job.await, Ok(true));
        });
    });
}

#[frameloop::test(virtual_time, seeds = 5)]
async fn a_job_follows_a_change_of_priority_before_its_seed_starts_it() {
    let job = spawn_blocking(is_lowered);
    job.set_priority(Background);
    assert_eq!(job.await, Ok(true));
}

#[test]
fn a_job_that_was_lowered_into_the_queue_and_aborted_never_starts() {
    with_one_thread(|| {
        run(async {
            let (_, release) = with_priority(Background, async { occupy_a_thread() }).await;
            let (ran, runs) = mpsc::channel();
            let job = spawn_blocking(move || ran.send(is_lowered()));
            job.set_priority(Background);
            job.abort();
            _ = job.await;
            drop(release);
            // The job may have started on an ordinary thread before it was lowered.
            assert_ne!(runs.recv(), Ok(true));
        });
    });
}

#[test]
fn an_offloaded_future_changes_threads_with_its_priority() {
    run(async {
        let (to, seen) = async_channel::unbounded();
        let task = offload(Background, async move {
            for priority in [Background, Input, Idle] {
                while current_priority() != priority {
                    yield_now().await;
                }
                to.try_send(is_lowered()).unwrap();
            }
        });
        for (is_lowered, next) in [(true, Input), (false, Idle), (true, Idle)] {
            assert_eq!(seen.recv().await, Ok(is_lowered));
            task.set_priority(next);
        }
    });
}

#[test]
fn a_job_from_an_offloaded_future_stays_lowered() {
    let job = run(async { offload(Background, async { spawn_blocking(is_lowered).await }).await });
    assert_eq!(job, Ok(Ok(true)));
}

/// This runs alone, so that the pools have no thread until the lowered worker asks for one.
#[test]
fn nothing_urgent_inherits_from_a_lowered_worker() {
    run_alone(|| {
        let main = async |_: Port<(), ()>| {
            let [job] = job_at(Input).await;
            let future = offload(Input, async { is_lowered() });
            let (child, _) =
                Worker::builder("child").spawn(async |_: Port<(), ()>| is_lowered()).unwrap();
            (is_lowered(), current_priority(), [job.await, future.await, child.join().await])
        };
        let seen = run(async {
            Worker::builder("bulk").priority(Background).spawn(main).unwrap().0.join().await
        });
        assert_eq!(seen, Ok((true, Background, [Ok(false), Ok(false), Ok(false)])));
    });
}

#[test]
fn nothing_urgent_inherits_through_a_thread_of_the_users() {
    run_alone(|| {
        frameloop::thread::set_priority(Input);
        assert!(!is_lowered());
        frameloop::thread::set_priority(Idle);
        let heir =
            thread::spawn(|| (is_lowered(), run(async { spawn_blocking(is_lowered).await })));
        assert_eq!(heir.join().unwrap(), (true, Ok(false)));
    });
}

/// The calling thread's slice in nanoseconds, which kernels before 6.12 do not let it choose.
fn slice() -> Option<u64> {
    let release = fs::read_to_string("/proc/sys/kernel/osrelease").ok()?;
    let version: Vec<u32> = release.split('.').map_while(|part| part.parse().ok()).collect();
    let report = fs::read_to_string("/proc/thread-self/sched").ok()?;
    let line = report.lines().find(|line| line.starts_with("se.slice"))?;
    line.rsplit(' ').next()?.parse().ok().filter(|_| version >= vec![6, 12])
}

#[test]
fn a_loop_has_a_short_slice_only_beside_lowered_threads_and_passes_it_to_none() {
    run_alone(|| {
        // A loop with a negative nice value is left alone. Any thread may give that up.
        if getpriority_process(None).unwrap() < 0 {
            setpriority_process(None, 0).unwrap();
        }
        assert!(!is_lowered(), "this test cannot run at a nice value of 19");
        let Some(usual) = slice() else { return };
        run(async {
            time::sleep(ms(20)).await;
            assert_eq!(slice(), Some(usual));
            assert_eq!(offload(Background, async { slice() }).await, Ok(Some(usual)));
            let give_up_at = time::Instant::now() + PATIENCE;
            while slice() != Some(100_000) {
                assert!(time::Instant::now() < give_up_at, "the loop's slice is {:?}", slice());
                time::sleep(ms(1)).await;
            }
            let (to, inherited) = mpsc::channel();
            thread::spawn(move || to.send(slice()));
            assert_eq!(inherited.recv(), Ok(Some(usual)));
        });
    });
}

#[test]
#[allow(unsafe_code)]
fn work_that_is_refused_a_thread_runs_once_the_system_relents() {
    run_alone(|| {
        // SAFETY: the call takes only a number. Root has no limit, and for others this does nothing.
        unsafe { libc::setuid(65_534) };
        let usual = getrlimit(Resource::Nproc);
        setrlimit(Resource::Nproc, Rlimit { current: Some(0), ..usual }).unwrap();
        run(async {
            let (future, [job]) = (offload(Idle, async { is_lowered() }), job_at(Input).await);
            time::sleep(ms(30)).await;
            assert!(!future.is_finished() && !job.is_finished());
            setrlimit(Resource::Nproc, usual).unwrap();
            assert_eq!((future.await, job.await), (Ok(true), Ok(false)));
        });
    });
}
