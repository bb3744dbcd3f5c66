//! Random programs must do on the loop exactly what they do on a plain reference model.
//!
//! The seed is fixed. `PROPTEST_CASES` and `PROPTEST_RNG_SEED` give a longer or a different run.

mod program;
mod real;
mod reference;

use proptest::prelude::*;
use proptest::test_runner::RngSeed;

fn config() -> ProptestConfig {
    // `proptest!` lets the environment override these.
    ProptestConfig {
        cases: 100,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    }
}

proptest! {
    #![proptest_config(config())]

    #[test]
    fn the_loop_matches_the_model_in_strict_order(steps in program::steps()) {
        prop_assert_eq!(real::run(&steps, None), reference::run(&steps, None));
    }

    #[test]
    fn the_loop_matches_the_model_with_the_starvation_guard(
        steps in program::steps(),
        limit in prop::sample::select(vec![5, 30, 100]),
    ) {
        prop_assert_eq!(real::run(&steps, Some(limit)), reference::run(&steps, Some(limit)));
    }
}
