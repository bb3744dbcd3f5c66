//! The names and fields that a `tracing` subscriber sees.
//!
//! Each test has its own process, since `tracing` caches what is enabled across threads.

use std::fmt::{Debug, Write};
use std::sync::mpsc::{self, Sender};

use frameloop::scheduler::{TaskBuilder, TaskQueue};
use frameloop::{Priority, frame, idle, queue_microtask};
use frameloop_tests::support::{ms, strict_builder};
use tracing::field::Field;
use tracing::span::{Attributes, Id};
use tracing::{Event, Level, Metadata, Subscriber};
use tracing_subscriber::field::RecordFields;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::layer::{Context, Layer, SubscriberExt};
use tracing_subscriber::registry::LookupSpan;

use crate::common::{SlowRenderer, assert_succeeded, in_child_process, post, run, work};

/// Sends a line for each span and event, indented by how many spans it is in.
struct Outline(Sender<String>);

impl Outline {
    fn send(&self, depth: usize, metadata: &Metadata<'_>, fields: impl RecordFields) {
        let mut line = "  ".repeat(depth) + metadata.name();
        fields.record(&mut |field: &Field, value: &dyn Debug| {
            let value = format!("{value:?}");
            let value = if value.contains("diagnostics") { "HERE" } else { &value };
            write!(line, " {field}={value}").unwrap();
        });
        self.0.send(line).unwrap();
    }
}

impl<S: Subscriber + for<'a> LookupSpan<'a>> Layer<S> for Outline {
    fn on_new_span(&self, span: &Attributes<'_>, id: &Id, context: Context<'_, S>) {
        self.send(context.span_scope(id).unwrap().count() - 1, span.metadata(), span);
    }

    fn on_event(&self, event: &Event<'_>, context: Context<'_, S>) {
        self.send(context.event_scope(event).map_or(0, Iterator::count), event.metadata(), event);
    }
}

/// `expected` starts with the span and the end of the `enter` that calls `script`, if spans are on.
#[track_caller]
fn assert_outline(level: Level, script: fn(), expected: &[&str]) {
    let child = || {
        let (sender, lines) = mpsc::channel();
        let filter = Targets::new().with_target("frameloop", level).with_target("app", level);
        let subscriber = tracing_subscriber::registry().with(Outline(sender)).with(filter);
        tracing::subscriber::set_global_default(subscriber).unwrap();
        run(strict_builder().frame_rate(100.0), script);
        assert_eq!(lines.try_iter().collect::<Vec<_>>(), expected);
    };
    assert_succeeded(&in_child_process(|_| {}, child));
}

#[test]
fn a_task_holds_its_checkpoint_and_the_apps_events() {
    let script = || {
        let queue = TaskQueue::new("indexing", Priority::Background);
        TaskBuilder::new().name("scan").queue(&queue).spawn(async {
            tracing::info!(name: "in_task", target: "app", n = 1);
            queue_microtask(|| tracing::info!(name: "in_microtask", target: "app", n = 2));
            work(2);
        });
        post(|| work(3));
    };
    let expected = [
        "callback location=HERE",
        "task_ran location=HERE ran_us=0",
        r#"task location=HERE queue="default" priority=UserVisible waited_us=0"#,
        "task_ran location=HERE ran_us=3000",
        r#"task location=HERE name="scan" queue="indexing" priority=Background waited_us=3000"#,
        "  in_task n=1",
        "  checkpoint",
        "    in_microtask n=2",
        "task_ran location=HERE ran_us=2000",
    ];
    assert_outline(Level::TRACE, script, &expected);
}

#[test]
fn a_frame_holds_its_phases_and_they_their_callbacks() {
    let script = || {
        frame::request_animation_frame(|_| queue_microtask(|| {}));
        work(25);
    };
    let expected = [
        "callback location=HERE",
        "task_ran location=HERE ran_us=25000",
        "vsync missed=1",
        "frame",
        "  frame_phase phase=Input",
        "  frame_phase phase=Events",
        "  frame_phase phase=AnimationFrames",
        "    callback location=HERE",
        "      checkpoint",
        "  frame_phase phase=ResizeObservers",
        "  frame_phase phase=Intersections",
    ];
    assert_outline(Level::TRACE, script, &expected);
}

#[test]
fn an_idle_period_is_told_of_when_it_has_ended() {
    let script = || {
        idle::request_idle_callback(|_| work(1));
        frameloop::time::set_timeout(ms(20), || {});
        frameloop::time::set_timeout(ms(90), || {});
    };
    let timer = r#"task location=HERE queue="default" priority=UserVisible waited_us=0"#;
    let expected = [
        "callback location=HERE",
        "task_ran location=HERE ran_us=0",
        r#"task location=HERE queue="default" priority=Idle waited_us=0"#,
        "task_ran location=HERE ran_us=1000",
        timer,
        "task_ran location=HERE ran_us=0",
        "idle_period length_us=20000",
        timer,
        "task_ran location=HERE ran_us=0",
    ];
    assert_outline(Level::TRACE, script, &expected);
}

#[test]
fn an_ordinary_log_gets_only_the_warnings() {
    let script = || {
        post(|| work(49));
        post(|| work(60));
        post(|| frame::set_renderer(SlowRenderer));
    };
    assert_outline(Level::INFO, script, &["long_task message=HERE", "long_frame message=HERE"]);
}
