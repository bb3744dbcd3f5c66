//! Event targets, message ports and the loop's news of rejections.

use boa_engine::builtins::promise::PromiseState;
use boa_engine::object::builtins::{JsFunction, JsPromise};
use boa_engine::{Context, JsValue};
use frameloop::CallbackHandle;
use frameloop::event::{self, Bubbles, Event, EventTarget, ListenerOptions};
use frameloop::message::{self, MessagePort};
use frameloop::promise::{RejectionHandled, UnhandledRejection};
use frameloop::scheduler::AbortSignal;

use super::{Held, Natives};
use crate::engine::{call, lend};

type Port = Held<MessagePort<JsValue>>;

/// A script's event, as the function that gives it to the listener of some number, and returns
/// whether that one stopped it.
///
/// The runtime's listeners hold only that number. If they held the script's functions, which often
/// refer back to their target, the collector could never free either.
struct Delivery(JsFunction);

pub fn define(native: &mut Natives) {
    native.add("newTarget", || Held::new(EventTarget::new()));
    native.add("listen", listen);
    native.add("unlisten", |listener: Held<CallbackHandle>| listener.cancel());
    native.add("isListening", |listener: Held<CallbackHandle>| listener.is_active());
    native.add("dispatch", |target: Held<EventTarget>, deliver, context: &mut Context| {
        lend(context, || target.dispatch(Delivery(deliver), Bubbles::No));
    });
    native.add("dispatchAsHost", |target: Held<EventTarget>, deliver, context: &mut Context| {
        lend(context, || target.dispatch_as_host(Delivery(deliver), Bubbles::No));
    });

    native.add("newChannel", || {
        let (first, second) = message::channel();
        vec![Port::new(first), Port::new(second)]
    });
    // The web drops a message to a closed port without a word.
    native.add("postMessage", |port: Port, message| drop(port.post_message(message)));
    native.add("startPort", |port: Port, f: JsFunction| {
        port.on_message(move |message| drop(call(&f, &[message])));
    });
    native.add("closePort", |port: Port| port.close());

    native.add("onRejections", |unhandled: JsFunction, handled: JsFunction| {
        event::global().add_listener(move |event: &Event<UnhandledRejection>| {
            // The realm prints it, in place of the loop's error hook.
            event.prevent_default();
            announce(event, &unhandled);
        });
        event::global()
            .add_listener(move |event: &Event<RejectionHandled>| announce(event, &handled));
    });
}

fn listen(
    target: Held<EventTarget>,
    number: f64,
    once: bool,
    signal: Option<Held<AbortSignal>>,
) -> Held<CallbackHandle> {
    let mut options = ListenerOptions::new();
    if once {
        options = options.once();
    }
    if let Some(signal) = signal {
        options = options.signal(&signal);
    }
    Held::new(target.add_listener_with(options, move |event: &Event<Delivery>| {
        let Delivery(deliver) = &**event;
        if call(deliver, &[number.into()]).to_boolean() {
            event.stop_immediate_propagation();
        }
    }))
}

fn announce(rejection: &UnhandledRejection, listener: &JsFunction) {
    if let Some(promise) = rejection.reason::<JsPromise>()
        && let PromiseState::Rejected(reason) = promise.state()
    {
        call(listener, &[promise.clone().into(), reason]);
    }
}
