//! frameloop, with its default settings unless a row is about the cost of a setting.

use std::io;
use std::time::{Duration, Instant};

use frameloop::{EventLoop, Handle, Priority, Profile};
use serde::{Deserialize, Serialize};

use super::{FuturesIo, Joined, Remote, Runtime, Urgency};

/// How long before each deadline precise mode starts to spin.
const SPIN: Duration = Duration::from_micros(200);

/// The one way in which a loop differs from the default.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Setting {
    Default,
    Precise,
    NodeProfile,
}

pub struct Frameloop(EventLoop);

impl Frameloop {
    pub fn start(setting: Setting) -> io::Result<Self> {
        let builder = EventLoop::builder();
        let builder = match setting {
            Setting::Default => builder,
            Setting::Precise => builder.spin_before_deadlines(SPIN),
            Setting::NodeProfile => builder.profile(Profile::Node),
        };
        builder.build().map(Self)
    }
}

impl Runtime for Frameloop {
    type Socket = FuturesIo<futures_lite::io::Cursor<Vec<u8>>>;

    fn block_on<T>(&self, future: impl Future<Output = T>) -> T {
        self.0.block_on(future)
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

    fn adopt(_: std::net::TcpStream) -> io::Result<Self::Socket> {
        Err(io::Error::other("frameloop has no sockets yet"))
    }

    async fn next_frame(_: Instant) -> Instant {
        frameloop::frame::next_frame().await.timestamp().to_std()
    }
}

impl Remote for Frameloop {
    type Poster = Handle;

    fn poster(&self) -> Handle {
        self.0.handle()
    }

    fn post(handle: &Handle, work: impl FnOnce() + Send + 'static) {
        assert!(handle.post_task(Priority::UserVisible, work).is_ok(), "the loop is gone");
    }
}
