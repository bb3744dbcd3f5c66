//! Deadlines, resetting and stopping intervals, and guards.

use std::future::pending;

use frameloop::event::{Bubbles, Event, EventTarget};
use frameloop::frame::{self, IntersectionObserver, Node, ResizeObserver};
use frameloop::scheduler::AbortController;
use frameloop::time::{self, Instant};
use frameloop::{idle, performance};
use frameloop_tests::support::{ms, trace};

#[frameloop::test(virtual_time)]
async fn one_deadline_serves_several_waits() {
    let start = Instant::now();
    assert!(time::timeout_at(start + ms(50), time::sleep(ms(30))).await.is_ok());
    assert!(time::timeout_at(start + ms(50), time::sleep(ms(30))).await.is_err());
    assert!(time::timeout_at(start, pending::<()>()).await.is_err());
    assert_eq!(start.elapsed(), ms(50));
}

#[frameloop::test(virtual_time)]
async fn a_reset_moves_an_intervals_grid_and_forgets_a_tick_that_is_due() {
    let (start, mut ticks) = (Instant::now(), time::interval(ms(100)));
    assert!(time::timeout(ms(30), ticks.tick()).await.is_err());
    time::sleep(ms(100)).await;
    ticks.reset();
    assert_eq!([ticks.tick().await - start, ticks.tick().await - start], [ms(230), ms(330)]);
}

#[test]
fn an_interval_stops_itself_even_with_its_handle_dropped() {
    let lines = trace(|log| {
        let (log, mut runs) = (log.clone(), 0);
        time::set_interval_with(ms(10), move |timer| {
            runs += 1;
            log.push(runs.to_string());
            if runs == 3 {
                timer.cancel();
            }
        });
    });
    assert_eq!(lines, ["1", "2", "3"]);
}

#[test]
fn a_guard_cancels_when_it_is_dropped_and_not_before() {
    for (is_kept, calls) in [(true, 8), (false, 0)] {
        let lines = trace(|log| {
            fn ignoring<T>(f: impl Fn()) -> impl Fn(T) {
                move |_| f()
            }
            let (says, node) = (|| log.says("called"), Node::new(None));
            let (target, abort) = (EventTarget::new(), AbortController::new());
            let sizes = ResizeObserver::new(ignoring(says()));
            let intersections = IntersectionObserver::new(ignoring(says()));
            sizes.observe(&node);
            intersections.observe(&node);
            let [heard, observed, aborted] = [(); 3].map(|()| says());
            let guards = [
                time::set_timeout(ms(1), says()).cancel_on_drop(),
                frame::request_animation_frame(ignoring(says())).cancel_on_drop(),
                idle::request_idle_callback(ignoring(says())).cancel_on_drop(),
                target.add_listener(move |_: &Event<u8>| heard()).cancel_on_drop(),
                performance::observe(move |_| observed()).cancel_on_drop(),
                abort.signal().on_abort(move |_| aborted()).cancel_on_drop(),
                sizes.cancel_on_drop(),
                intersections.cancel_on_drop(),
            ];
            let kept = is_kept.then_some(guards);
            target.dispatch(0_u8, Bubbles::No);
            performance::mark("now");
            abort.abort();
            time::set_timeout(ms(500), move || drop((kept, node)));
        });
        assert_eq!(lines.len(), calls);
    }
}
