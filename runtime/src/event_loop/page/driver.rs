//! Turning one loop in JavaScript's callbacks, each at the priority of the work that waits.

use std::cell::{Cell, OnceCell, RefCell};
use std::panic::Location;
use std::rc::Rc;
use std::time::Duration;

use wasm_bindgen::JsValue;
use wasm_bindgen::closure::Closure;

use super::wakeups::{self, Urgency, Wakeup, Wakeups};
use crate::core::context::{self, WeakCore};
use crate::core::{Core, Local};
use crate::event_loop::{EventLoop, idle, turn};
use crate::reactor::sleep;
use crate::sched::run;
use crate::sched::selector::PriorityMask;
use crate::task::{WakerId, lifecycle};
use crate::util::instant::Instant;
use crate::web::frame::update::render_if_due;
use crate::web::node_phases;
use crate::{JoinHandle, Priority, Profile, sys};

/// How long the loop keeps the page from its input and its painting.
const BUDGET: Duration = Duration::from_millis(2);

/// Half of a frame at 60 Hz. It is the idle period where there is no `requestIdleCallback`, and the
/// longest run of `user-blocking` tasks, which Chromium puts ahead of its rendering.
const HALF_A_FRAME: Duration = Duration::from_millis(8);

/// The default surface's side of a page. Only a program that uses frames links it.
pub trait Frames {
    fn is_wanted(&self, core: &Core) -> bool;
    fn draw(&self, event_loop: &EventLoop);
    fn follow_visibility(&self, event_loop: &EventLoop);
    fn stop(&self, core: &Core);
}

/// The turn of the Node profile. Only a program that has a builder links it.
pub struct Phases {
    step: fn(&EventLoop, Instant),
    has_work: fn(&Core) -> bool,
}

impl Local for Phases {
    fn new(_: &Core) -> Phases {
        Phases { step: EventLoop::step, has_work: node_phases::has_phase_work }
    }
}

pub struct Page {
    /// This does not shut the loop down when it is dropped.
    pub event_loop: EventLoop,
    pub wakeups: Wakeups,
    pub frames: OnceCell<Box<dyn Frames>>,
    phases: Option<Rc<Phases>>,
    /// Says whether a launched loop's `main` has ended. Dropping it drops the loop.
    has_main_ended: RefCell<Option<Box<dyn Fn() -> bool>>>,
    is_stopped: Cell<bool>,
    is_idle: Cell<bool>,
    /// The futures that JavaScript has woken since the last microtask.
    woken: RefCell<Vec<WakerId>>,
    /// How long the loop has run in `user-blocking` tasks with nothing between them.
    blocking_time: Cell<Duration>,
}

impl Local for Page {
    fn new(core: &Core) -> Page {
        core.reactor().poller().set_owner(core.id().tag());
        if sys::global(&["navigator", "scheduling", "isInputPending"]).is_some() {
            core.host().set_input((Location::caller(), Box::new(sys::is_input_pending)));
        }
        let shared = core.downgrade().upgrade().expect("a loop that is in use has an owner");
        let phases = core.existing_local::<Phases>();
        let profile = if phases.is_some() { Profile::Node } else { Profile::Browser };
        Page {
            event_loop: EventLoop::borrowing(shared, profile),
            wakeups: Wakeups::new(&|wakeup| callback(core, wakeup)),
            frames: OnceCell::new(),
            phases,
            has_main_ended: RefCell::default(),
            is_stopped: Cell::new(false),
            is_idle: Cell::new(false),
            woken: RefCell::default(),
            blocking_time: Cell::default(),
        }
    }

    fn release(&self, _: &Core) {
        self.stop();
    }
}

/// What the rest of the runtime asks for.
impl Page {
    pub fn driving(core: &Core) -> Option<Rc<Page>> {
        core.existing_local::<Page>().filter(|page| !page.is_stopped.get())
    }

    /// Keeps `event_loop` until `main` ends.
    pub fn own(&self, event_loop: EventLoop, main: JoinHandle<()>) {
        self.has_main_ended.replace(Some(Box::new(move || {
            let _owned = &event_loop;
            main.is_finished()
        })));
    }

