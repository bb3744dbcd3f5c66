//! Random operations on several handles to one path, checked step by step against `std::fs`.

use std::fs::OpenOptions;
use std::io::{self, IoSlice, Read, Seek, SeekFrom, Write};
use std::path::PathBuf;
use std::sync::LazyLock;

use frameloop::Builder;
use frameloop::fs::{self, File};
use futures_lite::{AsyncBufReadExt, AsyncReadExt, AsyncSeekExt, AsyncWriteExt, future};
use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::{Config, TestRunner};

#[cfg(unix)]
use crate::fixtures::limit_file_size;
use crate::pool::with_one_thread;
use crate::real_time::{builder, pattern, unless_stuck};
use crate::subprocess::run_alone;

const LONGEST: usize = 1_300_000;

static BYTES: LazyLock<Vec<u8>> = LazyLock::new(|| pattern(2 * LONGEST));

#[derive(Clone, Copy, Debug, PartialEq)]
enum Mode {
    Read,
    Update,
    Append,
    Create,
}

impl Mode {
    fn options(self) -> OpenOptions {
        let mut options = OpenOptions::new();
        match self {
            Mode::Read => options.read(true),
            Mode::Update => options.read(true).write(true),
            Mode::Append => options.read(true).append(true),
            Mode::Create => options.write(true).create(true).truncate(true),
        };
        options
    }
}

/// Bytes to write, as an offset into `BYTES` and a length.
#[derive(Clone, Copy, Debug)]
struct Data(usize, usize);

impl Data {
    fn bytes(self) -> &'static [u8] {
        &BYTES[self.0..][..self.1]
    }
}

#[derive(Clone, Copy, Debug)]
enum PathOp {
    Open(Mode),
    Write(Data),
    Read,
}

#[derive(Clone, Copy, Debug)]
enum HandleOp {
    Write(Data),
    WriteVectored(Data, Data),
    /// The disk is full during the write and two flushes, and then has room again.
    #[cfg(unix)]
    WriteToFullDisk(Data),
    Read(usize),
    FillBuf(usize),
    ReadAt(usize, usize),
    Seek(SeekFrom),
    SetLen(usize),
    Metadata,
    Flush,
    Sync,
    Clone,
    ThroughStd,
    Close,
    Drop,
}

#[derive(Clone, Copy, Debug)]
enum Op {
    OnPath(PathOp),
    OnHandle(Index, HandleOp),
}

/// Whether a call is awaited, or dropped if its first poll does not finish it.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Call {
    Awaited,
    Cancelled,
}

impl Call {
    async fn make<T>(self, operation: impl Future<Output = T>) -> Option<T> {
        match self {
            Call::Awaited => Some(operation.await),
            Call::Cancelled => future::poll_once(operation).await,
        }
    }
}

/// Lengths on both sides of the read buffer's and the write batches' sizes.
fn length() -> impl Strategy<Value = usize> {
    prop_oneof![12 => 1..40_usize, 6 => 1..40_000_usize, 1 => 500_000..LONGEST]
}

fn data() -> impl Strategy<Value = Data> {
    (0..LONGEST, length()).prop_map(|(offset, length)| Data(offset, length))
}

fn step() -> impl Strategy<Value = (Op, Call)> {
    use HandleOp::*;
    let modes = &[Mode::Read, Mode::Update, Mode::Update, Mode::Append, Mode::Create];
    let on_path = prop_oneof![
        4 => select(modes).prop_map(PathOp::Open),
        1 => data().prop_map(PathOp::Write),
        1 => Just(PathOp::Read),
    ];
    let distance = || length().prop_map(|length| 20 - length as i64);
    let seek = prop_oneof![
        length().prop_map(|offset| SeekFrom::Start(offset as u64 - 1)),
        distance().prop_map(SeekFrom::Current),
        distance().prop_map(SeekFrom::End),
    ];
    #[cfg(unix)]
    let failing_write = WriteToFullDisk;
    #[cfg(not(unix))]
    let failing_write = Write;
    let on_handle = prop_oneof![
        6 => data().prop_map(Write),
        1 => (data(), data()).prop_map(|(first, second)| WriteVectored(first, second)),
        1 => data().prop_map(failing_write),
        6 => length().prop_map(Read),
        3 => length().prop_map(FillBuf),
        1 => (length(), length()).prop_map(|(offset, length)| ReadAt(offset, length)),
        4 => seek.prop_map(Seek),
        1 => length().prop_map(SetLen),
        6 => select(&[Metadata, Flush, Sync, Clone, Clone, ThroughStd, Close, Drop, Drop]),
    ];
    let op = prop_oneof![
        1 => on_path.prop_map(Op::OnPath),
        5 => (any::<Index>(), on_handle).prop_map(|(handle, op)| Op::OnHandle(handle, op)),
    ];
    (op, select(&[Call::Awaited, Call::Awaited, Call::Cancelled]))
}

