//! `fs::File`.

use std::fs::OpenOptions;
use std::io::SeekFrom;

use frameloop::fs::File;
use frameloop::time::{self, Instant};
use frameloop::{EventLoop, LoopError, Priority, spawn_at};
use frameloop_tests::support::{Log, ms, virtual_loop};
use futures_lite::{AsyncBufReadExt, AsyncReadExt, AsyncSeekExt, AsyncWriteExt, StreamExt, future};
use tempfile::NamedTempFile;

use crate::fixtures::{assert_mentions, read_all, read_bytes};
use crate::real_time::{pattern, run};

pub fn file_of(contents: impl AsRef<[u8]>) -> NamedTempFile {
    let file = NamedTempFile::new().unwrap();
    std::fs::write(&file, contents).unwrap();
    file
}

/// A loop whose hook logs the kind of each unreported failure.
pub fn listening_builder(log: &Log) -> frameloop::Builder {
    let log = log.clone();
    EventLoop::builder().on_error(move |error| match error {
        LoopError::UnreportedIo { error, .. } => log.push(format!("{:?}", error.kind())),
        other => log.push(other.to_string()),
    })
}

#[test]
fn reads_writes_and_seeks_share_one_cursor() {
    let path = file_of("0123456789");
    run(async {
        let mut file = File::open_with(&path, OpenOptions::new().read(true).write(true)).await?;
        assert_eq!(&read_bytes(&mut file).await, b"01");
        file.write_all(b"ab").await?;
        assert_eq!(&read_bytes(&mut file).await, b"45");
        assert_eq!(file.read_at(1, 4).await?, b"1ab4");
        assert_eq!(file.read_at(8, usize::MAX).await?, b"89");
        assert_eq!(file.seek(SeekFrom::Current(-3)).await?, 3);
        assert!(file.seek(SeekFrom::Current(-4)).await.is_err());
        assert_eq!(read_all(&mut file).await, b"b456789");
        file.write_all(b"!").await?;
        assert_eq!(file.metadata().await?.len(), 11);
        file.sync_all().await
    })
    .unwrap();
}

#[test]
fn reading_ahead_does_not_move_the_cursor() {
    let bytes = pattern(8 << 20);
    for position in [(2 << 20) - (16 << 10), 3 << 20, (4 << 20) + 1] {
        let path = file_of(&bytes);
        run(async {
            let mut file =
                File::open_with(&path, OpenOptions::new().read(true).write(true)).await?;
            futures_lite::io::copy((&mut file).take(position as u64), futures_lite::io::sink())
                .await?;
            file.write_all(b"mark").await?;
            assert!(read_all(&mut file).await == bytes[position + 4..]);
            assert_eq!(file.read_at(position as u64, 4).await?, b"mark");
            std::io::Result::Ok(())
        })
        .unwrap();
    }
}

#[test]
fn writes_reach_the_file_even_if_it_and_the_loop_are_dropped() {
    let (path, bytes) = (file_of(""), pattern(9 << 20));
    run(async {
        let mut file = File::create(&path).await.unwrap();
        for piece in bytes.chunks(10_007) {
            file.write_all(piece).await.unwrap();
        }
    });
    assert!(std::fs::read(&path).unwrap() == bytes);
}

#[test]
fn reads_that_are_given_up_lose_nothing() {
    let bytes = pattern(3 << 20);
    let path = file_of(&bytes);
    run(async {
        let (mut file, mut read) = (File::open(&path).await.unwrap(), Vec::<u8>::new());
        let mut piece = [0; 50_001];
        while read.len() < bytes.len() {
            match future::poll_once(file.read(&mut piece)).await {
                Some(count) => read.extend(&piece[..count.unwrap()]),
                None => frameloop::yield_now().await,
            }
        }
        assert!(read == bytes);
    });
}

#[test]
fn a_failed_write_is_reported_once_to_the_caller_or_else_to_the_hook() {
    let (path, log) = (file_of(""), Log::default());
    listening_builder(&log).build().unwrap().block_on(async {
        let mut flushed = File::open(&path).await.unwrap();
        flushed.write_all(b"it is open for reading").await.unwrap();
        assert_mentions(flushed.flush().await.unwrap_err(), path.path().display());
        File::open(&path).await.unwrap().write_all(b"dropped").await.unwrap();
    });
    assert_eq!(log.take().len(), 1);
}

#[test]
fn a_reader_that_sleeps_works_on_virtual_time() {
    let path = file_of("a line\r\n".repeat(100_000));
    virtual_loop().block_on(async {
        let (start, mut lines) = (Instant::now(), File::open(&path).await.unwrap().lines());
        while let Some(line) = time::timeout(ms(1), lines.next()).await.unwrap() {
            assert_eq!(line.unwrap(), "a line");
            time::sleep(ms(1)).await;
        }
        assert_eq!(start.elapsed(), ms(100_000));
    });
}

#[test]
fn a_loop_over_lines_yields_by_itself() {
    let path = file_of("line\n".repeat(100));
    virtual_loop().block_on(async {
        let (start, file) = (Instant::now(), File::open(&path).await.unwrap());
        spawn_at(Priority::Background, file.lines().for_each(|_| time::advance(ms(1))));
        time::sleep(ms(3)).await;
        assert_eq!(start.elapsed(), ms(3));
    });
}

#[test]
#[cfg(target_os = "linux")]
#[cfg(unix)]
fn shutdown_gives_up_on_a_write_that_cannot_end() {
    let (directory, log) = (tempfile::tempdir().unwrap(), Log::default());
    let fifo = directory.path().join("fifo");
    rustix::fs::mkfifoat(rustix::fs::CWD, &fifo, rustix::fs::Mode::RWXU).unwrap();
    listening_builder(&log).shutdown_timeout(ms(10)).build().unwrap().block_on(async {
        assert!(time::timeout(ms(1), frameloop::fs::write(&fifo, "unread")).await.is_err());
    });
    assert_eq!(log.take(), [format!("{:?}", std::io::ErrorKind::TimedOut)]);
    assert_eq!(std::fs::read(&fifo).unwrap(), b"unread");
}

/// futures-lite polls twice for one `fill_buf`, and panics unless both are ready.
#[test]
fn a_filled_buffer_stays_ready_at_the_end_and_when_it_is_time_to_yield() {
    let path = file_of("x".repeat(100));
    virtual_loop().block_on(async {
        let mut file = File::open(&path).await.unwrap();
        for left in (1..=100).rev() {
            assert_eq!(file.fill_buf().await.unwrap().len(), left);
            file.consume(1);
            time::advance(ms(6));
        }
        assert_eq!(file.fill_buf().await.unwrap(), b"");
        std::fs::write(&path, "x".repeat(100) + "more").unwrap();
        assert_eq!(file.fill_buf().await.unwrap(), b"more");
    });
}
