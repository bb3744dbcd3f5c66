//! Every kind of callback answers to its handle in the same way.

use frameloop::scheduler::AbortController;
use frameloop::{CallbackHandle, TurnStatus, event, frame, idle, node, time};
use frameloop_tests::support::{ms, virtual_loop};

fn one_of_each(controller: &AbortController) -> [CallbackHandle; 6] {
    [
        time::set_timeout(ms(1), || {}),
        node::set_immediate(|| {}),
        frame::request_animation_frame(|_| {}),
        idle::request_idle_callback_with_timeout(ms(500), |_| {}),
        event::global().add_listener(|_: &event::Event<()>| {}),
        controller.signal().on_abort(|_| {}),
    ]
}

#[test]
fn a_callback_is_active_until_it_is_cancelled_or_used_up() {
    let (event_loop, controller) = (virtual_loop(), AbortController::new());
    let [cancelled, kept] = [(); 2].map(|()| event_loop.enter(|| one_of_each(&controller)));
    for handle in cancelled {
        assert!(handle.is_active());
        handle.cancel();
        assert!(!handle.is_active());
    }
    event_loop.run();
    controller.abort();
    assert_eq!(kept.map(|handle| handle.is_active()), [false, false, false, false, true, false]);
}

#[test]
fn each_keeps_the_loop_alive_only_if_it_is_told_to() {
    for kept in 0..=6 {
        let (event_loop, controller) = (virtual_loop(), AbortController::new());
        let handles = event_loop.enter(|| {
            let handles = one_of_each(&controller);
            for (index, handle) in handles.iter().enumerate() {
                handle.set_keep_alive(index == kept);
            }
            handles
        });
        if let Some(listener) = handles.get(kept).filter(|_| kept >= 4) {
            assert!((0..20).all(|_| event_loop.turn(ms(5)) != TurnStatus::Finished));
            listener.cancel();
        }
        event_loop.run();
        match handles.get(kept) {
            Some(handle) => assert!(!handle.is_active(), "`run` did not wait for callback {kept}"),
            None => assert!(handles.iter().all(CallbackHandle::is_active), "`run` waited"),
        }
    }
}
