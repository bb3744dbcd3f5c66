//! What this suite's tests are built from.

use std::cell::{Cell, RefCell};
use std::future::poll_fn;
use std::io::Write;
use std::net::{TcpListener, TcpStream};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::rc::Rc;
use std::sync::{Arc, Mutex};
use std::task::{Poll, Waker};
use std::thread::{self, ThreadId};

use frameloop::time::{Instant, advance};
use frameloop::{Builder, EventLoop, LoopError, Priority, post_task};
use frameloop_tests::support::{Log, ms, strict_builder};

pub use frameloop_tests::support::{PRIORITIES, on_drop};

/// One way of giving the loop a callback.
pub type Schedule = fn(Box<dyn FnOnce()>);

/// A log whose lines end with the time in milliseconds, as in `timer@10`.
#[derive(Clone)]
pub struct Timeline {
    log: Log,
    pub start: Instant,
}

impl Timeline {
    pub fn mark(&self, label: impl std::fmt::Display) {
        self.log.push(format!("{label}@{}", self.millis(Instant::now())));
    }

    /// A callback that marks `label`.
    pub fn marks(&self, label: &'static str) -> impl Fn() + Clone + use<> {
        let timeline = self.clone();
        move || timeline.mark(label)
    }

    /// The same, for a callback with an argument.
    pub fn marks_with<T>(&self, label: &'static str) -> impl Fn(T) + use<T> {
        let mark = self.marks(label);
        move |_| mark()
    }

    pub fn millis(&self, instant: Instant) -> f64 {
        (instant - self.start).as_nanos() as f64 / 1e6
    }
}

/// Runs `script` to its end on virtual time, with a vsync tick every 20 ms.
pub fn timeline(script: impl FnOnce(&Timeline)) -> Vec<String> {
    timeline_of(strict_builder(), script)
}

pub fn timeline_of(builder: Builder, script: impl FnOnce(&Timeline)) -> Vec<String> {
    let (event_loop, log) = (builder.frame_rate(50.0).build().unwrap(), Log::default());
    event_loop.enter(|| script(&Timeline { log: log.clone(), start: Instant::now() }));
    event_loop.run();
    log.take()
}

/// Keeps `priority` busy with `count` tasks in a row, each of which takes `each` milliseconds.
pub fn busy(priority: Priority, count: u32, each: u64) {
    if count > 0 {
        post_task(priority, move || {
            advance(ms(each));
            busy(priority, count - 1, each);
        });
    }
}

/// A loop on the OS clock, which fails the test if anything panics.
pub fn real_loop() -> EventLoop {
    real_builder().build().unwrap()
}

pub fn real_builder() -> Builder {
    frameloop_tests::support::strict_real_builder()
}

/// A loop on virtual time that survives panics, and logs each as `hook: <message>`.
pub fn forgiving_loop() -> (EventLoop, Log) {
    let log = Log::default();
    let hook_log = log.clone();
    let builder = EventLoop::builder().virtual_time().on_error(move |error| match error {
        LoopError::Panic(panic) => hook_log.push(format!("hook: {}", panic.message())),
        other => hook_log.push(format!("hook: {other}")),
    });
    (builder.build().unwrap(), log)
}

#[track_caller]
pub fn panic_message<R>(f: impl FnOnce() -> R) -> String {
    let Err(payload) = catch_unwind(AssertUnwindSafe(f)) else { panic!("it did not panic") };
    let text = payload.downcast_ref::<&str>().map(|text| text.to_string());
    text.or_else(|| payload.downcast_ref::<String>().cloned()).expect("the panic has a message")
}

#[track_caller]
pub fn assert_mentions(message: &str, words: &[&str]) {
    for word in words {
        assert!(message.contains(word), "{message:?} does not mention {word:?}");
    }
}

pub async fn own_waker() -> Waker {
    poll_fn(|cx| Poll::Ready(cx.waker().clone())).await
}

/// A flag that one future waits for.
#[derive(Clone, Default)]
pub struct Gate(Rc<(Cell<bool>, RefCell<Option<Waker>>)>);

impl Gate {
    pub fn open(&self) {
        self.0.0.set(true);
        self.0.1.take().into_iter().for_each(Waker::wake);
    }

    pub fn is_open(&self) -> bool {
        self.0.0.get()
    }

    pub fn opener(&self) -> impl Fn() + use<> {
        let gate = self.clone();
        move || gate.open()
    }

    pub async fn opened(self) {
        poll_fn(|cx| {
            self.0.1.replace(Some(cx.waker().clone()));
            if self.is_open() { Poll::Ready(()) } else { Poll::Pending }
        })
        .await;
    }
}

/// A future that owns `value` and never ends.
pub async fn hold<T>(value: T) {
    let _value = value;
    std::future::pending::<()>().await;
}

/// Records which guards were dropped, and on which thread.
#[derive(Clone, Default)]
pub struct Drops(Arc<Mutex<Vec<(&'static str, ThreadId)>>>);

impl Drops {
    pub fn guard(&self, name: &'static str) -> impl Send + 'static + use<> {
        let drops = self.0.clone();
        on_drop(move || drops.lock().unwrap().push((name, thread::current().id())))
    }

    /// The names, sorted, having checked that each was dropped on this thread.
    #[track_caller]
    pub fn on_this_thread(&self) -> Vec<&'static str> {
        let drops = self.0.lock().unwrap().clone();
        let (mut names, threads): (Vec<_>, Vec<_>) = drops.into_iter().unzip();
        assert!(threads.iter().all(|&id| id == thread::current().id()), "{names:?} {threads:?}");
        names.sort_unstable();
        names
    }
}

/// The far end of a loopback connection.
pub struct Peer {
    far: TcpStream,
    near: TcpStream,
}

impl Peer {
    /// Returns the near end too. Call it inside a loop.
    pub fn connect() -> (Peer, frameloop::net::TcpStream) {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let far = TcpStream::connect(listener.local_addr().unwrap()).unwrap();
        let (near, _) = listener.accept().unwrap();
        let stream = frameloop::net::TcpStream::from_std(near.try_clone().unwrap()).unwrap();
        (Peer { far, near }, stream)
    }

    /// Returns once the system has delivered the bytes to the near end.
    pub fn send(&self, bytes: &[u8]) {
        (&self.far).write_all(bytes).unwrap();
        let mut arrived = vec![0; bytes.len()];
        while self.near.peek(&mut arrived).unwrap_or(0) < bytes.len() {
            thread::yield_now();
        }
    }
}

pub fn on_another_thread<R: Send>(f: impl FnOnce() -> R + Send) -> R {
    thread::scope(|scope| scope.spawn(f).join().unwrap())
}
