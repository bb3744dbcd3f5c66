//! The programs, and what is observed of them. A program's times are in milliseconds, and all
//! others in nanoseconds.

use frameloop::Priority;
use proptest::collection::vec;
use proptest::prelude::*;

pub use frameloop_tests::support::PRIORITIES;
pub const QUEUES: usize = 2;
pub const MILLISECOND: u64 = 1_000_000;
pub const FRAME_INTERVAL: u64 = 20 * MILLISECOND;

pub type Body = Vec<Op>;

/// Each piece of work gets the next id as it is made. A target counts back from the latest.
/// Promises are counted apart, and the first is there from the start.
#[derive(Clone, Debug)]
pub enum Op {
    Post(Priority, Body),
    PostToQueue(usize, Body),
    Microtask(Body),
    Timer(u64, Body),
    Frame(Body),
    /// A future with one body a poll, which waits for a wake between them.
    Spawn(Priority, Vec<Body>),
    /// The same, under the abort signal.
    SpawnUnderSignal(Priority, Vec<Body>),
    OnAbort(Body),
    /// Aborts the signal, and puts a new one in its place.
    Abort,
    Promise,
    Resolve(usize),
    Then(usize, Body),
    /// An async function, which runs its first body at once and each other after a wait.
    Function(Body, Vec<(Wait, Body)>),
    /// With its timeout, if any.
    Idle(Option<u64>, Body),
    DiscreteEvent(Body),
    ContinuousEvent(Body),
    SetKeepAlive(usize, bool),
    Wake(usize),
    Cancel(usize),
    SetPriority(usize, Priority),
    SetQueuePriority(usize, Priority),
    SetPaused(usize, bool),
    SetHidden(bool),
    Advance(u64),
    Panic,
    Quit,
}

#[derive(Clone, Copy, Debug)]
pub enum Wait {
    Wake,
    Promise(usize),
}

#[derive(Clone, Debug)]
pub enum Step {
    Enter(Op),
    Turn { timeout: u64 },
}

#[derive(Debug, PartialEq)]
pub enum Seen {
    Ran {
        id: usize,
        at: u64,
    },
    Panicked,
    /// `held` counts the closures and futures that are yet to be dropped.
    Turned {
        at: u64,
        held: usize,
        quit: bool,
        finished: bool,
    },
}

pub fn target(made: usize, back: usize) -> Option<usize> {
    made.checked_sub(back + 1)
}

pub fn promise_target(made: usize, back: usize) -> usize {
    made.saturating_sub(back + 1)
}

fn priority() -> impl Strategy<Value = Priority> {
    prop::sample::select(&PRIORITIES[..])
}

fn op(depth: u32) -> BoxedStrategy<Op> {
    let plain = prop_oneof![
        5 => (0..6_usize).prop_map(Op::Wake),
        2 => (0..6_usize).prop_map(Op::Cancel),
        3 => (0..6_usize, priority()).prop_map(|(back, to)| Op::SetPriority(back, to)),
        2 => (0..QUEUES, priority()).prop_map(|(queue, to)| Op::SetQueuePriority(queue, to)),
        2 => (0..QUEUES, prop::bool::weighted(0.4)).prop_map(|(queue, is)| Op::SetPaused(queue, is)),
        1 => prop::bool::weighted(0.3).prop_map(Op::SetHidden),
        8 => prop_oneof![8 => 1..12_u64, 1 => 12..120_u64].prop_map(Op::Advance),
        2 => (0..6_usize, prop::bool::weighted(0.3)).prop_map(|(back, is)| Op::SetKeepAlive(back, is)),
        2 => Just(Op::Promise),
        2 => (0..3_usize).prop_map(Op::Resolve),
        1 => Just(Op::Abort),
        1 => Just(Op::Panic),
        1 => Just(Op::Quit),
    ];
    if depth == 0 {
        return plain.boxed();
    }
    let body = vec(op(depth - 1), 0..4);
    let wait = prop_oneof![Just(Wait::Wake), (0..3_usize).prop_map(Wait::Promise)];
    prop_oneof![
        16 => plain,
        1 => (priority(), vec(body.clone(), 1..4)).prop_map(|(at, polls)| Op::SpawnUnderSignal(at, polls)),
        1 => body.clone().prop_map(Op::OnAbort),
        1 => (0..3_usize, body.clone()).prop_map(|(back, body)| Op::Then(back, body)),
        2 => (body.clone(), vec((wait, body.clone()), 0..3)).prop_map(|(first, rest)| Op::Function(first, rest)),
        1 => (prop::option::of(1..60_u64), body.clone()).prop_map(|(timeout, body)| Op::Idle(timeout, body)),
        1 => body.clone().prop_map(Op::DiscreteEvent),
        1 => body.clone().prop_map(Op::ContinuousEvent),
        3 => (priority(), body.clone()).prop_map(|(at, body)| Op::Post(at, body)),
        2 => (0..QUEUES, body.clone()).prop_map(|(queue, body)| Op::PostToQueue(queue, body)),
        1 => body.clone().prop_map(Op::Microtask),
        2 => (0..40_u64, body.clone()).prop_map(|(delay, body)| Op::Timer(delay, body)),
        1 => body.clone().prop_map(Op::Frame),
        2 => (priority(), vec(body, 1..4)).prop_map(|(at, polls)| Op::Spawn(at, polls)),
    ]
    .boxed()
}

pub fn steps() -> impl Strategy<Value = Vec<Step>> {
    let step = prop_oneof![
        op(3)
            .prop_filter("only the loop's work panics", |op| !matches!(op, Op::Panic))
            .prop_map(Step::Enter),
        prop::sample::select(vec![0, 7, 2_000]).prop_map(|timeout| Step::Turn { timeout }),
    ];
    // Turns alone at the end, so that the loop often runs out of work.
    (vec(step, 0..120), 0..80_usize).prop_map(|(mut steps, turns)| {
        steps.extend(std::iter::repeat_n(Step::Turn { timeout: 30 }, turns));
        steps
    })
}
