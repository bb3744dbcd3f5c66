//! Asking JavaScript to call the loop back: in a microtask, a task, a timeout or a frame.

use std::cell::{Cell, OnceCell, RefCell};
use std::time::Duration;

use wasm_bindgen::JsValue;

use crate::Priority;
use crate::sys::{self, MessageChannel, MessagePort, Scheduler, Timeout};
use crate::util::instant::Instant;

/// A longer delay overflows `setTimeout`, which then fires at once.
const LONGEST_TIMEOUT_MS: u64 = i32::MAX as u64;

/// The browser's priorities, with the lowest first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Urgency {
    Idle,
    Background,
    Normal,
    UserBlocking,
}

impl Urgency {
    const ALL: [Urgency; 4] =
        [Urgency::Idle, Urgency::Background, Urgency::Normal, Urgency::UserBlocking];

    pub fn of(priority: Priority) -> Urgency {
        match priority {
            Priority::Control | Priority::Input | Priority::UserBlocking => Urgency::UserBlocking,
            Priority::UserVisible => Urgency::Normal,
            Priority::Background => Urgency::Background,
            Priority::Idle => Urgency::Idle,
        }
    }
}

/// Why JavaScript calls the loop.
#[derive(Clone, Copy)]
pub enum Wakeup {
    Microtask,
    Task(Urgency),
    Timeout,
    Frame,
    Visibility,
}

/// A callback, and whether a call of it is on its way.
struct Request {
    callback: JsValue,
    is_pending: Cell<bool>,
}

pub struct Wakeups {
    microtask: Request,
    tasks: [Request; Urgency::ALL.len()],
    on_timeout: JsValue,
    timeout: RefCell<Option<(Instant, Timeout)>>,
    on_frame: JsValue,
    frame: Cell<Option<u32>>,
    ports: OnceCell<[MessagePort; 2]>,
    scheduler: Option<Scheduler>,
    has_idle_callbacks: bool,
    has_immediates: bool,
    has_frames: bool,
}

impl Wakeups {
    pub fn new(callback: &dyn Fn(Wakeup) -> JsValue) -> Wakeups {
        let request = |wakeup| Request { callback: callback(wakeup), is_pending: Cell::new(false) };
        let scheduler = sys::global(&["scheduler", "postTask"]).and(sys::global(&["scheduler"]));
        Wakeups {
            microtask: request(Wakeup::Microtask),
            tasks: Urgency::ALL.map(|urgency| request(Wakeup::Task(urgency))),
            on_timeout: callback(Wakeup::Timeout),
            timeout: RefCell::default(),
            on_frame: callback(Wakeup::Frame),
            frame: Cell::new(None),
            ports: OnceCell::new(),
            scheduler: scheduler.map(Scheduler::from),
            has_idle_callbacks: sys::global(&["requestIdleCallback"]).is_some(),
            has_immediates: sys::global(&["process", "versions", "node"]).is_some()
                && sys::global(&["setImmediate"]).is_some(),
            has_frames: sys::global(&["requestAnimationFrame"]).is_some(),
        }
    }

    pub fn has_frames(&self) -> bool {
        self.has_frames
    }

    /// The kind of task that serves `urgency` here, since not every browser has them all.
    pub fn nearest(&self, urgency: Urgency) -> Urgency {
        match urgency {
            Urgency::Idle if self.has_idle_callbacks => Urgency::Idle,
            _ if self.scheduler.is_none() => Urgency::Normal,
            _ => urgency.max(Urgency::Background),
        }
    }

    /// Notes that a call has come, so that another of its kind can be asked for.
    pub fn arrived(&self, wakeup: Wakeup) {
        match wakeup {
            Wakeup::Microtask => self.microtask.is_pending.set(false),
            Wakeup::Task(urgency) => {
                self.tasks[urgency as usize].is_pending.set(false);
                // Outside browsers, a port that has a listener keeps the process from exiting.
                if let (Urgency::Normal, Some([receiver, _])) = (urgency, self.ports.get()) {
                    receiver.set_on_message(&JsValue::NULL);
                }
            }
            Wakeup::Timeout => drop(self.timeout.take()),
            Wakeup::Frame => self.frame.set(None),
            Wakeup::Visibility => {}
        }
    }

    /// Returns false if one was on its way already.
    pub fn request_microtask(&self) -> bool {
        let is_new = !self.microtask.is_pending.replace(true);
        if is_new {
            sys::queue_microtask(&self.microtask.callback);
        }
        is_new
    }

    pub fn request_task(&self, urgency: Urgency) {
        let urgency = self.nearest(urgency);
        let Request { callback, is_pending } = &self.tasks[urgency as usize];
        if is_pending.replace(true) {
            return;
        }
        match (urgency, &self.scheduler) {
            (Urgency::Idle, _) => sys::request_idle_callback(callback),
            (Urgency::Background, Some(scheduler)) => scheduler.post(callback, "background"),
            (Urgency::UserBlocking, Some(scheduler)) => scheduler.post(callback, "user-blocking"),
            // Node delivers up to a thousand messages in a row before it looks at its timers.
            _ if self.has_immediates => sys::set_immediate(callback),
            // Unlike a timeout, a message is neither clamped nor throttled.
            _ => {
                let [receiver, sender] = self.ports.get_or_init(|| {
                    let channel = MessageChannel::new();
                    [channel.port1(), channel.port2()]
                });
                receiver.set_on_message(callback);
                sender.post_message(0);
            }
        }
    }

    /// Replaces the timeout. Unless it `keeps_alive`, Node may exit before it fires.
    pub fn set_timeout(&self, deadline: Instant, now: Instant, keeps_alive: bool) {
        let mut timeout = self.timeout.borrow_mut();
        if let Some((_, outdated)) = timeout.take_if(|(time, _)| *time != deadline) {
            sys::clear_timeout(&outdated);
        }
        if deadline == Instant::NEVER {
            return;
        }
        let (_, timeout) = timeout.get_or_insert_with(|| {
            let delay = deadline.nanos_since(now).div_ceil(1_000_000).min(LONGEST_TIMEOUT_MS);
            (deadline, sys::set_timeout(&self.on_timeout, delay as u32))
        });
        match (timeout.is_object(), keeps_alive) {
            // A browser's timeouts are numbers, and keep nothing alive.
            (true, true) => drop(timeout.keep_alive()),
            (true, false) => drop(timeout.allow_exit()),
            (false, _) => {}
        }
    }

    pub fn set_frame_wanted(&self, is_wanted: bool) {
        match (is_wanted && self.has_frames, self.frame.take()) {
            (true, None) => self.frame.set(sys::request_animation_frame(&self.on_frame).ok()),
            (true, request) => self.frame.set(request),
            (false, Some(request)) => sys::cancel_animation_frame(request),
            (false, None) => {}
        }
    }

    /// Tasks that are on their way still arrive, since they cannot be withdrawn.
    pub fn cancel(&self) {
        self.set_timeout(Instant::NEVER, Instant::ZERO, false);
        self.set_frame_wanted(false);
        for port in self.ports.get().into_iter().flatten() {
            port.close();
        }
    }
}

/// How long the page expects to stay idle, by the argument of an idle callback.
pub fn time_remaining(deadline: JsValue) -> Duration {
    Duration::from_micros((sys::IdleDeadline::from(deadline).time_remaining() * 1e3) as u64)
}
