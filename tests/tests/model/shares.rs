//! Whatever the tasks' lengths, a priority with a minimum share gets that part of the time.

use std::cell::Cell;
use std::rc::Rc;
use std::time::Duration;

use frameloop::time::{Instant, advance};
use frameloop::{Priority, spawn_at, yield_now};
use frameloop_tests::support::{ms, strict_builder};
use proptest::collection::vec;
use proptest::prelude::*;

const LEVELS: [Priority; 4] =
    [Priority::UserBlocking, Priority::UserVisible, Priority::Background, Priority::Idle];
const LENGTH: Duration = ms(400);

/// For each of `LEVELS`, its share and the lengths in microseconds that its tasks go round.
pub type Load = Vec<(f64, Vec<u64>)>;

pub fn loads() -> impl Strategy<Value = Load> {
    vec((prop_oneof![Just(0.0), 0.01..0.24], vec(20..1_000_u64, 1..5)), LEVELS.len())
}

/// The top priority has whatever the others' shares leave.
pub fn expected(load: &Load) -> Vec<f64> {
    let mut shares: Vec<_> = load.iter().map(|(share, _)| *share).collect();
    shares[0] = 1.0 - shares[1..].iter().sum::<f64>();
    shares
}

/// The part of the time that each priority gets while all are busy.
pub fn measured(load: &Load) -> Vec<f64> {
    let builder = strict_builder().starvation_limit(None);
    let shares = LEVELS.into_iter().zip(load);
    let builder = shares.clone().fold(builder, |builder, (at, load)| builder.min_share(at, load.0));
    let event_loop = builder.build().unwrap();
    let spawn = |(priority, (_, lengths)): (Priority, &(f64, Vec<u64>))| {
        let (start, used) = (Instant::now(), Rc::new(Cell::new(Duration::ZERO)));
        let (theirs, lengths) = (used.clone(), lengths.clone().into_iter().cycle());
        spawn_at(priority, async move {
            for length in
                lengths.map(Duration::from_micros).take_while(|_| start.elapsed() < LENGTH)
            {
                advance(length);
                theirs.set(theirs.get() + length);
                yield_now().await;
            }
        });
        used
    };
    let used: Vec<_> = event_loop.enter(|| shares.map(spawn).collect());
    event_loop.run();
    used.iter().map(|used| used.get().div_duration_f64(LENGTH)).collect()
}
