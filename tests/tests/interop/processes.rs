//! Child processes through async-process, whose wakes come from its own thread.

use std::os::unix::process::ExitStatusExt;

use async_process::{Command, Stdio};
use frameloop::{spawn, time};
use frameloop_tests::support::ms;
use futures_lite::AsyncWriteExt;

use crate::real_time::{pattern, run};

#[test]
fn a_child_is_fed_and_read_at_once() {
    run(async {
        let mut cat =
            Command::new("cat").stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let mut input = cat.stdin.take().unwrap();
        spawn(async move { input.write_all(&pattern(1 << 20)).await.unwrap() });
        let output = cat.output().await.unwrap();
        assert!(output.status.success());
        assert!(output.stdout == pattern(1 << 20));
    });
}

#[test]
fn waiting_for_a_child_can_time_out_and_be_resumed() {
    run(async {
        let mut cat = Command::new("cat").stdin(Stdio::piped()).spawn().unwrap();
        let _held_open = cat.stdin.take();
        time::timeout(ms(10), cat.status()).await.unwrap_err();
        cat.kill().unwrap();
        assert_eq!(cat.status().await.unwrap().signal(), Some(libc::SIGKILL));
    });
}
