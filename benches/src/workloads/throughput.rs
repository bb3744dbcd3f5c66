//! The cost of one operation on the runtime's own thread.

use std::hint::black_box;
use std::io;
use std::ops::Range;
use std::pin::{Pin, pin};
use std::time::Duration;

use futures_lite::future::poll_once;
use serde::{Deserialize, Serialize};

use super::tasks::{Spawner, round_trips, spawn, switches};
use super::{Loopback, scatter, time_batches};
use crate::runtimes::{Runtime, Socket, Urgency};

/// Operations in a batch, where the workload does not say.
const BATCH: u64 = 1_000;
/// Far enough off that none of these timers fires during a measurement.
pub(super) const DISTANT: Range<Duration> = Duration::from_secs(60)..Duration::from_secs(120);

const ECHO_CONNECTIONS: u64 = 64;
const ECHOES_PER_CONNECTION: u64 = 50;
const MESSAGE_BYTES: usize = 64;
/// Larger than a message, as in a real server, so a runtime can tell that it drained the socket.
const BUFFER_BYTES: usize = 1024;

/// Work that is repeated in batches.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Throughput {
    /// Spawn all the tasks, then join each.
    Spawn { tasks: u64 },
    /// Each of the tasks yields so many times.
    Switch { tasks: u64, yields: u64 },
    /// Two tasks pass a number to and fro.
    RoundTrip,
    /// Arm and cancel timers whose deadlines lie among those of the pending ones.
    Timer { pending: usize },
    /// Clients and servers on one thread echo messages, beside connections that say nothing.
    Echo { idle_connections: u64 },
}

impl Throughput {
    pub const SPAWN: Self = Self::Spawn { tasks: 1_000 };
    pub const SWITCH: Self = Self::Switch { tasks: 200, yields: 1_000 };
    pub const TIMER: Self = Self::Timer { pending: 100_000 };
    pub const ECHO: Self = Self::Echo { idle_connections: 0 };

    /// Operations in one batch.
    pub fn operations(self) -> u64 {
        match self {
            Self::Spawn { tasks } => tasks,
            Self::Switch { tasks, yields } => tasks * yields,
            Self::RoundTrip => 10 * BATCH,
            Self::Timer { .. } => BATCH,
            Self::Echo { .. } => ECHO_CONNECTIONS * ECHOES_PER_CONNECTION,
        }
    }

    /// Nanoseconds an operation.
    pub fn measure<R: Runtime>(self, runtime: &R, batches: u64) -> io::Result<f64> {
        let operations = self.operations();
        runtime.block_on(async {
            Ok(match self {
                Self::Spawn { tasks } => {
                    time_batches(batches, operations, async || spawn(runtime, tasks).await).await
                }
                Self::Switch { tasks, yields } => {
                    let batch = async || switches(runtime, tasks, yields).await;
                    time_batches(batches, operations, batch).await
                }
                Self::RoundTrip => {
                    let batch = async || round_trips(runtime, operations).await;
                    time_batches(batches, operations, batch).await
                }
                Self::Timer { pending } => {
                    let mut delays = scatter(DISTANT);
                    let _pending =
                        arm_timers(runtime, delays.by_ref().take(pending).collect()).await;
                    let batch = async || arm_and_cancel(runtime, &mut delays).await;
                    time_batches(batches, operations, batch).await
                }
                Self::Echo { idle_connections } => {
                    let mut clients = connect(runtime, ECHO_CONNECTIONS + idle_connections)?;
                    let _idle = clients.split_off(ECHO_CONNECTIONS as usize);
                    let batch = async || echoes(runtime, &mut clients).await;
                    time_batches(batches, operations, batch).await
                }
            })
        })
    }
}

impl<R: Runtime> Spawner for R {
    fn start<F: Future + 'static>(&self, future: F) -> impl Future<Output = F::Output> {
        self.spawn(future)
    }
}

/// Most runtimes register a timer at its first poll.
async fn arm(sleep: Pin<&mut impl Future>) {
    assert!(poll_once(sleep).await.is_none(), "a distant timer fired");
}

/// Arms a timer for each delay. They stay pending for as long as the result lives.
pub(super) async fn arm_timers<R: Runtime>(runtime: &R, delays: Vec<Duration>) -> impl Sized {
    let mut groups = Vec::new();
    // A task for each group, because glommio allows a task only 32,767 wakers.
    for delays in delays.chunks(BATCH as usize).map(Vec::from) {
        let group = runtime.spawn(async move {
            let mut timers: Vec<_> = delays.into_iter().map(R::sleep).map(Box::pin).collect();
            for timer in &mut timers {
                arm(timer.as_mut()).await;
            }
            timers
        });
        groups.push(group.await);
    }
    groups
}

async fn arm_and_cancel<R: Runtime>(runtime: &R, delays: impl Iterator<Item = Duration>) {
    for delay in delays.take(BATCH as usize) {
        arm(pin!(R::sleep(black_box(delay)))).await;
    }
    // Work that the runtime has put off until its next turn counts too.
    runtime.turn().await;
}

/// Opens connections, each with a task that echoes, and returns their client ends.
fn connect<R: Runtime>(runtime: &R, connections: u64) -> io::Result<Vec<R::Socket>> {
    rlimit::increase_nofile_limit(2 * connections + 100)?;
    let loopback = Loopback::new()?;
    let connect = |_| {
        let (client, server) = loopback.connect()?;
        runtime.detach(Urgency::Normal, serve(R::adopt(server)?));
        R::adopt(client)
    };
    (0..connections).map(connect).collect()
}

async fn serve(mut socket: impl Socket) {
    let mut buffer = Box::from([0; BUFFER_BYTES]);
    while let length @ 1.. = socket.receive(&mut buffer).await.expect("the server reads") {
        socket.send(&mut buffer, length).await.expect("the server writes");
    }
}

async fn echoes<R: Runtime>(runtime: &R, clients: &mut Vec<R::Socket>) {
    let handles: Vec<_> = clients.drain(..).map(|client| runtime.spawn(ask(client))).collect();
    for handle in handles {
        clients.push(handle.await.expect("the client gets its echoes"));
    }
}

async fn ask<S: Socket>(mut socket: S) -> io::Result<S> {
    let mut buffer = Box::from([0; BUFFER_BYTES]);
    for _ in 0..ECHOES_PER_CONNECTION {
        socket.send(&mut buffer, MESSAGE_BYTES).await?;
        // Loopback does not split so short a message.
        assert_eq!(socket.receive(&mut buffer).await?, MESSAGE_BYTES);
    }
    Ok(socket)
}
