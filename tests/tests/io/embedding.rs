//! A loop inside a host's loop.

use std::io::Write;
use std::sync::mpsc;
use std::thread;
use std::time::Duration;

use frameloop::frame::{ExternalVsync, VsyncDemand, request_animation_frame};
use frameloop::time::{self, Instant};
use frameloop::{EventLoop, Priority, TurnStatus, post_task, queue_microtask, spawn, spawn_at};
use frameloop_tests::support::{HOUR, Log, ms, spin, virtual_loop};

#[cfg(target_os = "linux")]
use crate::fixtures::is_readable_within;
use crate::fixtures::{local_with_blocking_peer, read_bytes};
use crate::real_time::{self, PATIENCE};

#[test]
fn a_turn_runs_one_task_and_its_microtasks() {
    let (event_loop, log) = (virtual_loop(), Log::default());
    event_loop.enter(|| {
        let microtask = log.says("microtask");
        post_task(Priority::default(), || queue_microtask(microtask));
        post_task(Priority::default(), log.says("second"));
    });
    assert_eq!(event_loop.turn(Duration::ZERO), TurnStatus::Ready);
    assert_eq!(log.take(), ["microtask"]);
    assert_eq!(event_loop.turn(Duration::MAX), TurnStatus::Finished);
    assert_eq!(log.take(), ["second"]);
}

#[test]
fn a_turn_sleeps_until_its_timeout_or_the_next_deadline() {
    let event_loop = virtual_loop();
    let now = || event_loop.enter(Instant::now);
    let start = now();
    event_loop.enter(|| time::set_timeout(ms(30), || {}));
    assert_eq!((event_loop.turn(Duration::ZERO), now()), (TurnStatus::Waiting, start));
    assert_eq!((event_loop.turn(ms(10)), now()), (TurnStatus::Waiting, start + ms(10)));
    assert_eq!((event_loop.turn(HOUR), now()), (TurnStatus::Ready, start + ms(30)));
    assert_eq!((event_loop.turn(HOUR), now()), (TurnStatus::Finished, start + ms(30)));
}

#[test]
fn quitting_is_reported_once() {
    let event_loop = virtual_loop();
    event_loop.enter(|| {
        time::set_timeout(HOUR, || {});
        post_task(Priority::default(), frameloop::quit);
    });
    assert_eq!(event_loop.turn(Duration::ZERO), TurnStatus::Quit);
    assert_eq!(event_loop.turn(Duration::ZERO), TurnStatus::Waiting);
}

#[test]
fn the_next_deadline_follows_timers_frames_and_tasks() {
    let event_loop = virtual_loop();
    let start = event_loop.enter(Instant::now);
    assert_eq!(event_loop.next_deadline(), None);

    let timer = event_loop.enter(|| time::set_timeout(HOUR, || {}));
    assert_eq!(event_loop.next_deadline(), Some(start + HOUR));

    let frame = event_loop.enter(|| request_animation_frame(|_| {}));
    assert!(event_loop.next_deadline().unwrap() <= start + ms(17));

    event_loop.enter(|| post_task(Priority::Background, || {}));
    assert_eq!(event_loop.next_deadline(), Some(start));

    event_loop.enter(|| (timer.cancel(), frame.cancel()));
    event_loop.turn(Duration::ZERO);
    assert_eq!(event_loop.next_deadline(), None);
}

#[test]
fn render_now_draws_after_input_and_ahead_of_other_tasks() {
    let (event_loop, log) = (virtual_loop(), Log::default());
    assert!(!event_loop.render_now());
    event_loop.enter(|| {
        let draw = log.says("frame");
        request_animation_frame(move |_| draw());
        post_task(Priority::UserBlocking, log.says("task"));
        post_task(Priority::Input, log.says("input"));
    });
    assert!(event_loop.render_now());
    assert!(!event_loop.render_now());
    assert_eq!(log.take(), ["input", "frame"]);
}

#[test]
fn render_now_first_runs_urgent_tasks_whose_timer_or_socket_is_ready() {
    let (event_loop, log) = (real_time::builder().build().unwrap(), Log::default());
    let (timer, socket, draw) = (log.says("timer"), log.says("socket"), log.says("frame"));
    let (mut local, mut peer) = local_with_blocking_peer();
    let _vsync = event_loop.enter(|| ExternalVsync::install(|_| {}));
    event_loop.enter(|| {
        spawn_at(Priority::Input, async move {
            read_bytes::<1>(&mut local).await;
            socket();
        });
        spawn_at(Priority::Control, async move {
            time::sleep(ms(5)).await;
            timer();
        });
    });
    event_loop.run_for(ms(1));
    event_loop.enter(|| request_animation_frame(move |_| draw()));
    peer.write_all(b"k").unwrap();
    spin(ms(5));
    event_loop.render_now();
    assert_eq!(log.take(), ["timer", "socket", "frame"]);
}

