//! Small programs for `run.mjs` to start in a page or a worker. Each ends by calling `report`.
#![cfg(target_family = "wasm")]

use std::sync::OnceLock;
use std::time::Duration;

use frameloop::event::{self, Event};
use frameloop::frame::{self, VisibilityChange};
use frameloop::time::{self, Instant};
use frameloop::{
    EventLoop, Handle, Priority, idle, performance, post_task, scheduler, spawn, spawn_at,
};
use frameloop_tests::conformance;
use frameloop_tests::support::{Log, PRIORITIES, ms};
use serde_json::{Value, json};
use wasm_bindgen::prelude::*;
use wasm_bindgen_futures::JsFuture;

#[wasm_bindgen]
extern "C" {
    fn report(json: &str);
    /// A promise that the test settles when it sees fit.
    fn cue() -> js_sys::Promise;
    #[wasm_bindgen(js_namespace = JSON)]
    fn parse(json: &str);
}

#[wasm_bindgen]
pub fn replay(scenarios: &str) -> String {
    let logs =
        conformance::replay(scenarios.as_bytes()).map(|log| log.map_err(|error| error.to_string()));
    json!(logs.collect::<Result<Vec<_>, _>>().unwrap()).to_string()
}

#[wasm_bindgen]
pub fn start(name: String) {
    EventLoop::builder().launch(async move {
        let outcome = match name.as_str() {
            "order" => order().await,
            "timers" => timers().await,
            "frames" => frames().await,
            "hiding" => hiding().await,
            "busy" => beside_endless_work().await,
            "rest" => json!(next_cue().await),
            "refusal" => {
                json!(EventLoop::builder().watchdog(ms(1), |_| {}).build().unwrap_err().to_string())
            }
            "idle" => json!(longest_idle_period().await.as_millis()),
            "origin" => json!(performance::outstanding().tasks[0].location.file() == file!()),
            "exception" => {
                HANDLE.get_or_init(Handle::current);
                parse("not JSON");
                return Ok(());
            }
            "failure" => return Err("as asked"),
            _ => panic!("there is no check called {name}"),
        };
        report(&outcome.to_string());
        Ok(())
    });
}

#[wasm_bindgen]
pub fn block() {
    frameloop::block_on(time::sleep(ms(1_000)));
}

static HANDLE: OnceLock<Handle> = OnceLock::new();

#[wasm_bindgen]
pub fn is_open_for_work() -> bool {
    Handle::try_current().is_some()
        || HANDLE.get().unwrap().post_task(Priority::Input, || {}).is_ok()
}

async fn longest_idle_period() -> Duration {
    let mut longest = Duration::ZERO;
    for _ in 0..5 {
        longest = longest.max(idle::next_idle().await.time_remaining());
    }
    longest
}

async fn next_cue() -> Option<String> {
    JsFuture::from(cue()).await.unwrap().as_string()
}

async fn order() -> Value {
    let log = Log::default();
    for priority in PRIORITIES.into_iter().rev() {
        post_task(priority, log.says(&format!("{priority:?}")));
    }
    frameloop::queue_microtask(log.says("microtask"));
    idle::next_idle().await;
    json!(log.take())
}

async fn timers() -> Value {
    let mut early = 0;
    for delay in (0..40).map(|step| Duration::from_micros(300 * step)) {
        let due = Instant::now() + delay;
        time::sleep_until(due).await;
        early += u32::from(Instant::now() < due);
    }
    json!({ "early": early })
}

async fn frames() -> Value {
    let mut last = frame::next_frame().await;
    for _ in 1..10 {
        last = frame::next_frame().await;
    }
    json!(last.number())
}

async fn hiding() -> Value {
    let log = Log::default();
    let seen = log.clone();
    event::global().add_listener(move |change: &Event<VisibilityChange>| {
        seen.push(format!("{:?}", change.visibility))
    });
    next_cue().await;
    let drawn = spawn(frame::next_frame());
    time::sleep(ms(100)).await;
    log.push(format!("drawn while hidden: {}", drawn.is_finished()));
    next_cue().await;
    drawn.await.unwrap();
    json!(log.take())
}

async fn beside_endless_work() -> Value {
    spawn(async {
        loop {
            scheduler::yield_if_needed().await;
        }
    });
    let key = spawn_at(Priority::Input, next_cue()).await.unwrap();
    json!([key, frames().await, timers().await])
}
