//! One program for a terminal and for a page: an animation and a text field beside heavy work.
//!
//! ```text
//! cargo run --release --example page               # in this terminal
//! cargo run --features serve --bin serve           # as a page
//! ```
//!
//! The switch moves the same work to wasm-bindgen-futures' `spawn_local`. This file is the same on
//! both targets, and `ui` is only their pixels and keys.

#[cfg_attr(target_family = "wasm", path = "ui_page.rs")]
#[cfg_attr(not(target_family = "wasm"), path = "ui_terminal.rs")]
mod ui;

use std::cell::RefCell;
use std::io;
use std::rc::Rc;
use std::time::Duration;

use frameloop::time::{self, Instant};
use frameloop::{Priority, frame, scheduler, spawn, spawn_at};

const STEPS_PER_JOB: u32 = 1_500;
const STEP: Duration = Duration::from_micros(200);
const BETWEEN_JOBS: Duration = Duration::from_millis(30);

enum Input {
    Text(String),
    Switch,
}

/// The counts start again at each use of the switch.
#[derive(Default)]
struct State {
    is_plain: bool,
    text: String,
    frames: u64,
    missed: u64,
    steps: u64,
}

impl State {
    fn summary(&self) -> String {
        let State { frames, missed, steps, .. } = self;
        let runner = if self.is_plain { ui::PLAIN } else { "frameloop, at Background" };
        format!("Work on {runner}: {frames} frames, {missed} missed, {steps} steps")
    }
}

#[frameloop::main]
async fn main() -> io::Result<()> {
    let (ui, inputs) = ui::Ui::open()?;
    let state = Rc::<RefCell<State>>::default();
    spawn(work(state.clone()));
    let listen = spawn_at(Priority::Input, listen(inputs, state.clone()));
    let start = Instant::now();
    while !listen.is_finished() {
        let frame = frame::next_frame().await;
        let mut state = state.borrow_mut();
        state.frames += 1;
        state.missed += frame.missed();
        let position = 0.5 - 0.5 * (2.0 * (frame.timestamp() - start).as_secs_f64()).cos();
        ui.draw(position, &state.text, &state.summary())?;
    }
    Ok(())
}

async fn listen(inputs: async_channel::Receiver<Input>, state: Rc<RefCell<State>>) {
    while let Ok(input) = inputs.recv().await {
        let state = &mut *state.borrow_mut();
        match input {
            Input::Text(text) => state.text = text,
            Input::Switch => {
                *state = State {
                    is_plain: !state.is_plain,
                    text: state.text.clone(),
                    ..State::default()
                }
            }
        }
    }
}

async fn work(state: Rc<RefCell<State>>) {
    loop {
        if state.borrow().is_plain {
            ui::run_plainly(job(state.clone(), ui::yield_plainly)).await;
        } else {
            let _ = spawn_at(Priority::Background, job(state.clone(), scheduler::yield_if_needed))
                .await;
        }
        time::sleep(BETWEEN_JOBS).await;
    }
}

async fn job<F: Future>(state: Rc<RefCell<State>>, pause: fn() -> F) {
    for _ in 0..STEPS_PER_JOB {
        let start = Instant::now();
        while start.elapsed() < STEP {}
        state.borrow_mut().steps += 1;
        pause().await;
    }
}