    /// JavaScript is using the loop, so a microtask must see to whatever it leaves.
    ///
    /// All such calls and microtasks share one budget until the loop's next task, so that work which
    /// only awaits settled promises still yields to the page.
    pub fn visit(&self) {
        let core = self.core();
        if self.wakeups.request_microtask() || core.host().deadline() == Instant::NEVER {
            let now = core.synchronize();
            core.host().set_deadline(core.host().deadline().min(now + BUDGET));
        }
    }

    /// A task would be too late for what lasts only until the microtasks end, such as an IndexedDB
    /// transaction.
    pub fn resume_in_microtask(&self, task: WakerId) {
        self.woken.borrow_mut().push(task);
        self.visit();
    }

    pub fn is_idle(&self) -> bool {
        self.is_idle.get()
    }

    pub fn stop(&self) {
        if self.is_stopped.replace(true) {
            return;
        }
        let core = self.core();
        self.wakeups.cancel();
        core.host().set_deadline(Instant::NEVER);
        for task in self.woken.take() {
            crate::task::wake::future(core, task);
        }
        if let Some(frames) = self.frames.get() {
            frames.stop(core);
        }
    }
}

/// JavaScript's calls.
impl Page {
    fn core(&self) -> &Core {
        &self.event_loop.core
    }

    fn handle(&self, wakeup: Wakeup, argument: JsValue) {
        self.wakeups.arrived(wakeup);
        match wakeup {
            // A timeout runs no task, since a timeout that the task set would be clamped.
            Wakeup::Microtask | Wakeup::Timeout => self.take_in(),
            Wakeup::Task(Urgency::Idle) => {
                self.run(Urgency::Idle, wakeups::time_remaining(argument));
            }
            Wakeup::Task(granted) => self.run(granted, HALF_A_FRAME),
            Wakeup::Frame => self.draw(),
            Wakeup::Visibility => {
                if let Some(frames) = self.frames.get() {
                    frames.follow_visibility(&self.event_loop);
                }
            }
        }
        self.core().take_quit();
        let ended = self.has_main_ended.borrow_mut().take_if(|has_ended| has_ended());
        if ended.is_none() {
            self.plan();
        }
    }

    /// Resumes the futures that JavaScript woke, by priority, and queues whatever else has arrived.
    fn take_in(&self) {
        self.event_loop.inside("a page's microtask", |core| {
            let mut woken = self.woken.take();
            for priority in Priority::ALL {
                woken.retain(|&waker| {
                    let Some(task) = core.tasks().resolve(waker) else { return false };
                    let is_next = core.tasks().priority(task) == Some(priority);
                    if is_next && !core.errors().has_fatal() {
                        let location = core.tasks().location(task);
                        run::entry(core, location, || lifecycle::resume(core, task));
                    }
                    !is_next
                });
            }
            // An earlier future has raised the priority of these.
            for task in woken {
                crate::task::wake::future(core, task);
            }
            self.event_loop.take_in_first();
        });
    }

    /// Runs the work that a task of the `granted` kind is meant for, and any that is more urgent.
    fn run(&self, granted: Urgency, idle_period: Duration) {
        self.event_loop.inside("a page's task", |core| {
            let started = core.now();
            self.event_loop.take_in_first();
            let is_idle = self.need() == Some(Urgency::Idle);
            self.is_idle.set(is_idle);
            let is_covered =
                |need| self.wakeups.nearest(need) >= granted && is_idle == (need == Urgency::Idle);
            let end = started + if is_idle { idle_period } else { BUDGET };
            self.event_loop.run_until_needed(end, || {
                let has_work = self.need().is_some_and(is_covered);
                if has_work {
                    self.step();
                }
                has_work && !core.wants_quit()
            });
            self.is_idle.set(false);
            self.blocking_time.set(match granted {
                Urgency::UserBlocking => self.blocking_time.get() + (core.now() - started),
                _ => Duration::ZERO,
            });
        });
    }

