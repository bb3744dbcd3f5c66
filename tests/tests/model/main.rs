//! Random programs must do on the loop exactly what they do on a plain reference model.
//!
//! The seed is fixed. `PROPTEST_CASES` and `PROPTEST_RNG_SEED` give a longer or a different run.

mod inheritance;
mod program;
mod real;
mod reference;
mod shares;
mod task_ends;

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

fn agree(steps: &[program::Step], starvation_limit: Option<u64>) -> Result<(), TestCaseError> {
    let real = real::run(steps, starvation_limit, None);
    compare(&real, &reference::run(steps, starvation_limit, Vec::new()))
}

fn compare(real: &[program::Seen], model: &[program::Seen]) -> Result<(), TestCaseError> {
    let same = real.iter().zip(model).take_while(|(real, model)| real == model).count();
    prop_assert_eq!(
        real.get(same),
        model.get(same),
        "after {:?}",
        &real[same.saturating_sub(4)..same]
    );
    Ok(())
}

proptest! {
    #![proptest_config(config())]

    #[test]
    fn the_loop_matches_the_model_in_strict_order(steps in program::steps()) {
        agree(&steps, None)?;
    }

    #[test]
    fn the_loop_matches_the_model_with_the_starvation_guard(
        steps in program::steps(),
        limit in prop::sample::select(vec![5, 30, 100]),
    ) {
        agree(&steps, Some(limit))?;
    }

    #[test]
    fn the_model_accepts_every_seeded_order(steps in program::steps(), seed: u64) {
        let (real, task_ends) = task_ends::record(|| real::run(&steps, None, Some(seed)));
        compare(&real, &reference::run(&steps, None, task_ends))?;
    }

    #[test]
    fn every_task_runs_at_the_priority_that_the_tree_gives(program in inheritance::programs(), seed: Option<u64>) {
        prop_assert_eq!(inheritance::differences(program, seed), [""; 0]);
    }

    #[test]
    fn each_priority_gets_its_share(load in shares::loads()) {
        for (measured, expected) in shares::measured(&load).into_iter().zip(shares::expected(&load)) {
            // A task is up to a four-hundredth of the run.
            prop_assert!((measured - expected).abs() < 0.01, "{measured} is not {expected}");
        }
    }
}
