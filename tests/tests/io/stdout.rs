//! Standard output and error as a pipe, a socket, a terminal and a file.

use std::fs::File;
use std::io::{self, ErrorKind, Read, Seek};
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::process::{Command, Stdio};

use frameloop::Priority;
use frameloop::io::{stderr, stdout};
use futures_lite::{AsyncWriteExt, future};
use rustix::fs::{OFlags, fcntl_getfl};

use crate::fixtures::Pty;
use crate::real_time::{pattern, run};
use crate::subprocess::{self, Subprocess};

const LARGE: usize = 1 << 20;

/// The child gets its output as standard input and moves it, since the test harness prints first.
fn writing(body: impl Future<Output = ()>) -> Command {
    subprocess::command(|| {
        rustix::stdio::dup2_stdout(io::stdin()).unwrap();
        run(body);
    })
}

/// Nothing is read until the child's loop has shown that it runs while the write waits.
fn check_slow_reader<R: Read>(ends: impl FnOnce() -> (R, OwnedFd)) {
    let command = writing(async {
        let (mut output, bytes) = (stdout().unwrap(), pattern(LARGE));
        let mut write = output.write_all(&bytes);
        for _ in 0..10_000 {
            assert!(future::poll_once(&mut write).await.is_none());
            frameloop::yield_now().await;
        }
        assert!(!fcntl_getfl(io::stdout()).unwrap().contains(OFlags::NONBLOCK));
        eprintln!("waiting");
        write.await.unwrap();
    });
    read_once_waiting(command, ends());
}

/// Starts `command`, and reads all of its output once it has said that its write is waiting.
fn read_once_waiting(mut command: Command, (mut reader, writer): (impl Read, impl Into<Stdio>)) {
    let mut child = Subprocess::start(command.stdin(writer));
    child.expect("waiting");
    let mut bytes = vec![0; LARGE];
    reader.read_exact(&mut bytes).unwrap();
    assert!(bytes == pattern(LARGE));
    child.expect_success();
}

#[test]
fn a_full_pipe_blocks_nothing() {
    check_slow_reader(|| io::pipe().map(|(reader, writer)| (reader, writer.into())).unwrap());
}

#[test]
fn a_full_socket_blocks_nothing() {
    check_slow_reader(|| UnixStream::pair().map(|(ours, theirs)| (ours, theirs.into())).unwrap());
}

#[test]
fn a_full_terminal_blocks_nothing() {
    check_slow_reader(|| {
        let Pty { emulator, terminal } = Pty::open();
        (emulator, terminal.into())
    });
}

#[test]
fn offloaded_code_waits_for_a_full_pipe() {
    let command = writing(async {
        let write = frameloop::offload(Priority::Background, async {
            let (mut output, bytes) = (stdout().unwrap(), pattern(LARGE));
            let mut write = output.write_all(&bytes);
            assert!(future::poll_once(&mut write).await.is_none());
            eprintln!("waiting");
            write.await
        });
        write.await.unwrap().unwrap();
    });
    read_once_waiting(command, io::pipe().unwrap());
}

#[test]
fn a_file_is_written_in_order_with_println_and_errors_go_to_their_own_stream() {
    let mut command = writing(async {
        println!("one");
        stdout().unwrap().write_all(b"two\n").await.unwrap();
        println!("three");
        stderr().unwrap().write_all(b"written\n").await.unwrap();
    });
    let mut file: File = tempfile::tempfile().unwrap();
    let mut child = Subprocess::start(command.stdin(file.try_clone().unwrap()));
    child.expect("written");
    child.expect_success();
    file.rewind().unwrap();
    assert_eq!(io::read_to_string(file).unwrap(), "one\ntwo\nthree\n");
}

/// Closes the pipe after the first byte, as `head` does.
fn start_into_head(mut command: Command) -> Subprocess {
    let (mut reader, writer) = io::pipe().unwrap();
    let child = Subprocess::start(command.stdin(writer));
    reader.read_exact(&mut [0]).unwrap();
    child
}

#[test]
fn a_closed_pipe_ends_the_process_quietly() {
    let mut child = start_into_head(writing(async {
        stdout().unwrap().write_all(&pattern(LARGE)).await.unwrap();
    }));
    assert_eq!((child.next_report(), child.wait().code()), (String::new(), Some(141)));
}

#[test]
fn a_closed_pipe_is_an_error_on_request() {
    let child = start_into_head(writing(async {
        let written = stdout().unwrap().fail_on_broken_pipe().write_all(&pattern(LARGE)).await;
        assert_eq!(written.unwrap_err().kind(), ErrorKind::BrokenPipe);
    }));
    child.expect_success();
}
