//! One async export, as a baseline for `size_with.rs`.
#![cfg(target_family = "wasm")]

use wasm_bindgen::prelude::*;

#[wasm_bindgen]
pub async fn count(text: String, word: String) -> Result<usize, JsError> {
    Ok(text.lines().filter(|line| line.contains(&word)).count())
}
