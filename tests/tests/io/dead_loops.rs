//! What outlives a loop keeps none of its descriptors open.

use std::future::{pending, poll_fn};
use std::task::Poll;

use frameloop::frame::ExternalVsync;
use frameloop::scheduler::TaskQueue;
use frameloop::{Handle, Priority, event, message, spawn, time};
use frameloop_tests::support::ms;
use futures_lite::future::poll_once;

use crate::real_time::builder;
use crate::subprocess::run_alone;

fn open_descriptors() -> usize {
    std::fs::read_dir("/dev/fd").unwrap().count()
}

#[test]
fn no_handle_keeps_a_dropped_loops_descriptors() {
    run_alone(|| {
        let before = open_descriptors();
        let event_loop = builder().on_wake(|| {}).build().unwrap();
        let _kept = event_loop.block_on(async {
            let (handle, mut sleep) = (Handle::current(), time::sleep(ms(60_000)));
            poll_once(&mut sleep).await;
            let remote = handle.spawn_at(Priority::Input, pending::<()>()).unwrap();
            let waker = poll_fn(|cx| Poll::Ready(cx.waker().clone())).await;
            (
                (spawn(async {}), spawn(pending::<()>()), remote, waker, sleep),
                (handle.keep_alive(), handle, event::global().sender::<()>()),
                (TaskQueue::new("queue", Priority::Input), time::set_timeout(ms(60_000), || {})),
                (message::channel::<()>(), ExternalVsync::install(|_| {})),
            )
        });
        assert!(open_descriptors() > before);
        drop(event_loop);
        assert_eq!(open_descriptors(), before);
    });
}
