//! Accepting bytes into a file's backlog, and the jobs that write them.

use std::io::{self, IoSlice};
use std::mem;
use std::sync::Arc;
use std::task::{Context, Poll, ready};

use parking_lot::MutexGuard;

use super::backlog::{self, Backlog, Health, State};
use super::open_file::OpenFile;
use super::order::Order;
use super::{current_loop, system};
use crate::blocking::{self, Job, JobKind};
use crate::core::errors::Unreported;
use crate::io::raw_os_error;
use crate::scheduler::current_priority;
use crate::task::LoopId;

/// A batch takes no more writes once it is this long, and a writer waits while two are unwritten.
const BATCH_SIZE: usize = 512 << 10;
const MAX_BATCHES: usize = 1024;

/// Accepts bytes from `buffers`. Returns how many, and the mark that they end at.
pub fn poll_accept(
    open: &Arc<OpenFile>,
    cx: &Context<'_>,
    buffers: &[IoSlice<'_>],
) -> Poll<io::Result<(usize, u64)>> {
    let mut state = open.backlog.lock();
    while !matches!(state.health, Health::Writing) {
        let mark = state.accepted;
        drop(state);
        ready!(poll_written(open, cx, mark))?;
        state = open.backlog.lock();
    }
    if state.accepted - state.written >= 2 * BATCH_SIZE as u64 || state.batches.len() >= MAX_BATCHES
    {
        return wait(open, state, cx);
    }
    let mut count = buffers.iter().map(|buffer| buffer.len()).fold(0, usize::saturating_add);
    // Another writer's bytes could land between the pieces of an appended record.
    if count > BATCH_SIZE && !system::may_append(&open.file) {
        count = BATCH_SIZE;
    }
    if count == 0 {
        return Poll::Ready(Ok((0, state.accepted)));
    }
    open.release_cursor()?;
    let batch = open_batch(&mut state, open);
    let end = batch.len() + count;
    for buffer in buffers {
        batch.extend_from_slice(&buffer[..buffer.len().min(end - batch.len())]);
    }
    state.accepted += count as u64;
    let mark = state.accepted;
    start_writer(open, state);
    Poll::Ready(Ok((count, mark)))
}

/// Waits until the bytes up to `mark` are in the file.
pub fn poll_written(open: &Arc<OpenFile>, cx: &Context<'_>, mark: u64) -> Poll<io::Result<()>> {
    retry(open, mark);
    let state = open.backlog.lock();
    if state.written >= mark {
        return Poll::Ready(Ok(()));
    }
    if matches!(state.health, Health::Writing) {
        return wait(open, state, cx);
    }
    drop(state);
    Poll::Ready(Err(open.backlog.failure()))
}

/// Queues the unwritten bytes again, if `mark` needs them and a caller has received the failure.
pub fn retry(open: &Arc<OpenFile>, mark: u64) {
    let mut state = open.backlog.lock();
    if state.written < mark && matches!(state.health, Health::Stopped) {
        state.health = Health::Writing;
        for (_, bytes) in mem::take(&mut state.batches) {
            push_batch(&mut state, open, bytes);
        }
        open.invalidate();
        start_writer(open, state);
    }
}

/// Writes the batch of the change `number`, on any thread. After a failure there is no such batch.
fn write_batch(open: Arc<OpenFile>, owner: LoopId, number: u64) {
    open.order.catch_up(number);
    let backlog = open.backlog.clone();
    let mut state = backlog.lock();
    let is_next = state.batches.front().is_some_and(|(next, _)| *next == number);
    let Some((_, mut bytes)) = is_next.then(|| state.batches.pop_front()).flatten() else {
        return;
    };
    drop(state);
    let (count, result) = open.write_all(&bytes);
    // Whoever learns that the bytes are written must be able to close the descriptor.
    drop(open);
    let mut state = backlog.lock();
    state.written += count as u64;
    if let Err(error) = result {
        state.is_read_only |= raw_os_error(&error) == Some(system::NOT_OPEN_FOR_WRITING);
        state.batches.push_front((number, bytes.split_off(count)));
        state.health = Health::Failed(Unreported::new(owner, error));
        backlog::note_failure(owner, Arc::downgrade(&backlog));
    }
    let waiters = mem::take(&mut state.waiters);
    drop(state);
    for waiter in waiters {
        waiter.wake();
    }
}

/// The job that ensures each batch is written. Once a shutdown waits for it, it leaves later writes
/// to another job, since a worker that goes on writing would keep it busy for ever.
fn write_until_idle(backlog: &Backlog, order: &Order) {
    loop {
        let mut state = backlog.lock();
        let (last, is_final) = (state.last_change, blocking::is_aborted());
        if is_final {
            state.writer = None;
        }
        drop(state);
        order.catch_up(last + 1);
        if is_final {
            return;
        }
        let mut state = backlog.lock();
        if state.last_change == last {
            state.writer = None;
            return;
        }
    }
}

/// The batch that the next write goes into. On a stream each write has its own, since a pipe
/// keeps only short writes whole, and a device may take each write as a packet.
fn open_batch<'a>(state: &'a mut State, open: &Arc<OpenFile>) -> &'a mut Vec<u8> {
    let version = open.order.version();
    let has_room = state.batches.back().is_some_and(|(_, bytes)| bytes.len() < BATCH_SIZE);
    if open.is_stream || !has_room || version != state.version {
        push_batch(state, open, Vec::new());
    }
    open.invalidate();
    state.version = version + 1;
    &mut state.batches.back_mut().expect("there is a batch by now").1
}

fn push_batch(state: &mut State, open: &Arc<OpenFile>, bytes: Vec<u8>) {
    let (theirs, owner) = (open.clone(), current_loop());
    let change = open.order.file.push(move |number| write_batch(theirs, owner, number));
    state.last_change = change.number;
    state.batches.push_back((change.number, bytes));
}

/// Starts a job that writes the backlog, unless this loop has one that is as urgent as the caller.
fn start_writer(open: &OpenFile, mut state: MutexGuard<'_, State>) {
    let (here, priority) = (current_loop(), current_priority());
    if state.writer.is_none_or(|(owner, theirs)| owner != here || priority.outranks(theirs)) {
        state.writer = Some((here, priority));
        drop(state);
        let (backlog, order) = (open.backlog.clone(), open.order.clone());
        let write = move || write_until_idle(&backlog, &order);
        drop(Job::start(JobKind::Write, write));
    }
}

/// Registers the task to be woken when the next batch ends.
fn wait<T>(open: &OpenFile, mut state: MutexGuard<'_, State>, cx: &Context<'_>) -> Poll<T> {
    if !state.waiters.iter().any(|waiter| waiter.will_wake(cx.waker())) {
        state.waiters.push(cx.waker().clone());
    }
    start_writer(open, state);
    Poll::Pending
}
