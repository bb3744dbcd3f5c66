//! The page's elements, which `index.html` holds.

use std::io;

use async_channel::Receiver;
use wasm_bindgen::prelude::*;

use crate::Input;

pub const PLAIN: &str = "spawn_local";

#[wasm_bindgen]
extern "C" {
    type Element;
    #[wasm_bindgen(js_namespace = document, js_name = getElementById)]
    fn element(id: &str) -> Element;
    #[wasm_bindgen(method, setter = textContent)]
    fn set_text(this: &Element, text: &str);
    #[wasm_bindgen(method, js_name = setAttribute)]
    fn set_attribute(this: &Element, name: &str, value: &str);
    #[wasm_bindgen(method, getter)]
    fn value(this: &Element) -> String;
    #[wasm_bindgen(method, setter = oninput)]
    fn set_on_input(this: &Element, listener: &JsValue);
}

pub struct Ui([Element; 3]);

impl Ui {
    pub fn open() -> io::Result<(Ui, Receiver<Input>)> {
        let (sender, inputs) = async_channel::unbounded();
        let listen = |id, read: fn() -> Input| {
            let sender = sender.clone();
            let listener = Closure::<dyn Fn()>::new(move || drop(sender.try_send(read())));
            element(id).set_on_input(&listener.into_js_value());
        };
        listen("field", || Input::Text(element("field").value()));
        listen("switch", || Input::Switch);
        Ok((Ui(["ball", "echo", "summary"].map(element)), inputs))
    }

    pub fn draw(&self, position: f64, text: &str, summary: &str) -> io::Result<()> {
        let [ball, echo, counts] = &self.0;
        ball.set_attribute("style", &format!("left: calc({position:.4} * (100% - 2rem))"));
        echo.set_text(text);
        counts.set_text(summary);
        Ok(())
    }
}

pub async fn run_plainly(job: impl Future<Output = ()> + 'static) {
    let (done, has_ended) = async_channel::bounded::<()>(1);
    wasm_bindgen_futures::spawn_local(async move { drop((job.await, done)) });
    let _ = has_ended.recv().await;
}

/// `spawn_local` polls again in a microtask, before the page can do anything else.
pub use futures_lite::future::yield_now as yield_plainly;
