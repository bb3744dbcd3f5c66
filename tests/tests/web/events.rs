use std::thread;

use frameloop::event::{Bubbles, DispatchResult, Event, EventTarget, ListenerOptions};
use frameloop::scheduler::AbortController;
use frameloop::{Priority, frame, post_task, queue_microtask};
use frameloop_tests::support::{Log, trace, virtual_loop};

use crate::trace_errors;

struct Click;
struct Move(u32);

fn on_click(target: &EventTarget, f: impl Fn() + 'static) {
    target.add_listener(move |_: &Event<Click>| f());
}

/// A target that logs each move, after those that it stands for.
fn pointer(log: &Log) -> EventTarget {
    let (target, log) = (EventTarget::new(), log.clone());
    on_click(&target, log.says("click"));
    target.add_listener(move |event: &Event<Move>| {
        let earlier: Vec<_> = event.coalesced().iter().map(|Move(x)| x).collect();
        log.push(format!("{earlier:?} {}", event.0));
    });
    target
}

#[test]
fn a_panicking_listener_is_reported_and_the_event_goes_on() {
    let log = trace_errors(|log| {
        let (parent, child) = (EventTarget::new(), EventTarget::new());
        child.set_parent(Some(&parent));
        on_click(&child, || panic!("listener"));
        on_click(&child, log.says("child"));
        on_click(&parent, log.says("parent"));
        child.dispatch(Click, Bubbles::Yes);
        child.post(Click, Bubbles::No);
    });
    assert_eq!(log, ["panic: listener", "child", "parent", "panic: listener", "child"]);
}

#[test]
fn a_signal_removes_a_listener_even_during_a_dispatch() {
    let log = trace(|log| {
        let (target, controller) = (EventTarget::new(), AbortController::new());
        let options = ListenerOptions::new().signal(controller.signal());
        let listen = |line| {
            let say = log.says(line);
            target.add_listener_with(options.clone(), move |_: &Event<Click>| say());
        };
        listen("before the abort");
        on_click(&target, move || controller.abort());
        listen("after the abort");
        target.dispatch(Click, Bubbles::No);
        listen("added too late");
        target.dispatch(Click, Bubbles::No);
    });
    assert_eq!(log, ["before the abort"]);
}

#[test]
fn the_sender_of_an_event_learns_whether_its_default_was_prevented() {
    virtual_loop().block_on(async {
        let target = EventTarget::new();
        target.add_listener(Event::<Click>::prevent_default);
        assert_eq!(target.dispatch(Move(0), Bubbles::No), DispatchResult::Proceed);
        assert_eq!(target.post(Click, Bubbles::No).await, Ok(DispatchResult::DefaultPrevented));
    });
}

#[test]
fn an_event_from_another_thread_is_input_with_microtasks_between_listeners() {
    let log = trace(|log| {
        let (target, microtask) = (EventTarget::new(), log.says("microtask"));
        on_click(&target, move || queue_microtask(microtask.clone()));
        on_click(&target, log.says("second listener"));
        post_task(Priority::UserBlocking, log.says("older task"));
        let sender = target.sender();
        thread::spawn(move || assert!(sender.post(Click, Bubbles::No).is_ok())).join().unwrap();
    });
    assert_eq!(log, ["microtask", "second listener", "older task"]);
}

#[test]
fn a_sender_hands_the_event_back_once_the_loop_is_gone() {
    let sender = virtual_loop().enter(|| EventTarget::new().sender());
    assert_eq!(sender.post(7, Bubbles::No).unwrap_err().into_inner(), 7);
}

#[test]
fn continuous_input_is_coalesced_to_the_start_of_the_frame() {
    let log = trace(|log| {
        let (target, in_frame) = (pointer(log), log.says("frame"));
        frame::request_animation_frame(move |_| in_frame());
        (1..=3).for_each(|x| target.post_continuous(Move(x), Bubbles::No));
        post_task(Priority::Background, log.says("task"));
    });
    assert_eq!(log, ["task", "[1, 2] 3", "frame"]);
}

#[test]
fn a_click_never_overtakes_the_moves_before_it() {
    let log = trace(|log| {
        let target = pointer(log);
        let (moves, clicks) = (target.sender(), target.sender());
        let device = thread::spawn(move || {
            (1..=2).for_each(|x| assert!(moves.post_continuous(Move(x), Bubbles::No).is_ok()));
            assert!(clicks.post(Click, Bubbles::No).is_ok());
            assert!(moves.post_continuous(Move(3), Bubbles::No).is_ok());
        });
        device.join().unwrap();
    });
    assert_eq!(log, ["[1] 2", "click", "[] 3"]);
}
