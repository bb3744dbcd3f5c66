//! The runtime's facilities as JavaScript functions, which the prelude knows as `native`.
//!
//! The prelude has converted the arguments, so these only pass them on. Times are in milliseconds.

mod events;
mod files;
mod held;
mod process;
mod scheduler;
mod timing;

use boa_engine::object::ObjectInitializer;
use boa_engine::{Context, IntoJsFunctionCopied, JsObject, JsString};
pub use held::Held;

use crate::Options;

pub fn all(options: &Options, context: &mut Context) -> JsObject {
    let mut native = Natives(ObjectInitializer::new(context));
    events::define(&mut native);
    files::define(&mut native);
    process::define(&mut native);
    scheduler::define(&mut native);
    timing::define(&mut native);
    if options.virtual_time {
        timing::define_virtual(&mut native);
    }
    native.0.build()
}

struct Natives<'a>(ObjectInitializer<'a>);

impl Natives<'_> {
    fn add<Arguments, R>(&mut self, name: &str, f: impl IntoJsFunctionCopied<Arguments, R>) {
        let function = f.into_js_function_copied(self.0.context());
        self.0.function(function, JsString::from(name), 0);
    }
}
