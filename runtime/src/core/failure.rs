//! What can go wrong in a loop's work, and who hears of it.

use std::any::Any;
use std::cell::{Cell, RefCell};
use std::error::Error;
use std::io::Write;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::Arc;
use std::{fmt, io};

use super::{Core, Location, context};

type Payload = Box<dyn Any + Send>;

/// A panic that the loop caught.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Panic(Arc<(String, Location)>);

impl Panic {
    pub(crate) fn new(location: Location, payload: &(dyn Any + Send)) -> Panic {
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

/// Why a task, or a thread that the loop started, has no output.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum JoinError {
    /// It was aborted or terminated, or its queue was closed, or its loop was dropped.
    Cancelled,
    /// It panicked.
    Panicked(Panic),
}

impl fmt::Display for JoinError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            JoinError::Cancelled => f.write_str("the task was cancelled"),
            JoinError::Panicked(panic) => panic.fmt(f),
        }
    }
}

impl Error for JoinError {}

/// What the loop's error hook is told. See [`Builder::on_error`](crate::Builder::on_error).
#[derive(Debug)]
#[non_exhaustive]
pub enum LoopError {
    /// A task, a callback, a destructor, a worker or a compositor panicked.
    Panic(Panic),
    /// A promise was rejected and nothing handled it.
    #[non_exhaustive]
    UnhandledRejection {
        /// The reason, as `Debug` prints it.
        reason: String,
        /// Where the promise was made.
        location: &'static std::panic::Location<'static>,
    },
    /// Resize observers kept changing sizes, so some changes wait for the next frame.
    ResizeLoop,
    /// A write failed, and nobody was waiting to hear of it.
    #[non_exhaustive]
    UnreportedIo {
        /// The failure, which names the file.
        error: io::Error,
    },
}

impl fmt::Display for LoopError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            LoopError::Panic(panic) => panic.fmt(f),
            LoopError::UnhandledRejection { reason, location } => {
                write!(f, "unhandled rejection of the promise from {location}: {reason}")
            }
            LoopError::ResizeLoop => f.write_str("the resize loop ended with changes undelivered"),
            LoopError::UnreportedIo { error } => error.fmt(f),
        }
    }
}

impl Error for LoopError {}

/// What a panic in a task or callback does, once the error hook has heard of it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum PanicPolicy {
    /// It ends that task or callback alone.
    #[default]
    Isolate,
    /// It also stops the loop: after the current task or frame, it goes on unwinding from `run`,
    /// `block_on`, `turn` or `enter`.
    Propagate,
}

pub type ErrorHook = Box<dyn Fn(&LoopError)>;

#[derive(Default)]
pub struct Failures {
    pub hook: Option<ErrorHook>,
    pub policy: PanicPolicy,
    is_fatal: Cell<bool>,
    fatal: RefCell<Option<Payload>>,
}

impl Failures {
    /// Whether a panic is waiting to stop the loop.
    #[inline]
    pub fn is_fatal(&self) -> bool {
        self.is_fatal.get()
    }

    pub fn propagate_fatal(&self) {
        self.is_fatal.set(false);
        if let Some(payload) = self.fatal.take() {
            resume_unwind(payload);
        }
    }
}

/// The error hook of last resort. A closed standard error must not become a second failure.
pub fn print(error: &dyn fmt::Display) {
    let _ = writeln!(io::stderr(), "frameloop: {error}");
}

/// Runs user code for something that also works outside a loop, where a panic has nowhere to go.
pub fn isolate_if_inside(location: Location, f: impl FnOnce()) {
    context::try_with(|core| match core {
        Some(core) => drop(core.isolate(location, f)),
        None => f(),
    });
}

impl Core {
    /// Runs user code. A panic in it is reported and goes no further.
    #[inline]
    pub fn isolate<R>(&self, location: Location, f: impl FnOnce() -> R) -> Option<R> {
        self.catch(location, f).ok()
    }

    #[inline]
    pub fn catch<R>(&self, location: Location, f: impl FnOnce() -> R) -> Result<R, Panic> {
        catch_unwind(AssertUnwindSafe(f)).map_err(|payload| self.report_panic(location, payload))
    }

    #[cold]
    pub fn report_panic(&self, location: Location, payload: Payload) -> Panic {
        let panic = Panic::new(location, &*payload);
        self.report(LoopError::Panic(panic.clone()));
        self.apply_panic_policy(payload);
        panic
    }

    pub fn report(&self, error: LoopError) {
        let Some(hook) = &self.failures.hook else { return print(&error) };
        if let Err(payload) = catch_unwind(AssertUnwindSafe(|| hook(&error))) {
            print(&format_args!("the error hook panicked on: {error}"));
            self.apply_panic_policy(payload);
        }
    }

    fn apply_panic_policy(&self, payload: Payload) {
        if self.failures.policy == PanicPolicy::Propagate && !self.failures.is_fatal.replace(true) {
            self.failures.fatal.replace(Some(payload));
        } else if let Err(second) = catch_unwind(AssertUnwindSafe(|| drop(payload)))
            && !(second.is::<&str>() || second.is::<String>())
        {
            // Unless it is a message, its destructor could go on panicking.
            std::mem::forget(second);
        }
    }
}
