//! Running a scenario: its agenda, and the bodies of its callbacks.

mod events;
mod ops;
mod promises;

use std::cell::{Cell, RefCell};
use std::collections::VecDeque;
use std::ops::Deref;
use std::rc::Rc;

use frameloop::frame::MediaQuery;
use frameloop::promise::Resolution;
use frameloop::{EventLoop, LoopError, Profile};

use super::Fault;
use super::limits::Usage;
use super::names::{Entry, Names, Reason};
use super::page::Page;
use super::scenario::{Body, Host, Op, Scenario, Text};

/// Runs `scenario` on a new loop and returns its log. Bodies may nest `levels` deep on the stack.
pub fn run(scenario: &Scenario, levels: usize) -> Result<Vec<String>, Fault> {
    let script = Rc::new(Script { levels_left: Cell::new(levels), ..Script::default() });
    let event_loop = build_loop(scenario.host, script.clone())?;
    event_loop.enter(|| script.open_page());
    script.when_quiet(script.callback(&scenario.script));
    while !script.has_failed() {
        event_loop.run();
        let Some(item) = script.agenda.borrow_mut().pop_front() else { break };
        event_loop.enter(item);
    }
    drop(event_loop);
    script.finish()
}

fn build_loop(host: Host, script: Rc<Script>) -> Result<EventLoop, Fault> {
    let profile = match host {
        Host::Browser => Profile::Browser,
        Host::Node => Profile::Node,
    };
    let on_error = move |error: &LoopError| match error {
        // A scenario hears of these through `window`, if it cares.
        LoopError::UnhandledRejection { .. } | LoopError::ResizeLoop => {}
        LoopError::Panic(panic) => script.fail(Fault::Runtime(panic.message().to_owned())),
        other => script.fail(Fault::Runtime(other.to_string())),
    };
    let builder = EventLoop::builder().virtual_time().profile(profile).starvation_limit(None);
    builder.on_error(on_error).build().map_err(Fault::Io)
}

/// What all the callbacks of one scenario share.
#[derive(Default)]
struct Script {
    names: Names,
    page: Page,
    log: RefCell<Vec<String>>,
    agenda: RefCell<VecDeque<Box<dyn FnOnce()>>>,
    /// The first fault. After it, no op runs.
    fault: RefCell<Option<Fault>>,
    usage: Usage,
    /// How many `observe` ops have run. Each adds work to later changes and frames.
    observations: Cell<usize>,
    levels_left: Cell<usize>,
}

/// One run of one body.
#[derive(Default)]
struct Call<'a> {
    /// The language's `v`.
    value: Text,
    /// Which call of its listener, observer or interval this is, from 1.
    number: u64,
    event: Option<&'a dyn events::Stoppable>,
}

impl Call<'_> {
    fn with(value: Text) -> Self {
        Call { value, ..Call::default() }
    }
}

/// What a body returns or throws.
type Completion = Resolution<Text, Reason>;

fn no_value() -> Completion {
    Resolution::Fulfill(Text::default())
}

impl Script {
    fn open_page(self: &Rc<Self>) {
        let script = self.clone();
        self.page.open(move |elements| script.count_steps(elements + script.observations.get()));
        self.names.bind(Some("window"), Entry::Window);
        self.names.bind(Some("media"), Entry::Media(MediaQuery::new(|size| size.width >= 500.0)));
    }

    fn when_quiet(&self, item: impl FnOnce() + 'static) {
        self.agenda.borrow_mut().push_back(Box::new(item));
    }

    fn run_body(self: &Rc<Self>, body: &[Op], call: &mut Call<'_>) -> Completion {
        // A call counts even if its body is empty.
        self.count_steps(1);
        body.iter().find_map(|op| self.step(op, call)).unwrap_or_else(no_value)
    }

    /// Runs one op. Returns what the body ends with, if it ends here.
    fn step(self: &Rc<Self>, op: &Op, call: &mut Call<'_>) -> Option<Completion> {
        self.count_steps(1);
        let stepped = match self.levels_left.get() {
            _ if self.has_failed() => return Some(no_value()),
            0 => Err(Fault::Bottomless),
            levels => {
                self.levels_left.set(levels - 1);
                let stepped = self.perform(op, call);
                self.levels_left.set(levels);
                stepped
            }
        };
        stepped.unwrap_or_else(|fault| Some(self.abandon(fault)))
    }

    /// `body` as a callback that takes `v` and settles a promise.
    fn function(self: &Rc<Self>, body: &Body) -> impl Fn(Text) -> Completion + use<> {
        let (script, body) = (self.clone(), body.clone());
        move |value| script.run_body(&body, &mut Call::with(value))
    }

    /// `body` as a callback that takes and returns nothing.
    fn callback(self: &Rc<Self>, body: &Body) -> impl Fn() + use<> {
        let function = self.function(body);
        move || drop(function(Text::default()))
    }

    /// `body` as a callback that numbers its calls.
    fn counted(self: &Rc<Self>, body: &Body) -> impl Fn(Call<'_>) + use<> {
        let (script, body, calls) = (self.clone(), body.clone(), Cell::new(0));
        move |call| {
            calls.set(calls.get() + 1);
            script.run_body(&body, &mut Call { number: calls.get(), ..call });
        }
    }

    fn count_steps(&self, steps: usize) {
        if let Err(fault) = self.usage.add_steps(steps) {
            self.fail(fault);
        }
    }

    /// The `items`, each made of some pieces, joined by commas. Past the text limit it fails the script.
    fn join<const N: usize, T: Deref<Target = str>>(
        &self,
        items: impl IntoIterator<Item = [T; N]>,
    ) -> Text {
        let mut joined = String::new();
        for (index, pieces) in items.into_iter().enumerate() {
            let bytes: usize = pieces.iter().map(|piece| piece.len()).sum();
            if let Err(fault) = self.usage.add_text(bytes + 1) {
                self.fail(fault);
                break;
            }
            joined.extend((index > 0).then_some(','));
            joined.extend(pieces.iter().map(|piece| &**piece));
        }
        joined.into()
    }

    fn has_failed(&self) -> bool {
        self.fault.borrow().is_some()
    }

    fn fail(&self, fault: Fault) {
        self.fault.borrow_mut().get_or_insert(fault);
        frameloop::quit();
    }

    fn abandon(&self, fault: Fault) -> Completion {
        self.fail(fault);
        no_value()
    }

    fn finish(&self) -> Result<Vec<String>, Fault> {
        // These hold callbacks, which hold the script.
        self.names.clear();
        self.page.clear();
        self.agenda.take();
        self.fault.take().map_or_else(|| Ok(self.log.take()), Err)
    }
}
