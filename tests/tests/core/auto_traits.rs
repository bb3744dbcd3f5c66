//! `Send`, `Sync` and `Unpin` are part of the API. A change here fails to compile.

use std::cell::Cell;
use std::future::Pending;
use std::marker::PhantomPinned;
use std::rc::Rc;
use std::sync::Arc;

use frameloop::*;
use static_assertions::{assert_impl_all, assert_not_impl_any};

/// Types that any thread may own and share.
macro_rules! shared {
    ($($type:ty),* $(,)?) => { $(assert_impl_all!($type: Send, Sync, Unpin);)* };
}

/// Types that stay on their loop's thread.
macro_rules! local {
    ($($type:ty),* $(,)?) => {
        $(assert_impl_all!($type: Unpin); assert_not_impl_any!($type: Send, Sync);)*
    };
}

/// Futures that have no name.
#[expect(dead_code, reason = "compiling this is the check")]
fn unnamed(mutex: Arc<sync::Mutex<u8>>, semaphore: Arc<sync::Semaphore>, mut group: TaskGroup<u8>) {
    fn shared(_: impl Future + Send + Sync + Unpin) {}
    fn unpin(_: impl Future + Unpin) {}

    shared(yield_now());
    shared(scheduler::yield_if_needed());
    shared(time::hold_clock(std::future::pending::<u8>()));
    shared(mutex.lock());
    shared(mutex.lock_owned());
    shared(semaphore.acquire());
    shared(semaphore.acquire_owned());
    shared(time::interval(std::time::Duration::MAX).tick());
    shared(time::timeout(std::time::Duration::MAX, std::future::pending::<u8>()));
    unpin(frame::next_frame());
    unpin(idle::next_idle());
    unpin(group.shutdown());
    unpin(scheduler::AbortSignal::default().aborted());
}

local!(EventLoop, Builder, JoinHandle<Rc<u8>>, PostError<Rc<u8>>);
shared!(Handle, KeepAlive, JoinHandle<u8>, JoinHandle<Cell<u8>>, PostError<u8>);
shared!(JoinError, LoopError, Panic, PanicPolicy, Priority, Profile, TurnStatus);
assert_impl_all!(JoinHandle<PhantomPinned>: Unpin);

local!(TaskGroup<u8>);
shared!(scheduler::WithPriority<Pending<u8>>);
assert_not_impl_any!(scheduler::WithPriority<PhantomPinned>: Unpin);

