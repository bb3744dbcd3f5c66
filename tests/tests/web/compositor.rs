//! On real threads. The tests wait on channels, never on the clock.

use std::sync::mpsc::{self, Receiver, Sender, TryRecvError};

use frameloop::compositor::{Composite, Compositor, Motion};
use frameloop::frame::Frame;
use frameloop::{JoinError, idle};
use frameloop_tests::support::{Log, ms, virtual_loop};

use crate::reporting_loop;

/// Sends the name of each scene that it presents, with the frame's number.
struct Display(Sender<(&'static str, u64)>);

impl Composite for Display {
    type Scene = (&'static str, Motion);

    fn composite(&mut self, &(name, motion): &Self::Scene, frame: Frame) -> Motion {
        assert!(name != "broken", "a broken scene");
        self.0.send((name, frame.number())).unwrap();
        motion
    }
}

/// Bind the receiver first, so that it outlives the compositor.
fn start() -> (Receiver<(&'static str, u64)>, Compositor<Display>) {
    let (sender, presented) = mpsc::channel();
    (presented, Compositor::spawn(500.0, Display(sender)).unwrap())
}

#[test]
fn it_animates_while_the_loop_is_blocked() {
    virtual_loop().block_on(async {
        let (presented, compositor) = start();
        compositor.handle().commit(("spinner", Motion::Animating));
        let frames: Vec<_> = presented.iter().take(5).map(|(_, number)| number).collect();
        assert_eq!(frames, [1, 2, 3, 4, 5]);
    });
}

#[test]
fn it_takes_only_the_newest_scene() {
    virtual_loop().block_on(async {
        let (presented, compositor) = start();
        let ((hold, is_held), (release, is_released)) = (mpsc::channel(), mpsc::channel());
        compositor.handle().update(move |_| {
            hold.send(()).unwrap();
            is_released.recv().unwrap()
        });
        is_held.recv().unwrap();
        for name in ["old", "newer", "newest"] {
            compositor.handle().commit((name, Motion::Still));
        }
        release.send(()).unwrap();
        assert_eq!(presented.recv(), Ok(("newest", 1)));
    });
}

#[test]
fn it_wants_no_frame_after_a_still_scene() {
    virtual_loop().block_on(async {
        let ((presented, compositor), (rested, has_rested)) = (start(), mpsc::channel());
        let handle = compositor.handle().clone();
        compositor.handle().update(move |_| {
            handle.commit(("still", Motion::Still));
            // Twenty-five ticks of the compositor's own clock, in which it could draw again.
            frameloop::time::set_timeout(ms(50), move || rested.send(()).unwrap());
        });
        has_rested.recv().unwrap();
        assert_eq!(presented.recv(), Ok(("still", 1)));
        assert_eq!(presented.try_recv(), Err(TryRecvError::Empty));
    });
}

#[test]
fn its_panic_reaches_the_hook_and_the_join() {
    let log = Log::default();
    reporting_loop(&log).block_on(async {
        let (presented, compositor) = start();
        compositor.handle().commit(("broken", Motion::Still));
        assert!(presented.recv().is_err());
        assert!(matches!(compositor.stop(), Err(JoinError::Panicked(_))));
    });
    assert_eq!(log.take(), ["panic: a broken scene"]);
}

#[test]
fn dropping_the_loop_joins_it() {
    let event_loop = virtual_loop();
    let (presented, compositor) = event_loop.enter(start);
    let handle = compositor.handle().clone();
    event_loop.enter(|| idle::request_idle_callback(|_| drop(compositor)));
    drop(event_loop);
    assert_eq!(presented.try_recv(), Err(TryRecvError::Disconnected));
    assert!(!handle.is_running());
}
