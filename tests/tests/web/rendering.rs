//! Every loop here ticks each 10 ms.

use frameloop::event::{self, Bubbles, Event, EventTarget};
use frameloop::frame::{
    self, Damage, ExternalVsync, Frame, IntersectionObserver, MediaChange, MediaQuery, Node, Point,
    Rect, Renderer, Resize, ResizeObserver, Scroll, Size, Visibility, VisibilityChange,
};
use frameloop::time::{advance, set_timeout, sleep};
use frameloop::{EventLoop, Priority, post_task, queue_microtask, spawn};
use frameloop_tests::support::{Log, ms};

use crate::{reporting_loop, timed};

struct Steps(Log);

impl Renderer for Steps {
    fn style(&mut self) {
        self.0.push("style");
    }

    fn layout(&mut self) {
        self.0.push("layout");
    }

    fn paint(&mut self, _: Frame) {
        self.0.push("paint");
    }

    fn commit(&mut self, _: Frame) {
        self.0.push("commit");
    }
}

/// A loop that has drawn its first frame, and so stands exactly on a tick.
struct Screen {
    event_loop: EventLoop,
    log: Log,
}

impl Screen {
    fn new() -> Screen {
        let log = Log::default();
        let screen = Screen { event_loop: reporting_loop(&log), log };
        let first = screen.trace(|log| {
            frame::set_frame_rate(100.0).unwrap();
            frame::set_viewport(Size::new(100.0, 100.0));
            frame::set_renderer(Steps(log.clone()));
        });
        assert_eq!(first, "style layout paint commit");
        screen
    }

    /// What `script` leads to, with spaces between the lines.
    fn trace(&self, script: impl FnOnce(&Log)) -> String {
        self.event_loop.enter(|| script(&self.log));
        self.event_loop.run();
        self.log.take().join(" ")
    }
}

fn trace(script: impl FnOnce(&Log)) -> String {
    Screen::new().trace(script)
}

fn animate(frames: usize, log: &Log) {
    let drawn = timed(log, "frame");
    spawn(async move {
        for _ in 0..frames {
            frame::next_frame().await;
            drawn();
        }
    });
}

fn log_event<E: 'static>(target: &EventTarget, log: &Log, line: &str) {
    let say = log.says(line);
    target.add_listener(move |_: &Event<E>| say());
}

#[test]
fn a_frame_waits_for_vsync() {
    let log = trace(|log| {
        animate(2, log);
        advance(ms(3));
    });
    assert_eq!(log, "frame@10 frame@20");
}

#[test]
fn with_nothing_to_do_there_is_no_frame() {
    Screen::new().event_loop.block_on(async {
        frame::request_animation_frame(|_| {}).cancel();
        sleep(ms(1000)).await;
        let second = frame::next_frame().await;
        assert_eq!((second.number(), second.missed()), (2, 0));
    });
}

#[test]
fn a_cap_skips_ticks_until_it_is_lifted() {
    let log = trace(|log| {
        frame::set_frame_rate_cap(Some(25.0)).unwrap();
        set_timeout(ms(85), || frame::set_frame_rate_cap(None).unwrap());
        animate(4, log);
    });
    assert_eq!(log, "frame@40 frame@80 frame@90 frame@100");
}

#[test]
fn hidden_there_are_no_frames_and_showing_gives_one() {
    let screen = Screen::new();
    let hidden = screen.trace(|log| {
        log_event::<VisibilityChange>(&event::global(), log, "change");
        frame::set_visibility(Visibility::Hidden);
        for delay in [100, 200, 300] {
            spawn(async move {
                sleep(ms(delay)).await;
                frame::invalidate(Damage::Paint);
            });
        }
    });
    assert_eq!(hidden, "change");
    let shown = screen.trace(|_| frame::set_visibility(Visibility::Visible));
    assert_eq!(shown, "change style paint commit");
}

#[test]
fn hidden_web_timers_keep_to_whole_seconds_and_sleep_stays_exact() {
    let log = frameloop_tests::support::trace(|log| {
        frame::set_visibility(Visibility::Hidden);
        for delay in [0, 10, 900, 1100] {
            set_timeout(ms(delay), timed(log, &delay.to_string()));
        }
        let slept = timed(log, "sleep");
        spawn(async move {
            sleep(ms(20)).await;
            slept();
        });
    });
    assert_eq!(log, ["0@0", "sleep@20", "10@1000", "900@1000", "1100@2000"]);
}

