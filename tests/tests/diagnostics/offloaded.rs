//! Offloaded futures in the list of outstanding work, the meter, the timeline and `tracing`.

use std::sync::{Arc, Barrier};
use std::thread;

use frameloop::Priority::{Background, UserBlocking};
use frameloop::performance::{self, WaitReason};
use frameloop::{offload, time, yield_now};
use frameloop_tests::support::{ms, strict_block_on, strict_real_builder, virtual_loop};
use tracing::{Span, info_span};

use crate::trace::Trace;

#[test]
fn outstanding_work_lists_it() {
    virtual_loop().block_on(async {
        let (_task, line) = (offload(Background, time::sleep(ms(10))), line!());
        let tasks = performance::outstanding().tasks;
        let task = tasks.iter().find(|task| task.waits_for == [WaitReason::Offloaded]).unwrap();
        assert_eq!((task.priority, task.location.line()), (Background, line));
    });
}

#[test]
fn the_meter_counts_each_poll() {
    strict_block_on(async {
        let meter = performance::meter();
        let work = async {
            for _ in 0..100 {
                yield_now().await;
            }
            thread::sleep(ms(10));
        };
        offload(Background, work).await.unwrap();
        let reading = meter.read();
        assert_eq!(reading.run_times(Background).count(), 101);
        assert_eq!(reading.wait_times(Background).count(), 101);
        assert!(reading.run_times(Background).sum() >= ms(10));
    });
}

#[test]
fn polls_that_overlap_get_a_track_each() {
    frameloop::thread::set_offload_threads(4);
    let trace = Trace::of(strict_real_builder(), || {
        let meet = Arc::new(Barrier::new(2));
        for meet in [meet.clone(), meet] {
            offload(UserBlocking, async move {
                meet.wait();
                thread::sleep(ms(2));
            });
        }
    });
    let mut polls = trace.slices();
    polls.retain(|slice| trace.track_of(slice).ends_with(": offloaded"));
    assert_eq!(polls.len(), 2);
    assert_ne!(polls[0].tid, polls[1].tid);
    for poll in polls {
        assert!(poll.milliseconds() >= 2 && poll.name.contains("offloaded.rs"), "{poll:?}");
        assert_eq!(poll.args["priority"], "UserBlocking");
    }
}

#[test]
fn it_runs_in_the_callers_span() {
    let _subscriber = tracing::subscriber::set_default(tracing_subscriber::registry());
    strict_block_on(async {
        let span = info_span!("request");
        let inside = span.in_scope(|| {
            offload(Background, async {
                time::sleep(ms(1)).await;
                Span::current().id()
            })
        });
        assert_eq!(inside.await, Ok(Some(span.id().unwrap())));
    });
}
