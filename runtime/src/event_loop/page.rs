//! Running a loop on the tasks, timers and frames of a page or a web worker.

use std::cell::{Cell, OnceCell, RefCell};
use std::fmt::Debug;
use std::panic::Location;
use std::process::{ExitCode, Termination};
use std::rc::{Rc, Weak};
use std::time::Duration;

use wasm_bindgen::JsValue;

use super::builder::Builder;
use super::page_failure;
use super::running::EventLoop;
use crate::core::{context, errors};
use crate::event_loop::pacing::Pacer;
use crate::sys::{self, Callback, MessageChannel, MessagePort};
use crate::task::NewFuture;
use crate::task::start::spawn_from;
use crate::util::instant::Instant;
use crate::web::frame::{self, ExternalVsync, Visibility};
use crate::{JoinHandle, Priority};

/// How long the loop keeps the page from its input and its painting.
const BUDGET: Duration = Duration::from_millis(2);

/// A longer delay overflows `setTimeout`, which then fires at once.
const LONGEST_TIMEOUT: Duration = Duration::from_millis(i32::MAX as u64);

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
    let has_input_check = sys::is_input_pending().is_ok();
    let is_pending = move || has_input_check && sys::is_input_pending() == Ok(true);
    let event_loop = builder.pending_input(is_pending).build_or_panic();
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
    Page::start(event_loop, main);
    ExitCode::SUCCESS
}

struct Page {
    event_loop: EventLoop,
    main: JoinHandle<()>,
    /// The page owns itself until `main` ends.
    this: RefCell<Option<Rc<Page>>>,
    /// A message is the one kind of task that is neither clamped nor throttled.
    ports: [MessagePort; 2],
    is_message_posted: Cell<bool>,
    timeout: RefCell<Option<(Instant, JsValue)>>,
    frame_request: Cell<Option<u32>>,
    /// This source never ticks, so only `draw` starts frames. It is absent where there is no
    /// `requestAnimationFrame`.
    vsync: OnceCell<ExternalVsync>,
    on_message: Callback,
    on_timeout: Callback,
    on_frame: Callback,
    on_visibility: Callback,
}

impl Page {
    fn start(event_loop: EventLoop, main: JoinHandle<()>) {
        let channel = MessageChannel::new();
        let page = Rc::new_cyclic(|this: &Weak<Page>| Page {
            event_loop,
            main,
            this: RefCell::default(),
            ports: [channel.port1(), channel.port2()],
            is_message_posted: Cell::new(false),
            timeout: RefCell::default(),
            frame_request: Cell::new(None),
            vsync: OnceCell::new(),
            on_message: callback(this, Page::run),
            on_timeout: callback(this, Page::time_out),
            on_frame: callback(this, Page::draw),
            on_visibility: callback(this, Page::follow_visibility),
        });
        page.ports[0].set_on_message(Some(&page.on_message));
        let weak = Rc::downgrade(&page);
        page.event_loop.core.reactor().poller().on_unpark(move || {
            if let Some(page) = weak.upgrade() {
                page.post_message();
            }
        });
        if let Ok(request) = sys::request_animation_frame(&page.on_frame) {
            sys::cancel_animation_frame(request);
            page.vsync.get_or_init(|| page.event_loop.enter(|| ExternalVsync::install(|_| {})));
        }
        if let Some(document) = document() {
            document.add_event_listener("visibilitychange", &page.on_visibility);
        }
        page.follow_visibility();
        page.plan();
        page.this.replace(Some(page.clone()));
    }

    fn run(&self) {
        self.is_message_posted.set(false);
        self.event_loop.run_for(BUDGET);
    }

    /// Posts a message instead of running the loop, since the browser clamps a timeout that is set
    /// within another's callback.
    fn time_out(&self) {
        self.timeout.take();
        self.post_message();
    }

    fn draw(&self) {
        self.frame_request.set(None);
        let core = &self.event_loop.core;
        if !core.local::<Pacer>().caps_tick_at(core.clock().now()) {
            self.event_loop.render_now();
        }
    }

    fn follow_visibility(&self) {
        let is_hidden = document().is_some_and(|document| document.hidden());
        self.event_loop.enter(|| {
            frame::set_visibility(if is_hidden { Visibility::Hidden } else { Visibility::Visible })
        });
    }

    /// Asks the page for whatever the loop needs next, and for nothing else.
    fn plan(&self) {
        let core = &self.event_loop.core;
        if self.main.is_finished() {
            return drop(self.this.take());
        }
        let wants_frame = self.vsync.get().is_some() && core.local::<Pacer>().wants_frame();
        match (wants_frame, self.frame_request.take()) {
            (true, None) => {
                self.frame_request.set(sys::request_animation_frame(&self.on_frame).ok())
            }
            (true, request) => self.frame_request.set(request),
            (false, Some(request)) => sys::cancel_animation_frame(request),
            (false, None) => {}
        }
        let (deadline, now) = (self.event_loop.next_deadline(), core.clock().now());
        let is_set =
            |deadline| self.timeout.borrow().as_ref().is_some_and(|(time, _)| *time == deadline);
        match (deadline, core.clock().as_virtual()) {
            _ if self.is_message_posted.get() => {}
            (Some(deadline), _) if deadline <= now => self.post_message(),
            (Some(deadline), Some(clock)) => {
                clock.jump_to(deadline);
                self.post_message();
            }
            (Some(deadline), None) if is_set(deadline) => {}
            (Some(deadline), None) => {
                self.clear_timeout();
                let delay = ((deadline - now).min(LONGEST_TIMEOUT).as_secs_f64() * 1e3).ceil();
                self.timeout.replace(Some((deadline, sys::set_timeout(&self.on_timeout, delay))));
            }
            (None, _) => self.clear_timeout(),
        }
    }

    fn post_message(&self) {
        if !self.is_message_posted.replace(true) {
            self.ports[1].post_message(0);
        }
    }

    fn clear_timeout(&self) {
        if let Some((_, timeout)) = self.timeout.take() {
            sys::clear_timeout(&timeout);
        }
    }
}

impl Drop for Page {
    fn drop(&mut self) {
        self.clear_timeout();
        if let Some(request) = self.frame_request.take() {
            sys::cancel_animation_frame(request);
        }
        self.ports[0].set_on_message(None);
        for port in &self.ports {
            port.close();
        }
        if let Some(document) = document() {
            document.remove_event_listener("visibilitychange", &self.on_visibility);
        }
    }
}

fn callback(page: &Weak<Page>, handle: fn(&Page)) -> Callback {
    let (page, same_page) = (page.clone(), page.clone());
    let work = Callback::new(move || {
        if let Some(page) = same_page.upgrade() {
            handle(&page);
            page.plan();
        }
    });
    Callback::new(move || {
        if let Some(page) = page.upgrade().filter(|_| !page_failure::has_failed())
            && let Err(exception) = sys::apply(&work, JsValue::UNDEFINED, Box::default())
        {
            page_failure::abandon(&page.event_loop.core, exception);
        }
    })
}

fn document() -> Option<sys::Document> {
    sys::DOCUMENT.with(Clone::clone)
}
