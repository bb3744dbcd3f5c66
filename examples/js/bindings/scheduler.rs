//! Abort signals, task priorities, `postTask` and `yield`.

use std::error::Error;
use std::fmt;

use boa_engine::object::builtins::JsFunction;
use boa_engine::value::TryFromJs;
use boa_engine::{Context, JsResult, JsString, JsValue, js_error};
use frameloop::event::Event;
use frameloop::promise::Promise;
use frameloop::scheduler::{
    self, AbortController, AbortReason, AbortSignal, PriorityChange, TaskBuilder, TaskController,
};
use frameloop::{Handle, Priority};
use send_wrapper::SendWrapper;

use super::timing::millis;
use super::{Held, Natives};
use crate::engine::{call, lend};

type Signal = Held<AbortSignal>;

/// Used for its priority alone, since the aborting half of a `TaskSignal` may come from elsewhere.
type PrioritySource = Held<TaskController>;

pub fn define(native: &mut Natives) {
    native.add("newAbortController", || Held::new(AbortController::new()));
    native.add("signalOf", |owner: Held<AbortController>| Signal::new(owner.signal().clone()));
    native.add("abort", |owner: Held<AbortController>, reason, context: &mut Context| {
        let reason = AbortReason::other(ScriptReason(SendWrapper::new(reason)));
        lend(context, || owner.abort_with(reason));
    });
    native.add("anySignal", |signals: Vec<Signal>| {
        Signal::new(AbortSignal::any(signals.iter().map(|signal| &**signal)))
    });
    native.add("abortReason", |signal: Signal| signal.reason().as_ref().map(script_reason));
    native.add("onAbort", |signal: Signal, f: JsFunction| {
        signal.on_abort(move |reason| drop(call(&f, &[script_reason(reason)])));
    });
    native.add("onSignalTimeout", |ms, keeps_alive: bool, f: JsFunction| {
        let keep_alive = keeps_alive.then(|| Handle::current().keep_alive());
        AbortSignal::timeout(millis(ms)).on_abort(move |_| {
            call(&f, &[]);
            drop(keep_alive);
        });
    });

    native.add("newPrioritySource", |Named(priority)| Held::new(TaskController::new(priority)));
    native.add("priorityOf", |source: PrioritySource| name_of(source.signal().priority()));
    native.add("setPriority", |source: PrioritySource, Named(priority), context: &mut Context| {
        lend(context, || source.set_priority(priority).is_ok())
    });
    native.add("onPriorityChange", |source: PrioritySource, f: JsFunction| {
        source.signal().event_target().add_listener(move |change: &Event<PriorityChange>| {
            call(&f, &[name_of(change.previous).into()]);
        });
    });

    native.add("postTask", post_task);
    native.add("yield", |resolve, reject, context: &mut Context| {
        hand_over(&scheduler::yield_to_higher(), resolve, reject, context);
    });
}

/// The fields of `postTask`'s options, once converted.
#[derive(TryFromJs)]
struct TaskOptions {
    delay: f64,
    priority: Option<Named>,
    signal: Option<Signal>,
    source: Option<PrioritySource>,
}

fn post_task(
    task: JsFunction,
    options: TaskOptions,
    finished: JsFunction,
    aborted: JsFunction,
    context: &mut Context,
) {
    let mut builder = TaskBuilder::new().delay(millis(options.delay));
    if let Some(Named(priority)) = options.priority {
        builder = builder.priority(priority);
    }
    if let Some(signal) = options.signal {
        builder = match options.source {
            Some(source) => builder.task_signal(&source.signal().with_abort_signal(&signal)),
            None => builder.signal(&signal),
        };
    }
    hand_over(&builder.post_task(move || drop(call(&task, &[]))), finished, aborted, context);
}

/// Tells the script the moment `promise` settles, which may be at once. `then` would add a tick.
fn hand_over(
    promise: &Promise<(), AbortReason>,
    finished: JsFunction,
    aborted: JsFunction,
    context: &mut Context,
) {
    lend(context, || {
        promise.on_settled(move |outcome| match outcome {
            Ok(()) => drop(call(&finished, &[])),
            // The loop is being dropped, so there is no script left to tell.
            Err(AbortReason::Closed) => {}
            Err(reason) => drop(call(&aborted, &[script_reason(&reason)])),
        });
    });
}

/// A script's value as an abort reason, which must be `Send` though this one stays on its thread.
#[derive(Debug)]
struct ScriptReason(SendWrapper<JsValue>);

impl fmt::Display for ScriptReason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("aborted by the script")
    }
}

impl Error for ScriptReason {}

fn script_reason(reason: &AbortReason) -> JsValue {
    match reason {
        AbortReason::Other(error) if let Some(ScriptReason(value)) = error.downcast_ref() => {
            (**value).clone()
        }
        // A panic in a task, which is about to end the process.
        _ => JsValue::undefined(),
    }
}

const PRIORITIES: [(&str, Priority); 3] = [
    ("user-blocking", Priority::UserBlocking),
    ("user-visible", Priority::UserVisible),
    ("background", Priority::Background),
];

/// A priority, given by the web's name for it.
struct Named(Priority);

impl TryFromJs for Named {
    fn try_from_js(value: &JsValue, context: &mut Context) -> JsResult<Self> {
        let name = String::try_from_js(value, context)?;
        let found = PRIORITIES.iter().find(|(known, _)| *known == name);
        let (_, priority) = found.ok_or_else(|| js_error!(TypeError: "no priority {}", name))?;
        Ok(Named(*priority))
    }
}

fn name_of(priority: Priority) -> JsString {
    let found = PRIORITIES.iter().find(|(_, known)| *known == priority);
    found.expect("scripts set only the web's priorities").0.into()
}
