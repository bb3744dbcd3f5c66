//! The ops that make promises.

use std::rc::Rc;

use frameloop::promise::{Promise, Resolution};
use frameloop::scheduler::{self, TaskBuilder};

use super::{Call, Completion, Script, no_value};
use crate::conformance::Fault;
use crate::conformance::names::{Entry, Reason, TextPromise};
use crate::conformance::scenario::{Body, Combinator, Name, Op, PostTask, Text};

pub(super) fn new(value: &Option<Text>, reason: &Option<Text>) -> Entry {
    match (value, reason) {
        (Some(value), _) => Entry::Promise(Promise::resolved(value.clone())),
        (_, Some(reason)) => Entry::Promise(Promise::rejected(Reason(reason.clone()))),
        (None, None) => {
            let (promise, resolver) = Promise::pending();
            Entry::Deferred(promise, resolver)
        }
    }
}

/// Converts the promise's types with `on_settled`, since `then` would add a microtask.
pub(super) fn yield_to_higher() -> TextPromise {
    let (promise, resolver) = Promise::pending();
    scheduler::yield_to_higher().on_settled(move |outcome| {
        resolver.settle(outcome.map(|()| Text::default()).map_err(Reason::from));
    });
    promise
}

impl Script {
    pub(super) fn value_or_promise(
        &self,
        value: &Option<Text>,
        promise: &Option<Name>,
    ) -> Result<Completion, Fault> {
        Ok(match promise {
            Some(name) => Resolution::Adopt(self.names.promise(name)?),
            None => Resolution::Fulfill(value.clone().unwrap_or_default()),
        })
    }

    pub(super) fn then(
        self: &Rc<Self>,
        promise: &str,
        fulfilled: &Option<Body>,
        rejected: &Option<Body>,
    ) -> Result<TextPromise, Fault> {
        let [fulfilled, rejected] =
            [fulfilled, rejected].map(|body| body.as_ref().map(|body| self.function(body)));
        Ok(self.names.promise(promise)?.then_result(|outcome| {
            match (outcome, fulfilled, rejected) {
                (Ok(value), Some(handler), _) | (Err(Reason(value)), _, Some(handler)) => {
                    handler(value)
                }
                (outcome, ..) => outcome.into(),
            }
        }))
    }

    pub(super) fn combine(
        self: &Rc<Self>,
        kind: Combinator,
        names: &[Name],
    ) -> Result<TextPromise, Fault> {
        self.usage.add_steps(names.len())?;
        let promises = names.iter().map(|name| self.names.promise(name));
        let (promises, script) = (promises.collect::<Result<Vec<_>, _>>()?, self.clone());
        Ok(match kind {
            Combinator::Race => Promise::race(promises),
            Combinator::All => Promise::all(promises)
                .then(move |values| Ok(script.join(values.into_iter().map(|value| [value])))),
            Combinator::AllSettled => Promise::all_settled(promises).then(move |outcomes| {
                Ok(script.join(outcomes.iter().map(|outcome| match outcome {
                    Ok(value) => ["+", value],
                    Err(Reason(reason)) => ["-", reason],
                })))
            }),
            Combinator::Any => Promise::any(promises).then_result(move |outcome| {
                outcome.map_err(|reasons| {
                    Reason(script.join(reasons.into_iter().map(|Reason(text)| [text])))
                })
            }),
        })
    }

    pub(super) fn call_async(self: &Rc<Self>, body: &Body) -> TextPromise {
        let (script, body) = (self.clone(), body.clone());
        Promise::from_async(async move {
            script.run_async_body(&body).await.unwrap_or_else(|fault| script.abandon(fault))
        })
    }

    async fn run_async_body(self: &Rc<Self>, body: &[Op]) -> Result<Completion, Fault> {
        let mut call = Call::default();
        for op in body {
            if let Op::Await { promise, catch } = op {
                self.usage.add_steps(1)?;
                let promise = match promise {
                    Some(name) => self.names.promise(name)?,
                    None => Promise::resolved(Text::default()),
                };
                call.value = match promise.await {
                    Ok(value) => value,
                    Err(Reason(reason)) if *catch => reason,
                    Err(reason) => return Ok(Resolution::Reject(reason)),
                };
            } else if let Some(completion) = self.step(op, &mut call) {
                return Ok(completion);
            }
        }
        Ok(no_value())
    }

    pub(super) fn post(self: &Rc<Self>, task: &PostTask) -> Result<TextPromise, Fault> {
        let mut builder = TaskBuilder::new().delay(task.delay.duration());
        if let Some(priority) = task.priority {
            builder = builder.priority(priority.into());
        }
        if let Some(controller) = &task.controller {
            builder = builder.task_signal(self.names.controller(controller)?.signal());
        }
        let function = self.function(&task.body);
        Ok(builder.post_task_resolving(move || function(Text::default())))
    }
}
