//! What is particular to a page or a web worker, and the bindings to it.

use std::fs::{File, OpenOptions};
use std::path::Path;
use std::{fmt, io};

use wasm_bindgen::prelude::*;

#[wasm_bindgen]
extern "C" {
    type Performance;
    /// Looking this up for each reading would add half to its cost.
    #[wasm_bindgen(thread_local_v2, js_name = performance)]
    static PERFORMANCE: Performance;
    #[wasm_bindgen(method)]
    fn now(this: &Performance) -> f64;

    #[wasm_bindgen(js_namespace = console, js_name = error)]
    fn console_error(text: &str);

    #[wasm_bindgen(thread_local_v2, js_name = globalThis)]
    static GLOBAL: JsValue;
    #[wasm_bindgen(js_namespace = Reflect, catch)]
    fn get(object: &JsValue, name: &str) -> Result<JsValue, JsValue>;
    #[wasm_bindgen(js_namespace = Reflect)]
    fn set(object: &JsValue, name: &str, value: &str);
    #[wasm_bindgen(js_name = Object)]
    fn new_object() -> JsValue;
    #[wasm_bindgen(js_name = String, catch)]
    fn to_text(value: &JsValue) -> Result<String, JsValue>;
    #[wasm_bindgen(js_namespace = ["Function", "prototype", "call"], js_name = call, catch)]
    fn call(f: &mut dyn FnMut()) -> Result<(), JsValue>;

    #[wasm_bindgen(js_name = queueMicrotask)]
    pub fn queue_microtask(callback: &JsValue);
    #[wasm_bindgen(js_name = setImmediate)]
    pub fn set_immediate(callback: &JsValue);
    #[wasm_bindgen(js_name = requestAnimationFrame, catch)]
    pub fn request_animation_frame(callback: &JsValue) -> Result<u32, JsValue>;
    #[wasm_bindgen(js_name = cancelAnimationFrame)]
    pub fn cancel_animation_frame(request: u32);

    pub type Timeout;
    #[wasm_bindgen(js_name = setTimeout)]
    pub fn set_timeout(callback: &JsValue, milliseconds: u32) -> Timeout;
    #[wasm_bindgen(js_name = clearTimeout)]
    pub fn clear_timeout(timeout: &Timeout);
    #[wasm_bindgen(method, js_name = "ref", catch)]
    pub fn keep_alive(this: &Timeout) -> Result<(), JsValue>;
    #[wasm_bindgen(method, js_name = unref, catch)]
    pub fn allow_exit(this: &Timeout) -> Result<(), JsValue>;

    pub type IdleDeadline;
    #[wasm_bindgen(js_name = requestIdleCallback)]
    pub fn request_idle_callback(callback: &JsValue);
    #[wasm_bindgen(method, js_name = timeRemaining)]
    pub fn time_remaining(this: &IdleDeadline) -> f64;

    pub type Scheduler;
    #[wasm_bindgen(method, js_name = postTask)]
    fn post_task(this: &Scheduler, callback: &JsValue, options: &JsValue);

    pub type MessageChannel;
    #[wasm_bindgen(constructor)]
    pub fn new() -> MessageChannel;
    #[wasm_bindgen(method, getter)]
    pub fn port1(this: &MessageChannel) -> MessagePort;
    #[wasm_bindgen(method, getter)]
    pub fn port2(this: &MessageChannel) -> MessagePort;

    pub type MessagePort;
    #[wasm_bindgen(method, setter = onmessage)]
    pub fn set_on_message(this: &MessagePort, callback: &JsValue);
    #[wasm_bindgen(method, js_name = postMessage)]
    pub fn post_message(this: &MessagePort, message: u32);
    #[wasm_bindgen(method)]
    pub fn close(this: &MessagePort);

    #[derive(Clone)]
    pub type EventTarget;
    #[wasm_bindgen(method, js_name = addEventListener)]
    pub fn add_event_listener(this: &EventTarget, event: &str, callback: &JsValue);
    #[wasm_bindgen(method, js_name = removeEventListener)]
    pub fn remove_event_listener(this: &EventTarget, event: &str, callback: &JsValue);

    #[wasm_bindgen(extends = EventTarget)]
    pub type Document;
    #[wasm_bindgen(method, getter)]
    pub fn hidden(this: &Document) -> bool;

    /// Only Chromium has it, and not in workers.
    #[wasm_bindgen(js_namespace = ["navigator", "scheduling"], js_name = isInputPending)]
    pub fn is_input_pending() -> bool;
}

impl Scheduler {
    pub fn post(&self, callback: &JsValue, priority: &str) {
        let options = new_object();
        set(&options, "priority", priority);
        self.post_task(callback, &options);
    }
}

/// Calls `f` through JavaScript, which alone can catch a trap or an exception.
pub fn try_call(f: &mut dyn FnMut()) -> Result<(), JsValue> {
    call(&mut || f())
}

/// The property `name`, if `object` is an object that has it.
pub fn property(object: &JsValue, name: &str) -> Option<JsValue> {
    get(object, name).ok().filter(|value| !value.is_undefined() && !value.is_null())
}

/// The value at `path` under `globalThis`, if there is one.
pub fn global(path: &[&str]) -> Option<JsValue> {
    path.iter().try_fold(GLOBAL.with(Clone::clone), |object, name| property(&object, name))
}

pub fn describe(value: &JsValue) -> String {
    to_text(value).unwrap_or_else(|_| "a value that has no text".to_owned())
}

#[inline]
pub fn nanos_since_epoch() -> u64 {
    (PERFORMANCE.with(Performance::now) * 1e6) as u64
}

pub fn print_error(text: fmt::Arguments<'_>) {
    console_error(&text.to_string());
}

pub fn open_at_once(options: &mut OpenOptions, path: &Path) -> io::Result<File> {
    options.open(path)
}

pub fn is_locked_elsewhere(_: &File) -> bool {
    false
}