struct Handle {
    ours: File,
    model: std::fs::File,
    mode: Mode,
}

/// One file that frameloop works on, and one that std does.
struct Pair {
    ours: PathBuf,
    model: PathBuf,
    handles: Vec<Handle>,
}

impl Pair {
    fn assert_same_on_disk(&self) {
        assert!(std::fs::read(&self.ours).unwrap() == std::fs::read(&self.model).unwrap());
    }

    /// A change that has started takes effect, so the model makes it even if ours is cancelled.
    async fn on_path(&mut self, op: PathOp, call: Call) -> io::Result<()> {
        match op {
            PathOp::Open(mode) => {
                let model = mode.options().open(&self.model)?;
                let opening = match mode {
                    Mode::Read => File::open(&self.ours),
                    _ => File::open_with(&self.ours, &mode.options()),
                };
                if let Some(ours) = call.make(opening).await {
                    self.handles.push(Handle { ours: ours?, model, mode });
                }
            }
            PathOp::Write(data) => {
                std::fs::write(&self.model, data.bytes())?;
                call.make(fs::write(&self.ours, data.bytes())).await.transpose()?;
            }
            PathOp::Read => {
                if let Some(bytes) = call.make(fs::read(&self.ours)).await {
                    assert!(bytes? == std::fs::read(&self.model)?);
                }
            }
        }
        Ok(())
    }

    async fn on_handle(&mut self, index: usize, op: HandleOp, call: Call) -> io::Result<()> {
        let Handle { ours, model, mode } = &mut self.handles[index];
        match op {
            // std refuses such a write at once, and ours does by the next flush. Reading goes on.
            HandleOp::Write(data) | HandleOp::WriteVectored(data, _) if *mode == Mode::Read => {
                let refusal = model.write(data.bytes()).unwrap_err();
                let written = async {
                    ours.write(data.bytes()).await?;
                    ours.flush().await
                };
                assert_eq!(written.await.unwrap_err().kind(), refusal.kind());
            }
            HandleOp::Flush | HandleOp::Sync | HandleOp::Close | HandleOp::ThroughStd
                if *mode == Mode::Read => {}
            HandleOp::Write(data) => {
                if let Some(count) = call.make(ours.write(data.bytes())).await.transpose()? {
                    assert!(count > 0);
                    model.write_all(&data.bytes()[..count])?;
                }
            }
            HandleOp::WriteVectored(first, second) => {
                let parts = [first.bytes(), &[], second.bytes()];
                let slices = parts.map(IoSlice::new);
                if let Some(count) = call.make(ours.write_vectored(&slices)).await {
                    model.write_all(&parts.concat()[..count?])?;
                }
            }
            #[cfg(unix)]
            HandleOp::WriteToFullDisk(_) if *mode == Mode::Read => {}
            #[cfg(unix)]
            HandleOp::WriteToFullDisk(data) => {
                // The limit is the process's, so no earlier write may still be under way.
                ours.metadata().await?;
                let count = data.1.min(100_000);
                model.write_all(&data.bytes()[..count])?;
                limit_file_size(Some(model.stream_position()? - count.div_ceil(2) as u64));
                let accepted = ours.write_all(&data.bytes()[..count]).await;
                let failures = [ours.flush().await, ours.sync_data().await];
                limit_file_size(None);
                accepted?;
                for failure in failures {
                    assert_eq!(failure.unwrap_err().kind(), io::ErrorKind::FileTooLarge);
                }
                ours.flush().await?;
                self.assert_same_on_disk();
            }
            HandleOp::Read(length) => {
                let mut bytes = vec![0; length];
                match call.make(ours.read(&mut bytes)).await {
                    Some(Ok(count)) => assert_reads(model, &bytes[..count]),
                    Some(Err(_)) => assert!(model.read(&mut bytes).is_err()),
                    None => {}
                }
            }
            HandleOp::FillBuf(length) => match call.make(ours.fill_buf()).await {
                Some(Ok(bytes)) => {
                    assert_reads(model, bytes);
                    let count = length.min(bytes.len());
                    model.seek_relative(count as i64 - bytes.len() as i64)?;
                    ours.consume(count);
                }
                Some(Err(_)) => assert!(model.read(&mut [0]).is_err()),
                None => {}
            },
            HandleOp::ReadAt(offset, length) => {
                if let Some(bytes) = call.make(ours.read_at(offset as u64, length)).await {
                    let whole = std::fs::read(&self.model)?;
                    let expected =
                        &whole[offset.min(whole.len())..whole.len().min(offset + length)];
                    assert!(bytes.ok().as_deref() == (*mode != Mode::Create).then_some(expected));
                }
            }
            HandleOp::Seek(target) => {
                if let Some(position) = call.make(ours.seek(target)).await {
                    assert_eq!(position.ok(), model.seek(target).ok());
                }
            }
            HandleOp::SetLen(length) => match model.set_len(length as u64) {
                Ok(()) => _ = call.make(ours.set_len(length as u64)).await.transpose()?,
                Err(_) => assert!(ours.set_len(length as u64).await.is_err()),
            },
            HandleOp::Metadata => {
                if let Some(metadata) = call.make(ours.metadata()).await {
                    assert_eq!(metadata?.len(), model.metadata()?.len());
                }
            }
            HandleOp::Flush => _ = call.make(ours.flush()).await.transpose()?,
            HandleOp::Sync => {
                if call.make(ours.sync_data()).await.transpose()?.is_some() {
                    self.assert_same_on_disk();
                }
            }
            HandleOp::Clone => {
                let (ours, model, mode) = (ours.try_clone().await?, model.try_clone()?, *mode);
                self.handles.push(Handle { ours, model, mode });
            }
            HandleOp::ThroughStd => {
                let Handle { ours, mut model, .. } = self.handles.remove(index);
                assert_eq!(ours.into_std().await?.stream_position()?, model.stream_position()?);
            }
            HandleOp::Close => {
                call.make(ours.close()).await.transpose()?;
                self.handles.remove(index);
            }
            HandleOp::Drop => drop(self.handles.remove(index)),
        }
        Ok(())
    }
}

