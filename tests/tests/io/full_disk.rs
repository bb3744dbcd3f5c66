//! A trace is written as the loop falls asleep or is dropped, and may fail just then.

use frameloop::time::sleep;
use frameloop::{EventLoop, Handle, Priority, post_task, quit};
use frameloop_tests::support::Log;

use crate::fixtures::limit_file_size;
use crate::real_time::PATIENCE;
use crate::subprocess::run_alone;

fn traced(hook: impl Fn() + 'static) -> EventLoop {
    let file = tempfile::NamedTempFile::new().unwrap();
    EventLoop::builder().trace_file(file.path()).on_error(move |_| hook()).build().unwrap()
}

fn let_no_file_grow() {
    limit_file_size(Some(1));
}

fn assert_ends_the_sleep(hook: fn()) {
    run_alone(|| {
        let event_loop = traced(hook);
        let sleeper = event_loop.enter(|| {
            frameloop::spawn(async {
                let_no_file_grow();
                sleep(PATIENCE / 2).await;
            })
        });
        event_loop.run();
        assert!(!sleeper.is_finished());
        assert_eq!(event_loop.enter(frameloop::performance::metrics).pending_timers, 1);
    });
}

#[test]
fn a_hook_that_quits_as_the_loop_falls_asleep_is_heard() {
    assert_ends_the_sleep(quit);
}

#[test]
fn a_hook_that_posts_as_the_loop_falls_asleep_is_heard() {
    assert_ends_the_sleep(|| post_task(Priority::Background, quit));
}

#[test]
fn a_failure_at_the_loops_end_reaches_the_hook_inside_the_loop() {
    run_alone(|| {
        let log = Log::default();
        let heard = log.clone();
        let event_loop = traced(move || heard.push(Handle::try_current().is_some().to_string()));
        event_loop.enter(let_no_file_grow);
        drop(event_loop);
        assert_eq!(log.take(), ["true"]);
    });
}
