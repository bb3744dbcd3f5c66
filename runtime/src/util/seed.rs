//! What a seed decides: how long each step of work takes, and how long a job takes.
//!
//! All such time comes out of one allowance, so that no timeout of seconds fires by chance.

use std::time::Duration;

use super::instant::saturating_nanos;

const MILLISECOND: u64 = 1_000_000;

/// The allowance in nanoseconds. It is refilled by a twentieth of the time that the loop sleeps.
const ALLOWANCE: u64 = 400 * MILLISECOND;
const REFILL_DIVISOR: u64 = 20;

const LONGEST_STEP: u64 = 8 * MILLISECOND;
const LONGEST_JOB: u64 = 64 * MILLISECOND;

pub struct Seed {
    state: u64,
    allowance: u64,
    /// One task in this many is slow. It is small for some seeds, and large for others, so that
    /// some keep their allowance for late in a long test.
    rarity: u64,
    /// The longest that a step of the running task takes.
    longest_step: u64,
}

impl Seed {
    pub fn new(seed: u64) -> Seed {
        let mut seed = Seed { state: seed, allowance: ALLOWANCE, rarity: 1, longest_step: 0 };
        seed.rarity = [1, 2, 2, 3, 3, 4, 16, 256][seed.below(8) as usize];
        seed.choose_pace();
        seed
    }

    /// How long one step within a task took.
    pub fn step(&mut self) -> Duration {
        self.spend(self.longest_step)
    }

    /// How long the last step of a task took. The next task gets a pace of its own, so that it can
    /// overtake.
    pub fn last_step(&mut self) -> Duration {
        let time = self.step();
        self.choose_pace();
        time
    }

    /// How long a job takes.
    pub fn job(&mut self) -> Duration {
        let longest = self.scale(LONGEST_JOB);
        self.spend(longest)
    }

    pub fn refill(&mut self, slept: Duration) {
        self.allowance = ALLOWANCE.min(self.allowance + saturating_nanos(slept) / REFILL_DIVISOR);
    }

    fn choose_pace(&mut self) {
        self.longest_step = if self.below(self.rarity) == 0 { self.scale(LONGEST_STEP) } else { 0 };
    }

    /// `longest` half of the time, and otherwise a value from any of twelve octaves below it.
    fn scale(&mut self, longest: u64) -> u64 {
        longest >> self.below(24).saturating_sub(11)
    }

    fn spend(&mut self, longest: u64) -> Duration {
        // Each draw leaves most of the allowance, so that later work still varies a little.
        let nanos = self.below(longest.min(self.allowance / 4) + 1);
        self.allowance -= nanos;
        Duration::from_nanos(nanos)
    }

    /// This is SplitMix64. No library is used, since a seed must mean the same in every build.
    fn below(&mut self, bound: u64) -> u64 {
        self.state = self.state.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let mixed = (self.state ^ self.state >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let mixed = (mixed ^ mixed >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
        (mixed ^ mixed >> 31) % bound
    }
}
