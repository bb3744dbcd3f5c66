//! The clock, and the callbacks that wait: microtasks, timers, frames and idle periods.

use std::time::Duration;

use boa_engine::object::builtins::JsFunction;
use frameloop::CallbackHandle;
use frameloop::frame::{self};
use frameloop::idle::{self, IdleDeadline};
use frameloop::time::{self, Instant};
use frameloop::{node, queue_microtask};

use super::{Held, Natives};
use crate::engine::call;

pub fn define(native: &mut Natives) {
    let origin = Instant::now();
    native.add("now", move || to_millis(origin.elapsed()));

    native.add("queueMicrotask", |f| queue_microtask(callback(f)));
    native.add("nextTick", |f| node::next_tick(callback(f)));

    native.add("setTimeout", |f, ms| Held::new(time::set_timeout(millis(ms), callback(f))));
    native.add("setInterval", |f, ms| Held::new(time::set_interval(millis(ms), callback(f))));
    native.add("setImmediate", |f| Held::new(node::set_immediate(callback(f))));
    native.add("cancelTimer", |timer: Held<CallbackHandle>| timer.cancel());
    native.add("setKeepAlive", |timer: Held<CallbackHandle>, keep| timer.set_keep_alive(keep));

    native.add("requestFrame", move |f: JsFunction| {
        Held::new(frame::request_animation_frame(move |frame| {
            call(&f, &[to_millis(frame.timestamp() - origin).into()]);
        }))
    });
    native.add("cancelFrame", |request: Held<CallbackHandle>| request.cancel());

    native.add("requestIdle", |f: JsFunction, timeout: Option<f64>| {
        let f = move |deadline: IdleDeadline| drop(call(&f, &[Held::new(deadline).to_value()]));
        Held::new(match timeout {
            Some(ms) => idle::request_idle_callback_with_timeout(millis(ms), f),
            None => idle::request_idle_callback(f),
        })
    });
    native.add("cancelIdle", |request: Held<CallbackHandle>| request.cancel());
    native.add("timeRemaining", |idle: Held<IdleDeadline>| to_millis(idle.time_remaining()));
    native.add("didTimeout", |idle: Held<IdleDeadline>| idle.did_timeout());
}

pub fn define_virtual(native: &mut Natives) {
    native.add("advance", |ms| time::advance(millis(ms)));
}

fn callback(f: JsFunction) -> impl Fn() {
    move || drop(call(&f, &[]))
}

/// `ms` is not negative. Too much for a `Duration` means never.
pub fn millis(ms: f64) -> Duration {
    Duration::try_from_secs_f64(ms / 1e3).unwrap_or(Duration::MAX)
}

fn to_millis(duration: Duration) -> f64 {
    duration.as_nanos() as f64 / 1e6
}
