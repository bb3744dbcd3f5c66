//! glommio, with a latency queue for urgent tasks when there is background work to preempt.

use std::cell::OnceCell;
use std::io;
use std::os::fd::{FromRawFd, IntoRawFd};
use std::time::Duration;

use glommio::net::TcpStream;
use glommio::timer::Timer;
use glommio::{Latency, LocalExecutor, LocalExecutorBuilder, Shares, TaskQueueHandle};

use super::interface::{FuturesIo, Runtime, Urgency};

const URGENT_LATENCY: Duration = Duration::from_micros(50);
const PREEMPT_TIMER: Duration = Duration::from_micros(100);

pub struct Glommio {
    executor: LocalExecutor,
    preempts: bool,
    /// Made at first use, because a queue can be created only while the executor runs.
    urgent_queue: OnceCell<TaskQueueHandle>,
}

impl Glommio {
    /// Preemption costs throughput, so it is on only for workloads that gain from it.
    pub fn start(preempts: bool) -> io::Result<Self> {
        let mut builder = LocalExecutorBuilder::default();
        if preempts {
            builder = builder.preempt_timer(PREEMPT_TIMER);
        }
        Ok(Self { executor: builder.make()?, preempts, urgent_queue: OnceCell::new() })
    }

    fn queue(&self, urgency: Urgency) -> TaskQueueHandle {
        match urgency {
            Urgency::Urgent if self.preempts => *self.urgent_queue.get_or_init(|| {
                let latency = Latency::Matters(URGENT_LATENCY);
                glommio::executor().create_task_queue(Shares::default(), latency, "urgent")
            }),
            _ => TaskQueueHandle::default(),
        }
    }
}

impl Runtime for Glommio {
    type Socket = FuturesIo<TcpStream>;

    fn block_on<T>(&self, future: impl Future<Output = T>) -> T {
        self.executor.run(future)
    }

    fn spawn<F: Future + 'static>(&self, future: F) -> impl Future<Output = F::Output> + use<F> {
        glommio::spawn_local(future)
    }

    fn detach(&self, urgency: Urgency, future: impl Future<Output = ()> + 'static) {
        glommio::spawn_local_into(future, self.queue(urgency)).expect("the queue exists").detach();
    }

    fn sleep(delay: Duration) -> impl Future + 'static {
        Timer::new(delay)
    }

    #[expect(unsafe_code, reason = "glommio has no conversion from std's stream")]
    fn adopt(stream: std::net::TcpStream) -> io::Result<Self::Socket> {
        // SAFETY: the descriptor is an open TCP socket, and `into_raw_fd` gave up its only owner.
        Ok(FuturesIo(unsafe { TcpStream::from_raw_fd(stream.into_raw_fd()) }))
    }
}
