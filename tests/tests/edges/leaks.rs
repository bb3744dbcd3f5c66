//! What is abandoned is let go of.

use std::pin::pin;
use std::rc::Rc;
use std::sync::Arc;
use std::task::{Context, Wake, Waker};

use frameloop::net::UdpSocket;
use frameloop::{block_on, message, time};
use frameloop_tests::support::{ms, virtual_loop};

#[test]
fn ports_whose_handlers_hold_each_other_go_with_the_loop() {
    let captured = Rc::new(());
    block_on(async {
        let (left, right) = message::channel();
        for port in [left, right] {
            let (reply, captured) = (port.sender(), captured.clone());
            port.on_message(move |_| reply(captured.clone()).unwrap());
        }
    });
    assert_eq!(Rc::strong_count(&captured), 1);
}

/// Stands for the waker that a combinator makes for each of its futures.
struct Wrapper;

impl Wake for Wrapper {
    fn wake(self: Arc<Self>) {}
}

#[test]
fn a_silent_socket_forgets_those_who_gave_up_but_not_one_who_waits() {
    virtual_loop().block_on(async {
        let socket = Rc::new(UdpSocket::bind("127.0.0.1:0").unwrap());
        let shared = socket.clone();
        let patient = frameloop::spawn(async move { shared.recv(&mut [0; 8]).await });
        let mut wakers = Vec::new();
        for _ in 0..1000 {
            let wrapper = Arc::new(Wrapper);
            wakers.push(Arc::downgrade(&wrapper));
            let waker = Waker::from(wrapper);
            assert!(
                pin!(socket.recv(&mut [0])).poll(&mut Context::from_waker(&waker)).is_pending()
            );
            time::sleep(ms(100)).await;
        }
        let kept = wakers.iter().filter(|waker| waker.strong_count() > 0).count();
        assert!(kept < 100, "{kept} wakers are kept");

        socket.send_to(b"ping", socket.local_addr().unwrap()).await.unwrap();
        assert_eq!(patient.await.unwrap().unwrap(), 4);
    });
}
