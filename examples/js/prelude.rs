//! Loads the scripts in `prelude/`, which define the globals.
//!
//! Each is the body of a function of `native`, which holds the bindings, and `host`, where it
//! leaves what later ones need. Users' scripts can reach neither.

use std::path::Path;
use std::process::ExitCode;

use boa_engine::object::builtins::JsFunction;
use boa_engine::{Context, JsObject, JsResult, JsString, JsValue, Source};
use boa_runtime::Console;
use boa_runtime::extensions::{Base64Extension, EncodingExtension, StructuredCloneExtension};

use crate::console::Terminal;
use crate::engine::{self, Reporter};
use crate::{Options, bindings};

/// The names begin with `host:`, by which stack traces leave them out.
macro_rules! scripts {
    ($($name:literal),*) => {
        &[$((concat!("host:", $name), include_str!(concat!("prelude/", $name)))),*]
    };
}

type Scripts = &'static [(&'static str, &'static str)];

const SHARED: Scripts = scripts![
    "webidl.js",
    "exceptions.js",
    "event.js",
    "event-target.js",
    "abort.js",
    "messages.js",
    "common.js"
];
const BROWSER: Scripts = scripts!["window.js", "timers.js", "scheduler.js"];
const NODE: Scripts = scripts!["node-process.js", "node-timers.js", "node-modules.js"];

pub struct Prelude {
    begin_file: JsFunction,
    finish: JsFunction,
}

impl Prelude {
    pub fn load(options: &Options, context: &mut Context) -> JsResult<Prelude> {
        Console::register_with_logger(Terminal, context)?;
        let extensions = (Base64Extension, EncodingExtension, StructuredCloneExtension);
        boa_runtime::register_extensions(extensions, None, context)?;

        let host = JsObject::with_null_proto();
        let arguments = [bindings::all(options, context).into(), host.clone().into()];
        for (name, body) in SHARED.iter().chain(if options.node { NODE } else { BROWSER }) {
            let text = format!("(function (native, host) {{ 'use strict'; {body} }})");
            let script = context.eval(Source::from_bytes(&text).with_path(Path::new(name)))?;
            let script: JsFunction = script.try_js_into(context)?;
            script.call(&JsValue::undefined(), &arguments, context)?;
        }

        let mut hook = |name: &str| host.get(JsString::from(name), context)?.try_js_into(context);
        let prelude = Prelude { begin_file: hook("beginFile")?, finish: hook("finish")? };
        let reporter = Reporter(hook("reportException")?);
        context.insert_data(reporter);
        Ok(prelude)
    }

    /// Tells the realm which file is about to run.
    pub fn begin_file(&self, path: &Path) {
        let folder = path.parent().unwrap_or(path);
        let names = [path, folder].map(|path| JsString::from(&*path.to_string_lossy()).into());
        engine::call(&self.begin_file, &names);
    }

    /// Tells the realm that nothing is left, and asks how it went.
    pub fn finish(&self) -> ExitCode {
        engine::call(&self.finish, &[])
            .as_i32()
            .map_or(ExitCode::FAILURE, |code| (code as u8).into())
    }
}
