//! How long an event waits for its handler, on an idle thread or a busy one.

use std::cell::Cell;
use std::io::{self, Write};
use std::ops::Range;
use std::rc::Rc;
use std::thread;
use std::time::{Duration, Instant};

use cpu_time::ThreadTime;
use futures_channel::{mpsc, oneshot};
use futures_lite::StreamExt;
use serde::{Deserialize, Serialize};

use super::saturation::{SHARED_LOCK, compute};
use super::{BACKGROUND_TASKS, Loopback, SLICE, scatter, spin_for_slice};
use crate::runtimes::{FRAME_INTERVAL, Runtime, Socket, Urgency};

/// The gaps between events. They vary so as not to fall in step with a runtime's own ticks.
const GAPS: Range<Duration> = Duration::from_micros(300)..Duration::from_micros(2_300);

const DRAWING: Duration = Duration::from_millis(8);

/// The kind of event whose delay is measured.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Probe {
    /// From another thread's write to a socket until the task has read it.
    Input,
    /// From another thread's send on a channel until the task has received it.
    Wake,
    /// From each deadline of a schedule fixed in advance until the task runs.
    Timer,
    /// How much longer than asked each of a run of sleeps takes.
    Sleep,
    /// How far the time between two frames is from a sixtieth of a second.
    FrameInterval,
    /// From when a frame was due until it runs.
    FrameLateness,
    /// The time between two frames that each take 8 ms to draw.
    Drawing,
    /// How long it takes to get a std mutex that the load holds for 100 µs at a time.
    Lock,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Load {
    Idle,
    /// A thousand background tasks spin in slices of 20 µs.
    Loaded,
    /// A thousand background tasks each have a socket, and pass messages to and fro in pairs.
    Sockets,
    /// Four async jobs for each core compute on other threads, for 50 ms between yields.
    Saturated,
    /// The same as blocking jobs, which have a thread each.
    Blocking,
    /// The async jobs, and an ordinary thread that spins on each core.
    Contended,
}

impl Load {
    pub fn fills_cores(self) -> bool {
        matches!(self, Load::Saturated | Load::Blocking | Load::Contended)
    }
}

/// One probe under one load for some time.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Trial {
    pub probe: Probe,
    pub load: Load,
    pub length: Duration,
}

/// What a trial saw.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Delays {
    pub nanoseconds: Vec<u64>,
    /// The percentage of the trial's time that went into background slices, or for a load that
    /// fills the cores, of all their time.
    pub background_share: f64,
    /// The percentage of the trial's time for which the runtime's thread was on a CPU.
    pub cpu_share: f64,
    /// For a load that fills the cores, the trial's time over the steps of work that were done.
    pub step_nanoseconds: Option<f64>,
}

impl Trial {
    pub fn measure<R: Runtime>(self, runtime: &R) -> io::Result<Delays> {
        let background = Rc::new(Background::default());
        let (report, result) = oneshot::channel();
        runtime.block_on(async {
            // A runtime's first sleep may set things up, which takes glommio several milliseconds.
            R::sleep(GAPS.end).await;
            background.start(runtime, self.load)?;
            runtime.detach(Urgency::Urgent, async move {
                let delays = self.observe::<R>(&background).await;
                background.stopped.set(true);
                report.send(delays).expect("the trial awaits its result");
            });
            result.await.expect("the probe finishes")
        })
    }

    async fn observe<R: Runtime>(self, background: &Background) -> io::Result<Delays> {
        let (start, cpu_start) = (Instant::now(), ThreadTime::try_now()?);
        background.slices.set(0);
        let nanoseconds = self.delays::<R>().await?;
        let elapsed = start.elapsed();
        let share = |part: Duration| 100.0 * part.div_duration_f64(elapsed);
        Ok(Delays {
            nanoseconds,
            background_share: share(SLICE * background.slices.get()),
            cpu_share: share(cpu_start.try_elapsed()?),
            step_nanoseconds: None,
        })
    }

    /// In nanoseconds.
    pub(super) async fn delays<R: Runtime>(self) -> io::Result<Vec<u64>> {
        let delays = match self.probe {
            Probe::Input => input::<R>(self.length).await?,
            Probe::Wake => wake(self.length).await,
            Probe::Timer => timer::<R>(self.length).await,
            Probe::Sleep => sleep::<R>(self.length).await,
            Probe::FrameInterval => {
                let frames = frames::<R>(self.length, Duration::ZERO).await;
                let intervals = frames.windows(2).map(|pair| pair[1].ran - pair[0].ran);
                intervals.map(|interval| interval.abs_diff(FRAME_INTERVAL)).collect()
            }
            Probe::FrameLateness => {
                let frames = frames::<R>(self.length, Duration::ZERO).await;
                frames.iter().map(|frame| distance(frame.due, frame.ran)).collect()
            }
            Probe::Drawing => {
                let frames = frames::<R>(self.length, DRAWING).await;
                frames.windows(2).map(|pair| pair[1].ran - pair[0].ran).collect()
            }
            Probe::Lock => lock::<R>(self.length).await,
        };
        Ok(delays.iter().map(|delay| delay.as_nanos() as u64).collect())
    }
}

#[derive(Default)]
struct Background {
    slices: Cell<u32>,
    stopped: Cell<bool>,
}