#[test]
fn each_level_of_damage_runs_only_its_steps() {
    let screen = Screen::new();
    let steps = |level| screen.trace(|_| frame::invalidate(level));
    assert_eq!(steps(Damage::Layout), "style layout paint commit");
    assert_eq!(steps(Damage::Paint), "style paint commit");
    assert_eq!(steps(Damage::Composite), "commit");
}

#[test]
fn flush_layout_does_the_frames_layout_now_and_once() {
    let log = trace(|log| {
        frame::invalidate(Damage::Layout);
        frame::flush_layout();
        frame::flush_layout();
        log.push("flushed");
    });
    assert_eq!(log, "style layout flushed paint commit");
}

#[test]
fn five_hundred_queued_inputs_give_one_draw() {
    let log = trace(|log| {
        let keyboard = EventTarget::new();
        log_event::<char>(&keyboard, log, "key");
        keyboard.add_listener(|_: &Event<char>| frame::invalidate(Damage::Paint));
        (0..500).for_each(|_| _ = keyboard.post('k', Bubbles::No));
    });
    assert_eq!(log, "key ".repeat(500) + "style paint commit");
}

#[test]
fn a_frame_takes_its_steps_in_the_standards_order() {
    let log = trace(|log| {
        let (node, media) = (Node::new(None), MediaQuery::new(|size| size.width > 150.0));
        let [seen, sized, microtask] = ["seen", "sized", "microtask"].map(|line| log.says(line));
        IntersectionObserver::new(move |_| seen()).observe(&node);
        ResizeObserver::new(move |_| sized()).observe(&node);
        frame::request_animation_frame(|_| queue_microtask(microtask));
        animate(1, log);
        log_event::<MediaChange>(media.event_target(), log, "media");
        log_event::<Scroll>(node.event_target(), log, "scroll");
        log_event::<Resize>(&event::global(), log, "resize");
        for step in [200.0, 300.0] {
            node.set_scroll_offset(Point::new(0.0, step));
            frame::set_viewport(Size::new(step, 100.0));
        }
        set_timeout(ms(100), || drop(node));
    });
    assert_eq!(log, "resize scroll media microtask frame@10 style layout sized paint commit seen");
}

#[test]
fn a_resize_loop_is_reported_and_finished_by_the_next_frame() {
    let screen = Screen::new();
    let node = screen.event_loop.enter(|| Node::new(None));
    let log = screen.trace(|log| {
        let sized = timed(log, "sized");
        let observer = ResizeObserver::new(move |entries| {
            sized();
            entries[0].node.set_rect(Rect::new(0.0, 0.0, 5.0, 5.0));
        });
        observer.observe(&node);
    });
    assert_eq!(log, "sized@10 ResizeLoop sized@20");
}

#[test]
fn intersections_follow_scrolling_clipping_and_thresholds() {
    let screen = Screen::new();
    let (list, row) = screen.event_loop.enter(|| {
        let list = Node::new(None);
        (list.clone(), Node::new(Some(&list)))
    });
    let first = screen.trace(|log| {
        list.set_rect(Rect::new(0.0, 0.0, 50.0, 50.0));
        row.set_rect(Rect::new(0.0, 60.0, 50.0, 20.0));
        let log = log.clone();
        let observer = IntersectionObserver::with_thresholds(&[1.0], move |entries| {
            log.push(format!("{}:{}", entries[0].is_intersecting, entries[0].ratio));
        });
        observer.observe(&row);
    });
    assert_eq!(first, "false:0");
    let scroll_to = |y| screen.trace(|_| list.set_scroll_offset(Point::new(0.0, y)));
    assert_eq!(scroll_to(15.0), "commit true:0.25");
    assert_eq!(scroll_to(20.0), "commit");
    assert_eq!(scroll_to(30.0), "commit true:1");
}

#[test]
fn an_external_vsync_replaces_the_timer_and_hears_when_it_is_wanted() {
    let log = trace(|log| {
        let (demands, frames) = (log.clone(), log.clone());
        let vsync = ExternalVsync::install(move |demand| demands.push(format!("{demand:?}")));
        let (drawn, display) = (timed(log, "frame"), vsync.clone());
        frame::request_animation_frame(move |frame| {
            drawn();
            frames.push(format!("missed={}", frame.missed()));
            post_task(Priority::Background, || drop(vsync));
        });
        set_timeout(ms(75), || {
            std::thread::spawn(move || (0..3).for_each(|_| display.tick())).join().unwrap();
        });
    });
    assert_eq!(log, "Wanted frame@75 missed=2 Unwanted");
}
