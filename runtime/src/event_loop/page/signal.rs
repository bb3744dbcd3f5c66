//! Following one of JavaScript's abort signals.

use wasm_bindgen::closure::Closure;
use wasm_bindgen::{JsCast, JsError, JsValue};

use crate::core::context;
use crate::sched::{AbortReason, AbortToken};
use crate::sys::{self, EventTarget};
use crate::web::abort::AbortSignal;

/// Follows a JavaScript `AbortSignal`. `undefined` and `null` give a signal that never aborts, and
/// any other value is an error.
///
/// A `TimeoutError` becomes [`AbortReason::TimedOut`], an `AbortError` [`AbortReason::Aborted`], and
/// any other reason its text. The listener is removed once nothing could notice the abort.
impl TryFrom<&JsValue> for AbortSignal {
    type Error = JsError;

    fn try_from(value: &JsValue) -> Result<AbortSignal, JsError> {
        if value.is_undefined() || value.is_null() {
            return Ok(AbortSignal::default());
        }
        // `instanceof` would refuse a signal from another frame.
        let is_aborted = sys::property(value, "aborted").and_then(|aborted| aborted.as_bool());
        let Some(is_aborted) = is_aborted.filter(|_| sys::property(value, ADD).is_some()) else {
            let text = sys::describe(value);
            return Err(JsError::new(&format!("expected an AbortSignal, and got {text}")));
        };
        let (signal, token) = (value.unchecked_ref::<EventTarget>(), AbortToken::default());
        if is_aborted {
            token.abort(&reason_of(signal));
        } else {
            token.follow(|abort| Listener::add(signal, abort));
        }
        Ok(AbortSignal(token))
    }
}

const ADD: &str = "addEventListener";

fn reason_of(signal: &JsValue) -> AbortReason {
    let Some(reason) = sys::property(signal, "reason") else { return AbortReason::Aborted };
    match sys::property(&reason, "name").and_then(|name| name.as_string()).as_deref() {
        Some("AbortError") => AbortReason::Aborted,
        Some("TimeoutError") => AbortReason::TimedOut,
        _ => AbortReason::other(sys::describe(&reason)),
    }
}

struct Listener {
    signal: EventTarget,
    callback: Closure<dyn Fn()>,
}

impl Listener {
    fn add(signal: &EventTarget, abort: Box<dyn Fn(&AbortReason)>) -> Listener {
        let source = signal.clone();
        let callback = Closure::<dyn Fn()>::new(move || {
            context::with("an abort listener", |_| abort(&reason_of(&source)));
        });
        signal.add_event_listener("abort", callback.as_ref());
        Listener { signal: signal.clone(), callback }
    }
}

impl Drop for Listener {
    fn drop(&mut self) {
        self.signal.remove_event_listener("abort", self.callback.as_ref());
    }
}
