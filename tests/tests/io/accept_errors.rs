//! Errors from `accept` that loopback never gives, from a stand-in for the C library's call.
#![cfg(target_os = "linux")]
#![allow(unsafe_code)]

use std::cell::Cell;
use std::os::fd::OwnedFd;

use frameloop::net::TcpListener;
use libc::{c_int, sockaddr, socklen_t};

use crate::fixtures::LOOPBACK;
use crate::real_time::run;

thread_local! {
    static NEXT_ERROR: Cell<Option<c_int>> = const { Cell::new(None) };
}

/// Takes the place of the C library's, throughout this suite.
#[unsafe(no_mangle)]
unsafe extern "C" fn accept4(
    listener: c_int,
    peer: *mut sockaddr,
    length: *mut socklen_t,
    flags: c_int,
) -> c_int {
    // SAFETY: `errno` is this thread's own, and the system call gets the caller's arguments.
    unsafe {
        match NEXT_ERROR.take() {
            Some(code) => {
                *libc::__errno_location() = code;
                -1
            }
            None => libc::syscall(libc::SYS_accept4, listener, peer, length, flags) as c_int,
        }
    }
}

#[test]
fn a_connections_own_error_is_passed_over() {
    use libc::*;
    let listener = TcpListener::bind(LOOPBACK).unwrap();
    let network = [ENETDOWN, ENETUNREACH, EHOSTDOWN, EHOSTUNREACH, ENONET];
    let protocol = [EPROTO, ENOPROTOOPT, EOPNOTSUPP, ECONNABORTED, ECONNRESET, ETIMEDOUT];
    for code in network.into_iter().chain(protocol) {
        let client = std::net::TcpStream::connect(listener.local_addr().unwrap()).unwrap();
        NEXT_ERROR.set(Some(code));
        assert_eq!(run(listener.accept()).unwrap().1, client.local_addr().unwrap());
        assert_eq!(NEXT_ERROR.get(), None);
    }
}

#[test]
fn the_listeners_own_error_is_returned() {
    let listener = TcpListener::bind(LOOPBACK).unwrap();
    NEXT_ERROR.set(Some(libc::EINVAL));
    assert_eq!(run(listener.accept()).unwrap_err().raw_os_error(), Some(libc::EINVAL));
}

#[test]
fn a_socket_that_can_never_accept_is_not_tried_for_ever() {
    let udp = OwnedFd::from(std::net::UdpSocket::bind(LOOPBACK).unwrap());
    let listener = TcpListener::from_std(udp.into()).unwrap();
    assert_eq!(run(listener.accept()).unwrap_err().raw_os_error(), Some(libc::EOPNOTSUPP));
}
