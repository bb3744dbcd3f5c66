//! Inside a host.

use std::sync::mpsc;
use std::time::Duration;

use frameloop::{TurnStatus, spawn};
use frameloop_tests::support::ms;

use crate::resources::echo;
use crate::{real_builder, real_loop};

#[test]
fn a_host_that_is_woken_by_a_call_gets_tokios_work_done_in_few_turns() {
    let (wake, woken) = mpsc::channel();
    let event_loop = real_builder().on_wake(move || _ = wake.send(())).build().unwrap();
    let task = event_loop.enter(|| {
        spawn(async {
            tokio::time::sleep(ms(300)).await;
            echo().await
        })
    });
    let mut turns = 0;
    while event_loop.turn(Duration::ZERO) != TurnStatus::Finished {
        woken.recv().unwrap();
        turns += 1;
    }
    assert_eq!(futures_lite::future::block_on(task), Ok(42));
    assert!(turns < 150, "{turns}");
    assert_eq!(event_loop.next_deadline(), None);
}

#[test]
fn a_turn_with_a_timeout_waits_in_tokio() {
    let event_loop = real_loop();
    let task = event_loop.enter(|| spawn(echo()));
    while event_loop.turn(Duration::MAX) != TurnStatus::Finished {}
    assert_eq!(futures_lite::future::block_on(task), Ok(42));
}
