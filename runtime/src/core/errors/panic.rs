//! The one place where a panic is caught and becomes a value.

use std::any::Any;
use std::error::Error;
use std::fmt;
#[cfg(not(target_family = "wasm"))]
use std::panic::catch_unwind;
use std::panic::{AssertUnwindSafe, resume_unwind};
use std::sync::Arc;

#[cfg(target_family = "wasm")]
use crate::event_loop::page::failure::catch_unwind;
use crate::util::Location;

type Payload = Box<dyn Any + Send>;

/// A panic that the loop caught.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Panic(Arc<(String, Location)>);

impl Panic {
    fn new(location: Location, payload: &(dyn Any + Send)) -> Panic {
        let text = payload.downcast_ref::<&str>().copied();
        let text = text.or_else(|| payload.downcast_ref::<String>().map(String::as_str));
        Panic(Arc::new((text.unwrap_or("(not a string)").to_owned(), location)))
    }

    /// The panic's message.
    pub fn message(&self) -> &str {
        &self.0.0
    }

    /// Where the work that panicked was spawned, posted or registered.
    pub fn location(&self) -> &'static std::panic::Location<'static> {
        self.0.1
    }
}

impl fmt::Display for Panic {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "work from {} panicked: {}", self.location(), self.message())
    }
}

impl Error for Panic {}

/// Runs user code that came from `location`, on any thread.
#[inline(always)]
pub fn catch<R>(location: Location, f: impl FnOnce() -> R) -> Result<R, Caught> {
    catch_unwind(AssertUnwindSafe(f)).map_err(|payload| Caught::new(location, payload))
}

/// A panic that can still be resumed. Dropping it never panics, whatever its payload does.
pub struct Caught {
    panic: Panic,
    /// This is `None` only after the panic has been resumed.
    payload: Option<Payload>,
}

impl Caught {
    #[cold]
    fn new(location: Location, payload: Payload) -> Caught {
        Caught { panic: Panic::new(location, &*payload), payload: Some(payload) }
    }

    pub fn panic(&self) -> &Panic {
        &self.panic
    }

    pub fn resume(mut self) -> ! {
        resume_unwind(self.payload.take().expect("a panic is resumed only once"))
    }
}

impl Drop for Caught {
    fn drop(&mut self) {
        let payload = self.payload.take();
        if let Err(second) = catch_unwind(AssertUnwindSafe(|| drop(payload)))
            && !(second.is::<&str>() || second.is::<String>())
        {
            // Any other payload is leaked, since its destructor could panic again.
            std::mem::forget(second);
        }
    }
}
