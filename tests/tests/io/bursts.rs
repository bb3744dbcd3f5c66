//! A burst is taken in by pieces. Urgent work runs between them, and the rest keeps its order.

use std::cell::RefCell;
use std::future::poll_fn;
use std::io::Write;
use std::pin::Pin;
use std::rc::Rc;
use std::sync::mpsc;
use std::task::Poll;

use frameloop::Priority::{self, Background, Control, Input, UserBlocking, UserVisible};
use frameloop::performance::metrics;
use frameloop::scheduler::TaskBuilder;
use frameloop::time::{Instant, advance, sleep, sleep_until};
use frameloop::{Handle, Profile, post_task, spawn_at};
use frameloop_tests::support::{ms, strict_builder};
use futures_lite::AsyncReadExt;
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

use crate::fixtures::unix_with_blocking_peer;

const BURST: usize = 1_500;
/// Two pieces.
const MOST_AHEAD_OF_URGENT_WORK: usize = 2 * 257;

type Wait = Pin<Box<dyn Future<Output = ()>>>;
type Release = Box<dyn FnOnce()>;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Arrival {
    Timer,
    /// A wake from another thread.
    Wake,
    /// A `Sleep` that another thread drops, which has the loop disarm it and wake its task.
    Command,
    Socket,
}

const ARRIVALS: [Arrival; 4] = [Arrival::Timer, Arrival::Wake, Arrival::Command, Arrival::Socket];
const PROFILES: [Profile; 2] = [Profile::Browser, Profile::Node];

/// Outside any loop, a wake or a drop goes the way it would from another thread.
fn elsewhere(f: impl FnOnce() + Send + 'static) {
    thread_local! {
        // A thread for each of a burst's errands would be more than an emulator can bear.
        static HELPER: mpsc::Sender<Errand> = {
            let (helper, errands) = mpsc::channel::<Errand>();
            std::thread::spawn(|| errands.into_iter().for_each(|errand| errand()));
            helper
        };
    }
    let (done, is_done) = mpsc::channel();
    let errand = Box::new(move || {
        f();
        done.send(()).unwrap();
    });
    HELPER.with(|helper| helper.send(errand).unwrap());
    is_done.recv().unwrap();
}

impl Arrival {
    /// A future, and what ends its wait once it has been polled.
    fn pair(self) -> (Wait, Release) {
        match self {
            Arrival::Timer => {
                let due = Instant::now() + ms(10);
                (Box::pin(sleep_until(due)), Box::new(move || advance(due - Instant::now())))
            }
            Arrival::Wake => handed_over(|cx| {
                let waker = cx.waker().clone();
                Box::new(|| waker.wake())
            }),
            Arrival::Command => handed_over(|cx| {
                let mut timer = sleep(ms(60_000));
                assert!(Pin::new(&mut timer).poll(cx).is_pending());
                Box::new(|| drop(timer))
            }),
            Arrival::Socket => {
                let (mut stream, mut peer) = unix_with_blocking_peer();
                let read = async move { stream.read_exact(&mut [0]).await.unwrap() };
                (Box::pin(read), Box::new(move || peer.write_all(b"!").unwrap()))
            }
        }
    }
}

type Errand = Box<dyn FnOnce() + Send>;

