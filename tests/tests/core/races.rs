//! Seeds find races that plain virtual time hides, and never fail a correct program.

use std::cell::{Cell, RefCell};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::rc::Rc;
use std::sync::{Arc, mpsc};

use frameloop::Priority::Background;
use frameloop::scheduler::yield_if_needed;
use frameloop::time::{Instant, hold_clock, set_timeout, sleep, timeout};
use frameloop::{Builder, frame, fs, offload, spawn, spawn_at, spawn_blocking, sync, testing};
use frameloop_tests::support::{ms, strict_builder};
use futures_lite::future::{BoxedLocal, or, zip};

use crate::rig::{assert_mentions, panic_message};

const SEEDS: u64 = 200;

#[derive(Clone, Copy, PartialEq)]
enum Version {
    Racy,
    Mended,
}

use Version::{Mended, Racy};

async fn work(steps: u32) {
    for _ in 0..steps {
        yield_if_needed().await;
    }
}

/// Each race returns whether its outcome was right.
async fn stale_search(version: Version) -> bool {
    let (shown, mut searches) = (Rc::new(Cell::new("")), Vec::new());
    for query in ["r", "ru"] {
        let shown = shown.clone();
        if version == Mended {
            searches.iter().for_each(frameloop::JoinHandle::abort);
        }
        searches.push(spawn_at(Background, async move {
            work(500).await;
            shown.set(query);
        }));
        sleep(ms(30)).await;
    }
    for search in searches {
        _ = search.await;
    }
    shown.get() == "ru"
}

async fn loads_that_cross(version: Version) -> bool {
    let (shown, wanted) = (Cell::new(0), Cell::new(0));
    let load = async |page: u64| {
        sleep(ms(10 * page)).await;
        wanted.set(page);
        let loaded = spawn_blocking(move || page).await.unwrap();
        if version == Racy || wanted.get() == page {
            shown.set(loaded);
        }
    };
    zip(load(1), load(2)).await;
    shown.get() == 2
}

async fn update_lost_across_a_yield(version: Version) -> bool {
    let account = Rc::new((Cell::new(0), sync::Mutex::new(())));
    let deposit = |account: Rc<(Cell<u32>, sync::Mutex<()>)>| async move {
        for _ in 0..10 {
            let _guard = if version == Mended { Some(account.1.lock().await) } else { None };
            let balance = account.0.get();
            yield_if_needed().await;
            account.0.set(balance + 1);
        }
    };
    _ = zip(spawn(deposit(account.clone())), spawn(deposit(account.clone()))).await;
    account.0.get() == 20
}

async fn frame_draws_half_a_change(version: Version) -> bool {
    let rows = Rc::new(RefCell::new([0; 50]));
    let theirs = rows.clone();
    let drawn = spawn(async move {
        frame::next_frame().await;
        *theirs.borrow()
    });
    let mut next = *rows.borrow();
    for row in 0..next.len() {
        next[row] = 1;
        if version == Racy {
            rows.replace(next);
        }
        yield_if_needed().await;
    }
    rows.replace(next);
    let drawn = drawn.await.unwrap();
    drawn.iter().all(|&row| row == drawn[0])
}

async fn sleep_in_place_of_a_join(version: Version) -> bool {
    let job = spawn_blocking(|| ());
    sleep(ms(5)).await;
    if version == Mended { job.await.is_ok() } else { job.is_finished() }
}

async fn saves_that_cross(version: Version) -> bool {
    let saved = Arc::new(std::sync::Mutex::new(0));
    let save = |revision: u32| {
        let saved = saved.clone();
        offload(Background, async move {
            let mut saved = saved.lock().unwrap();
            *saved = if version == Mended { revision.max(*saved) } else { revision };
        })
    };
    let first = save(1);
    sleep(ms(1)).await;
    _ = zip(first, save(2)).await;
    *saved.lock().unwrap() == 2
}

async fn check_and_then_create(version: Version) -> bool {
    let (directory, lock) = (tempfile::tempdir().unwrap(), sync::Mutex::new(()));
    let (path, made) = (directory.path().join("cache"), Cell::new(0));
    let ensure = async |delay| {
        sleep(ms(delay)).await;
        let _guard = if version == Mended { Some(lock.lock().await) } else { None };
        if fs::read(&path).await.is_err() {
            made.set(made.get() + 1);
            fs::write(&path, "made").await.unwrap();
        }
    };
    zip(ensure(1), ensure(10)).await;
    made.get() == 1
}

async fn timer_before_set_up(version: Version) -> bool {
    let (is_ready, was_ready) = (Rc::new(Cell::new(false)), Rc::new(Cell::new(false)));
    let (theirs, seen) = (is_ready.clone(), was_ready.clone());
    let arm = move || set_timeout(ms(10), move || seen.set(theirs.get()));
    let later = (version == Mended).then(|| arm.clone());
    if later.is_none() {
        arm();
    }
    work(20).await;
    is_ready.set(true);
    later.map(|arm| arm());
    sleep(ms(20)).await;
    was_ready.get()
}

async fn select_drops_work_half_done(version: Version) -> bool {
    let (queue, done) = (RefCell::new(vec![1, 2, 3]), RefCell::new(Vec::new()));
    let next = async || {
        let item = queue.borrow_mut().pop();
        spawn_blocking(|| ()).await.unwrap();
        done.borrow_mut().extend(item);
    };
    while !queue.borrow().is_empty() {
        if version == Mended { next().await } else { or(next(), sleep(ms(16))).await }
    }
    done.borrow().len() == 3
}

