//! Running and reporting script, the standard streams, and the exit.

use boa_engine::object::builtins::JsFunction;
use boa_engine::{Context, JsResult, JsString, JsValue, Source};

use super::Natives;
use crate::console::Stream;
use crate::engine;

pub fn define(native: &mut Natives) {
    native.add("callReporting", |f: JsFunction, context: &mut Context| {
        engine::call_in(context, &f, &[])
    });
    native.add("evaluate", |text: JsString, context: &mut Context| -> JsResult<JsValue> {
        context.eval(Source::from_utf16(&text.to_vec()))
    });
    native.add("inspect", |value: JsValue| value.display().to_string());
    native.add("writeOutput", |text: JsString| Stream::Output.write(&text.to_std_string_lossy()));
    native.add("writeError", |text: JsString| Stream::Error.write(&text.to_std_string_lossy()));
    native.add("exit", |code: i32| -> JsResult<()> { std::process::exit(code) });
}
