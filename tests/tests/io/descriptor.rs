//! Readiness for pipes, terminals and other descriptors.

use std::io::{ErrorKind, PipeReader, PipeWriter, Read, Write};

use frameloop::io::Descriptor;
use frameloop::spawn;
use futures_lite::{AsyncWriteExt, future};

use crate::fixtures::{Pty, abandon_a_read, assert_mentions, fill, read_all, read_bytes};
use crate::real_time::{pattern, run};

fn pipe() -> (Descriptor<PipeReader>, Descriptor<PipeWriter>) {
    let (reader, writer) = std::io::pipe().unwrap();
    (Descriptor::new(reader).unwrap(), Descriptor::new(writer).unwrap())
}

#[test]
fn a_pipe_carries_more_than_it_holds_and_then_ends() {
    run(async {
        let (reader, mut writer) = pipe();
        spawn(async move { writer.write_all(&pattern(1 << 20)).await.unwrap() });
        assert!(read_all(reader).await == pattern(1 << 20));
    });
}

#[test]
fn a_waiting_read_of_a_named_fifo_ends_when_its_writer_goes() {
    use std::os::unix::fs::OpenOptionsExt;

    let directory = tempfile::tempdir().unwrap();
    let path = directory.path().join("fifo");
    assert!(std::process::Command::new("mkfifo").arg(&path).status().unwrap().success());
    let reader = std::fs::File::options().read(true).custom_flags(libc::O_NONBLOCK).open(&path);
    let reader = Descriptor::new(reader.unwrap()).unwrap();
    let writer = std::fs::File::create(&path).unwrap();
    run(async {
        abandon_a_read(&reader).await;
        spawn(async move { drop(writer) });
        reader.readable().await.unwrap();
        assert_eq!(read_all(reader).await, b"");
    });
}

#[test]
fn a_waiting_write_fails_when_the_pipes_reader_goes() {
    run(async {
        let (reader, mut writer) = pipe();
        fill(&writer).await;
        spawn(async move { drop(reader) });
        let error = writer.write_all(&[0; 16 * 1024]).await.unwrap_err();
        assert_eq!(error.kind(), ErrorKind::BrokenPipe);
    });
}

#[test]
fn a_paste_into_a_terminal_arrives_whole_without_another_key() {
    let Pty { mut emulator, terminal } = Pty::open();
    let terminal = Descriptor::new(terminal).unwrap();
    // This thread also reads, and a write to a terminal on macOS blocks after 1,022 bytes.
    let paste = pattern(if cfg!(target_os = "linux") { 3000 } else { 1000 });
    run(async {
        abandon_a_read(&terminal).await;
        emulator.write_all(&paste).unwrap();
        for expected in paste.chunks(100) {
            assert_eq!(read_bytes::<100>(&terminal).await, expected);
        }
    });
}

#[test]
fn readable_holds_for_as_long_as_there_is_data() {
    run(async {
        let (reader, mut writer) = pipe();
        assert!(future::poll_once(reader.readable()).await.is_none());
        writer.write_all(b"ab").await.unwrap();
        for _ in 0..2 {
            reader.readable().await.unwrap();
            reader.get_ref().read_exact(&mut [0]).unwrap();
        }
        assert!(future::poll_once(reader.readable()).await.is_none());
    });
}

#[test]
fn writable_waits_for_room() {
    run(async {
        let (reader, writer) = pipe();
        let filled = fill(&writer).await;
        assert!(future::poll_once(writer.writable()).await.is_none());
        reader.get_ref().read_exact(&mut vec![0; filled]).unwrap();
        writer.writable().await.unwrap();
        assert_eq!(writer.write_with(|mut pipe| pipe.write(b"x")).await.unwrap(), 1);
    });
}

#[test]
fn a_descriptor_taken_back_can_be_watched_anew() {
    run(async {
        let (reader, mut writer) = pipe();
        abandon_a_read(&reader).await;
        let reader = Descriptor::new(reader.into_inner()).unwrap();
        abandon_a_read(&reader).await;
        writer.write_all(b"x").await.unwrap();
        assert_eq!(&read_bytes(reader).await, b"x");
    });
}

#[test]
fn a_regular_file_is_refused_with_advice() {
    let error = Descriptor::new(tempfile::tempfile().unwrap()).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::InvalidInput);
    assert_mentions(error, "frameloop::fs");
}

#[cfg(target_os = "linux")]
#[test]
fn inotify_reports_a_new_file() {
    use std::mem::MaybeUninit;

    use rustix::fs::inotify::{self, CreateFlags, Reader, WatchFlags};

    let directory = tempfile::tempdir().unwrap();
    let watcher = Descriptor::new(inotify::init(CreateFlags::CLOEXEC).unwrap()).unwrap();
    inotify::add_watch(&watcher, directory.path(), WatchFlags::CREATE).unwrap();
    let created = watcher.read_with(|watcher| {
        let mut buffer = [MaybeUninit::uninit(); 512];
        Ok(Reader::new(watcher, &mut buffer).next()?.file_name().map(ToOwned::to_owned))
    });
    let create = frameloop::fs::write(directory.path().join("new"), "");
    let (name, written) = run(future::zip(created, create));
    written.unwrap();
    assert_eq!(name.unwrap().as_deref(), Some(c"new"));
}

#[test]
fn a_directory_is_refused() {
    let error = Descriptor::new(std::fs::File::open("/").unwrap()).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::InvalidInput);
}

#[cfg(target_os = "linux")]
#[test]
fn a_regular_file_that_reports_events_is_taken() {
    let mounts = Descriptor::new(std::fs::File::open("/proc/self/mounts").unwrap()).unwrap();
    assert_mentions(String::from_utf8_lossy(&run(read_all(mounts))), "/proc");
}

#[test]
fn a_device_that_cannot_be_polled_is_always_ready() {
    run(async {
        let null = Descriptor::new(std::fs::File::open("/dev/null").unwrap()).unwrap();
        assert_eq!(crate::fixtures::read_all(null).await, b"");
    });
}
