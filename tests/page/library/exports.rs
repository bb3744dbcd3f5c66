//! A library with no `main` and no set-up, for `library.mjs` and `measure.mjs` to call.
#![cfg(target_family = "wasm")]

use std::cell::{Cell, RefCell};
use std::future::pending;
use std::hint::black_box;
use std::time::Duration;

use frameloop::scheduler::{
    AbortSignal, TaskBuilder, TaskController, current_priority, should_yield, with_priority,
    yield_if_needed,
};
use frameloop::time::{self, Instant};
use frameloop::{
    EventLoop, Handle, PanicPolicy, Priority, frame, idle, performance, post_task, spawn, spawn_at,
};
use js_sys::{Function, Promise};
use wasm_bindgen::prelude::*;
use wasm_bindgen_futures::JsFuture;

#[wasm_bindgen]
extern "C" {
    fn log(text: &str);
    #[wasm_bindgen(js_name = addEventListener)]
    fn add_event_listener(event: &str, listener: &JsValue);

    /// A function that is called with no `catch`.
    pub type Callback;
    #[wasm_bindgen(method)]
    fn call(this: &Callback) -> JsValue;
}

fn priority(name: &str) -> Priority {
    match name {
        "Input" => Priority::Input,
        "UserBlocking" => Priority::UserBlocking,
        "UserVisible" => Priority::UserVisible,
        "Background" => Priority::Background,
        "Idle" => Priority::Idle,
        _ => panic!("there is no priority called {name}"),
    }
}

fn spin(micros: u32) {
    let end = Instant::now() + Duration::from_micros(micros.into());
    while Instant::now() < end {}
}

#[wasm_bindgen]
pub fn start_everything() {
    spawn_at(Priority::Background, async { log("background") });
    spawn(async { log("default") });
    let controller = TaskController::new(Priority::Idle);
    TaskBuilder::new().task_signal(controller.signal()).spawn(async { log("raised") });
    controller.set_priority(Priority::UserBlocking).unwrap();
    frameloop::queue_microtask(|| log("microtask"));
    time::set_timeout(Duration::from_millis(5), || log("timer"));
}

#[wasm_bindgen]
pub fn start_everything_on(event: &str) {
    add_event_listener(event, &Closure::<dyn Fn()>::new(start_everything).into_js_value());
}

#[wasm_bindgen]
pub async fn sleep(milliseconds: u32) {
    time::sleep(Duration::from_millis(milliseconds.into())).await;
}

/// Calls `f` in a task, and awaits its result as a promise.
#[wasm_bindgen]
pub async fn in_task(name: String, f: Callback) -> Result<JsValue, JsError> {
    let task = async move { JsFuture::from(Promise::resolve(&f.call())).await.unwrap() };
    Ok(spawn_at(priority(&name), task).await?)
}

#[wasm_bindgen]
pub fn leave_a_distant_timeout() {
    std::mem::forget(AbortSignal::timeout(Duration::from_secs(3_600)));
}

thread_local! {
    static BY_HAND: RefCell<Option<EventLoop>> = const { RefCell::new(None) };
}

#[wasm_bindgen]
pub fn build_by_hand(is_turned: bool) {
    let event_loop = EventLoop::builder().build().unwrap();
    if is_turned {
        event_loop.turn(Duration::ZERO);
    }
    event_loop.enter(|| spawn(async { log("by hand") }));
    BY_HAND.set(Some(event_loop));
}

#[wasm_bindgen]
pub fn turn_by_hand() {
    BY_HAND.with_borrow(|event_loop| event_loop.as_ref().unwrap().turn(Duration::ZERO));
}

#[wasm_bindgen]
pub fn launch_with_hook(propagates: bool) {
    let policy = if propagates { PanicPolicy::Propagate } else { PanicPolicy::Isolate };
    let builder = EventLoop::builder().on_error(|error| log(&format!("hook: {error}")));
    builder.panic_policy(policy).launch(async {
        log("launched");
        pending::<()>().await
    });
}