    /// This is the loop's usual turn, except that it never sleeps, and is idle only if the page is.
    fn step(&self) {
        let (core, schedule) = (self.core(), &*self.event_loop.schedule);
        if let Some(phases) = &self.phases {
            return (phases.step)(&self.event_loop, Instant::ZERO);
        }
        if self.is_idle() {
            idle::run_one(core);
        } else {
            run::next(core, turn::mask(core, schedule));
        }
        if core.wants_quit() || core.errors().has_fatal() {
            return;
        }
        if turn::is_out_of_work(core) {
            core.tasks().table().selector.rest();
            core.synchronize();
        }
        self.event_loop.take_in_first();
        render_if_due(core, schedule);
    }

    /// Urgent tasks go first, since they may ask for this very frame.
    fn draw(&self) {
        self.blocking_time.take();
        self.event_loop.inside("a page's frame", |core| {
            self.event_loop.take_in_first();
            core.host().set_deadline(core.now() + BUDGET);
            run::backlog(core, PriorityMask::Urgent, &|| core.errors().has_fatal());
            core.host().set_deadline(Instant::NEVER);
        });
        if let Some(frames) = self.frames.get() {
            frames.draw(&self.event_loop);
        }
    }

    /// How urgent the work is that could be done now, if there is any.
    fn need(&self) -> Option<Urgency> {
        let core = self.core();
        let has_news = core.remote().has_mail()
            || core.microtasks().is_pending()
            || core.next_check().is_behind()
            || sleep::next_deadline(core) <= core.now()
            || self.phases.as_ref().is_some_and(|phases| (phases.has_work)(core));
        let of_tasks = core.tasks().top_priority().map(Urgency::of);
        let need = of_tasks.max(has_news.then_some(Urgency::Normal));
        need.or_else(|| (idle::next_chance(core) <= core.now()).then_some(Urgency::Idle))
    }

    /// Asks the page for whatever the loop needs next, and for nothing else.
    fn plan(&self) {
        let core = self.core();
        let later = |time: Instant| if time > core.now() { time } else { Instant::NEVER };
        let mut deadline = later(sleep::next_deadline(core)).min(later(idle::next_chance(core)));
        let mut need = self.need();
        if let Some(clock) = core.clock().as_virtual() {
            if need.is_none() && deadline < Instant::NEVER {
                clock.jump_to(deadline);
                need = Some(Urgency::Normal);
            }
            deadline = Instant::NEVER;
        }
        // Only a task renews the budget of `visit`.
        if core.host().deadline() < Instant::NEVER {
            need = need.max(Some(Urgency::Normal));
        }
        if need != Some(Urgency::UserBlocking) {
            self.blocking_time.take();
        }
        // After a long run of `user-blocking` tasks, the loop waits for a frame or an ordinary task.
        let must_give_way = self.blocking_time.get() >= HALF_A_FRAME;
        if let Some(need) = need {
            self.wakeups.request_task(if must_give_way { Urgency::Normal } else { need });
        }
        self.wakeups.set_timeout(deadline, core.now(), core.is_alive());
        // The browser dispatches pointer moves just before a frame, with no task in between.
        self.wakeups.set_frame_wanted(
            must_give_way
                || core.tasks().has_runnable(PriorityMask::Urgent)
                || self.frames.get().is_some_and(|frames| frames.is_wanted(core)),
        );
    }
}

/// JavaScript owns the callback, since it may be called after the loop is gone.
pub fn callback(core: &Core, wakeup: Wakeup) -> JsValue {
    let core = WeakCore::of(core);
    let callback = Closure::<dyn Fn(JsValue)>::new(move |argument: JsValue| {
        let Some(page) = core.get().and_then(|core| Page::driving(&core)) else { return };
        // A script may dispatch `visibilitychange` from a task. The rest come with an empty stack,
        // so a loop that seems current was left by an exception.
        if !matches!(wakeup, Wakeup::Visibility) {
            context::forget();
        }
        // User code is caught further in, so this is `PanicPolicy::Propagate`.
        if let Err(exception) = sys::try_call(&mut || page.handle(wakeup, argument.clone())) {
            context::forget();
            page.stop();
            page.has_main_ended.take();
            wasm_bindgen::throw_val(exception);
        }
    });
    callback.into_js_value()
}
