//! Standard input as a terminal, a pipe and a file.

use std::io::{Read, Seek, Write};
use std::process::Stdio;

use frameloop::io::stdin;
use frameloop::{EventLoop, Priority, offload, spawn, time, yield_now};
use frameloop_tests::support::ms;
use futures_lite::{AsyncReadExt, future};
use rustix::fs::{OFlags, fcntl_getfl};

use crate::fixtures::{Pty, abandon_a_read, read_all, read_bytes};
use crate::real_time::{pattern, run};
use crate::subprocess::{self, Subprocess};

const LARGE: usize = 1 << 20;

fn expect_input(expected: &[u8]) {
    assert!(run(read_all(stdin().unwrap())) == expected);
    eprintln!("read it all");
}

#[test]
fn a_pipe_is_read_to_its_end() {
    let mut child = Subprocess::start(&mut subprocess::command(|| expect_input(&pattern(LARGE))));
    child.take_stdin().write_all(&pattern(LARGE)).unwrap();
    child.expect("read it all");
}

#[test]
fn offloaded_code_waits_for_input_and_a_read_that_it_gave_up_holds_up_nothing() {
    let mut child = Subprocess::start(&mut subprocess::command(|| {
        let event_loop = EventLoop::builder().build().unwrap();
        let read = async {
            let (mut input, mut word) = (stdin().unwrap(), [0; 4]);
            assert!(future::poll_once(input.read(&mut word)).await.is_none());
            eprintln!("waiting");
            input.read_exact(&mut word).await.unwrap();
            assert!(future::poll_once(input.read(&mut [0])).await.is_none());
            (input, word)
        };
        let read = event_loop.enter(|| offload(Priority::Background, read));
        event_loop.run();
        assert_eq!(&event_loop.block_on(read).unwrap().1, b"word");
    }));
    let mut input = child.take_stdin();
    child.expect("waiting");
    input.write_all(b"word").unwrap();
    child.expect_success();
}

#[test]
fn waiting_for_input_leaves_the_budget_to_other_branches() {
    let mut child = Subprocess::start(&mut subprocess::command(|| {
        run(async {
            let (mut input, mutex) = (stdin().unwrap(), frameloop::sync::Mutex::new(()));
            for _ in 0..100 {
                assert!(future::poll_once(input.read(&mut [0])).await.is_none());
            }
            assert!(future::poll_once(mutex.lock()).await.is_some());
        });
    }));
    let _input = child.take_stdin();
    child.expect_success();
}

#[test]
fn a_file_is_read_to_its_end() {
    let mut command = subprocess::command(|| expect_input(&pattern(LARGE)));
    let mut file = tempfile::tempfile().unwrap();
    file.write_all(&pattern(LARGE)).unwrap();
    file.rewind().unwrap();
    Subprocess::start(command.stdin(file)).expect("read it all");
}

#[test]
fn the_null_device_is_empty() {
    let mut command = subprocess::command(|| expect_input(b""));
    Subprocess::start(command.stdin(Stdio::null())).expect("read it all");
}

#[test]
fn endless_input_lets_other_tasks_run() {
    let mut command = subprocess::command(|| {
        run(async {
            spawn(futures_lite::io::copy(stdin().unwrap(), futures_lite::io::sink()));
            time::sleep(ms(10)).await;
            eprintln!("the timer fired");
        });
    });
    let zeroes = std::fs::File::open("/dev/zero").unwrap();
    Subprocess::start(command.stdin(zeroes)).expect("the timer fired");
}

/// Starts `body` in a child whose standard input and output are one terminal.
fn on_a_terminal(body: impl FnOnce()) -> (Subprocess, Pty) {
    let mut command = subprocess::command(body);
    let pty = Pty::open();
    command.stdin(pty.terminal.try_clone().unwrap()).stdout(pty.terminal.try_clone().unwrap());
    (Subprocess::start(&mut command), pty)
}

#[test]
fn a_paste_arrives_whole_without_another_key() {
    let (mut child, mut pty) = on_a_terminal(|| {
        run(async {
            let mut input = stdin().unwrap();
            abandon_a_read(&mut input).await;
            eprintln!("waiting");
            for expected in pattern(3000).chunks(100) {
                assert_eq!(read_bytes::<100>(&mut input).await, expected);
            }
        });
    });
    child.expect("waiting");
    pty.emulator.write_all(&pattern(3000)).unwrap();
    child.expect_success();
}

