//! The scenario language, as types.

use std::ops::Deref;
use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use frameloop::Priority;
use serde::Deserialize;

use super::Fault;

pub type Name = String;

/// A promise's value or reason. Its copies share their bytes, so that passing it on takes no memory.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(from = "String")]
pub struct Text(Arc<str>);

impl From<String> for Text {
    fn from(text: String) -> Text {
        Text(text.into())
    }
}

impl Deref for Text {
    type Target = str;

    fn deref(&self) -> &str {
        &self.0
    }
}

/// Other fields, such as `name` and `expected`, are ignored.
#[derive(Deserialize)]
#[serde(expecting = "a scenario: an object with `host` and `script`")]
pub struct Scenario {
    pub host: Host,
    pub script: Body,
}

impl Scenario {
    pub fn parse(json: &[u8]) -> Result<Scenario, Fault> {
        let mut parser = serde_json::Deserializer::from_slice(json);
        parser.disable_recursion_limit();
        let scenario = Scenario::deserialize(&mut parser).map_err(Fault::Syntax)?;
        parser.end().map_err(Fault::Syntax)?;
        Ok(scenario)
    }
}

#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Host {
    Browser,
    Node,
}

/// A list of ops, which callbacks share.
#[derive(Clone, Deserialize)]
#[serde(from = "Vec<Op>")]
pub struct Body(Rc<[Op]>);

impl From<Vec<Op>> for Body {
    fn from(ops: Vec<Op>) -> Body {
        Body(ops.into())
    }
}

impl Deref for Body {
    type Target = [Op];

    fn deref(&self) -> &[Op] {
        &self.0
    }
}

#[derive(Deserialize)]
#[serde(tag = "op", rename_all = "camelCase", deny_unknown_fields)]
#[serde(expecting = "an op: an object with an `op` field")]
#[rustfmt::skip] // One op a line reads as the table in the README does.
pub enum Op {
    Log { text: String, #[serde(default)] value: Flag },
    Microtask { body: Body },
    Nth { n: u64, body: Body },
    Busy { ms: Millis },
    Cancel { handle: Name },
    WhenQuiet { body: Body },

    Promise { id: Option<Name>, value: Option<Text>, reason: Option<Text> },
    Resolve { promise: Name, value: Option<Text>, with: Option<Name> },
    Reject { promise: Name, reason: Text },
    Then { id: Option<Name>, promise: Name, fulfilled: Option<Body>, rejected: Option<Body> },
    Finally { id: Option<Name>, promise: Name, body: Body },
    Combine { id: Option<Name>, kind: Combinator, promises: Vec<Name> },
    Async { id: Option<Name>, body: Body },
    Await { promise: Option<Name>, #[serde(default)] catch: bool },
    Return { value: Option<Text>, promise: Option<Name> },
    Throw { reason: Text },

    SetTimeout { id: Option<Name>, delay: Millis, body: Body },
    SetInterval { id: Option<Name>, delay: Millis, body: Body },
    Controller { id: Option<Name>, priority: TaskPriority },
    PostTask(PostTask),
    SetPriority { controller: Name, priority: TaskPriority },
    Abort { controller: Name, reason: Text },
    Yield { id: Option<Name> },
    Message { body: Body },
    Raf { id: Option<Name>, body: Body },
    Idle { id: Option<Name>, body: Body },
    NextTick { body: Body },
    SetImmediate { id: Option<Name>, body: Body },
    Io { body: Body },

    Element { id: Option<Name>, parent: Option<Name> },
    Listen(Listen),
    Dispatch { target: Name, r#type: EventType, #[serde(default)] bubbles: bool },
    UserClick { target: Name },
    Stop { #[serde(default)] immediate: bool },
    Observer { id: Option<Name>, kind: ObserverKind, body: Body },
    Observe { observer: Name, target: Name },
    Disconnect { observer: Name },
    TakeRecords { observer: Name },
    Change(Change),
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct PostTask {
    pub id: Option<Name>,
    pub body: Body,
    pub priority: Option<TaskPriority>,
    pub controller: Option<Name>,
    #[serde(default)]
    pub delay: Millis,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Listen {
    pub id: Option<Name>,
    pub target: Name,
    pub r#type: EventType,
    pub body: Body,
    #[serde(default)]
    pub capture: bool,
    #[serde(default)]
    pub once: bool,
}

#[derive(Deserialize)]
#[serde(tag = "what", rename_all = "camelCase", deny_unknown_fields)]
pub enum Change {
    Attribute { target: Name, to: String },
    Width { target: Name, to: f64 },
    Visible { target: Name, to: bool },
    Scroll { target: Name, to: f64 },
    Viewport { target: Name, to: f64 },
}

/// After an `await`, the generator sets `log`'s flag to the promise's name, which JavaScript reads
/// as true.
#[derive(Default, Deserialize)]
#[serde(untagged, expecting = "expected a boolean or a string for `value`")]
pub enum Flag {
    #[default]
    Absent,
    Boolean(bool),
    Text(String),
}

impl Flag {
    pub fn is_set(&self) -> bool {
        match self {
            Flag::Absent => false,
            Flag::Boolean(is_set) => *is_set,
            Flag::Text(text) => !text.is_empty(),
        }
    }
}

#[derive(Clone, Copy, Default, Deserialize)]
pub struct Millis(u64);

impl Millis {
    pub fn duration(self) -> Duration {
        Duration::from_millis(self.0)
    }
}

#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Combinator {
    All,
    AllSettled,
    Any,
    Race,
}

#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum TaskPriority {
    UserBlocking,
    UserVisible,
    Background,
}

impl From<TaskPriority> for Priority {
    fn from(priority: TaskPriority) -> Priority {
        match priority {
            TaskPriority::UserBlocking => Priority::UserBlocking,
            TaskPriority::UserVisible => Priority::UserVisible,
            TaskPriority::Background => Priority::Background,
        }
    }
}

#[derive(Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum EventType {
    Scroll,
    Change,
    Resize,
    Error,
    UnhandledRejection,
    RejectionHandled,
    /// Any type that a script can dispatch at an element, `click` among them.
    #[serde(untagged)]
    Custom(String),
}

#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum ObserverKind {
    Mutation,
    Resize,
    Intersection,
}