#[test]
fn a_host_that_owns_the_redraw_is_asked_for_each_frame_and_draws_it() {
    let (event_loop, log) = (virtual_loop(), Log::default());
    let (request_redraw, redraws) = mpsc::channel();
    let on_demand = move |demand| {
        if demand == VsyncDemand::Wanted {
            let _ = request_redraw.send(());
        }
    };
    let _vsync = event_loop.enter(|| ExternalVsync::install(on_demand));
    let draw = log.says("frame");
    event_loop.enter(|| {
        spawn(async move {
            for _ in 0..3 {
                frameloop::frame::next_frame().await;
                draw();
            }
        })
    });
    for _ in 0..3 {
        event_loop.block_on(time::sleep(HOUR));
        assert_eq!((log.take(), event_loop.next_deadline()), (vec![], None));
        assert!(redraws.try_iter().count() > 0, "no redraw was requested");
        assert!(event_loop.render_now());
        assert_eq!(log.take(), ["frame"]);
    }
    assert_eq!(redraws.try_iter().count(), 0);
}

#[test]
#[should_panic(expected = "not both")]
#[cfg(unix)]
fn the_descriptor_of_a_loop_with_a_wake_callback_is_refused() {
    EventLoop::builder().on_wake(|| {}).build().unwrap().descriptor();
}

/// A host that turns its loop only when signalled, so that a lost signal fails the test.
struct Host {
    event_loop: EventLoop,
    signal: Signal,
    log: Log,
}

enum Signal {
    #[cfg(target_os = "linux")]
    Descriptor,
    Callback(mpsc::Receiver<()>),
}

impl Host {
    #[cfg(target_os = "linux")]
    fn polling_the_descriptor() -> Host {
        Host::new(real_time::builder().build().unwrap(), Signal::Descriptor)
    }

    fn woken_by_callback() -> Host {
        let (wake, woken) = mpsc::channel();
        let builder = real_time::builder().on_wake(move || wake.send(()).unwrap());
        Host::new(builder.build().unwrap(), Signal::Callback(woken))
    }

    fn new(event_loop: EventLoop, signal: Signal) -> Host {
        let host = Host { event_loop, signal, log: Log::default() };
        host.settle();
        host
    }

    fn is_signalled_within(&self, limit: Duration) -> bool {
        match &self.signal {
            #[cfg(target_os = "linux")]
            Signal::Descriptor => is_readable_within(self.event_loop.descriptor(), limit),
            Signal::Callback(woken) => woken.recv_timeout(limit).is_ok(),
        }
    }

    /// Turns the loop until it has been silent for a moment, which a busy poller never is.
    fn settle(&self) {
        for _ in 0..20 {
            if !self.is_signalled_within(ms(5)) {
                return;
            }
            self.event_loop.turn(Duration::ZERO);
        }
        panic!("the loop keeps signalling with nothing to do");
    }

    /// Serves the loop until something is logged, which must be `expected` and take few turns.
    #[track_caller]
    fn expect(&self, expected: &str) {
        for _ in 0..20 {
            assert!(self.is_signalled_within(PATIENCE), "no signal came for {expected:?}");
            self.event_loop.turn(Duration::ZERO);
            let logged = self.log.take();
            if !logged.is_empty() {
                return assert_eq!(logged, [expected]);
            }
        }
        panic!("the host was woken again and again before {expected:?}");
    }
}

