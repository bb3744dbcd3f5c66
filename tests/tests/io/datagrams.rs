//! UDP and Unix datagram sockets.

use std::rc::Rc;

use frameloop::net::UdpSocket;
#[cfg(unix)]
use frameloop::net::UnixDatagram;
use frameloop::{spawn, yield_now};
use futures_lite::future;
#[cfg(unix)]
use rustix::net::sockopt;

use crate::fixtures::{LOOPBACK, assert_mentions};
use crate::real_time::run;

fn udp() -> UdpSocket {
    UdpSocket::bind(LOOPBACK).unwrap()
}

#[test]
fn udp_keeps_boundaries_and_names_the_sender() {
    run(async {
        let (sender, receiver) = (udp(), udp());
        let (from, to) = (sender.local_addr().unwrap(), receiver.local_addr().unwrap());
        spawn(async move {
            for datagram in ["one", "", "far too long", "end"] {
                assert_eq!(sender.send_to(datagram.as_bytes(), to).await.unwrap(), datagram.len());
            }
        });
        for expected in ["one", "", "far t", "end"] {
            let mut buffer = [0; 5];
            let (length, source) = receiver.recv_from(&mut buffer).await.unwrap();
            assert_eq!((&buffer[..length], source), (expected.as_bytes(), from));
        }
    });
}

#[test]
fn udp_connected_by_name_hears_only_its_peer() {
    run(async {
        let [ours, peer, stranger] = [(); 3].map(|()| UdpSocket::bind("localhost:0").unwrap());
        ours.connect(("localhost", peer.local_addr().unwrap().port())).await.unwrap();
        assert_eq!(ours.peer_addr().unwrap(), peer.local_addr().unwrap());

        let mut buffer = [0; 4];
        ours.send(b"ping").await.unwrap();
        let (_, address) = peer.recv_from(&mut buffer).await.unwrap();
        stranger.send_to(b"junk", address).await.unwrap();
        peer.send_to(b"pong", address).await.unwrap();
        ours.recv(&mut buffer).await.unwrap();
        assert_eq!(&buffer, b"pong");
    });
}

#[test]
fn tasks_that_share_a_udp_socket_each_get_a_datagram() {
    run(async {
        let (sender, receiver) = (udp(), Rc::new(udp()));
        let receive = |receiver: Rc<UdpSocket>| async move {
            let mut byte = [0];
            receiver.recv_from(&mut byte).await.unwrap();
            byte[0]
        };
        let tasks = [(); 3].map(|()| spawn(receive(receiver.clone())));
        yield_now().await;
        for byte in [1, 2, 4] {
            sender.send_to(&[byte], receiver.local_addr().unwrap()).await.unwrap();
        }
        let mut seen = 0;
        for task in tasks {
            seen |= task.await.unwrap();
        }
        assert_eq!(seen, 7);
    });
}

#[test]
fn an_oversized_udp_datagram_fails_and_the_socket_goes_on() {
    run(async {
        let socket = udp();
        let address = socket.local_addr().unwrap();
        let error = socket.send_to(&vec![0; 70_000], address).await.unwrap_err();
        #[cfg(unix)]
        assert_eq!(error.raw_os_error(), Some(libc::EMSGSIZE));
        #[cfg(windows)]
        assert_eq!(error.raw_os_error(), Some(10040));
        socket.send_to(b"x", address).await.unwrap();
        assert_eq!(socket.recv_from(&mut [0; 8]).await.unwrap(), (1, address));
    });
}

#[test]
#[cfg(unix)]
fn udp_options_reach_the_socket() {
    let socket = udp();
    socket.set_broadcast(true).unwrap();
    socket.set_ttl(9).unwrap();
    assert_eq!(sockopt::socket_broadcast(&socket), Ok(true));
    assert_eq!(sockopt::ip_ttl(&socket), Ok(9));
}

/// Far more than a socket has room for, so the sender must wait again and again.
#[cfg(unix)]
const DATAGRAMS: u8 = 250;
/// The longest that macOS sends by default.
#[cfg(unix)]
const DATAGRAM_SIZE: usize = 2048;

#[cfg(unix)]
async fn receive_in_order(receiver: &UnixDatagram) {
    for number in 0..DATAGRAMS {
        let mut buffer = [0; DATAGRAM_SIZE + 1];
        assert_eq!(receiver.recv(&mut buffer).await.unwrap(), DATAGRAM_SIZE);
        assert_eq!(buffer[0], number);
    }
}

#[test]
#[cfg(unix)]
fn a_connected_unix_sender_waits_for_room() {
    let (sender, receiver) = UnixDatagram::pair().unwrap();
    let send = async {
        for number in 0..DATAGRAMS {
            sender.send(&[number; DATAGRAM_SIZE]).await.unwrap();
        }
    };
    run(future::zip(send, receive_in_order(&receiver)));
}

#[test]
#[cfg(unix)]
fn a_unix_sender_by_path_waits_for_room_and_is_named() {
    let directory = tempfile::tempdir().unwrap();
    let [from, to] = ["from", "to"].map(|name| directory.path().join(name));
    let [sender, receiver] = [&from, &to].map(|path| UnixDatagram::bind(path).unwrap());
    run(async {
        let send = async {
            for number in 0..DATAGRAMS {
                sender.send_to(&[number; DATAGRAM_SIZE], &to).await.unwrap();
            }
        };
        future::zip(send, receive_in_order(&receiver)).await;

        sender.connect(&to).unwrap();
        sender.send(b"x").await.unwrap();
        let (_, source) = receiver.recv_from(&mut [0]).await.unwrap();
        assert_eq!(source.as_pathname(), Some(&*from));
    });
}

#[test]
#[cfg(unix)]
fn a_unix_datagram_with_nowhere_to_go_names_the_path() {
    let directory = tempfile::tempdir().unwrap();
    let socket = UnixDatagram::bind(directory.path().join("ours")).unwrap();
    let absent = directory.path().join("absent");
    assert_mentions(socket.connect(&absent).unwrap_err(), absent.display());
    assert_mentions(run(socket.send_to(b"x", &absent)).unwrap_err(), absent.display());
}
