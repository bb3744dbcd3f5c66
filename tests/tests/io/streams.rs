//! What TCP and Unix streams must both do.

macro_rules! stream_tests {
    ($kind:ident, $pair:expr) => {
        mod $kind {
            use std::io::{ErrorKind, IoSlice, IoSliceMut};

            use frameloop::{spawn, yield_now};
            use futures_lite::{AsyncReadExt, AsyncWriteExt, future};

            use crate::fixtures::{abandon_a_read, fill, read_all, read_bytes};
            use crate::real_time::{pattern, run};

            #[test]
            fn halves_read_and_write_at_once_past_the_systems_buffers() {
                run(async {
                    let (client, server) = $pair;
                    spawn(async move { futures_lite::io::copy(&server, &server).await.unwrap() });
                    let (reader, mut writer) = client.split();
                    let sent = pattern(4 << 20);
                    let echo = spawn(read_all(reader));
                    writer.write_all(&sent).await.unwrap();
                    writer.close().await.unwrap();
                    assert!(echo.await.unwrap() == sent);
                });
            }

            #[test]
            fn a_blocked_read_leaves_the_writer_free() {
                run(async {
                    let (mut ours, peer) = $pair;
                    abandon_a_read(&ours).await;
                    let written = future::poll_once(ours.write(b"x")).await;
                    assert_eq!(written.expect("the write had to wait").unwrap(), 1);
                    assert_eq!(&read_bytes(&peer).await, b"x");
                });
            }

            #[test]
            fn a_blocked_write_leaves_the_reader_free_and_resumes_when_there_is_room() {
                run(async {
                    let (mut ours, mut peer) = $pair;
                    let filled = fill(&ours).await;
                    peer.write_all(b"x").await.unwrap();
                    assert_eq!(&read_bytes(&ours).await, b"x");

                    let received = spawn(read_all(peer));
                    ours.write_all(b"end").await.unwrap();
                    drop(ours);
                    assert_eq!(&received.await.unwrap()[filled..], b"end");
                });
            }

            #[test]
            fn closing_ends_writing_only() {
                run(async {
                    let (mut client, mut server) = $pair;
                    client.write_all(b"question").await.unwrap();
                    client.close().await.unwrap();
                    assert_eq!(read_all(&server).await, b"question");
                    server.write_all(b"answer").await.unwrap();
                    drop(server);
                    assert_eq!(read_all(&client).await, b"answer");
                });
            }

            #[test]
            fn an_end_that_comes_with_the_last_bytes_is_seen() {
                run(async {
                    let (ours, mut peer) = $pair;
                    abandon_a_read(&ours).await;
                    peer.write_all(b"bye").await.unwrap();
                    drop(peer);
                    assert_eq!(read_all(&ours).await, b"bye");
                    assert_eq!(read_all(&ours).await, b"");
                });
            }

            #[test]
            fn dropping_the_write_half_ends_writing_only() {
                run(async {
                    let (ours, mut peer) = $pair;
                    let (reader, mut writer) = ours.split();
                    writer.write_all(b"question").await.unwrap();
                    drop(writer);
                    assert_eq!(read_all(&peer).await, b"question");
                    peer.write_all(b"answer").await.unwrap();
                    assert_eq!(&read_bytes(reader).await, b"answer");
                });
            }

            #[test]
            fn dropping_the_read_half_leaves_the_stream_open() {
                run(async {
                    let (ours, peer) = $pair;
                    let (reader, mut writer) = ours.split();
                    drop(reader);
                    writer.write_all(b"x").await.unwrap();
                    assert_eq!(&read_bytes(&peer).await, b"x");
                    abandon_a_read(&peer).await;
                });
            }

            #[test]
            fn vectored_calls_use_every_buffer_even_after_an_empty_one() {
                run(async {
                    let (mut ours, mut peer) = $pair;
                    let parts = [&b""[..], b"head", b"body!"].map(IoSlice::new);
                    assert_eq!(peer.write_vectored(&parts).await.unwrap(), 9);

                    let (mut first, mut second) = ([0; 2], [0; 7]);
                    let mut parts = [&mut [][..], &mut first, &mut second].map(IoSliceMut::new);
                    assert_eq!(ours.read_vectored(&mut parts).await.unwrap(), 9);
                    assert_eq!((&first, &second), (b"he", b"adbody!"));
                });
            }

            #[test]
            fn more_buffers_than_the_system_takes_at_once_lose_nothing() {
                run(async {
                    let (ours, mut peer) = $pair;
                    let sent = pattern(5000);
                    let mut parts: Vec<_> = sent.chunks(1).map(IoSlice::new).collect();
                    let mut parts = &mut parts[..];
                    while !parts.is_empty() {
                        let count = peer.write_vectored(parts).await.unwrap();
                        IoSlice::advance_slices(&mut parts, count);
                    }

                    let mut received = vec![0; sent.len()];
                    let mut total = 0;
                    while total < sent.len() {
                        let parts = received[total..].chunks_mut(1).map(IoSliceMut::new);
                        total += (&ours).read_vectored(&mut Vec::from_iter(parts)).await.unwrap();
                    }
                    assert!(received == sent);
                });
            }

            #[test]
            fn an_empty_read_returns_at_once_and_takes_nothing() {
                run(async {
                    let (mut ours, mut peer) = $pair;
                    assert_eq!(ours.read(&mut []).await.unwrap(), 0);
                    peer.write_all(b"x").await.unwrap();
                    assert_eq!(&read_bytes(&ours).await, b"x");
                });
            }

            #[test]
            fn a_read_given_up_by_one_task_leaves_the_data_to_another() {
                run(async {
                    let (ours, mut peer) = $pair;
                    abandon_a_read(&ours).await;
                    let reader = spawn(read_bytes(ours));
                    yield_now().await;
                    peer.write_all(b"kept").await.unwrap();
                    assert_eq!(&reader.await.unwrap(), b"kept");
                });
            }

            #[test]
            fn a_waiting_write_fails_when_the_peer_goes() {
                run(async {
                    let (ours, peer) = $pair;
                    fill(&ours).await;
                    spawn(async move { drop(peer) });
                    let endless = futures_lite::io::repeat(0);
                    let kind = futures_lite::io::copy(endless, ours).await.unwrap_err().kind();
                    let expected = [ErrorKind::BrokenPipe, ErrorKind::ConnectionReset];
                    assert!(expected.contains(&kind), "{kind:?}");
                });
            }
        }
    };
}

stream_tests!(tcp, crate::fixtures::tcp_pair());
#[cfg(unix)]
stream_tests!(unix, frameloop::net::UnixStream::pair().unwrap());