#[wasm_bindgen]
pub async fn reason_of(signal: JsValue) -> Result<String, JsError> {
    Ok(AbortSignal::try_from(&signal)?.aborted().await.to_string())
}

#[wasm_bindgen]
pub async fn until_aborted(signal: JsValue, is_endless: bool) -> Result<(), JsError> {
    let task = TaskBuilder::new().signal(&AbortSignal::try_from(&signal)?).spawn(async move {
        while black_box(is_endless) {
            yield_if_needed().await;
        }
    });
    Ok(task.await?)
}

#[wasm_bindgen]
pub fn panic_plainly() {
    panic!("as asked");
}

struct LogsDrop;

impl Drop for LogsDrop {
    fn drop(&mut self) {
        log("dropped");
    }
}

/// The future's state still lists the value that it dropped after its last `await`.
#[wasm_bindgen]
pub async fn panic_in_task(is_wrapped: bool) -> Result<(), JsError> {
    let work = async {
        let value = LogsDrop;
        frameloop::yield_now().await;
        drop(value);
        panic!("as {}", black_box("asked"));
    };
    let task = async move {
        if is_wrapped { with_priority(Priority::Background, work).await } else { work.await }
    };
    Ok(spawn(task).await?)
}

#[wasm_bindgen]
pub fn panic_in_callbacks() {
    post_task(Priority::Input, || panic!("in a post"));
    frameloop::queue_microtask(|| panic!("in a microtask"));
    time::set_timeout(Duration::from_millis(1), || panic!("in a timer"));
    frame::request_animation_frame(|_| panic!("in a frame"));
    idle::request_idle_callback(|_| panic!("in idle time"));
}

#[wasm_bindgen]
pub async fn priority_of_a_task() -> Result<String, JsError> {
    Ok(format!("{:?}", spawn_at(Priority::Input, async { current_priority() }).await?))
}

#[wasm_bindgen]
pub fn post_through_a_handle() -> bool {
    Handle::current().post_task(Priority::Input, || log("posted")).is_ok()
}

#[wasm_bindgen]
pub async fn get_then_put(is_wrapped: bool, get: Callback, put: Callback) -> Result<(), JsError> {
    let work = async move {
        JsFuture::from(Promise::from(get.call())).await.unwrap();
        JsFuture::from(Promise::from(put.call())).await.unwrap();
    };
    let task = async move {
        if is_wrapped { with_priority(Priority::Background, work).await } else { work.await }
    };
    Ok(spawn(task).await?)
}

/// Draws after each pointer move, in a new task or in one that waits on a channel.
#[wasm_bindgen]
pub fn draw_on_pointer_move(uses_channel: bool, draw: Callback) {
    let draw = std::rc::Rc::new(draw);
    let draw_in_frame = move || {
        let draw = draw.clone();
        async move {
            frame::next_frame().await;
            draw.call();
        }
    };
    let listener = if uses_channel {
        let (sender, moves) = async_channel::unbounded();
        spawn_at(Priority::Input, async move {
            while moves.recv().await.is_ok() {
                draw_in_frame().await;
            }
        });
        Closure::<dyn Fn()>::new(move || sender.try_send(()).unwrap())
    } else {
        Closure::<dyn Fn()>::new(move || drop(spawn_at(Priority::Input, draw_in_frame())))
    };
    add_event_listener("pointermove", &listener.into_js_value());
}

/// Uses all of each idle period, and passes `f` the milliseconds that it was offered.
#[wasm_bindgen]
pub fn use_idle_time(f: Function) {
    spawn(async move {
        loop {
            let deadline = idle::next_idle().await;
            let offered = deadline.time_remaining().as_secs_f64() * 1e3;
            f.call1(&JsValue::NULL, &offered.into()).unwrap();
            while !deadline.time_remaining().is_zero() {}
        }
    });
}

