//! The rules that types cannot state: where an op may stand, and which fields go together.

use super::Fault;
use super::scenario::{Host, Listen, Op, PostTask, Scenario};

/// What a body is the body of.
#[derive(Clone, Copy, PartialEq)]
enum Owner {
    Listener,
    /// An observer or an interval.
    Repeater,
    AsyncFunction,
    /// `then`, `finally` or `postTask`.
    Settler,
    Other,
}

pub fn scenario(scenario: &Scenario) -> Result<(), Fault> {
    body(&scenario.script, Owner::Other, scenario.host)
}

fn body(ops: &[Op], owner: Owner, host: Host) -> Result<(), Fault> {
    for (index, op) in ops.iter().enumerate() {
        if let Some(rule) = misplacement(op, owner, host, index + 1 == ops.len()).or(conflict(op)) {
            return Err(Fault::Invalid(rule));
        }
        let (bodies, inner_owner) = match op {
            Op::Nth { body, .. } => ([Some(body), None], owner),
            Op::Listen(Listen { body, .. }) => ([Some(body), None], Owner::Listener),
            Op::Observer { body, .. } | Op::SetInterval { body, .. } => {
                ([Some(body), None], Owner::Repeater)
            }
            Op::Async { body, .. } => ([Some(body), None], Owner::AsyncFunction),
            Op::Then { fulfilled, rejected, .. } => {
                ([fulfilled.as_ref(), rejected.as_ref()], Owner::Settler)
            }
            Op::Finally { body, .. } | Op::PostTask(PostTask { body, .. }) => {
                ([Some(body), None], Owner::Settler)
            }
            Op::Microtask { body }
            | Op::WhenQuiet { body }
            | Op::SetTimeout { body, .. }
            | Op::Message { body }
            | Op::Raf { body, .. }
            | Op::Idle { body, .. }
            | Op::NextTick { body }
            | Op::SetImmediate { body, .. }
            | Op::Io { body } => ([Some(body), None], Owner::Other),
            _ => continue,
        };
        bodies.into_iter().flatten().try_for_each(|inner| body(inner, inner_owner, host))?;
    }
    Ok(())
}

fn misplacement(op: &Op, owner: Owner, host: Host, is_last: bool) -> Option<&'static str> {
    let (holds, rule) = match op {
        Op::Await { .. } => {
            (owner == Owner::AsyncFunction, "`await` must stand directly in an `async` body")
        }
        Op::Return { .. } | Op::Throw { .. } => (
            is_last && matches!(owner, Owner::AsyncFunction | Owner::Settler),
            "`return` and `throw` must end a `then`, `finally`, `async` or `postTask` body",
        ),
        Op::Stop { .. } => (owner == Owner::Listener, "`stop` must stand in a listener's body"),
        Op::Nth { .. } => (
            matches!(owner, Owner::Listener | Owner::Repeater),
            "`nth` must stand in the body of a listener, an observer or an interval",
        ),
        Op::NextTick { .. } | Op::SetImmediate { .. } | Op::Io { .. } => {
            (host == Host::Node, "`nextTick`, `setImmediate` and `io` need the host `node`")
        }
        _ => return None,
    };
    (!holds).then_some(rule)
}

fn conflict(op: &Op) -> Option<&'static str> {
    Some(match op {
        Op::Promise { value: Some(_), reason: Some(_), .. } => {
            "`promise` takes `value` or `reason`, not both"
        }
        Op::Resolve { value, with, .. } if value.is_some() == with.is_some() => {
            "`resolve` takes either `value` or `with`"
        }
        Op::Resolve { promise, with: Some(with), .. } if promise == with => {
            "`resolve` cannot resolve a promise with itself"
        }
        Op::Return { value, promise } if value.is_some() == promise.is_some() => {
            "`return` takes either `value` or `promise`"
        }
        Op::Combine { promises, .. } if promises.is_empty() => "`combine` needs a promise",
        _ => return None,
    })
}
