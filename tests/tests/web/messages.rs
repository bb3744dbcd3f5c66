use frameloop::{Priority, message, post_task, queue_microtask, spawn};
use frameloop_tests::support::{trace, virtual_loop};
use futures_lite::StreamExt;

#[test]
fn messages_on_one_port_keep_their_order_and_take_a_task_each() {
    let log = trace(|log| {
        let ((sender, receiver), heard) = (message::channel(), log.clone());
        receiver.on_message(move |text: &str| {
            heard.push(text);
            queue_microtask(heard.says("microtask"));
        });
        sender.post_message("one").unwrap();
        sender.post_message("two").unwrap();
        post_task(Priority::UserVisible, log.says("task"));
        sender.post_message("three").unwrap();
    });
    assert_eq!(log, ["one", "microtask", "two", "microtask", "task", "three", "microtask"]);
}

#[test]
fn messages_wait_for_a_handler() {
    let log = trace(|log| {
        let ((sender, receiver), log) = (message::channel(), log.clone());
        sender.post_message("early").unwrap();
        post_task(Priority::Background, move || {
            log.push("listening");
            receiver.on_message(move |text: &str| log.push(text));
        });
    });
    assert_eq!(log, ["listening", "early"]);
}

#[test]
fn a_stream_gives_one_message_a_task_and_ends_with_the_other_port() {
    let log = trace(|log| {
        let ((sender, mut receiver), log) = (message::channel(), log.clone());
        sender.post_message("one").unwrap();
        sender.post_message("two").unwrap();
        spawn(async move {
            while let Some(text) = receiver.next().await {
                log.push(text);
                post_task(Priority::Input, log.says("input"));
            }
            log.push("end");
        });
    });
    assert_eq!(log, ["one", "input", "two", "end", "input"]);
}

#[test]
fn closing_a_port_keeps_what_it_sent_and_hands_back_what_follows() {
    virtual_loop().block_on(async {
        let (closed, open) = message::channel();
        closed.post_message(1).unwrap();
        closed.close();
        assert_eq!(open.post_message(2).unwrap_err().into_inner(), 2);
        assert_eq!(open.collect::<Vec<_>>().await, [1]);
    });
}
