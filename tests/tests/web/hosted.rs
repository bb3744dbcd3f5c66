//! The promises about frames, tasks and input, inside a host that draws for itself.

use std::cell::Cell;
use std::rc::Rc;
use std::time::Duration;

use frameloop::frame::{self, Damage, ExternalVsync, Frame, Renderer, Visibility};
use frameloop::performance::{self, Entry};
use frameloop::time::{self, Instant};
use frameloop::{EventLoop, TurnStatus, idle, scheduler, spawn};
use frameloop_tests::support::{ms, strict_builder, virtual_loop};

const STEP: Duration = Duration::from_micros(100);

struct Slow(Duration);

impl Renderer for Slow {
    fn paint(&mut self, _: Frame) {
        time::advance(self.0);
    }
}

fn hosted() -> (EventLoop, ExternalVsync) {
    let event_loop = virtual_loop();
    let never_ticked = event_loop.enter(|| ExternalVsync::install(|_| {}));
    (event_loop, never_ticked)
}

/// Starts endless work, and returns the count of its steps.
fn work<F: Future + 'static>(event_loop: &EventLoop, pause: fn() -> F) -> Rc<Cell<u32>> {
    let steps = Rc::new(Cell::new(0));
    let count = steps.clone();
    let work = async move {
        loop {
            time::advance(STEP);
            count.set(count.get() + 1);
            pause().await;
        }
    };
    event_loop.enter(|| drop(spawn(work)));
    steps
}

fn missed(event_loop: &EventLoop) -> u64 {
    event_loop.enter(performance::metrics).frames_missed
}

#[test]
fn run_for_uses_its_budget_and_no_more_even_with_sliced_work() {
    let [yielding, sliced] = [virtual_loop(), virtual_loop()];
    let steps = [work(&yielding, frameloop::yield_now), work(&sliced, scheduler::yield_if_needed)];
    for (event_loop, steps) in [yielding, sliced].iter().zip(steps) {
        assert_eq!((event_loop.run_for(ms(2)), steps.take()), (TurnStatus::Ready, 20));
        assert_eq!((event_loop.run_for(ms(0)), steps.take()), (TurnStatus::Ready, 1));
    }
}

#[test]
fn run_for_never_sleeps() {
    let event_loop = virtual_loop();
    let start = event_loop.enter(Instant::now);
    let timer = event_loop.enter(|| spawn(time::sleep(ms(1))));
    assert_eq!(event_loop.run_for(Duration::MAX), TurnStatus::Waiting);
    assert_eq!(event_loop.enter(Instant::now), start);
    event_loop.enter(|| time::advance(ms(1)));
    assert_eq!(
        (event_loop.run_for(Duration::MAX), timer.is_finished()),
        (TurnStatus::Finished, true)
    );
    work(&event_loop, frameloop::yield_now);
    event_loop.enter(|| time::set_timeout(ms(3), frameloop::quit));
    assert_eq!(event_loop.run_for(Duration::MAX), TurnStatus::Quit);
}

#[test]
fn idle_work_ends_with_the_budget_and_goes_on_in_the_next() {
    let (event_loop, offered) = (virtual_loop(), Rc::new(Cell::new(Duration::ZERO)));
    let total = offered.clone();
    let chores = async move {
        loop {
            let time_left = idle::next_idle().await.time_remaining();
            total.set(total.get() + time_left);
            time::advance(time_left);
        }
    };
    event_loop.enter(|| spawn(chores));
    (0..3).for_each(|_| _ = event_loop.run_for(ms(2)));
    assert_eq!(offered.get(), ms(6));
}

#[test]
fn the_hosts_input_ends_a_slice_and_the_budget() {
    for pause_always in [true, false] {
        let arrives = Rc::new(Cell::new(None));
        let seen = arrives.clone();
        let is_pending = move || seen.get().is_some_and(|time| Instant::now() >= time);
        let event_loop = strict_builder().pending_input(is_pending).build().unwrap();
        let steps = match pause_always {
            true => work(&event_loop, frameloop::yield_now),
            false => work(&event_loop, scheduler::yield_if_needed),
        };
        arrives.set(Some(event_loop.enter(Instant::now) + 7 * STEP));
        assert_eq!((event_loop.run_for(ms(100)), steps.get()), (TurnStatus::Ready, 7));
    }
}

