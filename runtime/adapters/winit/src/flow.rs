//! Sharing winit's one `ControlFlow` with the app, which must see only its own.

use std::time::Instant;

use winit::event::StartCause;
use winit::event_loop::ControlFlow;

pub fn sooner(first: ControlFlow, second: ControlFlow) -> ControlFlow {
    match (first, second) {
        (ControlFlow::Poll, _) | (_, ControlFlow::Poll) => ControlFlow::Poll,
        (ControlFlow::Wait, other) | (other, ControlFlow::Wait) => other,
        (ControlFlow::WaitUntil(a), ControlFlow::WaitUntil(b)) => ControlFlow::WaitUntil(a.min(b)),
    }
}

/// What `cause` would have been, had the wait been the app's `flow`.
pub fn cause_for(flow: ControlFlow, cause: StartCause, now: Instant) -> StartCause {
    let start = match cause {
        StartCause::Init => return cause,
        StartCause::ResumeTimeReached { start, .. } | StartCause::WaitCancelled { start, .. } => {
            start
        }
        StartCause::Poll => now,
    };
    match flow {
        ControlFlow::Poll => StartCause::Poll,
        ControlFlow::Wait => StartCause::WaitCancelled { start, requested_resume: None },
        ControlFlow::WaitUntil(time) if time <= now => {
            StartCause::ResumeTimeReached { start, requested_resume: time }
        }
        ControlFlow::WaitUntil(time) => {
            StartCause::WaitCancelled { start, requested_resume: Some(time) }
        }
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    #[test]
    fn the_apps_timer_is_not_reached_by_a_frames() {
        let start = Instant::now();
        let [frame, own] = [1, 2].map(|seconds| start + Duration::from_secs(seconds));
        let flow = ControlFlow::WaitUntil(own);
        assert_eq!(sooner(flow, ControlFlow::WaitUntil(frame)), ControlFlow::WaitUntil(frame));
        let reached = |time| StartCause::ResumeTimeReached { start, requested_resume: time };
        assert_eq!(
            cause_for(flow, reached(frame), frame),
            StartCause::WaitCancelled { start, requested_resume: Some(own) }
        );
        assert_eq!(cause_for(flow, reached(frame), own), reached(own));
    }
}
