//! A child process whose messages arrive over a Unix socket, or pipes on Windows, each as a task.
//!
//! ```text
//! cargo run --release --example ipc -- 360 97 0 1001
//! ```
//!
//! The program starts a copy of itself to factorise numbers. The child's answers become background
//! tasks and its complaints urgent ones, so a complaint overtakes the answers that came with it.

mod child;
mod link;
mod message;

use std::error::Error;
use std::io;
use std::process::ExitCode;

use async_process::Command;
use clap::Parser;
use frameloop::{EventLoop, Priority, post_task, spawn_at};
use futures_lite::io::BufReader;
use futures_lite::{AsyncBufReadExt, AsyncRead, AsyncWrite, AsyncWriteExt, StreamExt};

use crate::message::Message;

type Result<T> = std::result::Result<T, Box<dyn Error>>;

/// Has a child process factorise numbers.
#[derive(Parser)]
struct Arguments {
    /// The numbers. The child complains of 0 and 1.
    #[arg(default_values_t = [360, 97, 0, 1001, u32::MAX])]
    numbers: Vec<u32>,

    #[arg(long, hide = true)]
    child: bool,
}

fn main() -> ExitCode {
    let arguments = Arguments::parse();
    match if arguments.child { child::run() } else { run_parent(&arguments.numbers) } {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error}");
            ExitCode::FAILURE
        }
    }
}

fn run_parent(numbers: &[u32]) -> Result<()> {
    let mut command = Command::new(std::env::current_exe()?);
    command.arg("--child");
    let (mut child, reader, writer) = link::start(command)?;
    println!("started process {}", child.id());

    let event_loop = EventLoop::builder().build()?;
    let status = event_loop.block_on(async {
        let receiving = spawn_at(Priority::Input, receive(reader));
        send(writer, numbers).await?;
        receiving.await??;
        Result::Ok(child.status().await?)
    })?;
    // Some of the child's messages may still be queued.
    event_loop.run();
    if !status.success() {
        return Err(format!("the child failed with {status}").into());
    }
    println!("the child has exited");
    Ok(())
}

async fn send(mut writer: impl AsyncWrite + Unpin, numbers: &[u32]) -> io::Result<()> {
    let lines: String = numbers.iter().map(|number| format!("{number}\n")).collect();
    writer.write_all(lines.as_bytes()).await?;
    writer.close().await
}

/// Only sorts messages into queues, which is brief enough to be done at `Input`.
async fn receive(reader: impl AsyncRead + Unpin) -> Result<()> {
    let mut lines = BufReader::new(reader).lines().zip(futures_lite::stream::iter(1..));
    while let Some((line, number)) = lines.next().await {
        let (priority, text) = match line?.parse()? {
            Message::Answer(text) => (Priority::Background, text),
            Message::Complaint(text) => (Priority::UserBlocking, text),
        };
        post_task(priority, move || println!("message {number}, at {priority:?}: {text}"));
    }
    Ok(())
}
