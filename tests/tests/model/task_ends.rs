//! When each task of a real run ended. Under a seed, that is all that the model is told.

use std::sync::{Arc, LazyLock, Mutex};

use frameloop::time::Instant;
use tracing::span::Id;
use tracing::{Dispatch, Subscriber, subscriber};
use tracing_subscriber::layer::{Context, SubscriberExt};
use tracing_subscriber::registry::LookupSpan;
use tracing_subscriber::{Layer, Registry};

#[derive(Clone, Default)]
struct TaskEnds(Arc<Mutex<(Option<Instant>, Vec<u64>)>>);

impl<S: Subscriber + for<'a> LookupSpan<'a>> Layer<S> for TaskEnds {
    fn on_exit(&self, id: &Id, context: Context<'_, S>) {
        let (start, ends) = &mut *self.0.lock().unwrap();
        // The first span is the run's set-up, which takes no time.
        let start = *start.get_or_insert_with(Instant::now);
        if context.span(id).is_some_and(|span| span.name() == "task") {
            ends.push(start.elapsed().as_nanos() as u64);
        }
    }
}

pub fn record<R>(run: impl FnOnce() -> R) -> (R, Vec<u64>) {
    // While only one subscriber exists, `tracing` asks whichever thread first reaches a callsite
    // whether that is wanted. Another test's thread would then turn the spans off for this one.
    static SECOND: LazyLock<Dispatch> =
        LazyLock::new(|| Dispatch::new(subscriber::NoSubscriber::new()));
    LazyLock::force(&SECOND);
    let ends = TaskEnds::default();
    let result = subscriber::with_default(Registry::default().with(ends.clone()), run);
    (result, ends.0.lock().unwrap().1.clone())
}
