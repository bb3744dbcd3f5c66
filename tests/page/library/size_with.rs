//! The export of `size_without.rs`, as a task that has a priority and yields.
#![cfg(target_family = "wasm")]

use frameloop::scheduler::yield_if_needed;
use frameloop::{Priority, spawn_at};
use wasm_bindgen::prelude::*;

#[wasm_bindgen]
pub async fn count(text: String, word: String) -> Result<usize, JsError> {
    let task = spawn_at(Priority::Background, async move {
        let mut count = 0;
        for line in text.lines() {
            count += usize::from(line.contains(&word));
            yield_if_needed().await;
        }
        count
    });
    Ok(task.await?)
}
