//! Every kind of callback, against every way in which a callback can go wrong.

use std::cell::RefCell;
use std::rc::Rc;

use frameloop::event::{self, Bubbles, Event, EventTarget, MutationObserver, Observable};
use frameloop::frame::{
    self, Frame, IntersectionObserver, MediaQuery, Node, Renderer, ResizeObserver, Size,
};
use frameloop::promise::Promise;
use frameloop::scheduler::{AbortController, AbortSignal, TaskBuilder, TaskQueue, with_priority};
use frameloop::{
    EventLoop, LoopError, Priority, Profile, TaskGroup, idle, message, node, performance, time,
};
use frameloop_tests::support::{Log, ms, on_drop, panic_quietly};

type Callback = Box<dyn FnOnce()>;

/// Has the loop call the callback, soon or now.
type Register = fn(Callback);

/// For what may be called more than once. Only the first call counts.
fn first(f: Callback) -> impl Fn() {
    let f = RefCell::new(Some(f));
    move || f.take().into_iter().for_each(|f| f())
}

fn first_with<T>(f: Callback) -> impl Fn(T) {
    let f = first(f);
    move |_| f()
}

fn target_of(f: Callback) -> EventTarget {
    let (target, f) = (EventTarget::new(), first(f));
    target.add_listener(move |_: &Event<u8>| f());
    target
}

/// Keeps `value` until the frames that concern it are over.
fn keep(value: impl Sized + 'static) {
    time::set_timeout(ms(500), || drop(value));
}

struct Painter<F>(F);

impl<F: Fn() + 'static> Renderer for Painter<F> {
    fn paint(&mut self, _: Frame) {
        self.0();
    }
}

const KINDS: &[(&str, Register)] = &[
    ("task", |f| frameloop::post_task(Priority::Input, f)),
    ("future", |f| drop(frameloop::spawn(async { f() }))),
    ("wrapped future", |f| drop(frameloop::spawn(with_priority(Priority::Idle, async { f() })))),
    ("group's child", |f| {
        let group = TaskGroup::new();
        group.spawn(async { f() });
        keep(group);
    }),
    ("queue's task", |f| drop(TaskQueue::new("queue", Priority::Background).post_task(f))),
    ("delayed task", |f| TaskBuilder::new().delay(ms(1)).post_task(f).on_settled(drop)),
    ("microtask", |f| frameloop::queue_microtask(f)),
    ("tick", |f| node::next_tick(f)),
    ("immediate", |f| drop(node::set_immediate(f))),
    ("timeout", |f| drop(time::set_timeout(ms(1), f))),
    ("interval", |f| {
        let interval = time::set_interval(ms(1), first(f));
        time::set_timeout(ms(5), move || interval.cancel());
    }),
    ("frame callback", |f| drop(frame::request_animation_frame(|_| f()))),
    ("renderer", |f| frame::set_renderer(Painter(first(f)))),
    ("idle callback", |f| drop(idle::request_idle_callback(|_| f()))),
    ("reaction", |f| drop(Promise::<(), ()>::resolved(()).then(|()| f()))),
    ("async function", |f| {
        Promise::<(), ()>::from_async(async {
            frameloop::yield_now().await;
            f();
        });
    }),
    ("abort listener", |f| {
        let controller = AbortController::new();
        controller.signal().on_abort(|_| f());
        time::set_timeout(ms(1), move || controller.abort());
    }),
    ("timeout signal's listener", |f| {
        let signal = AbortSignal::timeout(ms(1));
        signal.on_abort(|_| f());
        keep(signal);
    }),
    ("posted event's listener", |f| drop(target_of(f).post(0_u8, Bubbles::No))),
    ("continuous event's listener", |f| target_of(f).post_continuous(0_u8, Bubbles::No)),
    ("global listener", |f| {
        let f = first(f);
        event::global().add_listener(move |_: &Event<u8>| f());
        event::global().post(0_u8, Bubbles::No);
    }),
    ("message handler", |f| {
        let (sender, receiver) = message::channel();
        receiver.on_message(first_with(f));
        let _ = sender.post_message(());
    }),
    ("mutation observer", |f| {
        let source = Observable::new();
        MutationObserver::new(first_with(f)).observe(&source);
        source.report(());
    }),
    ("resize observer", |f| {
        // A frame reports only what is deeper than its last round, so this waits for the next.
        time::set_timeout(ms(1), || {
            let node = Node::new(None);
            ResizeObserver::new(first_with(f)).observe(&node);
            keep(node);
        });
    }),
    ("intersection observer", |f| {
        let node = Node::new(None);
        IntersectionObserver::new(first_with(f)).observe(&node);
        keep(node);
    }),
    ("media query's listener", |f| {
        let (width, f) = (frame::viewport().width, first(f));
        let query = MediaQuery::new(move |size| size.width > width);
        query.event_target().add_listener(move |_: &Event<frame::MediaChange>| f());
        frame::set_viewport(Size::new(width + 1.0, 1.0));
    }),
    ("performance observer", |f| {
        let f = first(f);
        performance::observe(move |_| f());
        performance::mark("mark");
    }),
];