macro_rules! races {
    ($($race:ident),*) => { [$((stringify!($race), |version| Box::pin($race(version)))),*] };
}

type Race = fn(Version) -> BoxedLocal<bool>;

const RACES: [(&str, Race); 9] = races![
    stale_search,
    loads_that_cross,
    update_lost_across_a_yield,
    frame_draws_half_a_change,
    sleep_in_place_of_a_join,
    saves_that_cross,
    check_and_then_create,
    timer_before_set_up,
    select_drops_work_half_done
];

fn run<F: Future>(builder: Builder, future: F) -> F::Output {
    builder.build().unwrap().block_on(future)
}

#[test]
fn each_race_hides_without_a_seed_and_shows_with_several() {
    for (name, race) in RACES {
        assert!(run(strict_builder(), race(Racy)), "{name} shows without a seed");
        let failures = (0..SEEDS).filter(|&seed| !run(strict_builder().seed(seed), race(Racy)));
        assert_eq!(failures.take(5).count(), 5, "too few seeds find {name}");
    }
}

#[test]
fn each_mended_twin_passes_on_every_seed() {
    for (name, race) in RACES {
        testing::explore(SEEDS, |builder| assert!(run(builder, race(Mended)), "{name}"));
    }
}

#[test]
fn a_seed_repeats_exactly_with_jobs_on_real_threads() {
    let history = |seed| {
        run(strict_builder().seed(seed), async {
            let (start, (effects, log)) = (Instant::now(), mpsc::channel());
            let task = |n: u32| {
                let (theirs, effects) = (effects.clone(), effects.clone());
                spawn(async move {
                    let job = move || theirs.send(format!("job {n}")).unwrap();
                    match n % 2 {
                        0 => spawn_blocking(job).await.unwrap(),
                        _ => offload(Background, async move { job() }).await.unwrap(),
                    }
                    work(30).await;
                    effects.send(format!("task {n} at {:?}", start.elapsed())).unwrap();
                })
            };
            for task in (0..8).map(task).collect::<Vec<_>>() {
                task.await.unwrap();
            }
            log.try_iter().collect::<Vec<_>>()
        })
    };
    for seed in 0..20 {
        assert_eq!(history(seed), history(seed));
        assert_ne!(history(seed), history(seed + 1));
    }
}

#[frameloop::test(virtual_time, seeds = 20)]
async fn a_timeout_of_a_second_never_fires_by_chance() {
    let long = async {
        work(20_000).await;
        for _ in 0..100 {
            hold_clock(spawn_blocking(|| ())).await.unwrap();
            spawn_blocking(|| ()).await.unwrap();
            sleep(ms(1)).await;
        }
    };
    timeout(ms(1_000), long).await.unwrap();
}

#[frameloop::test(virtual_time, seeds = 1)]
async fn a_job_and_its_loop_may_wait_for_each_other() {
    let ((request, requests), (reply, replies)) = (mpsc::channel(), mpsc::channel());
    spawn_blocking(move || reply.send(()));
    replies.recv().unwrap();
    let job = spawn_blocking(move || requests.recv());
    spawn_blocking(|| ()).await.unwrap();
    request.send(7).unwrap();
    assert_eq!(job.await, Ok(Ok(7)));
}

#[frameloop::test(virtual_time, seeds = 1)]
async fn jobs_that_take_seconds_together_still_hold_the_clock() {
    let jobs: Vec<_> = (0..30).map(|_| spawn_blocking(|| std::thread::sleep(ms(100)))).collect();
    for job in jobs {
        timeout(ms(1_000), job).await.unwrap().unwrap();
    }
}

#[frameloop::test(virtual_time, seeds = 1)]
async fn a_job_that_has_started_can_let_go_of_the_clock() {
    let ((start, started), (release, released)) = (async_channel::bounded(1), mpsc::channel());
    let job = spawn_blocking(move || (start.send_blocking(()), released.recv()));
    started.recv().await.unwrap();
    job.set_keep_alive(false);
    sleep(ms(1_000)).await;
    release.send(()).unwrap();
}

#[test]
fn a_job_whose_time_has_not_come_still_runs_at_the_exit() {
    let (sender, ran) = mpsc::channel();
    run(strict_builder().seed(1), async { drop(spawn_blocking(move || sender.send(()))) });
    assert_eq!(ran.try_recv(), Ok(()));
}

#[test]
fn a_failure_names_its_seed_and_a_timeline() {
    let test = |builder| assert!(run(builder, loads_that_cross(Racy)), "the wrong page is shown");
    let first = (0..SEEDS).find(|&seed| {
        catch_unwind(AssertUnwindSafe(|| test(strict_builder().seed(seed)))).is_err()
    });
    let message = panic_message(|| testing::explore(SEEDS, test));
    let replay = format!("FRAMELOOP_SEED={}.", first.unwrap());
    assert_mentions(&message, &["the wrong page is shown", &replay, "The timeline of that run"]);
    let (_, path) = message.rsplit_once(" is in ").unwrap();
    assert!(std::fs::read_to_string(path).unwrap().contains("races.rs"));
    std::fs::remove_file(path).unwrap();
}
