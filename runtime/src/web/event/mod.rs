//! Typed events, with the DOM's capture and bubble, and batched change records.
//!
//! ```
//! use frameloop::event::{Bubbles, Event, EventTarget};
//!
//! struct Click {
//!     x: u16,
//! }
//!
//! frameloop::block_on(async {
//!     let (panel, button) = (EventTarget::new(), EventTarget::new());
//!     button.set_parent(Some(&panel));
//!     panel.add_listener(|click: &Event<Click>| println!("a click at {} bubbled up", click.x));
//!     button.post(Click { x: 3 }, Bubbles::Yes).await.unwrap();
//! });
//! ```
//!
//! An event's Rust type is what the web calls its type. When the loop dispatches one
//! ([`EventTarget::post`]), microtasks run between its listeners, as for a real click. When your
//! code does ([`EventTarget::dispatch`]), they wait until your code returns.

mod dispatch;
pub(crate) mod global;
pub(crate) mod input;
mod listener;
pub(crate) mod mutation;
mod sender;
mod subscribe;
mod target;

pub use dispatch::{Bubbles, DispatchResult, Event, EventPhase};
pub use global::global;
pub use mutation::{MutationObserver, Observable};
pub use sender::EventSender;
pub use subscribe::ListenerOptions;
pub use target::EventTarget;