/// Calls `step` until it returns true, as a task or, with no priority, in the export itself.
#[wasm_bindgen]
pub async fn work_until(name: Option<String>, step: Callback) -> Result<(), JsError> {
    let work = async move {
        loop {
            let result = step.call();
            if result.is_instance_of::<Promise>() {
                JsFuture::from(Promise::from(result)).await.unwrap();
            } else if result.is_truthy() {
                return;
            }
            spin(200);
            yield_if_needed().await;
        }
    };
    match name {
        Some(name) => spawn_at(priority(&name), work).await?,
        None => work.await,
    }
    Ok(())
}

/// Counts the words that contain a pair of letters, with or without a check after each.
#[wasm_bindgen]
pub async fn search(items: u32, checks: bool) -> Result<u32, JsError> {
    const WORDS: [&str; 4] = ["priority", "frame", "microtask", "idle period"];
    let task = spawn(async move {
        let mut found = 0;
        for item in 0..items as usize {
            found += u32::from(black_box(WORDS[item % WORDS.len()]).contains(black_box("ri")));
            if checks {
                yield_if_needed().await;
            }
        }
        found
    });
    Ok(task.await?)
}

/// Calls `step` in an urgent task until it returns true, or until the time limit passes.
#[wasm_bindgen]
pub async fn step_within(milliseconds: u32, step: Callback) -> Result<(), JsError> {
    let task = spawn_at(Priority::UserBlocking, async move {
        while !step.call().is_truthy() {
            yield_if_needed().await;
        }
    });
    Ok(time::timeout(Duration::from_millis(milliseconds.into()), task.abort_on_drop()).await??)
}

/// Returns how many items of a millisecond each slice held, after a run of quick items.
#[wasm_bindgen]
pub async fn turn_slow(quick: u32, slow: u32) -> Result<Vec<u32>, JsError> {
    let task = spawn(async move {
        for _ in 0..quick {
            yield_if_needed().await;
        }
        let mut slices = vec![0];
        for _ in 0..slow {
            spin(1_000);
            *slices.last_mut().unwrap() += 1;
            if should_yield() {
                frameloop::yield_now().await;
                slices.push(0);
            }
        }
        slices
    });
    Ok(task.await?)
}

#[wasm_bindgen]
pub async fn notices_urgent_work_at_once() -> Result<bool, JsError> {
    let task = spawn(async {
        for _ in 0..1_000 {
            yield_if_needed().await;
        }
        post_task(Priority::Input, || {});
        should_yield()
    });
    Ok(task.await?)
}

#[wasm_bindgen]
pub async fn long_tasks() -> Result<usize, JsError> {
    performance::entries();
    spawn(async { spin(60_000) }).await?;
    let is_long = |entry: &&_| matches!(entry, performance::Entry::LongTask(_));
    Ok(performance::entries().iter().filter(is_long).count())
}

const STEP_MICROS: u32 = 200;

thread_local! {
    static STEPS: Cell<u32> = const { Cell::new(0) };
}

fn step() {
    spin(STEP_MICROS);
    STEPS.set(STEPS.get() + 1);
}

#[wasm_bindgen]
pub fn steps_done() -> u32 {
    STEPS.get()
}

#[wasm_bindgen]
pub async fn job(name: String, steps: u32) -> Result<(), JsError> {
    let task = spawn_at(priority(&name), async move {
        for _ in 0..steps {
            step();
            yield_if_needed().await;
        }
    });
    Ok(task.await?)
}

/// The same job with no loop of ours. It awaits `pause` before each slice of 2 ms.
#[wasm_bindgen]
pub async fn plain_job(pause: Callback, steps: u32) {
    let mut slice_end = Instant::now();
    for _ in 0..steps {
        if Instant::now() >= slice_end {
            JsFuture::from(Promise::from(pause.call())).await.unwrap();
            slice_end = Instant::now() + Duration::from_millis(2);
        }
        step();
    }
}
