//! Promises, with JavaScript's exact microtask counts.
//!
//! ```
//! use frameloop::promise::Promise;
//!
//! let answer = frameloop::block_on(async {
//!     let (promise, resolver) = Promise::<u32, String>::pending();
//!     let doubled = promise.then(|n| Ok(n * 2));
//!     resolver.resolve(21);
//!     doubled.await
//! });
//! assert_eq!(answer, Ok(42));
//! ```
//!
//! Unlike a future, a promise is under way without being polled, can be cloned and awaited many
//! times, and resumes whoever awaits it in a microtask rather than a task.
//!
//! A rejection that nothing has handled by the end of a later task is dispatched as an
//! [`UnhandledRejection`] at [`event::global`](crate::event::global), and then goes to the loop's
//! error hook unless a listener prevents that.
//!
//! A panic is not a rejection, since it is not an `E`. It goes to the error hook, and the promise
//! that the callback would have settled stays pending.

mod async_function;
mod awaiting;
mod chaining;
mod combinators;
mod handle;
mod reaction;
pub(crate) mod rejection;
mod resolver;
mod state;

pub use handle::Promise;
pub use rejection::{RejectionHandled, UnhandledRejection};
pub use resolver::{Resolution, Resolver};
