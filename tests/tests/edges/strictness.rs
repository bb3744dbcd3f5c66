//! The loop catches panics, so the other tests rely on their strict loops to fail for them.

use frameloop::promise::Promise;
use frameloop::{Priority, post_task};
use frameloop_tests::support::{on_drop, strict_block_on, trace};

#[test]
#[should_panic(expected = "in a task")]
fn a_panic_in_a_task_fails_the_test() {
    trace(|_| post_task(Priority::UserVisible, || panic!("in a task")));
}

#[test]
#[should_panic(expected = "in a destructor")]
fn a_panic_while_the_loop_is_dropped_fails_the_test() {
    strict_block_on(async {
        let guard = on_drop(|| panic!("in a destructor"));
        post_task(Priority::Idle, move || drop(guard));
    });
}

#[test]
#[should_panic(expected = "in the last task")]
fn a_rejection_that_is_reported_only_as_the_loop_is_dropped_fails_the_test() {
    strict_block_on(async { drop(Promise::<(), _>::rejected("in the last task")) });
}
