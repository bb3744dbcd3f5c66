//! The call that each op stands for.

use std::rc::Rc;

use frameloop::promise::Resolution;
use frameloop::scheduler::{AbortReason, TaskController};
use frameloop::{frame, idle, message, node, time};

use super::{Call, Completion, Script, promises};
use crate::conformance::Fault;
use crate::conformance::limits::Limit;
use crate::conformance::names::{Entry, Reason};
use crate::conformance::scenario::{Body, EventType, Listen, Name, Op, PostTask, Text};

impl Script {
    /// Returns what the body ends with, if `op` ends it.
    pub(super) fn perform(
        self: &Rc<Self>,
        op: &Op,
        call: &mut Call<'_>,
    ) -> Result<Option<Completion>, Fault> {
        let names = &self.names;
        let bind = |id: &Option<Name>, entry| names.bind(id.as_deref(), entry);
        match op {
            Op::Log { text, value } if value.is_set() => {
                self.log(format!("{text}:{}", &*call.value))?
            }
            Op::Log { text, .. } => self.log(text.clone())?,
            Op::Microtask { body } => frameloop::queue_microtask(self.callback(body)),
            Op::Nth { n, body } if *n == call.number => drop(self.run_body(body, call)),
            Op::Nth { .. } => {}
            Op::Busy { ms } => time::advance(ms.duration()),
            Op::Cancel { handle } => names.handle(handle)?(),
            Op::WhenQuiet { body } => self.when_quiet(self.callback(body)),

            Op::Promise { id, value, reason } => bind(id, promises::new(value, reason)),
            Op::Resolve { promise, value, with } => {
                names.resolver(promise)?.settle(self.value_or_promise(value, with)?);
            }
            Op::Reject { promise, reason } => {
                names.resolver(promise)?.reject(Reason(reason.clone()));
            }
            Op::Then { id, promise, fulfilled, rejected } => {
                bind(id, Entry::Promise(self.then(promise, fulfilled, rejected)?));
            }
            Op::Finally { id, promise, body } => {
                let function = self.function(body);
                let promise = names.promise(promise)?.finally(move || function(Text::default()));
                bind(id, Entry::Promise(promise));
            }
            Op::Combine { id, kind, promises } => {
                bind(id, Entry::Promise(self.combine(*kind, promises)?));
            }
            Op::Async { id, body } => bind(id, Entry::Promise(self.call_async(body))),
            Op::Await { .. } => unreachable!("an async body performs its own awaits"),
            Op::Return { value, promise } => {
                return self.value_or_promise(value, promise).map(Some);
            }
            Op::Throw { reason } => return Ok(Some(Resolution::Reject(Reason(reason.clone())))),

            Op::SetTimeout { id, delay, body } => {
                let timer = time::set_timeout(delay.duration(), self.callback(body));
                bind(id, handle(move || timer.cancel()));
            }
            Op::SetInterval { id, delay, body } => {
                let callback = self.counted(body);
                let timer = time::set_interval(delay.duration(), move || callback(Call::default()));
                bind(id, handle(move || timer.cancel()));
            }
            Op::Controller { id, priority } => {
                bind(id, Entry::Controller(TaskController::new((*priority).into())));
            }
            Op::PostTask(task @ PostTask { id, .. }) => bind(id, Entry::Promise(self.post(task)?)),
            Op::SetPriority { controller, priority } => {
                let changed = names.controller(controller)?.set_priority((*priority).into());
                changed.map_err(|error| Fault::Runtime(error.to_string()))?;
            }
            Op::Abort { controller, reason } => {
                let reason = AbortReason::other(Reason(reason.clone()));
                names.controller(controller)?.abort_with(reason);
            }
            Op::Yield { id } => bind(id, Entry::Promise(promises::yield_to_higher())),
            Op::Message { body } => self.send_message(body)?,
            Op::Raf { id, body } => {
                let callback = self.callback(body);
                let request = frame::request_animation_frame(move |_| callback());
                bind(id, handle(move || request.cancel()));
            }
            Op::Idle { id, body } => {
                let callback = self.callback(body);
                let request = idle::request_idle_callback(move |_| callback());
                bind(id, handle(move || request.cancel()));
            }
            Op::NextTick { body } => node::next_tick(self.callback(body)),
            Op::SetImmediate { id, body } => {
                let immediate = node::set_immediate(self.callback(body));
                bind(id, handle(move || immediate.cancel()));
            }
            Op::Io { body } => self.stat(body),

            Op::Element { id, parent } => {
                let parent = parent.as_deref().map(|name| names.element(name)).transpose()?;
                let name = id.as_deref().unwrap_or_default();
                self.usage.add_text(name.len())?;
                Limit::Nesting.check(parent.as_ref().map_or(1, |parent| parent.depth + 2))?;
                bind(id, Entry::Element(self.page.add_element(name, parent)));
            }
            Op::Listen(listen @ Listen { id, .. }) => {
                let listener = self.listen(listen)?;
                bind(id, handle(move || listener.cancel()));
            }
            Op::Dispatch { target, r#type: EventType::Custom(name), bubbles } => {
                self.dispatch(target, name, *bubbles)?;
            }
            Op::Dispatch { .. } => {
                return Err(Fault::Invalid("`dispatch` cannot send an event that the host fires"));
            }
            Op::UserClick { target } => self.click_when_quiet(target)?,
            Op::Stop { immediate } => {
                if let Some(event) = call.event {
                    event.stop(*immediate);
                }
            }
            Op::Observer { id, kind, body } => {
                bind(id, Entry::Observer(self.observer(*kind, body)))
            }
            Op::Observe { observer, target } => self.observe(observer, target)?,
            Op::Disconnect { observer } => self.disconnect(observer)?,
            Op::TakeRecords { observer } => {
                let records = names.mutation_observer(observer)?.take_records();
                call.value = self.join(records.into_iter().map(|record| [record]));
            }
            Op::Change(change) => self.change(change)?,
        }
        Ok(None)
    }

    fn log(&self, line: String) -> Result<(), Fault> {
        self.usage.add_output(line.len())?;
        self.log.borrow_mut().push(line);
        Ok(())
    }

    fn send_message(self: &Rc<Self>, body: &Body) -> Result<(), Fault> {
        let ((receiver, sender), callback) = (message::channel(), self.callback(body));
        receiver.on_message(move |()| callback());
        sender.post_message(()).map_err(|error| Fault::Runtime(error.to_string()))
    }

    fn stat(self: &Rc<Self>, body: &Body) {
        let callback = self.callback(body);
        frameloop::spawn(async move {
            // As in Node, the callback runs whether or not the call succeeds.
            #[cfg(not(target_family = "wasm"))]
            let _ = frameloop::fs::metadata(".").await;
            // A page has no files. A wake also comes back in a later poll phase.
            #[cfg(target_family = "wasm")]
            frameloop::yield_now().await;
            callback();
        });
    }
}

fn handle(cancel: impl Fn() + 'static) -> Entry {
    Entry::Handle(Rc::new(cancel))
}
