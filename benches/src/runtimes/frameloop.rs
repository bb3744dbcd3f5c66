//! frameloop, with its default settings unless a row is about the cost of a setting.

use std::io;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use frameloop::net::TcpStream;
use frameloop::{EventLoop, Handle, Priority, Profile, performance};
use serde::{Deserialize, Serialize};
use tempfile::TempDir;
use tracing::subscriber::{self, DefaultGuard};

use super::interface::{FuturesIo, Hold, Joined, Remote, Runtime, Toolkit, Urgency, count_lines};

/// How long before each deadline precise mode starts to spin.
const SPIN: Duration = Duration::from_micros(200);
const WATCHDOG_LIMIT: Duration = Duration::from_millis(100);

/// The one way in which a loop differs from the default.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Setting {
    Default,
    Precise,
    NodeProfile,
    Observer,
    WaitTimes,
    Watchdog,
    FlightRecorder,
    Meter,
    Tracing,
    TraceFile,
}

pub struct Frameloop {
    /// First, so that it is dropped before what it writes to.
    event_loop: EventLoop,
    _subscriber: Option<DefaultGuard>,
    _trace_directory: Option<TempDir>,
}

impl Frameloop {
    pub fn start(setting: Setting) -> io::Result<Self> {
        let (mut subscriber, mut trace_directory) = (None, None);
        let builder = EventLoop::builder();
        let builder = match setting {
            Setting::Default | Setting::Observer | Setting::Meter => builder,
            Setting::Precise => builder.spin_before_deadlines(SPIN),
            Setting::NodeProfile => builder.profile(Profile::Node),
            Setting::WaitTimes => builder.record_wait_times(),
            Setting::Watchdog => builder.watchdog(WATCHDOG_LIMIT, |_| {}),
            Setting::FlightRecorder => builder.flight_recorder(1 << 20),
            Setting::Tracing => {
                subscriber = Some(subscriber::set_default(tracing_subscriber::registry()));
                builder
            }
            Setting::TraceFile => {
                let directory = trace_directory.insert(TempDir::new()?);
                builder.trace_file(directory.path().join("trace.json"))
            }
        };
        let event_loop = builder.build()?;
        event_loop.enter(|| match setting {
            Setting::Observer => drop(performance::observe(|_| {})),
            Setting::Meter => drop(performance::meter()),
            _ => {}
        });
        Ok(Self { event_loop, _subscriber: subscriber, _trace_directory: trace_directory })
    }
}

impl Runtime for Frameloop {
    type Socket = FuturesIo<TcpStream>;

    fn block_on<T>(&self, future: impl Future<Output = T>) -> T {
        self.event_loop.block_on(future)
    }

    fn spawn<F: Future + 'static>(&self, future: F) -> impl Future<Output = F::Output> + use<F> {
        Joined(frameloop::spawn(future))
    }

    fn detach(&self, urgency: Urgency, future: impl Future<Output = ()> + 'static) {
        let priority = match urgency {
            Urgency::Urgent => Priority::Input,
            Urgency::Normal => Priority::UserVisible,
            Urgency::Background => Priority::Background,
        };
        frameloop::spawn_at(priority, future);
    }

    fn sleep(delay: Duration) -> impl Future + 'static {
        frameloop::time::sleep(delay)
    }

    fn adopt(stream: std::net::TcpStream) -> io::Result<Self::Socket> {
        TcpStream::from_std(stream).map(FuturesIo)
    }

    async fn next_frame(_: Instant) -> Instant {
        frameloop::frame::next_frame().await.timestamp().to_std()
    }
}

impl Remote for Frameloop {
    type Poster = Handle;

    fn poster(&self) -> Handle {
        self.event_loop.handle()
    }

    fn post(handle: &Handle, work: impl FnOnce() + Send + 'static) {
        assert!(handle.post_task(Priority::UserVisible, work).is_ok(), "the loop is gone");
    }

    fn spawn_remotely(handle: &Handle, work: impl FnOnce() + Send + 'static) {
        assert!(
            handle.spawn_at(Priority::UserVisible, async { work() }).is_ok(),
            "the loop is gone"
        );
    }
}

impl Toolkit for Frameloop {
    fn for_hyper(
        socket: Self::Socket,
    ) -> impl hyper::rt::Read + hyper::rt::Write + Unpin + 'static {
        frameloop::hyper::Io::new(socket.0)
    }

    fn mutex() -> impl AsyncFn(Hold) + 'static {
        let mutex = frameloop::sync::Mutex::new(());
        async move |hold| hold.keep(mutex.lock().await).await
    }

    fn semaphore() -> impl AsyncFn(Hold) + 'static {
        let semaphore = frameloop::sync::Semaphore::new(4);
        async move |hold| hold.keep(semaphore.acquire().await).await
    }

    fn blocking(job: impl FnOnce() -> u64 + Send + 'static) -> impl Future<Output = u64> {
        Joined(frameloop::spawn_blocking(job))
    }

    async fn count_lines(path: PathBuf) -> io::Result<u64> {
        count_lines(frameloop::fs::File::open(path).await?).await
    }
}
