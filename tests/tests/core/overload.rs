//! A thread that posts faster than the loop runs, with and without a bound on the inbox.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::thread;
use std::time::Duration;

use frameloop::Priority::{self, Input, UserVisible};
use frameloop::frame::next_frame;
use frameloop::time::{Instant, advance, set_timeout, sleep};
use frameloop::{EventLoop, Handle, PostError, spawn};
use frameloop_tests::support::{ms, strict_builder, virtual_loop};

use crate::rig::{Gate, on_another_thread, real_builder};

const POST_COST: Duration = Duration::from_micros(100);
/// Two seconds of work, which is all waiting at once, as if the poster were infinitely fast.
const BACKLOG: usize = 20_000;

#[derive(Clone, Default)]
struct Counter(Arc<AtomicUsize>);

impl Counter {
    fn bumper(&self) -> impl Fn() + Send + use<> {
        let count = self.0.clone();
        move || _ = count.fetch_add(1, SeqCst)
    }

    fn get(&self) -> usize {
        self.0.load(SeqCst)
    }
}

fn flood(priority: Priority) {
    let handle = Handle::current();
    on_another_thread(|| {
        (0..BACKLOG).for_each(|_| handle.post_task(priority, || advance(POST_COST)).unwrap());
    });
}

#[test]
fn a_timer_waits_behind_at_most_64_posts_of_its_own_priority() {
    virtual_loop().block_on(async {
        flood(UserVisible);
        for _ in 0..20 {
            let (start, fired) = (Instant::now(), Gate::default());
            set_timeout(ms(10), move || {
                assert!(start.elapsed() <= ms(10) + 64 * POST_COST, "{:?}", start.elapsed());
            });
            set_timeout(ms(10), fired.opener());
            fired.opened().await;
        }
    });
}

#[test]
fn a_flood_of_input_holds_a_timer_back_for_the_starvation_limit() {
    virtual_loop().block_on(async {
        let start = Instant::now();
        flood(Input);
        sleep(ms(10)).await;
        assert_eq!(start.elapsed(), ms(110));
    });
}

#[test]
fn a_flood_costs_no_frame() {
    virtual_loop().block_on(async {
        flood(Priority::UserBlocking);
        for _ in 0..60 {
            let frame = next_frame().await;
            assert_eq!(frame.missed(), 0);
            assert!(frame.timestamp().elapsed() <= POST_COST);
        }
    });
}

#[test]
fn a_flood_of_input_costs_every_other_frame_at_most() {
    virtual_loop().block_on(async {
        flood(Input);
        for _ in 0..30 {
            assert!(next_frame().await.missed() <= 1);
        }
    });
}

#[test]
fn input_does_not_queue_behind_a_flood() {
    virtual_loop().block_on(async {
        flood(UserVisible);
        sleep(ms(50)).await;
        let (handle, sent) = (Handle::current(), Instant::now());
        let handled = on_another_thread(|| handle.spawn_at(Input, async { Instant::now() }));
        assert_eq!(handled.unwrap().await, Ok(sent));
    });
}

#[test]
fn timers_and_frames_go_on_beside_a_thread_that_never_stops_posting() {
    let (event_loop, ran) =
        (real_builder().inbox_capacity(4_096).build().unwrap(), Counter::default());
    let (handle, counter) = (event_loop.handle(), ran.clone());
    let poster =
        thread::spawn(
            move || {
                while handle.post_task_blocking(UserVisible, counter.bumper()).is_ok() {}
            },
        );
    event_loop.block_on(async {
        while ran.get() < 10_000 {
            spawn(sleep(ms(1))).await.unwrap();
            next_frame().await;
        }
    });
    drop(event_loop);
    poster.join().unwrap();
}

fn full_loop(ran: &Counter) -> (EventLoop, Handle) {
    let event_loop = strict_builder().inbox_capacity(3).build().unwrap();
    let handle = event_loop.handle();
    (0..3).for_each(|_| handle.post_task(UserVisible, ran.bumper()).unwrap());
    (event_loop, handle)
}

#[test]
fn a_full_inbox_refuses_a_post_until_there_is_room() {
    let ran = Counter::default();
    let (event_loop, handle) = full_loop(&ran);
    let refused = handle.post_task(UserVisible, ran.bumper()).unwrap_err();
    assert!(matches!(refused, PostError::Full(_)));
    assert!(matches!(handle.spawn_at(UserVisible, async {}), Err(PostError::Full(_))));
    event_loop.turn(Duration::ZERO);
    handle.post_task(UserVisible, refused.into_inner()).unwrap();
    assert!(handle.post_task(UserVisible, || {}).is_err());
    event_loop.run();
    assert_eq!(ran.get(), 4);
}

#[test]
fn a_full_lane_refuses_neither_other_priorities_nor_wakes() {
    let ran = Counter::default();
    let (event_loop, handle) = full_loop(&ran);
    let (wake, woken) = async_channel::bounded(1);
    let task = event_loop.enter(|| frameloop::spawn_at(Input, async move { woken.recv().await }));
    event_loop.turn(Duration::ZERO);
    on_another_thread(|| {
        wake.try_send(7).unwrap();
        handle.post_task(Input, frameloop::quit).unwrap();
    });
    event_loop.run();
    assert_eq!((task.is_finished(), ran.get()), (true, 0));
}

#[test]
fn a_blocking_post_never_gets_further_ahead_than_the_capacity() {
    const CAPACITY: usize = 8;
    let event_loop = real_builder().inbox_capacity(CAPACITY).build().unwrap();
    let (handle, ran) = (event_loop.handle(), Counter::default());
    let (keep_alive, counter) = (handle.keep_alive(), ran.clone());
    let poster = thread::spawn(move || {
        let _keep_alive = keep_alive;
        for posted in 1..=2_000 {
            handle.post_task_blocking(UserVisible, counter.bumper()).unwrap();
            // One more may have left the inbox and not have been counted yet.
            assert!(posted - counter.get() <= CAPACITY + 1);
        }
    });
    event_loop.run();
    poster.join().unwrap();
    assert_eq!(ran.get(), 2_000);
}

#[test]
fn dropping_the_loop_releases_a_blocked_poster() {
    let (event_loop, handle) = full_loop(&Counter::default());
    let poster = thread::spawn(move || handle.post_task_blocking(UserVisible, || {}));
    thread::yield_now();
    drop(event_loop);
    assert!(matches!(poster.join().unwrap(), Err(PostError::Closed(_))));
}

#[test]
fn a_blocking_post_from_the_loops_own_thread_is_refused_rather_than_deadlocked() {
    let (event_loop, handle) = full_loop(&Counter::default());
    let posted = event_loop.enter(|| handle.post_task_blocking(UserVisible, || {}));
    assert!(matches!(posted, Err(PostError::Full(_))));
}
