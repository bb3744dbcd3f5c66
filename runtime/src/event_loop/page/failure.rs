//! Surviving panics and JavaScript's exceptions.
//!
//! Neither unwinds in wasm. Each cuts the stack short as far as JavaScript's nearest `catch`, and
//! runs no destructor on the way.
#![allow(unsafe_code)]

use std::any::Any;
use std::cell::Cell;
use std::mem::ManuallyDrop;
use std::panic::{self, AssertUnwindSafe};
use std::pin::Pin;
use std::task::{Context, Poll};
use std::thread;

use crate::core::{context, errors};
use crate::sched::slice_page;
use crate::sys;

thread_local! {
    static HAS_HOOK: Cell<bool> = const { Cell::new(false) };
    static LAST_MESSAGE: Cell<Option<String>> = const { Cell::new(None) };
}

/// Sets a panic hook, since without one a panic's message is lost.
pub fn record_panics() {
    // After any panic the thread counts as panicking for good, and std refuses a new hook.
    if HAS_HOOK.replace(true) || thread::panicking() {
        return;
    }
    let earlier = panic::take_hook();
    panic::set_hook(Box::new(move |panic| {
        let text = panic.payload().downcast_ref::<&str>().copied();
        let text = text.or_else(|| panic.payload().downcast_ref::<String>().map(String::as_str));
        LAST_MESSAGE.set(text.map(str::to_owned));
        errors::print(panic);
        earlier(panic);
    }));
}

/// Stands in for std's function, and catches JavaScript's exceptions too. The payload is a message.
pub fn catch_unwind<R>(f: AssertUnwindSafe<impl FnOnce() -> R>) -> Result<R, Box<dyn Any + Send>> {
    let (mut f, mut result) = (ManuallyDrop::new(Some(f)), ManuallyDrop::new(None));
    call(&mut || *result = f.take().map(|f| f()))?;
    Ok(result.take().expect("a call that did not throw has returned"))
}

/// Puts back what the destructors that were skipped would have.
fn call(f: &mut dyn FnMut()) -> Result<(), Box<dyn Any + Send>> {
    LAST_MESSAGE.take();
    slice_page::stop_skipping();
    context::try_with(|core| {
        let running = core.map(|core| (core, core.running().save()));
        let Err(exception) = context::restoring(|| sys::try_call(f)) else { return Ok(()) };
        if let Some((core, saved)) = running {
            core.running().restore(saved);
        }
        let text = sys::describe(&exception);
        // A panic ends in a trap, which JavaScript sees as a `RuntimeError`.
        let message = LAST_MESSAGE.take().filter(|_| text.starts_with("RuntimeError"));
        Err(Box::new(message.unwrap_or(text)) as Box<_>)
    })
}

/// A future that is leaked if a poll of it is cut short.
///
/// Its state is then that of its last `await`, though it may since have moved or dropped its
/// variables, so it must never be dropped. Pinning also forbids reusing its memory.
pub struct LeakOnFailure<F>(Option<Pin<Box<F>>>);

impl<F> LeakOnFailure<F> {
    pub fn new(future: F) -> Self {
        LeakOnFailure(Some(Box::pin(future)))
    }

    pub fn into_inner(self) -> Pin<Box<F>> {
        self.0.expect("a future that failed is not used again")
    }
}

impl<F: Future> Future for LeakOnFailure<F> {
    type Output = F::Output;

    fn poll(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<F::Output> {
        let mut future = self.0.take().expect("a future that failed is not used again");
        // The compiler would drop the store in `take`, since it assumes that a panic ends the program.
        // SAFETY: the pointer comes from a reference, and what it overwrites is `None` already.
        unsafe { std::ptr::write_volatile(&raw mut self.0, None) };
        let polled = future.as_mut().poll(cx);
        self.0 = Some(future);
        polled
    }
}