/// Runs `scenario` for each kind, in each profile, and compares what it and the error hook logged.
fn assert_each_kind_logs(expected: &[&str], scenario: impl Fn(EventLoop, Register, &Log)) {
    let mut differences = Vec::new();
    for profile in [Profile::Browser, Profile::Node] {
        for &(kind, register) in KINDS {
            let log = Log::default();
            let heard = log.clone();
            let hook = move |error: &LoopError| match error {
                LoopError::Panic(panic) => heard.push(panic.message()),
                other => heard.push(other.to_string()),
            };
            let builder = EventLoop::builder().virtual_time().profile(profile).on_error(hook);
            scenario(builder.build().unwrap(), register, &log);
            let lines = log.take();
            if lines != expected {
                differences.push(format!("{kind} in {profile:?}: {lines:?}"));
            }
        }
    }
    assert!(differences.is_empty(), "{differences:#?}");
}

fn with_panicking_destructor(f: impl FnOnce() + 'static) -> Callback {
    let bomb = on_drop(|| panic_quietly("destructor"));
    Box::new(move || {
        let _bomb = bomb;
        f();
    })
}

#[test]
fn a_panic_ends_that_call_alone() {
    assert_each_kind_logs(&["panic", "next"], |event_loop, register, log| {
        let panicking: Callback = Box::new(|| panic_quietly("panic"));
        for callback in [panicking, Box::new(log.says("next"))] {
            event_loop.block_on(async { register(callback) });
            event_loop.run();
        }
    });
}

#[test]
fn a_destructor_that_panics_after_the_call_is_reported() {
    assert_each_kind_logs(&["called", "destructor"], |event_loop, register, log| {
        event_loop.enter(|| register(with_panicking_destructor(log.says("called"))));
        event_loop.run();
    });
}

#[test]
fn a_callback_can_register_another_of_its_kind() {
    assert_each_kind_logs(&["outer", "inner"], |event_loop, register, log| {
        let (outer, inner) = (log.says("outer"), log.says("inner"));
        event_loop.enter(|| {
            register(Box::new(move || {
                register(Box::new(inner));
                outer();
            }));
        });
        event_loop.run();
    });
}

#[test]
fn one_that_is_registered_between_turns_runs_inside_the_loop() {
    assert_each_kind_logs(&["inside: true"], |event_loop, register, log| {
        let log = log.clone();
        event_loop.turn(ms(0));
        let is_inside = || frameloop::Handle::try_current().is_some();
        event_loop
            .enter(|| register(Box::new(move || log.push(format!("inside: {}", is_inside())))));
        while event_loop.turn(ms(100)) != frameloop::TurnStatus::Finished {}
    });
}

#[test]
fn two_destructors_that_panic_at_shutdown_are_both_reported() {
    assert_each_kind_logs(&["destructor"; 2], |event_loop, register, _| {
        // From a destructor, so that not even a microtask gets to run.
        for _ in 0..2 {
            let late = on_drop(move || register(with_panicking_destructor(|| {})));
            event_loop.enter(|| frameloop::post_task(Priority::Idle, || drop(late)));
        }
    });
}

#[test]
fn shutdown_drops_a_callback_without_calling_it() {
    assert_each_kind_logs(&["references: 1"], |event_loop, register, log| {
        let (held, called) = (Rc::new(()), log.says("called"));
        let theirs = held.clone();
        let late = on_drop(move || register(Box::new(move || drop((theirs, called())))));
        event_loop.enter(|| frameloop::post_task(Priority::Idle, || drop(late)));
        drop(event_loop);
        log.push(format!("references: {}", Rc::strong_count(&held)));
    });
}