#[test]
fn a_read_that_timed_out_leaves_the_next_key_to_the_next_reader() {
    let (mut child, mut pty) = on_a_terminal(|| {
        run(async {
            let mut first = stdin().unwrap();
            time::timeout(ms(5), first.read(&mut [0])).await.unwrap_err();
            eprintln!("timed out");
            assert_eq!(&read_bytes(stdin().unwrap()).await, b"a");
        });
        // Nothing was read ahead, so even a reader outside the loop misses nothing.
        let mut key = [0];
        std::io::stdin().read_exact(&mut key).unwrap();
        assert_eq!(&key, b"b");
    });
    child.expect("timed out");
    pty.emulator.write_all(b"ab").unwrap();
    child.expect_success();
}

#[test]
fn a_pending_read_does_not_hold_up_exit() {
    let (mut child, _pty) = on_a_terminal(|| {
        run(async {
            spawn(read_all(stdin().unwrap()));
            yield_now().await;
        });
        eprintln!("the loop is gone");
    });
    child.expect("the loop is gone");
    child.expect_success();
}

#[test]
fn standard_output_stays_blocking_while_the_terminal_is_read() {
    let (mut child, mut pty) = on_a_terminal(|| {
        run(async {
            let key = spawn(read_bytes(stdin().unwrap()));
            yield_now().await;
            assert!(!fcntl_getfl(std::io::stdout()).unwrap().contains(OFlags::NONBLOCK));
            eprintln!("printing");
            println!("{}", "#".repeat(LARGE));
            assert_eq!(&key.await.unwrap(), b"q");
        });
    });
    child.expect("printing");
    let (mut shown, mut screen) = (0, [0; 4096]);
    while shown < LARGE {
        let count = pty.emulator.read(&mut screen).unwrap();
        shown += screen[..count].iter().filter(|&&byte| byte == b'#').count();
    }
    pty.emulator.write_all(b"q").unwrap();
    child.expect_success();
}

/// Gives one byte at a time to standard input, for which the loop and a blocking reader compete.
/// Only the loop writes, so if it ever blocks in a read it stays there.
#[cfg(target_os = "linux")]
fn compete_for(input: impl std::os::fd::AsFd, mut writer: impl Write) {
    rustix::stdio::dup2_stdin(input).unwrap();
    std::thread::spawn(|| std::io::copy(&mut std::io::stdin().take(u64::MAX), &mut Vec::new()));
    run(async {
        let mut input = stdin().unwrap();
        for round in 0..20_000 {
            writer.write_all(b"x").unwrap();
            (0..round % 500).for_each(|_| std::hint::spin_loop());
            futures_lite::future::poll_once(input.read(&mut [0; 64])).await.transpose().unwrap();
            yield_now().await;
        }
    });
    assert!(!fcntl_getfl(std::io::stdin()).unwrap().contains(OFlags::NONBLOCK));
    // The other reader is still at it, and a terminal that hangs up would fail it.
    std::mem::forget(writer);
}

#[cfg(target_os = "linux")]
#[test]
fn another_reader_of_the_terminal_cannot_block_the_loop() {
    subprocess::run_alone(|| {
        let Pty { emulator, terminal } = Pty::open();
        compete_for(terminal, emulator);
    });
}

#[cfg(target_os = "linux")]
#[test]
fn another_reader_of_the_pipe_cannot_block_the_loop() {
    subprocess::run_alone(|| {
        let (reader, writer) = std::io::pipe().unwrap();
        compete_for(reader, writer);
    });
}

#[cfg(target_os = "linux")]
#[test]
fn another_reader_of_the_socket_cannot_block_the_loop() {
    subprocess::run_alone(|| {
        let (reader, writer) = std::os::unix::net::UnixStream::pair().unwrap();
        compete_for(reader, writer);
    });
}

#[test]
fn a_terminals_master_is_read_rather_than_a_new_one() {
    subprocess::run_alone(|| {
        let Pty { emulator, mut terminal } = Pty::open();
        rustix::stdio::dup2_stdin(emulator).unwrap();
        terminal.write_all(b"x").unwrap();
        assert_eq!(&run(read_bytes(stdin().unwrap())), b"x");
    });
}

#[cfg(target_os = "linux")]
#[test]
fn a_named_pipe_whose_writer_has_left_is_read_to_its_end() {
    subprocess::run_alone(|| {
        let directory = tempfile::tempdir().unwrap();
        let path = directory.path().join("fifo");
        rustix::fs::mkfifoat(rustix::fs::CWD, &path, rustix::fs::Mode::RWXU).unwrap();
        std::thread::scope(|scope| {
            scope.spawn(|| std::fs::write(&path, "last words").unwrap());
            rustix::stdio::dup2_stdin(std::fs::File::open(&path).unwrap()).unwrap();
        });
        assert_eq!(run(read_all(stdin().unwrap())), b"last words");
    });
}
