//! What a `File` promises about order, failures, closing and cancelled calls.

use std::fs::OpenOptions;
use std::io::{ErrorKind, Read, SeekFrom, Write};

use frameloop::fs::{self, File};
use frameloop::spawn;
use frameloop_tests::support::Log;
use futures_lite::{AsyncBufReadExt, AsyncReadExt, AsyncSeekExt, AsyncWriteExt, future};

use crate::fixtures::{abandon_a_read, assert_mentions, read_all, read_bytes};
use crate::open_files::{file_of, listening_builder};
use crate::pool::{occupy_a_thread, with_one_thread};
use crate::real_time::{self, pattern, run};
use crate::subprocess::run_alone;

#[test]
fn an_urgent_operation_follows_a_dropped_files_writes_under_any_name() {
    use frameloop::Priority::{Background, Input};
    use frameloop::scheduler::with_priority;

    with_one_thread(|| {
        let directory = tempfile::tempdir().unwrap();
        let [path, link] = ["file", "link"].map(|name| directory.path().join(name));
        run(async {
            let mut file = File::create(&path).await.unwrap();
            std::fs::hard_link(&path, &link).unwrap();
            let (_, release) = occupy_a_thread();
            with_priority(Background, file.write_all(b"older and longer")).await.unwrap();
            drop(file);
            let (mut read, mut write) = (fs::read(&link), fs::write(&link, "new"));
            assert!(with_priority(Input, future::poll_once(&mut read)).await.is_none());
            assert!(with_priority(Input, future::poll_once(&mut write)).await.is_none());
            drop(release);
            assert_eq!(read.await.unwrap(), b"older and longer");
            write.await.unwrap();
        });
        assert_eq!(std::fs::read(&path).unwrap(), b"new");
    });
}

#[test]
fn an_urgent_flush_does_not_wait_behind_the_job_of_a_background_write() {
    use frameloop::Priority::Background;
    use frameloop::scheduler::with_priority;

    with_one_thread(|| {
        let path = file_of("");
        run(async {
            let mut file = File::create(&path).await.unwrap();
            let (_, _release) = with_priority(Background, async { occupy_a_thread() }).await;
            with_priority(Background, file.write_all(b"text")).await.unwrap();
            file.flush().await.unwrap();
            assert_eq!(std::fs::read(&path).unwrap(), b"text");
        });
    });
}

#[test]
fn changes_that_are_dropped_before_they_have_a_thread_are_still_made() {
    with_one_thread(|| {
        let (directory, cut) = (tempfile::tempdir().unwrap(), file_of("too long"));
        let [written, created] = ["written", "created"].map(|name| directory.path().join(name));
        run(async {
            let file = File::open_with(&cut, OpenOptions::new().write(true)).await.unwrap();
            let (_, release) = occupy_a_thread();
            assert!(future::poll_once(fs::write(&written, "text")).await.is_none());
            assert!(future::poll_once(File::create(&created)).await.is_none());
            assert!(future::poll_once(file.set_len(3)).await.is_none());
            drop((file, release));
        });
        let contents = [&*written, &created, cut.path()].map(std::fs::read_to_string);
        assert_eq!(contents.map(Result::unwrap), ["text", "", "too"]);
    });
}

/// Wine's own appends overwrite each other, so this cannot run there.
#[cfg_attr(windows, ignore)]
#[test]
fn appended_records_stay_whole_beside_other_writers() {
    for (length, count) in [(1000, 3000), (700_001, 8)] {
        let path = file_of("");
        let record = move |letter| vec![letter; length];
        let open = || OpenOptions::new().append(true).open(&path).unwrap();
        std::thread::scope(|scope| {
            let mut outsider = open();
            scope.spawn(move || (0..count).try_for_each(|_| outsider.write_all(&record(b'c'))));
            run(async {
                let writers = [b'a', b'b'].map(|letter| {
                    let mut file = File::from_std(open());
                    spawn(async move {
                        for _ in 0..count {
                            file.write_all(&record(letter)).await.unwrap();
                        }
                    })
                });
                for writer in writers {
                    writer.await.unwrap();
                }
            });
        });
        let (bytes, whole) = (std::fs::read(&path).unwrap(), [b'a', b'b', b'c'].map(record));
        assert_eq!(bytes.len(), 3 * count * length);
        assert!(bytes.chunks(length).all(|found| whole.iter().any(|record| record == found)));
    }
}

