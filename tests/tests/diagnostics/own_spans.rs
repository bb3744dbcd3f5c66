//! The app's own spans, and how entries put repeats into words.

use frameloop::performance::{self, Entry};
use frameloop::{EventLoop, frame, queue_microtask};
use frameloop_tests::support::{ms, panic_quietly, strict_builder};

use crate::common::{SlowRenderer, observed, post, work};
use crate::trace::Trace;

fn parse_rows(rows: usize) {
    (0..rows).for_each(|_| performance::span("parse", || work(1)));
}

#[test]
fn a_long_task_names_the_span_whose_runs_add_up_even_with_no_observer() {
    let event_loop = strict_builder().build().unwrap();
    event_loop.enter(|| post(|| (performance::span("quick", || work(1)), parse_rows(60)).1));
    event_loop.run();
    let [Entry::LongTask(task)] = &event_loop.enter(performance::entries)[..] else { panic!() };
    let spans: Vec<_> =
        task.callbacks.iter().map(|slow| (slow.span.as_deref(), slow.ran)).collect();
    assert_eq!(spans, [(Some("parse"), ms(60))]);
    assert!(task.to_string().contains("60.0ms in the span \"parse\" at tests"), "{task}");
}

#[test]
fn one_tasks_spans_are_not_charged_to_the_next() {
    let entries = observed(|| {
        post(|| parse_rows(30));
        post(|| work(60));
    });
    let [Entry::LongTask(task)] = &entries[..] else { panic!("{entries:?}") };
    assert_eq!(task.callbacks, []);
}

#[test]
fn a_location_is_printed_once_however_often_it_ran() {
    let entries = observed(|| post(|| (0..30).for_each(|_| queue_microtask(|| work(6)))));
    let text = entries[0].to_string();
    assert_eq!(text.matches("in the callback from").count(), 1, "{text}");
    assert!(text.contains("of which 180.0ms") && text.ends_with("(30 runs)"), "{text}");
}

#[test]
fn a_long_frame_names_its_slowest_phase() {
    let entries = observed(|| {
        frame::set_renderer(SlowRenderer);
        frame::invalidate(frame::Damage::Layout);
    });
    assert!(entries[0].to_string().ends_with("45.0ms in the phase Paint"), "{entries:?}");
}

#[test]
fn a_span_is_a_slice_within_its_task_even_if_it_panics() {
    let trace = Trace::of(EventLoop::builder().virtual_time().on_error(|_| {}), || {
        let doomed = || {
            work(2);
            panic_quietly("a bug")
        };
        post(move || performance::span("doomed", doomed));
        post(|| parse_rows(1));
    });
    let spans = trace.nested().into_iter().filter(|(_, slice)| slice.cat == "span");
    let spans: Vec<_> =
        spans.map(|(depth, slice)| (depth, &*slice.name, slice.milliseconds())).collect();
    assert_eq!(spans, [(1, "doomed", 2), (1, "parse", 1)]);
}

#[test]
fn outside_a_loop_a_span_only_calls() {
    assert_eq!(performance::span("anywhere", || 7), 7);
}
