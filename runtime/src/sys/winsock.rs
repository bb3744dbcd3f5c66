//! Makes Winsock's datagrams behave as Unix's do.

use std::cell::RefCell;
use std::io;

const WSAENETRESET: i32 = 10052;
const WSAECONNRESET: i32 = 10054;
const WSAECONNREFUSED: i32 = 10061;
const LONGEST_DATAGRAM: usize = 1 << 16;

thread_local! {
    static WHOLE: RefCell<Vec<u8>> = RefCell::new(vec![0; LONGEST_DATAGRAM]);
}

/// Receives a datagram as Unix does. Winsock fails on a datagram that does not fit, and loses its
/// sender. It also fails a receive if an earlier send was refused, even on an unconnected socket.
pub fn receive_datagram<Sender>(
    buffer: &mut [u8],
    is_connected: impl Fn() -> bool,
    mut receive: impl FnMut(&mut [u8]) -> io::Result<(usize, Sender)>,
) -> io::Result<(usize, Sender)> {
    WHOLE.with_borrow_mut(|whole| {
        loop {
            match receive(whole) {
                // An earlier send ran out of hops, which Unix does not report.
                Err(error) if error.raw_os_error() == Some(WSAENETRESET) => {}
                Err(error) if error.raw_os_error() != Some(WSAECONNRESET) => return Err(error),
                Err(_) if is_connected() => {
                    return Err(io::Error::from_raw_os_error(WSAECONNREFUSED));
                }
                Err(_) => {}
                Ok((length, sender)) => {
                    let length = length.min(buffer.len());
                    buffer[..length].copy_from_slice(&whole[..length]);
                    return Ok((length, sender));
                }
            }
        }
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Acts as `recvfrom` is documented to: first a refusal, and then a datagram.
    fn mock_recvfrom() -> impl FnMut(&mut [u8]) -> io::Result<(usize, &'static str)> {
        const WSAEMSGSIZE: i32 = 10040;
        let mut is_refused = true;
        move |buffer| match buffer.get_mut(..8) {
            _ if std::mem::take(&mut is_refused) => {
                Err(io::Error::from_raw_os_error(WSAECONNRESET))
            }
            Some(room) => {
                room.copy_from_slice(b"too long");
                Ok((8, "sender"))
            }
            None => Err(io::Error::from_raw_os_error(WSAEMSGSIZE)),
        }
    }

    #[test]
    fn a_long_datagram_is_cut_and_only_a_connected_socket_is_told_of_a_refusal() {
        let mut buffer = [0; 3];
        assert_eq!(
            receive_datagram(&mut buffer, || false, mock_recvfrom()).unwrap(),
            (3, "sender")
        );
        assert_eq!(&buffer, b"too");
        let refused = receive_datagram(&mut buffer, || true, mock_recvfrom()).unwrap_err();
        assert_eq!(refused.raw_os_error(), Some(WSAECONNREFUSED));
    }

    #[test]
    fn no_socket_is_told_that_an_earlier_send_ran_out_of_hops() {
        for is_connected in [false, true] {
            let mut results = vec![Ok((0, "sender")), Err(io::Error::from_raw_os_error(10052))];
            let received = receive_datagram(&mut [], || is_connected, |_| results.pop().unwrap());
            assert_eq!(received.unwrap(), (0, "sender"));
        }
    }
}