#[test]
fn tasks_get_a_quarter_of_an_interval_between_slow_frames_and_none_between_quick_ones() {
    for (paint, steps_a_pass) in [(ms(20), 42), (ms(1), 1)] {
        let (event_loop, _vsync) = hosted();
        let steps = work(&event_loop, frameloop::yield_now);
        event_loop.enter(|| frame::set_renderer(Slow(paint)));
        assert!(event_loop.render_now());
        for _ in 0..100 {
            event_loop.turn(Duration::ZERO);
            event_loop.enter(|| frame::invalidate(Damage::Paint));
            assert!(event_loop.render_now());
        }
        assert_eq!(steps.get(), 100 * steps_a_pass);
    }
}

#[test]
fn input_that_never_ends_leaves_tasks_their_quarter_between_slow_frames() {
    for pause_always in [true, false] {
        let event_loop = strict_builder().pending_input(|| true).build().unwrap();
        let surface = event_loop.enter(frame::default_surface);
        let steps = match pause_always {
            true => work(&event_loop, frameloop::yield_now),
            false => work(&event_loop, scheduler::yield_if_needed),
        };
        (0..=10).for_each(|_| _ = event_loop.render_with(&surface, |_| time::advance(ms(20))));
        assert_eq!(steps.get(), 10 * 42);
    }
}

#[test]
fn a_stall_counts_as_missed_frames_and_rest_does_not() {
    let (event_loop, _vsync) = hosted();
    let draw_after = |rest, stall| {
        event_loop.enter(|| {
            time::advance(rest);
            frame::invalidate(Damage::Paint);
            time::advance(stall);
        });
        assert!(event_loop.render_now());
        missed(&event_loop)
    };
    assert_eq!(draw_after(ms(5_000), ms(17)), 0);
    assert_eq!(draw_after(ms(0), ms(200)), 11);
}

#[test]
fn idle_work_is_offered_no_more_than_an_interval_while_a_frame_is_overdue() {
    let (event_loop, _vsync) = hosted();
    let offered = event_loop.block_on(async {
        frame::invalidate(Damage::Paint);
        time::advance(ms(40));
        idle::next_idle().await.time_remaining()
    });
    assert_eq!(offered.as_micros(), 9_999);
}

#[test]
fn a_slow_paint_beside_constant_invalidation_misses_frames() {
    let event_loop = virtual_loop();
    event_loop.block_on(async {
        frame::set_renderer(Slow(ms(300)));
        time::set_interval(ms(10), || frame::invalidate(Damage::Paint));
        time::sleep(ms(1_000)).await;
    });
    let metrics = event_loop.enter(performance::metrics);
    assert_eq!(metrics.frames_missed, 18 * (metrics.frames_drawn - 1));
    assert!(metrics.frames_drawn > 2);
}

#[test]
fn the_hosts_own_drawing_is_timed_as_a_frame() {
    let (event_loop, _vsync) = hosted();
    let surface = event_loop.enter(frame::default_surface);
    (0..2).for_each(|_| assert!(event_loop.render_with(&surface, |_| time::advance(ms(60)))));
    let entries = event_loop.enter(performance::entries);
    assert!(matches!(&entries[0], Entry::LongFrame(frame) if frame.duration == ms(60)));
    assert_eq!(missed(&event_loop), 3);
    surface.set_visibility(Visibility::Hidden);
    assert!(!event_loop.render_with(&surface, |_| unreachable!()));
}

#[test]
fn a_host_learns_when_a_frame_is_due_by_the_rate_and_the_cap() {
    let (event_loop, _vsync) = hosted();
    let (surface, start) = event_loop.enter(|| (frame::default_surface(), Instant::now()));
    assert_eq!(surface.frame_due(), None);
    surface.invalidate(Damage::Paint);
    assert_eq!(surface.frame_due(), Some(start));
    event_loop.render_now();
    surface.set_frame_rate_cap(Some(20.0)).unwrap();
    surface.invalidate(Damage::Paint);
    assert_eq!(surface.frame_due(), Some(start + ms(50)));
}
