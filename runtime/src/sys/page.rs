//! What is particular to a page or a web worker, and the bindings to it.

use std::fs::{File, OpenOptions};
use std::path::Path;
use std::{fmt, io};

use wasm_bindgen::prelude::*;

pub type Callback = Closure<dyn Fn()>;

#[wasm_bindgen]
extern "C" {
    #[wasm_bindgen(js_namespace = performance, js_name = now)]
    fn milliseconds_now() -> f64;
    #[wasm_bindgen(js_namespace = console, js_name = error)]
    fn console_error(text: &str);

    /// Calls `callback` through JavaScript, which is the only way to catch what it throws.
    #[wasm_bindgen(js_namespace = Reflect, catch)]
    pub fn apply(callback: &Callback, this: JsValue, values: Box<[JsValue]>)
    -> Result<(), JsValue>;

    #[wasm_bindgen(js_name = setTimeout)]
    pub fn set_timeout(callback: &Callback, milliseconds: f64) -> JsValue;
    #[wasm_bindgen(js_name = clearTimeout)]
    pub fn clear_timeout(timer: &JsValue);
    #[wasm_bindgen(js_name = requestAnimationFrame, catch)]
    pub fn request_animation_frame(callback: &Callback) -> Result<u32, JsValue>;
    #[wasm_bindgen(js_name = cancelAnimationFrame)]
    pub fn cancel_animation_frame(request: u32);

    pub type MessageChannel;
    #[wasm_bindgen(constructor)]
    pub fn new() -> MessageChannel;
    #[wasm_bindgen(method, getter)]
    pub fn port1(this: &MessageChannel) -> MessagePort;
    #[wasm_bindgen(method, getter)]
    pub fn port2(this: &MessageChannel) -> MessagePort;

    pub type MessagePort;
    #[wasm_bindgen(method, setter = onmessage)]
    pub fn set_on_message(this: &MessagePort, callback: Option<&Callback>);
    #[wasm_bindgen(method, js_name = postMessage)]
    pub fn post_message(this: &MessagePort, message: u32);
    #[wasm_bindgen(method)]
    pub fn close(this: &MessagePort);

    #[derive(Clone)]
    pub type Document;
    #[wasm_bindgen(thread_local_v2, js_name = document)]
    pub static DOCUMENT: Option<Document>;
    #[wasm_bindgen(method, getter)]
    pub fn hidden(this: &Document) -> bool;
    #[wasm_bindgen(method, js_name = addEventListener)]
    pub fn add_event_listener(this: &Document, event: &str, callback: &Callback);
    #[wasm_bindgen(method, js_name = removeEventListener)]
    pub fn remove_event_listener(this: &Document, event: &str, callback: &Callback);

    /// Only Chromium has this function, and not in workers.
    #[wasm_bindgen(js_namespace = ["navigator", "scheduling"], js_name = isInputPending, catch)]
    pub fn is_input_pending() -> Result<bool, JsValue>;
}

#[inline]
pub fn nanos_since_epoch() -> u64 {
    (milliseconds_now() * 1e6) as u64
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
