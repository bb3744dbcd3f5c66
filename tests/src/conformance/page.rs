//! What stands in for the DOM: named elements, and a layout that gives each its box.

use std::cell::{Cell, RefCell};
use std::collections::HashMap;
use std::rc::Rc;

use frameloop::event::{EventTarget, Observable};
use frameloop::frame::{self, Anchor, Damage, Frame, Node, Rect, Renderer, Size};

use super::scenario::Text;

const FIRST_VIEWPORT: Size = Size::new(400.0, 400.0);
const FIRST_WIDTH: f64 = 100.0;
const HEIGHT: f64 = 20.0;
const LEFT_IN_VIEW: f64 = 10.0;
const LEFT_OUT_OF_VIEW: f64 = -1e9;

/// An event of one of a scenario's own types. It holds the name of its target.
pub struct CustomEvent(pub Text);

pub struct Element {
    pub name: Text,
    pub node: Node,
    pub attributes: Observable<Text>,
    /// How many ancestors it has.
    pub depth: usize,
    parent: Option<Rc<Element>>,
    /// frameloop tells events apart by their Rust type and a scenario by a string, so each string
    /// gets a tree of targets of its own.
    targets: RefCell<HashMap<String, EventTarget>>,
    width: Cell<f64>,
    left: Cell<f64>,
}

impl Element {
    /// Where this element's [`CustomEvent`]s of `event_type` go.
    pub fn target_for(&self, event_type: &str) -> EventTarget {
        let own_target = |element: &Element| {
            element.targets.borrow_mut().entry(event_type.to_owned()).or_default().clone()
        };
        let mut child = self;
        while let Some(parent) = &child.parent
            && own_target(child).parent().is_none()
        {
            own_target(child).set_parent(Some(&own_target(parent)));
            child = parent;
        }
        own_target(self)
    }

    pub fn set_width(&self, width: f64) {
        self.width.set(width);
        frame::invalidate(Damage::Layout);
    }

    pub fn set_visible(&self, is_visible: bool) {
        self.left.set(if is_visible { LEFT_IN_VIEW } else { LEFT_OUT_OF_VIEW });
        frame::invalidate(Damage::Layout);
    }
}

/// Every element, by its node's event target. Clones are the same page.
#[derive(Clone, Default)]
pub struct Page(Rc<RefCell<HashMap<EventTarget, Rc<Element>>>>);

impl Page {
    /// Makes this the current loop's page. `on_layout` is told how many elements each layout has.
    pub fn open(&self, on_layout: impl Fn(usize) + 'static) {
        frame::set_viewport(FIRST_VIEWPORT);
        frame::set_renderer(Layout(self.clone(), on_layout));
    }

    pub fn add_element(&self, name: &str, parent: Option<Rc<Element>>) -> Rc<Element> {
        let node = Node::new(parent.as_ref().map(|parent| &parent.node));
        node.set_anchor(Anchor::Viewport);
        let element = Rc::new(Element {
            name: name.to_owned().into(),
            node,
            attributes: Observable::new(),
            depth: parent.as_ref().map_or(0, |parent| parent.depth + 1),
            parent,
            targets: RefCell::default(),
            width: Cell::new(FIRST_WIDTH),
            left: Cell::new(LEFT_IN_VIEW),
        });
        self.0.borrow_mut().insert(element.node.event_target().clone(), element.clone());
        frame::invalidate(Damage::Layout);
        element
    }

    /// The name of the element whose node has this target.
    pub fn name_of(&self, target: &EventTarget) -> Text {
        self.0.borrow()[target].name.clone()
    }

    pub fn clear(&self) {
        self.0.take();
    }
}

struct Layout<F>(Page, F);

impl<F: Fn(usize) + 'static> Renderer for Layout<F> {
    fn layout(&mut self) {
        let Layout(Page(elements), on_layout) = self;
        on_layout(elements.borrow().len());
        for element in elements.borrow().values() {
            element.node.set_rect(Rect::new(element.left.get(), 0.0, element.width.get(), HEIGHT));
        }
    }

    fn paint(&mut self, _: Frame) {}
}
