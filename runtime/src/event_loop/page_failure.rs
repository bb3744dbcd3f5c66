//! Panics and JavaScript's exceptions in a page. Neither unwinds, so each leaves the loop in the
//! middle of its task, and it can never run again.

use std::sync::Once;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use wasm_bindgen::JsValue;

use crate::core::{Core, context, errors};
use crate::remote::receive;

static HAS_FAILED: AtomicBool = AtomicBool::new(false);

pub fn has_failed() -> bool {
    HAS_FAILED.load(Relaxed)
}

/// Installs a hook that prints panics, since a page would otherwise lose their messages.
pub fn report_panics() {
    static HOOK: Once = Once::new();
    HOOK.call_once(|| {
        let earlier = std::panic::take_hook();
        std::panic::set_hook(Box::new(move |panic| {
            HAS_FAILED.store(true, Relaxed);
            errors::print(&format_args!(
                "{panic}\nA page cannot survive a panic, so the loop has stopped."
            ));
            earlier(panic);
        }));
    });
}

/// Makes later use of the loop fail instead of queueing work that would never run, and rethrows the
/// exception.
pub fn abandon(core: &Core, exception: JsValue) -> ! {
    if !HAS_FAILED.swap(true, Relaxed) {
        errors::print(
            &"a JavaScript exception passed through a task, so the loop has stopped. Import what \
              may throw with `#[wasm_bindgen(catch)]`",
        );
    }
    receive::refuse_posts(core);
    context::forget();
    wasm_bindgen::throw_val(exception)
}
