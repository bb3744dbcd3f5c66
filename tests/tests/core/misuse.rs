//! Misuse gets a message that names the cause, and leaves the loop usable.

use std::cell::RefCell;
use std::io::ErrorKind;
use std::rc::Rc;
use std::time::Duration;

use frameloop::Priority::UserVisible;
use frameloop::{EventLoop, Handle, JoinHandle, frame, idle, scheduler, spawn, time};
use frameloop_tests::support::{ms, virtual_loop};
use futures_lite::AsyncReadExt;
use futures_lite::future::{block_on as foreign_block_on, poll_once};

use crate::rig::{
    Peer, assert_mentions, forgiving_loop, on_another_thread, panic_message, real_loop,
};

async fn assert_loop_works() {
    assert_eq!(spawn(time::sleep(ms(1))).await, Ok(()));
}

#[test]
fn a_free_function_outside_a_loop_names_itself_and_the_way_in() {
    let calls: [(&str, fn()); 13] = [
        ("spawn", || drop(spawn(async {}))),
        ("spawn_at", || drop(frameloop::spawn_at(UserVisible, async {}))),
        ("post_task", || frameloop::post_task(UserVisible, || {})),
        ("queue_microtask", || frameloop::queue_microtask(|| {})),
        ("quit", frameloop::quit),
        ("Handle::current", || drop(Handle::current())),
        ("set_timeout", || drop(time::set_timeout(ms(1), || {}))),
        ("set_interval", || drop(time::set_interval(ms(1), || {}))),
        ("Sleep", || foreign_block_on(time::sleep(ms(1)))),
        ("request_animation_frame", || drop(frame::request_animation_frame(|_| {}))),
        ("next_frame", || _ = foreign_block_on(frame::next_frame())),
        ("request_idle_callback", || drop(idle::request_idle_callback(|_| {}))),
        ("should_yield", || _ = scheduler::should_yield()),
    ];
    let event_loop = virtual_loop();
    for (name, call) in calls {
        assert_mentions(&panic_message(call), &[name, "block_on", "enter"]);
    }
    event_loop.block_on(assert_loop_works());
}

#[test]
fn running_a_loop_inside_a_loop_is_refused_and_both_still_work() {
    let (outer, other) = (virtual_loop(), virtual_loop());
    outer.block_on(async {
        let calls: [(&str, &dyn Fn()); 6] = [
            ("block_on", &|| frameloop::block_on(async {})),
            ("block_on", &|| outer.block_on(async {})),
            ("run", &|| outer.run()),
            ("turn", &|| _ = outer.turn(Duration::ZERO)),
            ("run", &|| other.run()),
            ("enter", &|| other.enter(|| {})),
        ];
        for (name, call) in calls {
            assert_mentions(&panic_message(call), &[name, "inside a running event loop"]);
            assert_loop_works().await;
        }
    });
    other.block_on(assert_loop_works());
}

#[test]
fn a_bad_frame_rate_is_refused_and_the_old_one_stays() {
    for hertz in [0.0, -60.0, f64::NAN, f64::INFINITY] {
        let error = EventLoop::builder().frame_rate(hertz).build().unwrap_err();
        assert_eq!(error.kind(), ErrorKind::InvalidInput);
        assert_mentions(&error.to_string(), &["frame rate", &hertz.to_string()]);
        virtual_loop().block_on(async {
            frame::set_frame_rate(100.0).unwrap();
            let error = frame::set_frame_rate(hertz).unwrap_err();
            assert_mentions(&error.to_string(), &["frame rate", &hertz.to_string()]);
            assert_eq!(frame::next_frame().await.interval(), ms(10));
        });
    }
}

#[test]
fn an_inbox_capacity_out_of_range_is_refused() {
    for capacity in [0, usize::MAX] {
        let error = EventLoop::builder().inbox_capacity(capacity).build().unwrap_err();
        assert_eq!(error.kind(), ErrorKind::InvalidInput);
        assert_mentions(&error.to_string(), &["capacity", &capacity.to_string()]);
    }
}

#[test]
fn a_real_clock_cannot_be_advanced() {
    real_loop().block_on(async {
        assert_mentions(&panic_message(|| time::advance(ms(1))), &["advance", "virtual_time"]);
        assert_loop_works().await;
    });
}

#[test]
fn a_sleep_polled_in_a_second_loop_says_so_and_still_ends_in_its_own() {
    virtual_loop().block_on(async {
        let mut timer = time::sleep(ms(5));
        poll_once(&mut timer).await;
        let message = on_another_thread(|| panic_message(|| frameloop::block_on(&mut timer)));
        assert_mentions(&message, &["Sleep", "loop other than"]);
        timer.await;
    });
}

#[test]
fn a_socket_polled_on_another_thread_says_so_and_still_works_at_home() {
    real_loop().block_on(async {
        let ((peer, mut stream), mut byte) = (Peer::connect(), [0]);
        poll_once(stream.read(&mut byte)).await;
        let error = on_another_thread(|| foreign_block_on(stream.read(&mut byte))).unwrap_err();
        assert_mentions(&error.to_string(), &["loop"]);
        peer.send(b"x");
        stream.read_exact(&mut byte).await.unwrap();
        assert_eq!(&byte, b"x");
    });
}

#[test]
fn a_task_that_awaits_its_own_handle_is_told_instead_of_hanging() {
    let (event_loop, log) = forgiving_loop();
    let slot = Rc::new(RefCell::new(None::<JoinHandle<()>>));
    let own = slot.clone();
    slot.replace(Some(
        event_loop.enter(|| spawn(async move { own.take().unwrap().await.unwrap() })),
    ));
    event_loop.run();
    assert_mentions(&log.take().concat(), &["its own `JoinHandle`"]);
}
