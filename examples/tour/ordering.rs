//! Part one: one task queues work of every kind, and each piece notes when it runs.

use std::time::Duration;

use frameloop::promise::Promise;
use frameloop::time::set_timeout;
use frameloop::{Priority, frame, idle, post_task, queue_microtask, spawn};
use futures_lite::StreamExt;

/// A piece of work that has run.
pub struct Step {
    /// Its place in the order of queueing.
    pub queued: u32,
    pub call: &'static str,
    pub why: &'static str,
}

/// Returns the steps in the order in which they ran.
pub async fn demonstrate() -> Vec<Step> {
    // Starting just after a frame leaves the tasks a whole interval before the next one.
    frame::next_frame().await;
    frameloop::yield_now().await;

    let (log, steps) = async_channel::unbounded();
    let mut queued = 0;
    let mut step = move |call, why| {
        queued += 1;
        let log = log.clone();
        move || log.try_send(Step { queued, call, why }).expect("the log is still being read")
    };

    let ran = step("request_idle_callback", "idle work fills the gaps");
    idle::request_idle_callback(move |_| ran());

    let ran = step("request_animation_frame", "a frame comes at the next vsync tick");
    frame::request_animation_frame(move |_| ran());

    post_task(Priority::Background, step("post_task(Background)", "lower priorities wait"));

    set_timeout(Duration::ZERO, step("set_timeout(0)", "within a priority, the oldest task runs"));

    let ran = step("spawn(future)", "futures are tasks too, and wait their turn");
    spawn(async move { ran() });

    post_task(Priority::UserBlocking, step("post_task(UserBlocking)", "then work by priority"));

    post_task(Priority::Input, step("post_task(Input)", "input is the first task to run"));

    queue_microtask(step("queue_microtask", "microtasks run as soon as it ends"));

    let ran = step("promise.then", "promise reactions are microtasks");
    Promise::<(), ()>::resolved(()).then(move |()| ran());

    step("a plain call", "the running task is never interrupted")();

    // The log closes when the last piece of work has run and dropped its sender.
    drop(step);
    steps.collect().await
}
