//! Every collection's memory follows the size of the job, and does not outlive it.

use frameloop::frame::{Visibility, set_visibility};
use frameloop_tests::growth::JOBS;
use frameloop_tests::support::virtual_loop;

use crate::allocator::measure;

#[test]
fn ten_times_the_job_makes_about_ten_times_the_allocations() {
    for (name, job) in JOBS {
        let [small, large] =
            [300, 3_000].map(|size| measure(|| virtual_loop().block_on(job(size))));
        assert!(large.allocations < 15 * small.allocations, "{name}: {small:?}, {large:?}");
    }
}

#[test]
fn doing_a_job_again_and_again_takes_no_more_memory() {
    const SIZE: usize = 500;
    const ROUNDS: usize = 20;
    let mut leaks = Vec::new();
    for visibility in [Visibility::Visible, Visibility::Hidden] {
        for (name, job) in JOBS {
            let event_loop = virtual_loop();
            event_loop.enter(|| set_visibility(visibility));
            let rounds = || (0..ROUNDS).for_each(|_| event_loop.block_on(job(SIZE)));
            rounds();
            // Less than a pointer for each item. The timer wheel takes some as its buckets come round.
            let growth = measure(rounds).growth;
            if growth >= (4 * SIZE * ROUNDS) as isize {
                leaks.push(format!("{name} while {visibility:?}: {growth} bytes"));
            }
        }
    }
    assert!(leaks.is_empty(), "{leaks:#?}");
}

#[test]
fn no_job_overflows_a_small_stack() {
    let deep = JOBS
        .iter()
        .filter(|(name, _)| ["nested", "deep", "chain"].iter().any(|word| name.contains(word)));
    for (name, job) in deep {
        let thread = std::thread::Builder::new().name(name.to_string()).stack_size(256 << 10);
        thread.spawn(|| virtual_loop().block_on(job(20_000))).unwrap().join().unwrap();
    }
}
