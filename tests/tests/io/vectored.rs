//! Writes of several buffers, and writes to a peer that has gone.

use std::io::{ErrorKind, IoSlice, IoSliceMut};
use std::net::Shutdown;

use frameloop::io::Descriptor;
use frameloop::net::{UnixDatagram, UnixStream};
use futures_lite::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};

use crate::fixtures::{read_bytes, tcp_pair};
use crate::real_time::run;
use crate::subprocess;

/// Runs `check` on a connected pair of each kind of stream.
macro_rules! for_each_socket {
    ($check:ident) => {
        run(async {
            $check(tcp_pair()).await;
            $check(UnixStream::pair().unwrap()).await;
            let (ours, peer) = tcp_pair();
            $check((Descriptor::new(ours.into_std()).unwrap(), peer)).await;
            let (ours, peer) = UnixStream::pair().unwrap();
            $check((Descriptor::new(ours.into_std()).unwrap(), peer)).await;
        })
    };
}

#[test]
#[allow(unsafe_code)]
fn no_write_to_a_socket_raises_sigpipe() {
    async fn check<P>((mut ours, peer): (impl AsyncWrite + Unpin, P)) {
        drop(peer);
        let buffers = [IoSlice::new(b"head"), IoSlice::new(b"body")];
        while ours.write_vectored(&buffers).await.is_ok() {}
        assert_eq!(ours.write_vectored(&buffers).await.unwrap_err().kind(), ErrorKind::BrokenPipe);
        assert_eq!(ours.write(b"x").await.unwrap_err().kind(), ErrorKind::BrokenPipe);
    }
    subprocess::run_alone(|| {
        // SAFETY: the default action is no handler.
        unsafe { libc::signal(libc::SIGPIPE, libc::SIG_DFL) };
        for_each_socket!(check);

        let (ours, _peer) = std::os::unix::net::UnixDatagram::pair().unwrap();
        ours.shutdown(Shutdown::Write).unwrap();
        let error = run(UnixDatagram::from_std(ours).unwrap().send(b"x")).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::BrokenPipe);
    });
}

#[test]
fn more_buffers_than_the_system_takes_make_a_short_write() {
    async fn check((mut ours, peer): (impl AsyncWrite + Unpin, impl AsyncRead + Unpin)) {
        assert_eq!(ours.write_vectored(&[IoSlice::new(b"x"); 3000]).await.unwrap(), 1024);
        assert_eq!(read_bytes(peer).await, [b'x'; 1024]);
    }
    for_each_socket!(check);
}

#[test]
fn a_long_run_of_empty_buffers_is_not_taken_for_the_end() {
    async fn check(pair: (impl AsyncWrite + AsyncRead + Unpin, impl AsyncWrite + Unpin)) {
        let (mut ours, mut peer) = pair;
        let mut buffers = vec![IoSlice::new(b""); 3000];
        buffers.push(IoSlice::new(b"x"));
        assert_eq!(ours.write_vectored(&buffers).await.unwrap(), 1);

        peer.write_all(b"y").await.unwrap();
        let mut byte = [0];
        let mut buffers: Vec<_> = (0..3000).map(|_| IoSliceMut::new(&mut [])).collect();
        buffers.push(IoSliceMut::new(&mut byte));
        assert_eq!(ours.read_vectored(&mut buffers).await.unwrap(), 1);
        assert_eq!(&byte, b"y");
    }
    for_each_socket!(check);
}

#[test]
fn closing_any_socket_tells_its_peer() {
    async fn check((mut ours, mut peer): (impl AsyncWrite + Unpin, impl AsyncRead + Unpin)) {
        ours.close().await.unwrap();
        assert_eq!(peer.read(&mut [0]).await.unwrap(), 0);
    }
    for_each_socket!(check);
}