impl Background {
    fn start<R: Runtime>(self: &Rc<Self>, runtime: &R, load: Load) -> io::Result<()> {
        match load {
            Load::Idle => {}
            Load::Saturated | Load::Blocking | Load::Contended => {
                unreachable!("a load that fills the cores is no task of the runtime")
            }
            Load::Loaded => (0..BACKGROUND_TASKS)
                .for_each(|_| runtime.detach(Urgency::Background, Rc::clone(self).work::<R>())),
            Load::Sockets => {
                rlimit::increase_nofile_limit(BACKGROUND_TASKS as u64 + 100)?;
                let loopback = Loopback::new()?;
                for _ in 0..BACKGROUND_TASKS / 2 {
                    let (mut client, server) = loopback.connect()?;
                    client.write_all(&[0; 64])?;
                    for socket in [R::adopt(client)?, R::adopt(server)?] {
                        runtime.detach(Urgency::Background, Rc::clone(self).echo(socket));
                    }
                }
            }
        }
        Ok(())
    }

    /// Ends when the trial or its partner does.
    async fn echo(self: Rc<Self>, mut socket: impl Socket) {
        let mut buffer = Box::from([0; 1024]);
        while !self.stopped.get()
            && let Ok(length @ 1..) = socket.receive(&mut buffer).await
            && socket.send(&mut buffer, length).await.is_ok()
        {}
    }

    async fn work<R: Runtime>(self: Rc<Self>) {
        while !self.stopped.get() {
            spin_for_slice();
            self.slices.set(self.slices.get() + 1);
            R::end_slice().await;
        }
    }
}

/// Early is as wrong as late.
fn distance(due: Instant, actual: Instant) -> Duration {
    due.max(actual) - due.min(actual)
}

/// When the events of a trial happen. Nothing that the runtime does can move them, so a stall
/// counts against every event that falls within it.
fn schedule(length: Duration) -> impl Iterator<Item = Instant> {
    let start = Instant::now();
    scatter(GAPS).scan(start, move |due, gap| {
        (*due - start < length).then(|| {
            *due += gap;
            *due
        })
    })
}

/// Calls `send` on a new thread at each time of the schedule. It is given the present time, so
/// that this thread's own oversleeping is not charged to the runtime.
fn send_on_schedule(
    length: Duration,
    mut send: impl FnMut(Instant) + Send + 'static,
) -> thread::JoinHandle<()> {
    thread::spawn(move || {
        for due in schedule(length) {
            thread::sleep(due.saturating_duration_since(Instant::now()));
            send(Instant::now());
        }
    })
}

async fn input<R: Runtime>(length: Duration) -> io::Result<Vec<Duration>> {
    const STAMP_BYTES: usize = size_of::<u64>();
    let (mut client, server) = Loopback::new()?.connect()?;
    let mut socket = R::adopt(server)?;
    let origin = Instant::now();
    // The socket is non-blocking: a full buffer fails the trial rather than slowing the sender.
    let sender = send_on_schedule(length, move |now| {
        let stamp = (now - origin).as_nanos() as u64;
        client.write_all(&stamp.to_ne_bytes()).expect("the socket has room");
    });

    let mut delays = Vec::new();
    let mut buffer = Box::from([0; 512 * STAMP_BYTES]);
    while let length @ 1.. = socket.receive(&mut buffer).await? {
        let now = origin.elapsed();
        let (stamps, partial) = buffer[..length].as_chunks::<STAMP_BYTES>();
        assert!(partial.is_empty(), "loopback split a stamp");
        let sent = stamps.iter().map(|&stamp| Duration::from_nanos(u64::from_ne_bytes(stamp)));
        delays.extend(sent.map(|sent| now - sent));
    }
    sender.join().expect("the sender finishes");
    Ok(delays)
}

async fn wake(length: Duration) -> Vec<Duration> {
    let (stamps, received) = mpsc::unbounded();
    let sender = send_on_schedule(length, move |now| {
        stamps.unbounded_send(now).expect("the task listens");
    });
    let delays = received.map(|sent| sent.elapsed()).collect().await;
    sender.join().expect("the sender finishes");
    delays
}

async fn timer<R: Runtime>(length: Duration) -> Vec<Duration> {
    let mut delays = Vec::new();
    for due in schedule(length) {
        R::sleep_until(due).await;
        delays.push(distance(due, Instant::now()));
    }
    delays
}

async fn sleep<R: Runtime>(length: Duration) -> Vec<Duration> {
    let mut delays = Vec::new();
    let start = Instant::now();
    for delay in scatter(GAPS).take_while(|_| start.elapsed() < length) {
        let due = Instant::now() + delay;
        R::sleep(delay).await;
        delays.push(distance(due, Instant::now()));
    }
    delays
}

async fn lock<R: Runtime>(length: Duration) -> Vec<Duration> {
    let mut delays = Vec::new();
    for due in schedule(length) {
        R::sleep_until(due).await;
        let start = Instant::now();
        let _held = SHARED_LOCK.lock();
        delays.push(start.elapsed());
    }
    delays
}

struct Frame {
    due: Instant,
    ran: Instant,
}

async fn frames<R: Runtime>(length: Duration, drawing: Duration) -> Vec<Frame> {
    let mut frames = Vec::new();
    let origin = Instant::now();
    // The first frame only gets the task in step: a runtime may draw it at once.
    R::next_frame(origin).await;
    while origin.elapsed() < length || frames.len() < 2 {
        let due = R::next_frame(origin).await;
        frames.push(Frame { due, ran: Instant::now() });
        if !drawing.is_zero() {
            compute(drawing);
        }
    }
    frames
}
