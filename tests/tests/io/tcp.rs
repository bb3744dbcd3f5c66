//! Listening, connecting and TCP's options.

use std::cell::Cell;
use std::fs::File;
use std::io::{ErrorKind, Read, Write};
use std::net::SocketAddr;
use std::rc::Rc;
use std::time::Duration;

use frameloop::net::{Address, TcpListener, TcpStream};
use frameloop::performance::metrics;
use frameloop::{spawn, time, yield_now};
use frameloop_tests::support::{ms, virtual_loop};
use futures_lite::{AsyncWriteExt, future};
#[cfg(unix)]
use rustix::net::sockopt;
#[cfg(unix)]
use rustix::process::{Resource, Rlimit, setrlimit};
use socket2::{Domain, Socket, Type};

use crate::fixtures::{
    LOOPBACK, assert_mentions, read_all, read_bytes, tcp_pair, tcp_with_blocking_peer,
};
use crate::real_time::run;
use crate::subprocess::{self, Subprocess};

/// A port that is bound, so that nothing else can take it, but not listening.
fn refusing_port() -> (Socket, SocketAddr) {
    let socket = Socket::new(Domain::IPV4, Type::STREAM, None).unwrap();
    socket.bind(&LOOPBACK.into()).unwrap();
    let address = socket.local_addr().unwrap().as_socket().unwrap();
    (socket, address)
}

async fn assert_reaches(listener: &TcpListener, address: impl Into<Address>) {
    let client = TcpStream::connect(address).await.unwrap();
    let (server, peer) = listener.accept().await.unwrap();
    assert_eq!(peer, client.local_addr().unwrap());
    assert_eq!(server.peer_addr().unwrap(), peer);
    assert_eq!(client.peer_addr().unwrap(), listener.local_addr().unwrap());
}

#[test]
fn connects_by_address_and_by_name() {
    run(async {
        let listener = TcpListener::bind("localhost:0").unwrap();
        let address = listener.local_addr().unwrap();
        assert_reaches(&listener, address).await;
        assert_reaches(&listener, address.to_string()).await;
        assert_reaches(&listener, (address.ip(), address.port())).await;
        assert_reaches(&listener, format!("localhost:{}", address.port())).await;
        assert_reaches(&listener, ("localhost", address.port())).await;
    });
}

#[test]
fn each_address_is_tried_in_turn_until_one_answers() {
    run(async {
        let (_held, refusing) = refusing_port();
        let [first, second] = [(); 2].map(|()| TcpListener::bind(LOOPBACK).unwrap());
        let addresses = [refusing, first.local_addr().unwrap(), second.local_addr().unwrap()];
        assert_reaches(&first, &addresses[..]).await;
        assert!(future::poll_once(second.accept()).await.is_none());
    });
}

#[test]
fn when_no_address_answers_the_error_names_the_last() {
    let ((_first_held, first), (_last_held, last)) = (refusing_port(), refusing_port());
    let error = run(TcpStream::connect(&[first, last][..])).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::ConnectionRefused);
    assert_mentions(error, last);
}

#[test]
fn a_failed_lookup_names_what_was_asked_for() {
    let error = run(TcpStream::connect("no port here")).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::InvalidInput);
    assert_mentions(error, "no port here");
}

#[test]
fn an_empty_list_of_addresses_is_an_error() {
    let none: &[SocketAddr] = &[];
    assert_mentions(run(TcpStream::connect(none)).unwrap_err(), "no address");
}

#[test]
fn binding_a_busy_address_fails_and_names_it() {
    let listener = TcpListener::bind(LOOPBACK).unwrap();
    let error = TcpListener::bind(listener.local_addr().unwrap()).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::AddrInUse);
    assert_mentions(error, listener.local_addr().unwrap());
}

#[test]
fn a_burst_of_connections_is_served() {
    const CLIENTS: u8 = 100;
    run(async {
        let listener = TcpListener::bind(LOOPBACK).unwrap();
        let address = listener.local_addr().unwrap();
        let ask = |number| async move {
            let mut stream = TcpStream::connect(address).await.unwrap();
            stream.write_all(&[number]).await.unwrap();
            assert_eq!(read_all(stream).await, [number + 1]);
        };
        let clients: Vec<_> = (0..CLIENTS).map(|number| spawn(ask(number))).collect();
        for _ in 0..CLIENTS {
            let (mut stream, _) = listener.accept().await.unwrap();
            let [number] = read_bytes(&stream).await;
            stream.write_all(&[number + 1]).await.unwrap();
        }
        for client in clients {
            client.await.unwrap();
        }
    });
}

