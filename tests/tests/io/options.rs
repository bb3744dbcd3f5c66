//! A socket option takes effect in full, or fails and changes nothing.

use std::net::{Ipv4Addr, Ipv6Addr};
use std::time::Duration;

use frameloop::net::{TcpListener, TcpStream, UdpSocket};
use frameloop_tests::support::ms;
use rustix::net::{self, AddressFamily, SocketType, sockopt};

use crate::fixtures::{LOOPBACK, assert_mentions, tcp_pair};
use crate::real_time::run;

const GROUP: Ipv4Addr = Ipv4Addr::new(239, 1, 2, 3);

fn udp_v6(is_v6_only: bool) -> UdpSocket {
    let socket = net::socket(AddressFamily::INET6, SocketType::DGRAM, None).unwrap();
    sockopt::set_ipv6_v6only(&socket, is_v6_only).unwrap();
    UdpSocket::from_std(socket.into()).unwrap()
}

#[test]
fn keepalive_is_rounded_up_to_whole_seconds() {
    for (millis, seconds) in [(0, 1), (500, 1), (1000, 1), (1001, 2)] {
        let (stream, _peer) = tcp_pair();
        stream.set_keepalive(Some(ms(millis))).unwrap();
        assert_eq!(sockopt::socket_keepalive(&stream), Ok(true));
        assert_eq!(sockopt::tcp_keepidle(&stream), Ok(Duration::from_secs(seconds)));
    }
}

#[cfg(target_os = "linux")]
#[test]
fn a_keepalive_that_is_too_long_changes_nothing() {
    for idle in [Duration::from_secs(32_768), Duration::from_secs((1 << 32) + 5), Duration::MAX] {
        let (stream, _peer) = tcp_pair();
        assert_eq!(
            stream.set_keepalive(Some(idle)).unwrap_err().kind(),
            std::io::ErrorKind::InvalidInput
        );
        assert_eq!(sockopt::socket_keepalive(&stream), Ok(false));

        stream.set_keepalive(Some(ms(9000))).unwrap();
        stream.set_keepalive(Some(idle)).unwrap_err();
        assert_eq!(sockopt::socket_keepalive(&stream), Ok(true));
        assert_eq!(sockopt::tcp_keepidle(&stream), Ok(ms(9000)));
    }
}

#[cfg(all(target_os = "linux", target_pointer_width = "64"))]
#[test]
fn a_huge_buffer_size_gives_the_largest_buffer() {
    let sizes_after = |bytes| {
        let (stream, _peer) = tcp_pair();
        stream.set_send_buffer_size(bytes).unwrap();
        stream.set_recv_buffer_size(bytes).unwrap();
        (sockopt::socket_send_buffer_size(&stream), sockopt::socket_recv_buffer_size(&stream))
    };
    for bytes in [1 << 31, 1 << 32, (1 << 32) + 1, usize::MAX] {
        assert_eq!(sizes_after(bytes), sizes_after(i32::MAX as usize));
    }
}

#[test]
fn a_ttl_limits_the_hops_of_ipv6_too() {
    let listener = TcpListener::bind("[::1]:0").unwrap();
    let stream = run(TcpStream::connect(listener.local_addr().unwrap())).unwrap();
    stream.set_ttl(7).unwrap();
    assert_eq!(sockopt::ipv6_unicast_hops(&stream), Ok(7));

    let dual = udp_v6(false);
    dual.set_ttl(9).unwrap();
    assert_eq!(sockopt::ipv6_unicast_hops(&dual), Ok(9));
    #[cfg(target_os = "linux")]
    assert_eq!(sockopt::ip_ttl(&dual), Ok(9));
}

#[test]
fn a_ttl_that_no_packet_can_hold_changes_nothing() {
    let (v4, v6) = (UdpSocket::bind(LOOPBACK).unwrap(), udp_v6(false));
    for socket in [&v4, &v6] {
        socket.set_ttl(255).unwrap();
        for ttl in [0, 256, u32::MAX] {
            assert_mentions(socket.set_ttl(ttl).unwrap_err(), "from 1 to 255");
        }
    }
    assert_eq!((sockopt::ip_ttl(&v4), sockopt::ipv6_unicast_hops(&v6)), (Ok(255), Ok(255)));
}

#[test]
fn an_option_of_a_family_that_the_socket_lacks_is_refused() {
    let v6 = udp_v6(true);
    assert_mentions(v6.set_broadcast(true).unwrap_err(), "only IPv6");
    assert_eq!(sockopt::socket_broadcast(&v6), Ok(false));
    v6.set_broadcast(false).unwrap();
    assert_mentions(v6.join_multicast_v4(GROUP, Ipv4Addr::LOCALHOST).unwrap_err(), "only IPv6");

    let v4 = UdpSocket::bind(LOOPBACK).unwrap();
    v4.join_multicast_v6(Ipv6Addr::new(0xff01, 0, 0, 0, 0, 0, 0, 0x123), 1).unwrap_err();
}

#[cfg(target_os = "linux")]
#[test]
fn a_socket_of_both_families_takes_ipv4s_options() {
    let dual = udp_v6(false);
    dual.set_broadcast(true).unwrap();
    assert_eq!(sockopt::socket_broadcast(&dual), Ok(true));
    dual.join_multicast_v4(GROUP, Ipv4Addr::LOCALHOST).unwrap();
}
