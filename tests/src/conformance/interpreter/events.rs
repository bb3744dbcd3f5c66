//! The ops on elements, listeners and observers.

use std::rc::Rc;

use frameloop::CallbackHandle;
use frameloop::event::{self, Bubbles, Event, EventTarget, ListenerOptions, MutationObserver};
use frameloop::frame::{
    self, IntersectionObserver, MediaChange, Node, Point, Resize, ResizeLoopError, ResizeObserver,
    Scroll, Size,
};
use frameloop::promise::{RejectionHandled, UnhandledRejection};

use super::{Call, Script};
use crate::conformance::Fault;
use crate::conformance::names::{Entry, Observer, Reason};
use crate::conformance::page::{CustomEvent, Element};
use crate::conformance::scenario::{Body, Change, EventType, Listen, ObserverKind, Text};

/// An event of any type, as the `stop` op sees it.
pub(super) trait Stoppable {
    fn stop(&self, immediate: bool);
}

impl<E> Stoppable for Event<E> {
    fn stop(&self, immediate: bool) {
        if immediate { self.stop_immediate_propagation() } else { self.stop_propagation() }
    }
}

impl Script {
    pub(super) fn listen(self: &Rc<Self>, op: &Listen) -> Result<CallbackHandle, Fault> {
        let (window, page) = (&event::global(), self.page.clone());
        if let (Ok(element), EventType::Custom(name)) = (self.names.element(&op.target), &op.r#type)
        {
            self.count_path(&element, name)?;
        }
        self.names.get(&op.target, "a target for that type of event", |target| {
            Some(match (target, &op.r#type) {
                (Entry::Element(element), EventType::Custom(name)) => {
                    self.add::<CustomEvent>(op, &element.target_for(name), |event| event.0.clone())
                }
                (Entry::Element(element), EventType::Scroll) => {
                    let target = element.node.event_target();
                    self.add::<Scroll>(op, target, move |event| page.name_of(event.target()))
                }
                (Entry::Media(query), EventType::Change) => {
                    let target = query.event_target();
                    self.add::<MediaChange>(op, target, |event| event.matches.to_string().into())
                }
                (Entry::Window, EventType::Resize) => {
                    self.add::<Resize>(op, window, |_| Text::default())
                }
                (Entry::Window, EventType::Error) => {
                    self.add::<ResizeLoopError>(op, window, |_| Text::default())
                }
                (Entry::Window, EventType::UnhandledRejection) => {
                    self.add::<UnhandledRejection>(op, window, |event| reason_of(event))
                }
                (Entry::Window, EventType::RejectionHandled) => {
                    self.add::<RejectionHandled>(op, window, |event| reason_of(event))
                }
                _ => return None,
            })
        })
    }

    /// An event of the type `name` has a target on `element` and on each of its ancestors.
    fn count_path(&self, element: &Element, name: &str) -> Result<(), Fault> {
        self.usage.add_steps(element.depth)?;
        self.usage.add_text(name.len() * (element.depth + 1))
    }

    /// `value_of` gives the listener's `v`.
    fn add<E: 'static>(
        self: &Rc<Self>,
        op: &Listen,
        target: &EventTarget,
        value_of: impl Fn(&Event<E>) -> Text + 'static,
    ) -> CallbackHandle {
        let mut options = ListenerOptions::new();
        if op.capture {
            options = options.capture();
        }
        if op.once {
            options = options.once();
        }
        let listener = self.counted(&op.body);
        target.add_listener_with(options, move |event| {
            listener(Call { event: Some(event), ..Call::with(value_of(event)) });
        })
    }

    pub(super) fn dispatch(&self, target: &str, name: &str, bubbles: bool) -> Result<(), Fault> {
        let element = self.names.element(target)?;
        self.count_path(&element, name)?;
        let bubbles = if bubbles { Bubbles::Yes } else { Bubbles::No };
        element.target_for(name).dispatch(CustomEvent(element.name.clone()), bubbles);
        Ok(())
    }

    pub(super) fn click_when_quiet(&self, target: &str) -> Result<(), Fault> {
        let element = self.names.element(target)?;
        self.count_path(&element, "click")?;
        self.when_quiet(move || {
            element.target_for("click").post(CustomEvent(element.name.clone()), Bubbles::Yes);
        });
        Ok(())
    }

    pub(super) fn observer(self: &Rc<Self>, kind: ObserverKind, body: &Body) -> Observer {
        let (callback, script) = (self.counted(body), self.clone());
        match kind {
            ObserverKind::Mutation => Observer::Mutation(MutationObserver::new(move |records| {
                callback(Call::with(script.join(records.into_iter().map(|record| [record]))));
            })),
            ObserverKind::Resize => Observer::Resize(ResizeObserver::new(move |entries| {
                let records = entries.iter().map(|e| script.record(&e.node, e.size.width));
                callback(Call::with(script.join(records)));
            })),
            ObserverKind::Intersection => {
                Observer::Intersection(IntersectionObserver::new(move |entries| {
                    let records = entries.iter().map(|e| script.record(&e.node, e.is_intersecting));
                    callback(Call::with(script.join(records)));
                }))
            }
        }
    }

    /// The pieces of an observer's record.
    fn record(&self, node: &Node, value: impl ToString) -> [Text; 2] {
        [self.page.name_of(node.event_target()), format!("={}", value.to_string()).into()]
    }

    pub(super) fn observe(&self, observer: &str, target: &str) -> Result<(), Fault> {
        let element = self.names.element(target)?;
        self.observations.update(|count| count + 1);
        match self.names.observer(observer)? {
            Observer::Mutation(observer) => observer.observe(&element.attributes),
            Observer::Resize(observer) => observer.observe(&element.node),
            Observer::Intersection(observer) => observer.observe(&element.node),
        }
        Ok(())
    }

    pub(super) fn disconnect(&self, observer: &str) -> Result<(), Fault> {
        match self.names.observer(observer)? {
            Observer::Mutation(observer) => observer.disconnect(),
            Observer::Resize(observer) => observer.disconnect(),
            Observer::Intersection(observer) => observer.disconnect(),
        }
        Ok(())
    }

    pub(super) fn change(&self, change: &Change) -> Result<(), Fault> {
        match change {
            Change::Attribute { target, to } => {
                let element = self.names.element(target)?;
                self.usage.add_steps(self.observations.get())?;
                element.attributes.report(self.join([self.record(&element.node, to)]));
            }
            Change::Width { target, to } => self.names.element(target)?.set_width(*to),
            Change::Visible { target, to } => self.names.element(target)?.set_visible(*to),
            Change::Scroll { target, to } => {
                self.names.element(target)?.node.set_scroll_offset(Point::new(0.0, *to));
            }
            Change::Viewport { target, to } => {
                self.names
                    .get(target, "the window", |e| matches!(e, Entry::Window).then_some(()))?;
                frame::set_viewport(Size { width: *to, ..frame::viewport() });
            }
        }
        Ok(())
    }
}

fn reason_of(rejection: &UnhandledRejection) -> Text {
    rejection.reason().map_or_else(|| format!("{rejection:?}").into(), |Reason(text)| text.clone())
}