#[test]
fn several_tasks_can_accept_from_one_listener() {
    run(async {
        let listener = Rc::new(TcpListener::bind(LOOPBACK).unwrap());
        let acceptors = [listener.clone(), listener.clone()]
            .map(|listener| spawn(async move { listener.accept().await.unwrap().1 }));
        yield_now().await;
        let address = listener.local_addr().unwrap();
        let clients = [(); 2].map(|()| std::net::TcpStream::connect(address).unwrap());
        let mut unseen = Vec::from(clients.each_ref().map(|client| client.local_addr().unwrap()));
        for acceptor in acceptors {
            let peer = acceptor.await.unwrap();
            unseen.retain(|&client| client != peer);
        }
        assert_eq!(unseen, []);
    });
}

#[test]
fn peeking_leaves_the_data_to_be_read() {
    run(async {
        let (ours, mut peer) = tcp_pair();
        spawn(async move { peer.write_all(b"GET").await.unwrap() });
        let mut start = [0; 64];
        let count = ours.peek(&mut start).await.unwrap();
        assert_eq!(&start[..count], b"GET");
        assert_eq!(read_all(ours).await, b"GET");
    });
}

#[test]
fn a_std_stream_is_made_non_blocking_and_can_be_taken_back() {
    let (ours, mut peer) = tcp_with_blocking_peer();
    peer.write_all(b"x").unwrap();
    assert_eq!(&run(read_bytes(&ours)), b"x");
    assert_eq!(ours.into_std().read(&mut [0]).unwrap_err().kind(), ErrorKind::WouldBlock);
}

#[test]
#[cfg(unix)]
fn options_reach_the_socket() {
    let (stream, _peer) = tcp_pair();
    for nodelay in [true, false] {
        stream.set_nodelay(nodelay).unwrap();
        assert_eq!(sockopt::tcp_nodelay(&stream), Ok(nodelay));
        assert_eq!(stream.nodelay().unwrap(), nodelay);
    }

    stream.set_ttl(7).unwrap();
    assert_eq!(sockopt::ip_ttl(&stream), Ok(7));

    stream.set_keepalive(Some(Duration::from_secs(45))).unwrap();
    assert_eq!(sockopt::socket_keepalive(&stream), Ok(true));
    assert_eq!(sockopt::tcp_keepidle(&stream), Ok(Duration::from_secs(45)));
    stream.set_keepalive(None).unwrap();
    assert_eq!(sockopt::socket_keepalive(&stream), Ok(false));

    // Linux doubles what it is asked for.
    stream.set_send_buffer_size(20_000).unwrap();
    assert!((20_000..=40_000).contains(&sockopt::socket_send_buffer_size(&stream).unwrap()));
    stream.set_recv_buffer_size(50_000).unwrap();
    assert!((50_000..=100_000).contains(&sockopt::socket_recv_buffer_size(&stream).unwrap()));
}

#[test]
#[cfg(unix)]
fn accepting_rests_while_descriptors_run_out_and_resumes_by_itself() {
    let mut child = Subprocess::start(&mut subprocess::command(serve_with_32_descriptors));
    let address: SocketAddr = child.next_report().parse().unwrap();
    let clients: Vec<_> =
        (0..100).map(|_| std::net::TcpStream::connect(address).unwrap()).collect();
    let mut stdin = child.take_stdin();
    stdin.write_all(b"all connected\n").unwrap();

    // Some systems drop the connection that found no descriptor, so not all need be served.
    assert_eq!(std::io::read_to_string(&clients[0]).unwrap(), "served");
    assert_eq!(std::io::read_to_string(&clients[99]).unwrap(), "served");
    drop(stdin);
    child.expect_success();
}

#[cfg(unix)]
fn serve_with_32_descriptors() {
    setrlimit(Resource::Nofile, Rlimit { current: Some(32), maximum: Some(32) }).unwrap();
    let listener = TcpListener::bind(LOOPBACK).unwrap();
    let stdin = frameloop::io::stdin().unwrap();
    eprintln!("{}", listener.local_addr().unwrap());
    std::io::stdin().read_line(&mut String::new()).unwrap();

    virtual_loop().block_on(async {
        let (hold_handlers, released) = async_channel::bounded::<()>(1);
        let accepted = Rc::new(Cell::new(0));
        let count = accepted.clone();
        spawn(async move {
            loop {
                let (mut stream, _) = listener.accept().await.unwrap();
                count.set(count.get() + 1);
                let released = released.clone();
                spawn(async move {
                    let _ = released.recv().await;
                    stream.write_all(b"served").await.unwrap();
                });
            }
        });
        while File::open("/dev/null").is_ok() {
            time::sleep(ms(1)).await;
        }

        let tasks_before = metrics().tasks;
        time::sleep(ms(100)).await;
        let tasks = metrics().tasks - tasks_before;
        assert!(tasks <= 20, "{tasks} tasks ran in 100 ms with nothing to do");
        assert!(accepted.get() < 32);

        drop(hold_handlers);
        read_all(stdin).await;
    });
}
