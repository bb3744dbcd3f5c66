//! Running a test under many seeds, to find races.
//!
//! `#[frameloop::test(virtual_time, seeds = 100)]` does this for an async function. [`explore`] does
//! it for a test that builds its own loop, or that drives a toolkit's.
//!
//! ```
//! use frameloop::{spawn_blocking, testing};
//!
//! testing::explore(20, |builder| {
//!     builder.build().unwrap().block_on(async {
//!         let (first, second) = (spawn_blocking(|| 1), spawn_blocking(|| 2));
//!         assert_eq!((first.await, second.await), (Ok(1), Ok(2)));
//!     });
//! });
//! ```

use std::panic::Location;
use std::path::PathBuf;
use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::mpsc;
use std::time::Duration;
use std::{env, process};

use crate::core::errors::catch;
use crate::core::{Core, context};
use crate::time::{Instant, sleep, timeout};
use crate::virtual_time::jobs;
use crate::{Builder, EventLoop, PanicPolicy, Priority, spawn_at};

const SEED_VARIABLE: &str = "FRAMELOOP_SEED";
const DEADLOCK_LIMIT: Duration = Duration::from_secs(5);

/// Calls `test` once for each [seed](Builder::seed) below `seeds`, with a builder that has that seed.
/// If the variable `FRAMELOOP_SEED` is set, it calls `test` only with that seed.
///
/// The builder's loop fails the test as that of `#[frameloop::test]` does: at a panic in any task, at
/// any error that reaches its hook, and at a deadlock.
///
/// # Panics
///
/// At the first seed that fails. That seed is run once more to write a timeline, and the message
/// names the seed, the file and the way to replay it. Also if `seeds` is zero, or if the variable
/// holds no number.
#[track_caller]
pub fn explore(seeds: u64, test: impl Fn(Builder)) {
    assert!(seeds > 0, "frameloop: a test needs at least one seed");
    let seeds = match env::var_os(SEED_VARIABLE).filter(|value| !value.is_empty()) {
        None => 0..=seeds - 1,
        Some(value) => match value.to_str().and_then(|text| text.trim().parse().ok()) {
            Some(seed) => seed..=seed,
            None => panic!("frameloop: {SEED_VARIABLE} must be a whole number, not {value:?}"),
        },
    };
    let attempt = |builder| catch(Location::caller(), || run(builder, &test)).err();
    for seed in seeds {
        let Some(failure) = attempt(EventLoop::builder().seed(seed)) else { continue };
        let path = timeline_path(seed);
        let timeline = match attempt(EventLoop::builder().seed(seed).trace_file(&path)) {
            Some(_) => "The timeline of that run",
            None => {
                "It passed when run again, so it depends on something real. That run's timeline"
            }
        };
        panic!(
            "seed {seed} failed: {}\nReplay it with {SEED_VARIABLE}={seed}.\n{timeline} is in {}",
            failure.panic().message(),
            path.display()
        );
    }
}

/// Calls `test` with a builder whose loop fails at any panic, error or deadlock.
#[doc(hidden)]
#[track_caller]
pub fn run<R>(builder: Builder, test: impl FnOnce(Builder) -> R) -> R {
    let (hook, reported) = mpsc::channel();
    let output = test(
        builder
            .deadlock_timeout(Some(DEADLOCK_LIMIT))
            .panic_policy(PanicPolicy::Propagate)
            .on_error(move |error| _ = hook.send(error.to_string())),
    );
    let errors: Vec<_> = reported.try_iter().collect();
    assert!(errors.is_empty(), "the error hook was told: {}", errors.join("; "));
    output
}

/// Waits until no task can run and no job is under way, for at most a second of virtual time.
///
/// Without a seed it returns at once. There work takes no time, so any sleep waits for all of it.
///
/// # Panics
///
/// Outside a loop.
pub async fn settle() {
    const LIMIT: Duration = Duration::from_secs(1);
    let deadline = Instant::now() + LIMIT;
    let is_seeded = |core: &Core| core.clock().as_virtual().is_some_and(|clock| clock.is_seeded());
    while context::with("testing::settle", is_seeded) && Instant::now() < deadline {
        let is_busy = async { context::current(jobs::any_under_way) };
        match timeout(LIMIT, spawn_at(Priority::Idle, is_busy).abort_on_drop()).await {
            Ok(Ok(true)) => sleep(Duration::from_millis(1)).await,
            _ => return,
        }
    }
}

fn timeline_path(seed: u64) -> PathBuf {
    // Tests run side by side, and may fail on the same seed.
    static FAILURES: AtomicU32 = AtomicU32::new(0);
    let (process, failure) = (process::id(), FAILURES.fetch_add(1, Ordering::Relaxed));
    env::temp_dir().join(format!("frameloop-{process}-{failure}-seed-{seed}.json"))
}
