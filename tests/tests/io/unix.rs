//! Unix listeners, and connecting by path.

use std::io::ErrorKind;

use frameloop::net::{UnixListener, UnixStream};
use frameloop::spawn;
use futures_lite::AsyncWriteExt;

use crate::fixtures::{assert_mentions, read_all};
use crate::real_time::run;

#[test]
fn a_waiting_listener_accepts_a_connection_by_path() {
    let directory = tempfile::tempdir().unwrap();
    let path = directory.path().join("socket");
    run(async {
        let listener = UnixListener::bind(&path).unwrap();
        assert_eq!(listener.local_addr().unwrap().as_pathname(), Some(&*path));
        let connecting = UnixStream::connect(&path);
        spawn(async { connecting.await.unwrap().write_all(b"hello").await.unwrap() });
        let (server, _) = listener.accept().await.unwrap();
        assert_eq!(read_all(server).await, b"hello");
    });
}

#[test]
fn binding_over_a_file_fails_and_leaves_the_file() {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, "precious").unwrap();
    let error = UnixListener::bind(&file).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::AddrInUse);
    assert_mentions(error, file.path().display());
    assert_eq!(std::fs::read(&file).unwrap(), b"precious");
}

#[test]
fn connecting_to_nothing_names_the_path() {
    let directory = tempfile::tempdir().unwrap();
    let path = directory.path().join("absent");
    let error = run(UnixStream::connect(&path)).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::NotFound);
    assert_mentions(error, path.display());
}

/// Other systems refuse the connection, with nothing to tell that from an absent listener.
#[cfg(target_os = "linux")]
#[test]
fn connecting_waits_while_the_backlog_is_full() {
    let directory = tempfile::tempdir().unwrap();
    let path = directory.path().join("socket");
    let listener = UnixListener::bind(&path).unwrap();
    rustix::net::listen(&listener, 1).unwrap();
    run(async {
        let clients = [(); 6].map(|()| spawn(UnixStream::connect(&path)));
        frameloop::yield_now().await;
        assert!(!clients.iter().all(|client| client.is_finished()));
        let mut accepted = Vec::new();
        for _ in &clients {
            accepted.push(listener.accept().await.unwrap());
        }
        for client in clients {
            client.await.unwrap().unwrap();
        }
    });
}

#[cfg(target_os = "linux")]
#[test]
fn a_leading_nul_names_an_abstract_socket() {
    use std::os::linux::net::SocketAddrExt;

    use frameloop::net::UnixDatagram;

    let name = format!("frameloop\0test-{}", std::process::id());
    let path = format!("\0{name}");
    run(async {
        let listener = UnixListener::bind(&path).unwrap();
        assert_eq!(listener.local_addr().unwrap().as_abstract_name(), Some(name.as_bytes()));
        let client = UnixStream::connect(&path).await.unwrap();
        assert_eq!(client.peer_addr().unwrap().as_abstract_name(), Some(name.as_bytes()));
        assert_mentions(UnixListener::bind(&path).unwrap_err(), "@frameloop@test-");

        let receiver = UnixDatagram::bind(&path).unwrap();
        let sender = UnixDatagram::bind(format!("{path}-sender")).unwrap();
        sender.send_to(b"by name", &path).await.unwrap();
        sender.connect(&path).unwrap();
        sender.send(b"connected").await.unwrap();
        for expected in ["by name", "connected"] {
            let (length, from) = receiver.recv_from(&mut [0; 16]).await.unwrap();
            assert_eq!(length, expected.len());
            assert_eq!(from.as_abstract_name(), Some(format!("{name}-sender").as_bytes()));
        }
    });
    let too_long = UnixListener::bind(format!("\0{}", "x".repeat(200))).unwrap_err();
    assert_eq!(too_long.kind(), ErrorKind::InvalidInput);
}
