//! A loop that is being dropped hands back whatever can be handed back.

use std::rc::Rc;

use frameloop::event::{self, Bubbles};
use frameloop::scheduler::TaskQueue;
use frameloop::{Handle, PostError, Priority, message, post_task};
use frameloop_tests::support::{Log, on_drop, strict_builder};

/// Makes one attempt to post, and says whether it was refused as closed.
type Attempt = Box<dyn FnOnce() -> bool>;

fn is_closed<T, Work>(result: Result<T, PostError<Work>>) -> bool {
    matches!(result, Err(PostError::Closed(_)))
}

fn attempts() -> Vec<(&'static str, Attempt)> {
    let through_handle = |post: fn(&Handle) -> bool| -> Attempt {
        let handle = Handle::current();
        Box::new(move || post(&handle))
    };
    let (queue, sender) = (TaskQueue::new("queue", Priority::Input), event::global().sender());
    let (port, receiver) = message::channel();
    receiver.on_message(|()| {});
    vec![
        ("post", through_handle(|to| is_closed(to.post_task(Priority::Input, || {})))),
        ("blocking", through_handle(|to| is_closed(to.post_task_blocking(Priority::Idle, || {})))),
        ("spawn", through_handle(|to| is_closed(to.spawn_at(Priority::Input, async {})))),
        (
            "thread",
            through_handle(|to| {
                let post = || is_closed(to.post_task_blocking(Priority::Input, || {}));
                std::thread::scope(|scope| scope.spawn(post).join().unwrap())
            }),
        ),
        ("queue", Box::new(move || is_closed(queue.post_task(|| {})))),
        ("event", Box::new(move || is_closed(sender.post((), Bubbles::No)))),
        ("message", Box::new(move || is_closed(port.post_message(())))),
    ]
}

#[test]
fn a_destructors_post_is_refused() {
    for builder in [strict_builder(), strict_builder().inbox_capacity(1)] {
        let (event_loop, refused) = (builder.build().unwrap(), Log::default());
        let mut names = Vec::new();
        event_loop.enter(|| {
            for (name, attempt) in attempts() {
                let note = refused.says(name);
                let guard = on_drop(move || attempt().then(note).unwrap_or_default());
                post_task(Priority::Background, move || drop(guard));
                names.push(name);
            }
        });
        drop(event_loop);
        assert_eq!(refused.take(), names);
    }
}

#[test]
fn a_post_that_waits_in_the_inbox_cannot_post_again_as_it_is_dropped() {
    let event_loop = strict_builder().build().unwrap();
    let (handle, (report, reports)) = (event_loop.handle(), std::sync::mpsc::channel());
    for priority in [Priority::Control, Priority::Idle] {
        let (again, report) = (handle.clone(), report.clone());
        let retry = move || report.send(is_closed(again.post_task(Priority::Background, || {})));
        let guard = on_drop(move || retry().unwrap());
        handle.post_task(priority, move || drop(guard)).unwrap();
    }
    drop(event_loop);
    assert_eq!(reports.try_iter().collect::<Vec<_>>(), [true, true]);
}

#[test]
fn work_that_cannot_be_handed_back_is_dropped_unrun() {
    let (event_loop, log, held) = (strict_builder().build().unwrap(), Log::default(), Rc::new(()));
    let (ran, late) = (log.says("ran"), held.clone());
    let guard = on_drop(move || post_task(Priority::Control, move || drop((late, ran()))));
    event_loop.enter(|| post_task(Priority::Idle, move || drop(guard)));
    drop(event_loop);
    assert_eq!((log.take().len(), Rc::strong_count(&held)), (0, 1));
}
