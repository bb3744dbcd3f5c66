//! An error that names its subject still gives the system's code.

use std::io;

use frameloop::io::raw_os_error;
use frameloop::net::{TcpListener, UdpSocket, UnixDatagram, UnixListener, UnixStream};
use frameloop::{EventLoop, fs};

use crate::fixtures::{LOOPBACK, assert_mentions};
use crate::real_time::run;

#[test]
fn errors_about_a_path_give_the_code_and_the_path() {
    let file = tempfile::NamedTempFile::new().unwrap();
    let path = file.path().join("below-a-file");
    let (datagrams, _peer) = UnixDatagram::pair().unwrap();
    for error in [
        UnixListener::bind(&path).unwrap_err(),
        UnixDatagram::bind(&path).unwrap_err(),
        datagrams.connect(&path).unwrap_err(),
        run(datagrams.send_to(b"x", &path)).unwrap_err(),
        run(UnixStream::connect(&path)).unwrap_err(),
        run(fs::read(&path)).unwrap_err(),
        run(fs::write(&path, "")).unwrap_err(),
        run(fs::metadata(&path)).unwrap_err(),
        EventLoop::builder().trace_file(&path).build().unwrap_err(),
    ] {
        assert_eq!(raw_os_error(&error), Some(libc::ENOTDIR), "{error}");
        assert_mentions(error, path.display());
    }
}

#[test]
fn errors_about_an_address_give_the_code() {
    let (tcp, udp) = (TcpListener::bind(LOOPBACK).unwrap(), UdpSocket::bind(LOOPBACK).unwrap());
    for error in [
        TcpListener::bind(tcp.local_addr().unwrap()).unwrap_err(),
        UdpSocket::bind(udp.local_addr().unwrap()).unwrap_err(),
    ] {
        assert_eq!(raw_os_error(&error), Some(libc::EADDRINUSE), "{error}");
    }
}

#[test]
fn a_code_is_found_bare_or_wrapped_and_is_never_made_up() {
    let bare = || io::Error::from_raw_os_error(libc::EIO);
    assert_eq!(raw_os_error(&bare()), Some(libc::EIO));
    assert_eq!(raw_os_error(&io::Error::other(io::Error::other(bare()))), Some(libc::EIO));
    assert_eq!(raw_os_error(&io::Error::other("only words")), None);
    assert_eq!(raw_os_error(&io::Error::from(io::ErrorKind::NotFound)), None);
}