#[cfg(unix)]
#[test]
fn no_call_claims_success_while_accepted_bytes_are_missing() {
    use crate::fixtures::limit_file_size;

    run_alone(|| {
        let (path, bytes) = (file_of(""), pattern(65_536));
        run(async {
            let mut file = File::create(&path).await.unwrap();
            limit_file_size(Some(4096));
            file.write_all(&bytes).await.unwrap();
            for _ in 0..2 {
                let (flushed, written) = (file.flush().await, file.write_all(b"refused").await);
                for outcome in [flushed, written, file.sync_all().await, file.set_len(1).await] {
                    assert_eq!(outcome.unwrap_err().kind(), ErrorKind::FileTooLarge);
                }
            }
            limit_file_size(None);
            file.flush().await.unwrap();
            assert!(std::fs::read(&path).unwrap() == bytes);

            limit_file_size(Some(4096));
            file.write_all(b"lost").await.unwrap();
            assert_eq!(file.close().await.unwrap_err().kind(), ErrorKind::FileTooLarge);
            limit_file_size(None);
            assert!(file.close().await.is_err() && file.flush().await.is_err());
            assert_mentions(file.sync_all().await.unwrap_err(), "closed");
        });
    });
}

#[test]
fn a_failure_that_is_cancelled_at_any_call_reaches_the_hook() {
    let (path, log) = (file_of(""), Log::default());
    for call in ["flush", "close", "sync", "into_std", "set_len"] {
        let is_heard = listening_builder(&log).build().unwrap().block_on(async {
            let mut file = File::open(&path).await.unwrap();
            if call != "set_len" {
                file.write_all(b"it is open for reading").await.unwrap();
            }
            let outcome = match call {
                "flush" => future::poll_once(file.flush()).await,
                "close" => future::poll_once(file.close()).await,
                "sync" => future::poll_once(file.sync_all()).await,
                "into_std" => future::poll_once(async { file.into_std().await.map(drop) }).await,
                _ => future::poll_once(file.set_len(1)).await,
            };
            outcome.map(Result::unwrap_err).is_some()
        });
        assert_eq!(log.take().len(), usize::from(!is_heard), "{call}");
    }
}

/// It runs alone, since another test's descriptor could take the same number.
#[cfg(target_os = "linux")]
#[test]
fn closing_or_dropping_a_flushed_file_closes_its_descriptor_at_once() {
    use std::os::fd::AsRawFd;

    run_alone(|| {
        let path = file_of("");
        run(async {
            for round in 0..600 {
                let mut file = File::create(&path).await.unwrap();
                let descriptor = format!("/proc/self/fd/{}", file.as_raw_fd());
                file.write_all(b"text").await.unwrap();
                assert_eq!(std::fs::read_link(&descriptor).unwrap(), path.path());
                if round % 2 == 0 {
                    file.close().await.unwrap();
                } else {
                    file.flush().await.unwrap();
                    drop(file);
                }
                assert!(std::fs::read_link(&descriptor).is_err(), "round {round}");
            }
        });
    });
}

