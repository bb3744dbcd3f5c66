//! Join handles that are used from other threads.

use std::pin::Pin;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{Arc, mpsc};
use std::task::{Context, Wake, Waker};

use frameloop::Priority::{Background, Input, UserVisible};
use frameloop::scheduler::current_priority;
use frameloop::time::sleep;
use frameloop::{Handle, JoinError, JoinHandle, quit, spawn, spawn_at, spawn_blocking, yield_now};
use frameloop_tests::support::{Log, ms, virtual_loop};
use futures_lite::future;

use crate::rig::{Drops, busy, hold, on_another_thread, timeline};

#[test]
fn a_future_that_awaits_remote_handles_is_send() {
    fn must_be_send<F: Send>(future: F) -> F {
        future
    }
    let handler = must_be_send(async {
        let task = spawn_at(Background, async { 1 });
        let job = spawn_blocking(|| 2);
        (task.await, job.await)
    });
    assert_eq!(virtual_loop().block_on(handler), (Ok(1), Ok(2)));
}

#[test]
fn a_task_that_has_finished_still_gives_its_output() {
    let event_loop = virtual_loop();
    let task = event_loop.enter(|| spawn(async { 7 }));
    event_loop.run();
    assert_eq!(on_another_thread(|| future::block_on(task)), Ok(7));
}

#[test]
fn the_result_reaches_an_urgent_awaiter_in_one_hop() {
    let log = timeline(|t| {
        let done = t.marks("joined");
        spawn_at(Input, async move {
            spawn_at(Input, sleep(ms(1))).await.unwrap();
            done();
        });
        (0..5).for_each(|_| busy(UserVisible, 1, 1));
    });
    assert_eq!(log, ["joined@1"]);
}

#[test]
fn another_thread_can_abort_a_task_before_or_after_it_starts() {
    let (event_loop, drops) = (virtual_loop(), Drops::default());
    let started = event_loop.enter(|| spawn(hold(drops.guard("started"))));
    event_loop.turn(ms(0));
    let unstarted = event_loop.handle().spawn_at(Background, hold(drops.guard("unstarted")));
    let unstarted = unstarted.unwrap_or_else(|_| panic!("the loop is open")).abort_on_drop();
    on_another_thread(|| (started.abort(), drop(unstarted)));
    event_loop.run();
    assert_eq!(drops.on_this_thread(), ["started", "unstarted"]);
    assert_eq!(future::block_on(started), Err(JoinError::Cancelled));
}

#[test]
fn another_thread_can_raise_a_task_that_has_yet_to_be_taken_in() {
    let (event_loop, log) = (virtual_loop(), Log::default());
    let task = event_loop.handle().spawn_at(Background, async { current_priority() });
    let task = task.unwrap_or_else(|_| panic!("the loop is open"));
    event_loop.enter(|| frameloop::post_task(UserVisible, log.says("ordinary")));
    on_another_thread(|| task.set_priority(Input));
    event_loop.turn(ms(0));
    assert_eq!(log.take(), [""; 0]);
    assert_eq!(future::block_on(task), Ok(Input));
}

#[test]
fn a_finished_handle_never_reaches_a_later_task() {
    virtual_loop().block_on(async {
        let mut finished = Handle::current().spawn_at(Background, async { 1 }).ok().unwrap();
        finished.set_priority(Input);
        assert_eq!((&mut finished).await, Ok(1));
        // This is more tasks than a waker's stamp can tell apart.
        for n in 0..70_000 {
            let later = spawn(async move { n });
            finished.abort();
            assert_eq!(later.await, Ok(n));
        }
    });
}

#[test]
fn a_task_that_ends_just_before_the_thread_leaves_its_loop_wakes_its_joiner() {
    struct Flag(AtomicBool);

    impl Wake for Flag {
        fn wake(self: Arc<Self>) {
            self.0.store(true, SeqCst);
        }
    }

    let (event_loop, flag) = (virtual_loop(), Arc::new(Flag(false.into())));
    let ((sender, own), waker) = (mpsc::channel::<JoinHandle<()>>(), Waker::from(flag.clone()));
    let task = async move {
        let mut own = own.recv().unwrap();
        let poll = || Pin::new(&mut own).poll(&mut Context::from_waker(&waker));
        assert!(on_another_thread(poll).is_pending());
        quit();
    };
    sender.send(event_loop.enter(|| spawn(task))).unwrap();
    event_loop.run();
    assert!(flag.0.load(SeqCst));
}

#[test]
fn whichever_thread_ends_up_with_an_output_drops_it_once() {
    let (event_loop, output) = (virtual_loop(), Arc::new(()));
    let (sender, handles) = mpsc::channel::<JoinHandle<Arc<()>>>();
    let other = std::thread::spawn(move || {
        for (n, handle) in handles.into_iter().enumerate() {
            match n % 4 {
                0 => drop(future::block_on(handle).unwrap()),
                1 => drop(handle.abort_on_drop()),
                2 => drop(future::block_on(future::poll_once(handle))),
                _ => drop(handle),
            }
        }
    });
    event_loop.block_on(async {
        for _ in 0..2_000 {
            let output = output.clone();
            sender.send(spawn(async { (yield_now().await, output).1 })).unwrap();
            yield_now().await;
        }
    });
    event_loop.run();
    drop(sender);
    other.join().unwrap();
    drop(event_loop);
    assert_eq!(Arc::strong_count(&output), 1);
}

#[test]
fn a_handle_that_is_polled_again_on_another_thread_is_woken_only_at_the_end() {
    #[derive(Default)]
    struct Woken(AtomicBool);

    impl Wake for Woken {
        fn wake(self: Arc<Self>) {
            self.0.store(true, SeqCst);
        }
    }

    virtual_loop().block_on(async {
        let (mut handle, wakers) =
            (spawn(sleep(ms(10))), [(); 2].map(|()| Arc::<Woken>::default()));
        let were_woken = || wakers.each_ref().map(|woken| woken.0.load(SeqCst));
        for waker in wakers.clone().map(Waker::from) {
            on_another_thread(|| _ = Pin::new(&mut handle).poll(&mut Context::from_waker(&waker)));
            sleep(ms(1)).await;
        }
        assert_eq!(were_woken(), [false, false]);
        sleep(ms(10)).await;
        assert_eq!(were_woken(), [false, true]);
    });
}
