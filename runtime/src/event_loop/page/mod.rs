//! Running loops in a page, a web worker or Node, where JavaScript owns the thread.

mod driver;
pub mod failure;
pub mod frames;
mod signal;
mod wakeups;

use std::cell::RefCell;
use std::fmt::Debug;
use std::panic::Location;
use std::process::{ExitCode, Termination};
use std::rc::Rc;
use std::task::Waker;

use self::driver::{Page, Phases};
use super::builder::{self, Builder};
use super::pacing::Pacer;
use super::running::EventLoop;
use crate::core::context::{self, WeakCore};
use crate::core::{Core, errors};
use crate::task::start::spawn_from;
use crate::task::{LoopTag, NewFuture, WakerId, spawn};
use crate::web::profile;
use crate::{Priority, Profile};

thread_local! {
    /// The last of these that still runs is the page's loop, which serves calls from JavaScript.
    static CANDIDATES: RefCell<Vec<WeakCore>> = const { RefCell::new(Vec::new()) };
}

/// Returns the page's loop, for a call from outside any loop. The first such call starts one.
pub fn visit() -> Rc<Core> {
    let running = CANDIDATES.with_borrow_mut(|candidates| {
        while let Some(candidate) = candidates.last() {
            if let Some(page) = candidate.get().and_then(|core| Page::driving(&core)) {
                return Some(page);
            }
            candidates.pop();
        }
        None
    });
    let page = running.unwrap_or_else(|| {
        failure::record_panics();
        let core = builder::default_core();
        CANDIDATES.with_borrow_mut(|candidates| candidates.push(WeakCore::of(&core)));
        core.local()
    });
    page.visit();
    page.event_loop.core.clone()
}

#[track_caller]
pub fn launch(
    builder: Builder,
    main: impl Future<Output: Termination + Debug> + 'static,
) -> ExitCode {
    assert!(
        context::try_with(|core| core.is_none()),
        "frameloop: `launch` was called inside a running event loop. Spawn the work instead"
    );
    let location = Location::caller();
    let event_loop = builder.build_or_panic();
    drive(&event_loop.core);
    let main = async {
        let output = main.await;
        let text = format!("{output:?}");
        if output.report() != ExitCode::SUCCESS {
            errors::print(&format_args!("main ended with {text}"));
        }
        crate::quit();
    };
    let main = event_loop.enter(|| {
        spawn_from(location, "launch", Priority::default(), NewFuture::new("launch", main))
    });
    CANDIDATES.with_borrow_mut(|candidates| candidates.push(WeakCore::of(&event_loop.core)));
    event_loop.core.local::<Page>().own(event_loop, main);
    ExitCode::SUCCESS
}

/// Has the page run a loop that a builder made.
pub fn drive(core: &Core) {
    if profile::of(core) == Profile::Node {
        core.local::<Phases>();
    }
    core.local::<Page>();
    frames::adopt(core, &core.local::<Pacer>());
}

/// The program is about to enter its loop through the method `caller`. Any method but `enter` turns
/// the loop, which makes the program its host in place of the page.
pub fn note_entry(event_loop: &EventLoop, caller: &str) {
    match Page::driving(&event_loop.core) {
        Some(page) if std::ptr::eq(event_loop, &page.event_loop) => {}
        Some(page) if caller == "enter" => page.visit(),
        Some(page) => page.stop(),
        None => {}
    }
}

/// Takes a wake from outside the loop with this tag. Returns false unless the page runs that loop.
pub fn wake(tag: LoopTag, task: WakerId) -> bool {
    let page = context::local(tag).and_then(|core| Page::driving(&core));
    // Another loop's task may be waking, and a wake from a task always queues a task.
    let page = page.filter(|_| context::try_with(|current| current.is_none()));
    page.map(|page| page.resume_in_microtask(task)).is_some()
}

/// Tells the loop with this tag that something has arrived, if the page runs that loop.
pub fn unpark(tag: LoopTag) {
    if let Some(page) = context::local(tag).and_then(|core| Page::driving(&core)) {
        page.wakeups.request_microtask();
    }
}

/// Wakes a future that yields. Outside a loop that takes a task, since wasm-bindgen-futures would
/// poll the future again in a microtask, before the page could do anything else.
pub fn wake_after_yield(waker: &Waker) {
    if context::try_with(|core| core.is_some()) {
        return waker.wake_by_ref();
    }
    let (waker, location) = (waker.clone(), Location::caller());
    context::with("yield_now", |core| {
        spawn::post(core, Priority::default(), location, |_| waker.wake());
    });
}

/// Whether idle work must wait, because the page has not said that it is idle too.
pub fn holds_back_idle_work(core: &Core) -> bool {
    Page::driving(core).is_some_and(|page| !page.is_idle())
}
