//! What a task runs. Each body is one allocation.

use std::any::Any;
use std::pin::Pin;
use std::task::{Context, Poll, Waker, ready};

use pin_project_lite::pin_project;

use crate::core::errors::JoinError;
use crate::core::pool::Pool;

pub type Body = Pin<Box<dyn Runnable>>;

pub trait Runnable {
    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<()>;

    /// Who waits for the result, if this body has one.
    fn joiner(self: Pin<&mut Self>) -> Option<&mut Option<Waker>> {
        None
    }

    /// Moves the output of a finished body into `output`, an `Option` of its type.
    fn take_output(self: Pin<&mut Self>, _output: &mut dyn Any) -> Result<(), JoinError> {
        Ok(())
    }
}

#[inline]
pub fn future<F: Future + 'static>(pool: &Pool, future: F) -> Body {
    Box::into_pin(pool.boxed(Spawned { joiner: None, stage: Stage::Running { future } }))
}

#[inline]
pub fn closure(pool: &Pool, f: impl FnOnce() + 'static) -> Body {
    Box::into_pin(pool.boxed(Closure { f: Some(f) }))
}

/// Stands in for a future that will have no output.
pub fn failed(pool: &Pool, error: JoinError) -> Body {
    Box::into_pin(pool.boxed(Failed(error)))
}

pin_project! {
    struct Spawned<F: Future> {
        joiner: Option<Waker>,
        #[pin]
        stage: Stage<F>,
    }
}

pin_project! {
    #[project = StageProjection]
    enum Stage<F: Future> {
        Running { #[pin] future: F },
        Finished { output: Option<F::Output> },
    }
}

impl<F: Future + 'static> Runnable for Spawned<F> {
    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<()> {
        let mut stage = self.project().stage;
        if let StageProjection::Running { future } = stage.as_mut().project() {
            let output = Some(ready!(future.poll(cx)));
            stage.set(Stage::Finished { output });
        }
        Poll::Ready(())
    }

    fn joiner(self: Pin<&mut Self>) -> Option<&mut Option<Waker>> {
        Some(self.project().joiner)
    }

    fn take_output(self: Pin<&mut Self>, taken: &mut dyn Any) -> Result<(), JoinError> {
        if let StageProjection::Finished { output } = self.project().stage.project()
            && let Some(taken) = taken.downcast_mut::<Option<F::Output>>()
        {
            *taken = output.take();
        }
        Ok(())
    }
}

pin_project! {
    struct Closure<F> {
        f: Option<F>,
    }
}

impl<F: FnOnce()> Runnable for Closure<F> {
    fn poll(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<()> {
        if let Some(f) = self.project().f.take() {
            f();
        }
        Poll::Ready(())
    }
}

struct Failed(JoinError);

impl Runnable for Failed {
    fn poll(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<()> {
        Poll::Ready(())
    }

    fn take_output(self: Pin<&mut Self>, _: &mut dyn Any) -> Result<(), JoinError> {
        Err(self.0.clone())
    }
}
