//! The poll methods, by which futures and streams are written by hand.

use std::future::poll_fn;

use frameloop::net::{TcpListener, TcpStream, UdpSocket};
use futures_lite::future::{poll_once, zip};

#[frameloop::test]
async fn a_listener_wakes_whoever_polled_it() {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let connect = TcpStream::connect(listener.local_addr().unwrap());
    let (accepted, client) = zip(poll_fn(|cx| listener.poll_accept(cx)), connect).await;
    assert_eq!(accepted.unwrap().1, client.unwrap().local_addr().unwrap());
    assert!(poll_once(poll_fn(|cx| listener.poll_accept(cx))).await.is_none());
}

#[frameloop::test]
async fn a_datagram_goes_there_and_back() {
    let [a, b] = [(); 2].map(|()| UdpSocket::bind("127.0.0.1:0").unwrap());
    let (to, mut buffer) = (b.local_addr().unwrap(), [0; 8]);
    let receive = poll_fn(|cx| b.poll_recv_from(cx, &mut buffer));
    let (received, _) = zip(receive, poll_fn(|cx| a.poll_send_to(cx, b"ping", to))).await;
    b.connect(received.unwrap().1).await.unwrap();
    poll_fn(|cx| b.poll_send(cx, &buffer[..3])).await.unwrap();
    let mut echo = [0; 8];
    let length = poll_fn(|cx| a.poll_recv(cx, &mut echo)).await.unwrap();
    assert_eq!(&echo[..length], b"pin");
}

#[cfg(unix)]
#[frameloop::test]
async fn a_descriptor_and_its_closure_need_not_be_send() {
    use std::io::{Read, Write};
    use std::rc::Rc;

    let (reader, writer) = std::io::pipe().unwrap();
    let reader = frameloop::io::Descriptor::new(Rc::new(reader)).unwrap();
    let writer = frameloop::io::Descriptor::new(Rc::new(writer)).unwrap();
    let (text, mut buffer) = (Rc::new(*b"local"), [0; 5]);
    let read = poll_fn(|cx| reader.poll_read_with(cx, |pipe| (&**pipe).read(&mut buffer)));
    let write = poll_fn(|cx| writer.poll_write_with(cx, |pipe| (&**pipe).write(&*text)));
    let (read, written) = zip(read, write).await;
    assert_eq!((read.unwrap(), written.unwrap(), &buffer), (5, 5, b"local"));
}

/// It stands for macOS's `/dev/tty`, which the poller refuses too.
#[cfg(target_os = "linux")]
#[frameloop::test(virtual_time)]
async fn a_device_that_gives_no_events_is_tried_again_while_it_would_block() {
    let device = frameloop::io::Descriptor::new(std::fs::File::open("/dev/null").unwrap()).unwrap();
    let mut tries = 0..;
    let third_time =
        |_: &_| tries.next().filter(|&n| n == 2).ok_or(std::io::ErrorKind::WouldBlock.into());
    assert_eq!(device.read_with(third_time).await.unwrap(), 2);
}
