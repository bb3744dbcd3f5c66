//! Runs each of the growth jobs at two sizes, for `.ci/growth` to count, and prints their names.

use frameloop::EventLoop;
use frameloop_tests::growth::{JOBS, Job};
use frameloop_tests::support::virtual_loop;

/// The script has callgrind count each call of this.
#[inline(never)]
fn counted(event_loop: EventLoop, job: Job, size: usize) {
    event_loop.block_on(job(size));
}

fn main() {
    for (name, job) in JOBS {
        println!("{name}");
        for size in [2_000, 20_000] {
            counted(virtual_loop(), *job, std::hint::black_box(size));
        }
    }
}
