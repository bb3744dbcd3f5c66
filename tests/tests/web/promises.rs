use std::rc::Rc;

use frameloop::event::{self, Event};
use frameloop::promise::{Promise, UnhandledRejection};
use frameloop::{Priority, post_task, queue_microtask, spawn_at};
use frameloop_tests::support::{trace, virtual_loop};
use futures_lite::{StreamExt, future};
use futures_util::stream::FuturesUnordered;

use crate::trace_errors;

type Number = Promise<u32, &'static str>;

const LINKS: u32 = 100_000;

fn with_small_stack<F: Future<Output = ()>>(test: impl FnOnce() -> F + Send + 'static) {
    let thread = std::thread::Builder::new().stack_size(256 << 10);
    thread.spawn(|| virtual_loop().block_on(test())).unwrap().join().unwrap();
}

#[test]
fn a_long_chain_settles_on_a_small_stack() {
    with_small_stack(|| async {
        let (first, resolver) = Number::pending();
        let last = (0..LINKS).fold(first, |link, _| link.then(|n| Ok(n + 1)));
        resolver.resolve(0);
        assert_eq!(last.await, Ok(LINKS));
    });
}

#[test]
fn a_long_chain_of_adoptions_settles_on_a_small_stack() {
    with_small_stack(|| async {
        let last = (0..LINKS).fold(Number::rejected("first"), |leader, _| {
            let (follower, resolver) = Number::pending();
            resolver.settle(leader);
            follower
        });
        assert_eq!(last.await, Err("first"));
    });
}

#[test]
fn a_long_unsettled_chain_drops_on_a_small_stack() {
    with_small_stack(|| async {
        let ((first, resolver), token) = (Number::pending(), Rc::new(1));
        (0..LINKS).fold(first, |link, _| {
            let step = token.clone();
            link.then(move |n| Ok(n + *step))
        });
        assert_eq!(Rc::strong_count(&token), LINKS as usize + 1);
        drop(resolver);
        assert_eq!(Rc::strong_count(&token), 1);
    });
}

#[test]
fn a_pending_loser_does_not_keep_the_results_of_its_races() {
    virtual_loop().block_on(async {
        let ((loser, _resolver), token) = (Promise::<Rc<()>, ()>::pending(), Rc::new(()));
        for _ in 0..1000 {
            Promise::race([loser.clone(), Promise::resolved(token.clone())]).await.unwrap();
        }
        frameloop::yield_now().await;
        assert_eq!(Rc::strong_count(&token), 1);
    });
}

/// However `wait` wraps the promise, a background task resumes in the promise's own microtask.
#[track_caller]
fn assert_resumes_in_a_microtask(
    wait: impl AsyncFnOnce(Number) -> Result<u32, &'static str> + 'static,
) {
    let log = trace(|log| {
        let ((promise, resolver), log) = (Number::pending(), log.clone());
        let waiter = log.clone();
        spawn_at(Priority::Background, async move {
            let outcome = wait(promise).await;
            waiter.push(format!("{outcome:?}"));
        });
        post_task(Priority::Background, move || {
            post_task(Priority::Input, log.says("task"));
            queue_microtask(log.says("before"));
            resolver.resolve(7);
            queue_microtask(log.says("after"));
        });
    });
    assert_eq!(log, ["before", "Ok(7)", "after", "task"]);
}

#[test]
fn awaiting_directly_resumes_in_a_microtask() {
    assert_resumes_in_a_microtask(async |promise| promise.await);
}

#[test]
fn awaiting_through_select_resumes_in_a_microtask() {
    assert_resumes_in_a_microtask(async |promise| future::or(future::pending(), promise).await);
}

#[test]
fn awaiting_through_join_resumes_in_a_microtask() {
    assert_resumes_in_a_microtask(async |promise| future::zip(promise, async {}).await.0);
}

#[test]
fn awaiting_through_futures_unordered_resumes_in_a_microtask() {
    assert_resumes_in_a_microtask(async |promise| {
        FuturesUnordered::from_iter([Number::pending().0, promise]).next().await.unwrap()
    });
}

#[test]
fn combinators_of_nothing_follow_javascript() {
    virtual_loop().block_on(async {
        assert_eq!(Number::all([]).await, Ok(vec![]));
        assert_eq!(Number::all_settled([]).await, Ok(vec![]));
        assert_eq!(Number::any([]).await, Err(vec![]));
        assert_eq!(future::or(Number::race([]), Number::resolved(1)).await, Ok(1));
    });
}

#[test]
fn only_the_unhandled_end_of_a_chain_reaches_the_hook() {
    let log = trace_errors(|_| {
        Number::rejected("passed on").then(|_| ()).then(|()| ());
        Number::rejected("caught").catch(|_| Ok(0));
    });
    assert_eq!(log, [r#"unhandled: "passed on""#]);
}

#[test]
fn a_listener_can_keep_a_rejection_from_the_hook() {
    let log = trace_errors(|_| {
        event::global().add_listener(|event: &Event<UnhandledRejection>| {
            if event.reason() == Some(&"expected") {
                event.prevent_default();
            }
        });
        Number::rejected("expected");
        Number::rejected("surprise");
    });
    assert_eq!(log, [r#"unhandled: "surprise""#]);
}

#[test]
fn a_panicking_reaction_is_reported_and_spares_the_others() {
    let log = trace_errors(|log| {
        let promise = Number::resolved(1);
        promise.then(|_| -> () { panic!("reaction") }).finally(log.says("settled"));
        promise.finally(log.says("sibling"));
    });
    assert_eq!(log, ["panic: reaction", "sibling"]);
}