#[test]
fn a_call_after_a_cancelled_one_sees_what_another_program_wrote_between_them() {
    let (path, event_loop) = (file_of(""), real_time::builder().build().unwrap());
    let [mut reader, mut filler, mut seeker, mut follower] =
        [(); 4].map(|()| File::from_std(std::fs::File::open(&path).unwrap()));
    event_loop.block_on(async {
        future::poll_once(reader.read(&mut [0])).await;
        future::poll_once(filler.fill_buf()).await;
        future::poll_once(seeker.seek(SeekFrom::End(0))).await;
        // Unlike futures-lite's, this `fill_buf` polls once for each answer.
        assert_eq!(futures_util::AsyncBufReadExt::fill_buf(&mut follower).await.unwrap(), b"");
    });
    // This lets the cancelled calls' jobs end.
    event_loop.run();
    std::fs::write(&path, "news").unwrap();
    event_loop.block_on(async {
        assert_eq!(read_all(&mut reader).await, b"news");
        assert_eq!(filler.fill_buf().await.unwrap(), b"news");
        assert_eq!(seeker.seek(SeekFrom::End(0)).await.unwrap(), 4);
        assert_eq!(futures_util::AsyncBufReadExt::fill_buf(&mut follower).await.unwrap(), b"news");
    });
}

#[test]
fn a_reader_gets_on_beside_a_writer_that_never_pauses() {
    let bytes = pattern(100_000);
    let path = file_of(&bytes);
    run(async {
        let mut log = File::open_with(&path, OpenOptions::new().append(true)).await.unwrap();
        spawn(async move {
            while log.write_all(b"x").await.is_ok() {
                frameloop::yield_now().await;
            }
        });
        let mut file = File::open(&path).await.unwrap();
        assert!(read_all((&mut file).take(100_000)).await == bytes);
        assert!(file.seek(SeekFrom::End(0)).await.unwrap() > 100_000);
    });
}

#[cfg(unix)]
fn duplex() -> (File, std::os::unix::net::UnixStream) {
    let (near, far) = std::os::unix::net::UnixStream::pair().unwrap();
    far.set_read_timeout(Some(real_time::PATIENCE)).unwrap();
    (File::from_std(std::os::fd::OwnedFd::from(near).into()), far)
}

#[cfg(unix)]
#[test]
fn a_pending_read_holds_up_neither_a_write_nor_closing() {
    let (mut device, mut far) = duplex();
    run(async {
        abandon_a_read(&mut device).await;
        device.write_all(b"ping").await.unwrap();
        device.flush().await.unwrap();
        far.read_exact(&mut [0; 4]).unwrap();
        far.write_all(b"pong").unwrap();
        assert_eq!(&read_bytes(&mut device).await, b"pong");
        abandon_a_read(&mut device).await;
        device.close().await.unwrap();
        crate::fixtures::assert_ended(&far);
    });
}

#[cfg(unix)]
#[test]
fn a_pending_read_or_open_holds_up_no_exit() {
    let ((mut device, _far), fifo) = (duplex(), crate::files::Fifo::new());
    run(async {
        abandon_a_read(&mut device).await;
        assert!(future::poll_once(fs::read(&fifo.path)).await.is_none());
        let opening = File::open_with(&fifo.path, OpenOptions::new().read(true));
        assert!(future::poll_once(opening).await.is_none());
    });
}

#[cfg(unix)]
#[test]
fn the_descriptors_cursor_is_where_reading_has_got_to() {
    use std::os::fd::AsFd;

    let path = file_of("0123456789");
    run(async {
        let mut file = File::open(&path).await.unwrap();
        assert_eq!(&read_bytes(&mut file).await, b"01");
        let (mut shared, mut two) =
            (std::fs::File::from(file.as_fd().try_clone_to_owned()?), [0; 2]);
        shared.read_exact(&mut two)?;
        assert_eq!((&two, &read_bytes(&mut file).await), (b"23", b"45"));
        assert_eq!(file.fill_buf().await?, b"6789");
        file.as_fd();
        file.consume(1);
        drop(file);
        assert_eq!(std::io::read_to_string(shared)?, "789");
        std::io::Result::Ok(())
    })
    .unwrap();
}
