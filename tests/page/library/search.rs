//! The library that `docs/browser.md` prints.
#![cfg(target_family = "wasm")]

use std::rc::Rc;

use frameloop::Priority;
use frameloop::scheduler::{AbortSignal, TaskBuilder, yield_if_needed};
use wasm_bindgen::prelude::*;

#[wasm_bindgen]
pub struct Index {
    lines: Rc<[String]>,
}

#[wasm_bindgen]
impl Index {
    #[wasm_bindgen(constructor)]
    pub fn new(text: &str) -> Index {
        Index { lines: text.lines().map(str::to_owned).collect() }
    }

    /// Finds the lines that contain `word`. An urgent search overtakes all the others.
    pub async fn search(
        &self,
        word: String,
        is_urgent: bool,
        signal: JsValue,
    ) -> Result<Vec<String>, JsError> {
        let priority = if is_urgent { Priority::UserBlocking } else { Priority::Background };
        let task = TaskBuilder::new().priority(priority).signal(&AbortSignal::try_from(&signal)?);
        Ok(task.spawn(find(self.lines.clone(), word)).await?)
    }
}

async fn find(lines: Rc<[String]>, word: String) -> Vec<String> {
    let mut found = Vec::new();
    for line in lines.iter() {
        if line.contains(&word) {
            found.push(line.clone());
        }
        yield_if_needed().await;
    }
    found
}