/// The future's first poll leaves an errand for another thread, and its second ends it.
fn handed_over(errand_of: fn(&mut std::task::Context<'_>) -> Errand) -> (Wait, Release) {
    let errand = Rc::new(RefCell::new(None));
    let mut unfilled = Some(errand.clone());
    let wait = poll_fn(move |cx| match unfilled.take() {
        Some(errand) => {
            errand.replace(Some(errand_of(cx)));
            Poll::Pending
        }
        None => Poll::Ready(()),
    });
    (Box::pin(wait), Box::new(move || elsewhere(errand.take().unwrap())))
}

/// Spawns a task for each priority, which waits for `arrival` and then notes its place in the list.
fn burst_of(
    arrival: Arrival,
    priorities: impl Iterator<Item = Priority>,
    ran: &Rc<RefCell<Vec<usize>>>,
) -> Vec<Release> {
    let Rlimit { current, maximum } = getrlimit(Resource::Nofile);
    let current = current.map(|current| current.max(maximum.unwrap_or(u64::MAX).min(10_000)));
    setrlimit(Resource::Nofile, Rlimit { current, maximum }).unwrap();
    let start = |(index, priority)| {
        let ((wait, release), ran) = (arrival.pair(), ran.clone());
        spawn_at(priority, async move {
            wait.await;
            ran.borrow_mut().push(index);
        });
        release
    };
    priorities.enumerate().map(start).collect()
}

async fn until_all_wait() {
    spawn_at(Priority::Idle, async {}).await.unwrap();
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Urgent {
    Queued,
    PostedFromAnotherThread,
    DelayedClosure,
    Awaiting(Arrival),
}

impl Urgent {
    /// Returns what makes `f` ready to run.
    fn prepare(self, priority: Priority, f: impl FnOnce() + Send + 'static) -> Release {
        match self {
            Urgent::Queued => Box::new(move || post_task(priority, f)),
            Urgent::PostedFromAnotherThread => {
                let handle = Handle::current();
                Box::new(move || elsewhere(move || handle.post_task(priority, f).unwrap()))
            }
            Urgent::DelayedClosure => {
                TaskBuilder::new().priority(priority).delay(ms(20)).post_task(f);
                Box::new(|| advance(ms(20)))
            }
            Urgent::Awaiting(arrival) => {
                let (wait, release) = arrival.pair();
                spawn_at(priority, async {
                    wait.await;
                    f();
                });
                release
            }
        }
    }
}

/// How many tasks of the burst had been queued, and how many run, when the urgent one began.
fn ahead_of(urgent: Urgent, priority: Priority, burst: Arrival, profile: Profile) -> [usize; 2] {
    let event_loop = strict_builder().profile(profile).build().unwrap();
    let ((report, reports), ran) = (mpsc::channel(), Rc::default());
    let count = || {
        let queues = metrics().queues;
        let queue = queues.iter().find(|queue| queue.priority == Background).unwrap();
        // Each has run once already, to begin its wait.
        [queue.depth, queue.tasks as usize - BURST]
    };
    event_loop.block_on(async {
        let mut releases = burst_of(burst, [Background; BURST].into_iter(), &ran);
        until_all_wait().await;
        releases.push(urgent.prepare(priority, move || report.send(count()).unwrap()));
        until_all_wait().await;
        releases.into_iter().for_each(|release| release());
        sleep(ms(100)).await;
        until_all_wait().await;
    });
    assert_eq!(ran.borrow().len(), BURST);
    reports.try_recv().unwrap()
}

fn assert_urgent_work_goes_ahead_of(burst: Arrival) {
    let ready_made = [Urgent::Queued, Urgent::PostedFromAnotherThread, Urgent::DelayedClosure];
    let mut late = Vec::new();
    for urgent in ready_made.into_iter().chain(ARRIVALS.map(Urgent::Awaiting)) {
        for (profile, priority) in PROFILES.into_iter().flat_map(|p| [(p, Control), (p, Input)]) {
            let [queued, run] = ahead_of(urgent, priority, burst, profile);
            // Only timers are filed by urgency. Anything else is found where it lies in its burst.
            let is_buried = urgent == Urgent::Awaiting(burst) && burst != Arrival::Timer;
            if run > 0 || queued > MOST_AHEAD_OF_URGENT_WORK && !is_buried {
                late.push(format!("{urgent:?} {priority:?} {profile:?}: {queued} in, {run} run"));
            }
        }
    }
    assert!(late.is_empty(), "{late:#?}");
}

#[test]
fn urgent_work_goes_ahead_of_a_burst_of_timers() {
    assert_urgent_work_goes_ahead_of(Arrival::Timer);
}

#[test]
fn urgent_work_goes_ahead_of_a_burst_of_wakes() {
    assert_urgent_work_goes_ahead_of(Arrival::Wake);
}

#[test]
fn urgent_work_goes_ahead_of_a_burst_of_commands() {
    assert_urgent_work_goes_ahead_of(Arrival::Command);
}

#[test]
fn urgent_work_goes_ahead_of_a_burst_of_sockets() {
    assert_urgent_work_goes_ahead_of(Arrival::Socket);
}

#[test]
fn the_other_priorities_run_as_if_the_burst_had_come_in_whole() {
    let rank = |index: usize| 2 - index % 3;
    for (burst, profile) in ARRIVALS.into_iter().flat_map(|a| PROFILES.map(|p| (a, p))) {
        let ran = Rc::default();
        strict_builder().profile(profile).build().unwrap().block_on(async {
            let priorities = (0..BURST).map(|n| [UserBlocking, UserVisible, Background][rank(n)]);
            let releases = burst_of(burst, priorities, &ran);
            until_all_wait().await;
            releases.into_iter().for_each(|release| release());
            sleep(ms(100)).await;
        });
        let (mut ran, mut expected): (Vec<_>, Vec<_>) = (ran.take(), (0..BURST).collect());
        expected.sort_by_key(|&index| rank(index));
        if burst == Arrival::Socket {
            // The system chooses the order in which it reports them.
            ran.chunks_mut(BURST / 3).for_each(<[_]>::sort_unstable);
        }
        assert!(ran == expected, "{burst:?} in {profile:?}: {ran:?}");
    }
}
