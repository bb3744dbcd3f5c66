//! An async function is first polled within its caller, whose duty to yield it must not lift.

use frameloop::promise::Promise;
use frameloop::{Priority, message, post_task};
use frameloop_tests::support::{Log, virtual_loop};
use futures_lite::StreamExt;

#[test]
fn a_reader_that_calls_an_async_function_for_each_message_still_gets_one_a_task() {
    let log = Log::default();
    virtual_loop().block_on(async {
        let (sender, mut receiver) = message::channel();
        ["first", "second"].into_iter().for_each(|text| sender.post_message(text).unwrap());
        drop(sender);
        while let Some(text) = receiver.next().await {
            post_task(Priority::Input, log.says("input"));
            let handle = log.says(text);
            Promise::<(), ()>::from_async(async move { handle() });
        }
    });
    assert_eq!(log.take()[..3], ["first", "input", "second"]);
}

#[test]
fn an_async_functions_own_port_gives_one_message_a_task() {
    let (event_loop, log) = (virtual_loop(), Log::default());
    event_loop.block_on(async {
        let ((sender, mut receiver), log) = (message::channel(), log.clone());
        ["first", "second"].into_iter().for_each(|text| sender.post_message(text).unwrap());
        Promise::<(), ()>::from_async(async move {
            while let Some(text) = receiver.next().await {
                log.push(text);
                post_task(Priority::UserVisible, log.says("task"));
            }
        });
    });
    event_loop.run();
    assert_eq!(log.take(), ["first", "task", "second", "task"]);
}