/// Checks that `bytes` are the model's next. If there are none, the model must be at its end.
fn assert_reads(model: &mut std::fs::File, bytes: &[u8]) {
    let mut expected = Vec::new();
    model.take(bytes.len().max(1) as u64).read_to_end(&mut expected).unwrap();
    assert!(bytes == expected, "{} bytes were read, and differ from std's", bytes.len());
}

fn check_random_programs(builder: fn(u64) -> Builder) {
    let config = Config { failure_persistence: None, max_shrink_time: 10_000, ..Config::default() };
    let programs = (any::<u64>().no_shrink(), prop::collection::vec(step(), 1..80));
    let outcome = TestRunner::new(config).run(&programs, |(seed, steps)| {
        let directory = tempfile::tempdir()?;
        let [ours, model] = ["ours", "model"].map(|name| directory.path().join(name));
        for path in [&ours, &model] {
            std::fs::write(path, &BYTES[..50_000])?;
        }
        let mut pair = Pair { ours, model, handles: Vec::new() };
        builder(seed).build()?.block_on(unless_stuck(async {
            for (op, call) in steps {
                if pair.handles.is_empty() {
                    pair.on_path(PathOp::Open(Mode::Update), Call::Awaited).await?;
                }
                match op {
                    Op::OnPath(op) => pair.on_path(op, call).await?,
                    Op::OnHandle(handle, op) => {
                        pair.on_handle(handle.index(pair.handles.len()), op, call).await?;
                    }
                }
            }
            io::Result::Ok(())
        }))?;
        pair.assert_same_on_disk();
        Ok(())
    });
    outcome.unwrap();
}

#[test]
fn random_operations_give_what_std_gives() {
    run_alone(|| check_random_programs(|_| builder()));
}

#[test]
fn random_operations_give_what_std_gives_under_seeds() {
    run_alone(|| check_random_programs(|seed| builder().seed(seed)));
}

#[test]
fn random_operations_give_what_std_gives_with_one_thread() {
    with_one_thread(|| check_random_programs(|_| builder()));
}
