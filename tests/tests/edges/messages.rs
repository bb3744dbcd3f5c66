//! Messages and input are neither lost nor reordered.

use frameloop::event::{self, Bubbles, Event};
use frameloop::frame::{self, Visibility};
use frameloop::message;
use frameloop_tests::support::trace;

#[test]
fn what_was_sent_before_a_close_reaches_a_later_handler() {
    let lines = trace(|log| {
        let ((client, server), log) = (message::channel(), log.clone());
        client.post_message("goodbye").unwrap();
        client.close();
        server.on_message(move |text| log.push(text));
    });
    assert_eq!(lines, ["goodbye"]);
}

#[test]
fn a_sent_click_does_not_overtake_the_move_before_it() {
    for visibility in [Visibility::Visible, Visibility::Hidden] {
        let lines = trace(|log| {
            frame::set_visibility(visibility);
            let (sender, log) = (event::global().sender(), log.clone());
            event::global().add_listener(move |event: &Event<&str>| log.push(**event));
            sender.post_continuous("move", Bubbles::No).unwrap();
            sender.post("click", Bubbles::No).unwrap();
        });
        assert_eq!(lines, ["move", "click"], "{visibility:?}");
    }
}