/// Makes each check a test for both kinds of host.
macro_rules! for_both_hosts {
    ($($check:ident),* $(,)?) => {
        /// Elsewhere the descriptor does not signal deadlines.
        #[cfg(target_os = "linux")]
        mod descriptor {
            $(#[test] fn $check() { super::$check(&super::Host::polling_the_descriptor()) })*
        }

        mod callback {
            $(#[test] fn $check() { super::$check(&super::Host::woken_by_callback()) })*
        }
    };
}

for_both_hosts!(
    work_queued_by_the_host_signals,
    a_wake_outside_any_turn_signals,
    an_abort_outside_any_turn_signals,
    posts_from_another_thread_signal,
    a_timer_signals_when_due,
    frames_and_idle_work_signal,
    a_socket_signals_each_time,
    entering_the_loop_does_not_swallow_a_sockets_signal,
    a_blocking_job_signals,
    a_waiting_loop_is_silent,
);

fn work_queued_by_the_host_signals(host: &Host) {
    host.event_loop.enter(|| {
        post_task(Priority::Background, host.log.says("first"));
        post_task(Priority::Background, host.log.says("left over"));
    });
    host.expect("first");
    host.expect("left over");
}

fn a_wake_outside_any_turn_signals(host: &Host) {
    let ((sender, receiver), woken) = (async_channel::bounded(1), host.log.says("woken"));
    host.event_loop.enter(|| spawn(async move { receiver.recv().await.map(|()| woken()) }));
    host.settle();
    sender.try_send(()).unwrap();
    host.expect("woken");
}

fn an_abort_outside_any_turn_signals(host: &Host) {
    let task = host.event_loop.enter(|| spawn(time::sleep(HOUR)));
    host.settle();
    task.abort();
    while !task.is_finished() {
        assert!(host.is_signalled_within(PATIENCE));
        host.event_loop.turn(Duration::ZERO);
    }
}

fn posts_from_another_thread_signal(host: &Host) {
    let (handle, (reply, replies)) = (host.event_loop.handle(), mpsc::channel());
    // Each post races the end of the turn that ran the one before.
    let poster = thread::spawn(move || {
        for _ in 0..500 {
            let reply = reply.clone();
            handle.post_task(Priority::Input, move || reply.send(()).unwrap()).unwrap();
            replies.recv().unwrap();
        }
        handle.quit();
    });
    loop {
        assert!(host.is_signalled_within(PATIENCE));
        if host.event_loop.turn(Duration::ZERO) == TurnStatus::Quit {
            break poster.join().unwrap();
        }
    }
}

fn a_timer_signals_when_due(host: &Host) {
    host.event_loop.enter(|| time::set_timeout(HOUR, host.log.says("distant")));
    host.settle();
    let start = std::time::Instant::now();
    host.event_loop.enter(|| time::set_timeout(ms(20), host.log.says("sooner")));
    host.expect("sooner");
    assert!(start.elapsed() >= ms(20));
}

fn frames_and_idle_work_signal(host: &Host) {
    let (frame, idle) = (host.log.says("frame"), host.log.says("idle"));
    host.event_loop.enter(|| request_animation_frame(move |_| frame()));
    host.expect("frame");
    host.event_loop.enter(|| frameloop::idle::request_idle_callback(move |_| idle()));
    host.expect("idle");
    host.settle();
}

/// Sends keys to a task that logs them, and calls `meanwhile` before serving each.
fn type_keys(host: &Host, count: usize, meanwhile: impl Fn()) {
    let ((ours, mut peer), log) = (local_with_blocking_peer(), host.log.clone());
    let read = async move {
        for _ in 0..count {
            log.push(char::from(read_bytes::<1>(&ours).await[0]));
        }
    };
    host.event_loop.enter(|| spawn(read));
    for key in ["a", "b", "c"].into_iter().cycle().take(count) {
        host.settle();
        peer.write_all(key.as_bytes()).unwrap();
        meanwhile();
        host.expect(key);
    }
}

fn a_socket_signals_each_time(host: &Host) {
    type_keys(host, 3, || {});
}

/// As when a mouse move comes between the socket's event and the turn that it asks for.
fn entering_the_loop_does_not_swallow_a_sockets_signal(host: &Host) {
    type_keys(host, 50, || host.event_loop.enter(|| {}));
}

fn a_blocking_job_signals(host: &Host) {
    let ((release, released), done) = (mpsc::channel(), host.log.says("job"));
    host.event_loop.enter(|| {
        let job = frameloop::spawn_blocking(move || released.recv().unwrap());
        spawn(async move { job.await.map(|()| done()) });
    });
    host.settle();
    release.send(()).unwrap();
    host.expect("job");
}

fn a_waiting_loop_is_silent(host: &Host) {
    let (ours, _peer) = local_with_blocking_peer();
    host.event_loop.enter(|| (spawn(read_bytes::<1>(ours)), spawn(time::sleep(HOUR))));
    host.settle();
    // On a slow machine, a signal from the set-up may still be on its way.
    let mut signals = 0;
    while host.is_signalled_within(ms(50)) {
        host.event_loop.turn(Duration::ZERO);
        signals += 1;
        assert!(signals <= 3, "the loop keeps signalling");
    }
}
