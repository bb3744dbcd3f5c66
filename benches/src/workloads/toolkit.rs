//! Locks, blocking jobs and files.

use std::io::{self, BufWriter, Write};
use std::rc::Rc;
use std::time::Instant;

use futures_channel::oneshot;
use futures_lite::future;
use serde::{Deserialize, Serialize};

use super::tasks::join;
use super::{nanoseconds, time_batches};
use crate::runtimes::{FRAME_INTERVAL, Hold, Toolkit, Urgency};

const LINE_BYTES: usize = 100;
const LINES: u64 = 5_000_000;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Tool {
    Mutex(Hold),
    Semaphore(Hold),
    /// Jobs that do nothing, so many at a time.
    Blocking {
        at_once: u64,
    },
    /// A background task reads 500 MB by lines, beside an animation.
    Lines(Observed),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Observed {
    Time,
    /// As a percentage of the frames that were due.
    MissedFrames,
}

impl Tool {
    /// Nanoseconds an operation, unless something else is observed.
    pub fn measure<R: Toolkit>(self, runtime: &R) -> io::Result<f64> {
        runtime.block_on(async {
            Ok(match self {
                Tool::Mutex(hold) => locking(runtime, R::mutex(), hold).await,
                Tool::Semaphore(hold) => locking(runtime, R::semaphore(), hold).await,
                Tool::Blocking { at_once } => {
                    time_batches(10_000 / at_once, at_once, async || {
                        let jobs: Vec<_> = (0..at_once).map(|n| R::blocking(move || n)).collect();
                        for (n, job) in (0..).zip(jobs) {
                            assert_eq!(job.await, n);
                        }
                    })
                    .await
                }
                Tool::Lines(observed) => lines(runtime, observed).await?,
            })
        })
    }
}

/// One task has a brief hold to itself. Sixteen contend for a longer one.
async fn locking(runtime: &impl Toolkit, lock: impl AsyncFn(Hold) + 'static, hold: Hold) -> f64 {
    const OPERATIONS: u64 = 16_000;
    let (lock, tasks) = (Rc::new(lock), if hold == Hold::Briefly { 1 } else { 16 });
    let task = |_| {
        let lock = lock.clone();
        runtime.spawn(async move {
            for _ in 0..OPERATIONS / tasks {
                lock(hold).await;
            }
        })
    };
    time_batches(40, OPERATIONS, async || join((0..tasks).map(task).collect()).await).await
}

async fn lines<R: Toolkit>(runtime: &R, observed: Observed) -> io::Result<f64> {
    let mut file = BufWriter::new(tempfile::NamedTempFile::new()?);
    let line = "x".repeat(LINE_BYTES - 1) + "\n";
    (0..LINES).try_for_each(|_| file.write_all(line.as_bytes()))?;
    let file = file.into_inner()?;

    let (report, counted) = oneshot::channel();
    let (reader, start, mut frames) = (R::count_lines(file.path().to_owned()), Instant::now(), 0);
    runtime.detach(Urgency::Background, async { drop(report.send(reader.await)) });
    let animation = async {
        loop {
            R::next_frame(start).await;
            frames += 1;
        }
    };
    assert_eq!(future::or(counted, animation).await.expect("the reader ends")?, LINES);
    let due = start.elapsed().div_duration_f64(FRAME_INTERVAL).floor();
    Ok(match observed {
        Observed::Time => nanoseconds(start.elapsed()) / LINES as f64,
        Observed::MissedFrames => 100.0 * (1.0 - f64::from(frames) / due).max(0.0),
    })
}
