//! The way into Boa from the loop's callbacks, and what becomes of an uncaught exception.

use std::rc::Rc;

use boa_engine::object::builtins::JsFunction;
use boa_engine::{Context, JsError, JsNativeError, JsResult, JsString, JsValue};

use crate::clock::LoopClock;
use crate::console;
use crate::jobs::Jobs;

/// Boa's own limit of 512 calls is too few for ordinary recursive scripts.
const MOST_NESTED_CALLS: usize = 4096;
const CALLS_TO_REPORT: usize = 128;
const MOST_STACK_VALUES: usize = 256 * MOST_NESTED_CALLS;

/// Room for every one of those calls to pass through Rust, in a debug build too.
pub const STACK_BYTES: usize = 512 << 20;

scoped_tls_hkt::scoped_thread_local!(static mut CONTEXT: Context);

/// The prelude's function that fires `error` or `uncaughtException`.
pub struct Reporter(pub JsFunction);

/// A realm whose jobs and clock are those of the current loop.
pub fn new_context() -> JsResult<Context> {
    let jobs = Rc::new(Jobs::default());
    let builder = Context::builder().job_executor(jobs.clone()).host_hooks(jobs);
    let mut context = builder.clock(Rc::new(LoopClock::start())).build()?;
    context.runtime_limits_mut().set_recursion_limit(MOST_NESTED_CALLS);
    context.runtime_limits_mut().set_stack_size_limit(MOST_STACK_VALUES);
    Ok(context)
}

/// Lets the callbacks that run during `f` reach the engine.
///
/// Boa needs `&mut Context` for everything, and a `RefCell` would not do: a script calls
/// `abort()`, and the runtime calls the script's listeners before that returns. So whoever holds
/// the reference lends it on, around the loop itself and around each such call.
pub fn lend<R>(context: &mut Context, f: impl FnOnce() -> R) -> R {
    CONTEXT.set(context, f)
}

/// Borrows what was [lent](lend).
pub fn with<R>(f: impl FnOnce(&mut Context) -> R) -> R {
    CONTEXT.with(f)
}

/// Calls a script's function from one of the loop's callbacks.
pub fn call(function: &JsFunction, arguments: &[JsValue]) -> JsValue {
    with(|context| call_in(context, function, arguments))
}

/// Like [`call`], for code that holds the context.
pub fn call_in(context: &mut Context, function: &JsFunction, arguments: &[JsValue]) -> JsValue {
    guard(context, |context| function.call(&JsValue::undefined(), arguments, context))
}

/// Runs script. If it throws, that is reported and the result is `undefined`.
pub fn guard(context: &mut Context, f: impl FnOnce(&mut Context) -> JsResult<JsValue>) -> JsValue {
    let result = f(context).unwrap_or_else(|error| {
        report(error, context);
        JsValue::undefined()
    });
    if context.stack_trace().next().is_none() {
        // `WeakRef` keeps its target only until the script's stack is empty.
        context.clear_kept_objects();
    }
    result
}

fn report(error: JsError, context: &mut Context) {
    // Only this text tells where a value that is not an `Error` was thrown.
    let trace = error.to_string();
    let thrown = error.into_opaque(context).unwrap_or_else(|error| {
        // Boa's stack overflow is not a JavaScript value.
        let message = error.as_engine().map(ToString::to_string).unwrap_or_default();
        JsNativeError::range().with_message(message).into_opaque(context).into()
    });
    let reporter = context.get_data::<Reporter>().expect("the prelude is loaded").0.clone();
    let arguments = [thrown, JsString::from(trace.as_str()).into()];
    // A listener can overflow the stack, and is then reported from the very top of it.
    let limits = context.runtime_limits();
    context.runtime_limits_mut().set_recursion_limit(limits.recursion_limit() + CALLS_TO_REPORT);
    if reporter.call(&JsValue::undefined(), &arguments, context).is_err() {
        console::abandon(format_args!("Uncaught {trace}"));
    }
    context.set_runtime_limits(limits);
}
