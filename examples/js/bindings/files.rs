//! Files, for Node's `fs`.

use std::fs::Metadata;
use std::io::{self, ErrorKind};

use boa_engine::object::builtins::{JsFunction, JsUint8Array};
use boa_engine::value::TryIntoJs;
use boa_engine::{Context, JsResult, JsValue};
use frameloop::{fs, spawn};

use super::Natives;
use crate::engine;

pub fn define(native: &mut Natives) {
    native.add("readFile", |path: String, done, failed| {
        complete(async { fs::read(path).await.map(Bytes) }, done, failed);
    });
    native.add("stat", |path: String, done, failed| {
        complete(async { fs::metadata(path).await.map(Stats::from) }, done, failed);
    });
}

/// A future's task runs in the poll phase, where Node calls back from I/O.
fn complete<T: TryIntoJs>(
    operation: impl Future<Output = io::Result<T>> + 'static,
    done: JsFunction,
    failed: JsFunction,
) {
    spawn(async move {
        let outcome = operation.await;
        engine::with(|context| {
            engine::guard(context, |context| {
                let (callback, argument) = match outcome {
                    Ok(value) => (done, value.try_into_js(context)?),
                    Err(error) => (failed, Failure::from(error).try_into_js(context)?),
                };
                callback.call(&JsValue::undefined(), &[argument], context)
            })
        });
    });
}

struct Bytes(Vec<u8>);

impl TryIntoJs for Bytes {
    fn try_into_js(&self, context: &mut Context) -> JsResult<JsValue> {
        Ok(JsUint8Array::from_iter(self.0.iter().copied(), context)?.into())
    }
}

#[derive(TryIntoJs)]
struct Stats {
    size: f64,
    file: bool,
    directory: bool,
}

impl From<Metadata> for Stats {
    fn from(metadata: Metadata) -> Stats {
        let size = metadata.len() as f64;
        Stats { size, file: metadata.is_file(), directory: metadata.is_dir() }
    }
}

#[derive(TryIntoJs)]
struct Failure {
    code: &'static str,
    message: String,
}

impl From<io::Error> for Failure {
    fn from(error: io::Error) -> Failure {
        let code = match error.kind() {
            ErrorKind::NotFound => "ENOENT",
            ErrorKind::PermissionDenied => "EACCES",
            ErrorKind::IsADirectory => "EISDIR",
            ErrorKind::NotADirectory => "ENOTDIR",
            ErrorKind::InvalidInput => "EINVAL",
            ErrorKind::InvalidFilename => "ENAMETOOLONG",
            _ => "UNKNOWN",
        };
        Failure { code, message: error.to_string() }
    }
}
