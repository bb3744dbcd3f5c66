use frameloop::event::{self, Event};
use frameloop::node::{self, Phase, set_immediate};
use frameloop::promise::{Promise, UnhandledRejection};
use frameloop::time::{advance, set_interval, set_timeout};
use frameloop::{Priority, Profile, post_task};
use frameloop_tests::support::{Log, ms, strict_builder};

use crate::timed;

fn trace_in_node(script: impl FnOnce(&Log)) -> Vec<String> {
    let event_loop = strict_builder().profile(Profile::Node).build().unwrap();
    let log = Log::default();
    event_loop.enter(|| script(&log));
    event_loop.run();
    log.take()
}

#[test]
fn the_phases_run_in_libuvs_order() {
    let log = trace_in_node(|log| {
        node::post_task(Phase::Close, log.says("close"));
        set_immediate(log.says("check"));
        post_task(Priority::Input, log.says("poll"));
        node::post_task(Phase::Prepare, log.says("prepare"));
        node::post_task(Phase::Pending, log.says("pending"));
        set_timeout(ms(1), log.says("timers"));
        advance(ms(1));
    });
    assert_eq!(log, ["timers", "pending", "prepare", "poll", "check", "close"]);
}

#[test]
fn what_a_phase_queues_for_itself_waits_a_round() {
    let log = trace_in_node(|log| {
        let again = log.says("second check");
        set_immediate(|| _ = set_immediate(again));
        node::post_task(Phase::Close, log.says("close"));
    });
    assert_eq!(log, ["close", "second check"]);
}

fn nest(levels: u32, innermost: impl FnOnce() + 'static) {
    match levels {
        0 => innermost(),
        _ => _ = set_timeout(ms(0), move || nest(levels - 1, innermost)),
    }
}

#[test]
fn a_zero_delay_is_one_millisecond_at_any_depth() {
    assert_eq!(trace_in_node(|log| nest(10, timed(log, "tenth"))), ["tenth@10"]);
}

#[test]
fn an_unreferenced_timer_runs_only_while_something_else_keeps_the_loop_alive() {
    let log = trace_in_node(|log| {
        set_interval(ms(10), timed(log, "weak")).set_keep_alive(false);
        let restored = set_timeout(ms(25), timed(log, "strong"));
        restored.set_keep_alive(false);
        restored.set_keep_alive(true);
    });
    assert_eq!(log, ["weak@10", "weak@20", "strong@25"]);
}

#[test]
fn an_unreferenced_immediate_alone_never_runs() {
    let log = trace_in_node(|log| set_immediate(log.says("weak")).set_keep_alive(false));
    assert_eq!(log, [""; 0]);
}

#[test]
fn a_round_that_has_begun_runs_its_unreferenced_immediates() {
    let log = trace_in_node(|log| {
        let weak = log.says("weak");
        post_task(Priority::UserVisible, || set_immediate(weak).set_keep_alive(false));
    });
    assert_eq!(log, ["weak"]);
}

#[test]
fn a_rejection_is_reported_even_if_an_earlier_listener_has_just_handled_it() {
    let log = trace_in_node(|log| {
        let [_, second] = [1, 2].map(Promise::<(), u8>::rejected);
        let log = log.clone();
        event::global().add_listener(move |event: &Event<UnhandledRejection>| {
            log.push(format!("{:?}", event.reason::<u8>()));
            second.catch(|_| ());
            event.prevent_default();
        });
    });
    assert_eq!(log, ["Some(1)", "Some(2)"]);
}
