//! The web platform's primitives, on frameloop and on Node. web.js holds the same work.

use std::convert::Infallible;
use std::io::ErrorKind;
use std::process::Command;
use std::rc::Rc;

use frameloop::message;
use frameloop::promise::{Promise, Resolver};
use serde::{Deserialize, Serialize};

use super::time_batches;
use crate::failure::Failure;
use crate::runtimes::{Frameloop, Runtime};

/// Operations in a batch. Each depends on the one before.
const LENGTH: u64 = 1_000;

/// Resolves to how many operations were done.
type Done = Promise<u64, Infallible>;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Web {
    /// Each microtask queues the next.
    Microtasks,
    /// A chain of `then` callbacks is built and settles.
    PromiseChain,
    /// An async function awaits promises that are resolved already.
    Awaits,
    /// Two ports of a channel answer each other.
    Messages,
}

impl Web {
    /// Nanoseconds an operation.
    pub fn on_frameloop(self, runtime: &Frameloop, batches: u64) -> f64 {
        let start = match self {
            Self::Microtasks => microtasks,
            Self::PromiseChain => promise_chain,
            Self::Awaits => awaits,
            Self::Messages => messages,
        };
        let batch = async || assert_eq!(start().await, Ok(LENGTH));
        runtime.block_on(time_batches(batches, LENGTH, batch))
    }

    /// Nanoseconds an operation, by Node's own clock, so that its start is not counted.
    pub fn on_node(self, batches: u64) -> Result<f64, Failure> {
        let output = Command::new("node")
            .args(["--eval", include_str!("web.js")])
            .args([format!("{self:?}"), LENGTH.to_string(), batches.to_string()])
            .output()
            .map_err(|error| match error.kind() {
                ErrorKind::NotFound => Failure::Skipped("there is no `node` on the PATH".into()),
                _ => error.into(),
            })?;
        String::from_utf8_lossy(&output.stdout).parse().map_err(|_| Failure::of_process(&output))
    }
}

fn microtasks() -> Done {
    fn link(done: u64, resolver: Resolver<u64, Infallible>) {
        if done == LENGTH {
            resolver.resolve(done);
        } else {
            frameloop::queue_microtask(move || link(done + 1, resolver));
        }
    }
    let (promise, resolver) = Promise::pending();
    link(0, resolver);
    promise
}

fn promise_chain() -> Done {
    (0..LENGTH).fold(Promise::resolved(0), |promise, _| promise.then(|done| Ok(done + 1)))
}

fn awaits() -> Done {
    Promise::from_async(async {
        let mut done = 0;
        while done < LENGTH {
            done = Done::resolved(done + 1).await?;
        }
        Ok(done)
    })
}

fn messages() -> Done {
    let (promise, resolver) = Promise::pending();
    let (first, second) = message::channel();
    first.post_message(1).expect("the channel is open");
    for port in [first, second].map(Rc::new) {
        let (own_port, resolver) = (Rc::clone(&port), resolver.clone());
        port.on_message(move |done| {
            if done < LENGTH {
                own_port.post_message(done + 1).expect("the channel is open");
            } else {
                own_port.close();
                resolver.resolve(done);
            }
        });
    }
    promise
}
