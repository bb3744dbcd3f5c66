//! What comes from other threads neither deadlocks the loop nor breaks into a task.

use std::rc::Rc;
use std::thread;

use frameloop::event::{Event, EventTarget};
use frameloop::scheduler::should_yield;
use frameloop::{PostError, Priority, yield_now};
use frameloop_tests::support::{strict_builder, virtual_loop};

#[test]
fn the_loops_own_thread_does_not_wait_for_room_between_turns() {
    let event_loop = strict_builder().inbox_capacity(1).build().unwrap();
    let post = || event_loop.handle().post_task_blocking(Priority::UserVisible, || {});
    assert!(post().is_ok());
    assert!(matches!(post(), Err(PostError::Full(_))));
}

#[test]
fn should_yield_drops_none_of_the_apps_values() {
    virtual_loop().block_on(async {
        let (target, captured) = (EventTarget::new(), Rc::new(()));
        let kept = captured.clone();
        target.add_listener(move |_: &Event<()>| drop(kept.clone()));
        let sender = target.sender::<()>();
        drop(target);
        thread::spawn(move || drop(sender)).join().unwrap();

        should_yield();
        assert_eq!(Rc::strong_count(&captured), 2);
        yield_now().await;
        assert_eq!(Rc::strong_count(&captured), 1);
    });
}