shared!(sync::Mutex<Cell<u8>>);
shared!(sync::MutexGuard<'static, u8>, sync::OwnedMutexGuard<u8>);
local!(sync::Mutex<Rc<u8>>, sync::MutexGuard<'static, Rc<u8>>, sync::OwnedMutexGuard<Rc<u8>>);
assert_not_impl_any!(sync::MutexGuard<'static, Cell<u8>>: Sync);
assert_not_impl_any!(sync::OwnedMutexGuard<Cell<u8>>: Sync);
shared!(sync::RwLock<u8>, sync::RwLockReadGuard<'static, u8>, sync::RwLockWriteGuard<'static, u8>);
assert_not_impl_any!(sync::RwLock<Cell<u8>>: Sync);
assert_not_impl_any!(sync::RwLockReadGuard<'static, Cell<u8>>: Send, Sync);
shared!(sync::Closed, sync::Semaphore);
shared!(sync::RwLock<u8>, sync::RwLockReadGuard<'static, u8>, sync::RwLockWriteGuard<'static, u8>);
assert_not_impl_any!(sync::RwLock<Cell<u8>>: Sync);
assert_not_impl_any!(sync::RwLockReadGuard<'static, Cell<u8>>: Send, Sync);
shared!(sync::Closed, sync::SemaphorePermit<'static>, sync::OwnedSemaphorePermit);
shared!(fs::File);

shared!(time::Instant, time::Sleep, time::Interval, time::Elapsed);

local!(idle::IdleDeadline);

local!(promise::Promise<u8, u8>, promise::Resolver<u8, u8>, promise::Resolution<u8, u8>);
local!(promise::RejectionHandled, promise::UnhandledRejection);

local!(scheduler::TaskBuilder, scheduler::TaskQueue, scheduler::PauseGuard);
local!(scheduler::TaskController, scheduler::TaskSignal, scheduler::SchedulingContext);
local!(scheduler::AbortController, scheduler::AbortSignal);
shared!(scheduler::AbortReason);
shared!(scheduler::PriorityChange);

local!(event::EventTarget, event::Event<u8>, event::ListenerOptions);
local!(event::MutationObserver<u8>, event::Observable<u8>);
shared!(event::Bubbles, event::DispatchResult, event::EventPhase, event::EventSender<u8>);

local!(message::MessagePort<u8>);
shared!(node::Phase);

local!(frame::Node, frame::MediaQuery);
local!(frame::Surface);
local!(frame::ResizeObserver, frame::ResizeEntry);
local!(frame::IntersectionObserver, frame::IntersectionEntry);
shared!(frame::Frame, frame::FramePhase, frame::Damage);
shared!(frame::ExternalVsync, frame::VsyncDemand, frame::Visibility, frame::VisibilityChange);
shared!(frame::Anchor, frame::Point, frame::Size, frame::Rect);
shared!(frame::Resize, frame::Scroll, frame::MediaChange, frame::ResizeLoopError);

shared!(net::Address, net::TcpListener, net::TcpStream, net::UdpSocket, io::Stdin, io::Output);
shared!(io::ReadHalf<net::TcpStream>, io::WriteHalf<net::TcpStream>);
assert_impl_all!(io::Operation<'static, u8>: Send, Unpin);
assert_not_impl_any!(io::Operation<'static, u8>: Sync);
#[cfg(unix)]
shared!(net::UnixListener, net::UnixStream, net::UnixDatagram, io::Descriptor<std::fs::File>);
#[cfg(unix)]
shared!(signal::Signal, signal::Signals);

shared!(hyper::Io<net::TcpStream>, hyper::Executor, hyper::Timer);

shared!(worker::Worker);
shared!(worker::Port<u8, u8>, worker::Sender<u8>);
const _: fn(worker::Worker<u8>, worker::Port<PhantomPinned, u8>) = |worker, port| {
    fn shared(_: impl Send + Sync + Unpin) {}
    shared(worker.join());
    shared(port.send(PhantomPinned));
    shared(port.sender().send(PhantomPinned));
};
assert_impl_all!(worker::WorkerBuilder: Send, Unpin);

struct Blank;

impl compositor::Composite for Blank {
    type Scene = ();

    fn composite(&mut self, (): &(), _: frame::Frame) -> compositor::Motion {
        compositor::Motion::Still
    }
}

shared!(compositor::Compositor<Blank>);
shared!(compositor::CompositorHandle<Blank>, compositor::Motion);

shared!(performance::Entry, performance::LongTask, performance::SlowCallback);
shared!(performance::LongFrame, performance::DroppedFrames, performance::Mark);
shared!(performance::Measure, performance::Metrics, performance::QueueMetrics);
shared!(performance::Stall, performance::StallKind);
shared!(performance::StackFrame, performance::FlightRecorder, performance::Saving);
shared!(performance::Meter, performance::Reading, performance::Histogram);
shared!(performance::Outstanding, performance::LiveTask, performance::LiveResource);
shared!(performance::TaskState, performance::WaitReason);
local!(CallbackHandle, CancelOnDrop);

shared!(frameloop_tower::PriorityLayer, frameloop_tower::PriorityService<u8>);
shared!(frameloop_tower::SpawnLayer, frameloop_tower::SpawnService<u8>);
shared!(frameloop_tower::ResponseFuture<PhantomPinned, u8>);
shared!(frameloop_tower::PriorityBody<PhantomPinned, u8>);
