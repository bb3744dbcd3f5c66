//! The classic ordering puzzles. Each is run, and prints the order it saw and the reason for it.

use std::cell::RefCell;
use std::io::{self, Write};
use std::rc::Rc;
use std::time::Duration;

use frameloop::event::{Bubbles, Event, EventTarget};
use frameloop::promise::Promise;
use frameloop::time::set_timeout;
use frameloop::{EventLoop, Profile, fs, node, queue_microtask, spawn};

struct Puzzle {
    title: &'static str,
    profile: Profile,
    script: fn(Log),
    reason: &'static str,
}

const PUZZLES: &[Puzzle] = &[
    Puzzle {
        title: "A promise against a timeout",
        profile: Profile::Browser,
        script: promise_against_timeout,
        reason: "Reactions are microtasks, and all of those run before the timer's task.",
    },
    Puzzle {
        title: "async and await",
        profile: Profile::Browser,
        script: async_and_await,
        reason: "An async function starts at once, and each await costs one microtask.",
    },
    Puzzle {
        title: "A real click",
        profile: Profile::Browser,
        script: |log| _ = button(log).post(Click, Bubbles::Yes),
        reason: "The stack empties after each listener, so microtasks run between them.",
    },
    Puzzle {
        title: "A scripted click",
        profile: Profile::Browser,
        script: |log| _ = button(log).dispatch(Click, Bubbles::Yes),
        reason: "The script that clicked is still on the stack, so microtasks wait for it.",
    },
    Puzzle {
        title: "nextTick against a promise",
        profile: Profile::Node,
        script: tick_against_promise,
        reason: "Node drains all ticks, then all microtasks, and repeats until both are empty.",
    },
    Puzzle {
        title: "An immediate against a timeout, in an I/O callback",
        profile: Profile::Node,
        script: immediate_against_timeout,
        reason: "The check phase follows I/O directly, while timers wait for the next round.",
    },
];

fn promise_against_timeout(log: Log) {
    set_timeout(Duration::ZERO, log.later("timeout"));
    resolved().then(log.reaction("then 1")).then(log.reaction("then 2"));
    log.now("script");
}

fn async_and_await(log: Log) {
    let inner = log.clone();
    Promise::<(), ()>::from_async(async move {
        inner.now("async starts");
        resolved().await?;
        inner.now("await 1");
        resolved().await?;
        inner.now("await 2");
        Ok(())
    });
    resolved().then(log.reaction("then 1")).then(log.reaction("then 2"));
    log.now("script");
}

struct Click;

/// A button with two listeners, each of which queues a microtask.
fn button(log: Log) -> EventTarget {
    let button = EventTarget::new();
    for (listener, microtask) in [("listener 1", "microtask 1"), ("listener 2", "microtask 2")] {
        let log = log.clone();
        button.add_listener(move |_: &Event<Click>| {
            log.now(listener);
            queue_microtask(log.later(microtask));
        });
    }
    button
}

fn tick_against_promise(log: Log) {
    let inner = log.clone();
    resolved().then(move |()| {
        inner.now("then 1");
        node::next_tick(inner.later("tick from then 1"));
    });
    resolved().then(log.reaction("then 2"));
    node::next_tick(log.later("tick"));
}

fn immediate_against_timeout(log: Log) {
    spawn(async move {
        log.now(if fs::metadata(".").await.is_ok() { "I/O done" } else { "I/O failed" });
        set_timeout(Duration::ZERO, log.later("timeout"));
        node::set_immediate(log.later("immediate"));
    });
}

fn resolved() -> Promise<(), ()> {
    Promise::resolved(())
}

#[derive(Clone, Default)]
struct Log(Rc<RefCell<Vec<&'static str>>>);

impl Log {
    fn now(&self, line: &'static str) {
        self.0.borrow_mut().push(line);
    }

    fn later(&self, line: &'static str) -> impl FnOnce() + use<> {
        let log = self.clone();
        move || log.now(line)
    }

    fn reaction(&self, line: &'static str) -> impl FnOnce(()) + use<> {
        let say = self.later(line);
        |()| say()
    }
}

fn main() -> io::Result<()> {
    frameloop_examples::answer_help(
        "ordering",
        "Runs the classic event loop puzzles, and says why each goes as it does",
    );
    for Puzzle { title, profile, script, reason } in PUZZLES {
        let (event_loop, log) = (EventLoop::builder().profile(*profile).build()?, Log::default());
        event_loop.enter(|| script(log.clone()));
        event_loop.run();
        let order = log.0.take().join(" → ");
        match writeln!(io::stdout(), "{title} ({profile:?})\n  order: {order}\n  why:   {reason}\n")
        {
            Err(error) if error.kind() == io::ErrorKind::BrokenPipe => break,
            written => written?,
        }
    }
    Ok(())
}
