//! An axum request from reqwest, both unmodified and on one thread, beside background work.

use std::io;
use std::time::{Duration, Instant};

use axum::Router;
use axum::routing::get;
use frameloop::{EventLoop, Priority, scheduler};
use serde::{Deserialize, Serialize};
use tokio::runtime;

use super::{BACKGROUND_TASKS, nanoseconds, spin_for_slice};

const CLIENTS: u32 = 32;
const REQUESTS_PER_CLIENT: u32 = 400;
const LENGTH_OF_TRIAL: Duration = Duration::from_secs(1);
/// So that each request finds the load running.
const PAUSE: Duration = Duration::from_millis(1);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Service {
    /// With no load, the time for each request of many at once.
    Throughput,
    /// The median time of one request beside the load.
    Loaded(Yielding),
    /// The same with the whole process on one core.
    OnOneCore,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Yielding {
    Always,
    /// Only frameloop can tell. tokio's load yields always.
    IfNeeded,
}

impl Service {
    /// Nanoseconds, as are the others.
    pub fn on_frameloop(self) -> io::Result<f64> {
        self.pin()?;
        EventLoop::builder().drive_tokio(Priority::UserBlocking).build()?.block_on(async {
            for _ in 0..self.background_tasks() {
                frameloop::spawn_at(Priority::Background, async move {
                    loop {
                        spin_for_slice();
                        match self {
                            Service::Loaded(Yielding::IfNeeded) => {
                                scheduler::yield_if_needed().await
                            }
                            _ => frameloop::yield_now().await,
                        }
                    }
                });
            }
            tokio::spawn(self.measure()).await?
        })
    }

    pub fn on_tokio(self) -> io::Result<f64> {
        self.pin()?;
        self.beside_tokio_tasks(self.background_tasks())
    }

    pub fn on_two_tokios(self) -> io::Result<f64> {
        self.pin()?;
        let _load = SecondThread::under_load()?;
        self.beside_tokio_tasks(0)
    }

    fn beside_tokio_tasks(self, tasks: usize) -> io::Result<f64> {
        let runtime = runtime::Builder::new_current_thread().enable_all().build()?;
        (0..tasks).for_each(|_| drop(runtime.spawn(work())));
        runtime.block_on(runtime.spawn(self.measure()))?
    }

    fn background_tasks(self) -> usize {
        if self == Service::Throughput { 0 } else { BACKGROUND_TASKS }
    }

    /// Threads that start later inherit it.
    fn pin(self) -> io::Result<()> {
        let first_core = || core_affinity::get_core_ids()?.into_iter().next();
        match self != Service::OnOneCore || first_core().is_some_and(core_affinity::set_for_current)
        {
            true => Ok(()),
            false => Err(io::Error::other("the thread cannot be pinned")),
        }
    }

    async fn measure(self) -> io::Result<f64> {
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await?;
        let url = format!("http://{}/", listener.local_addr()?);
        let app = Router::new().route("/", get(async || "hello"));
        tokio::spawn(axum::serve(listener, app).into_future());
        let client = reqwest::Client::builder().no_proxy().build().map_err(io::Error::other)?;
        request(&client, &url).await?;
        let (start, mut times) = (Instant::now(), Vec::new());
        if self == Service::Throughput {
            let clients =
                (0..CLIENTS).map(|_| tokio::spawn(ask_often(client.clone(), url.clone())));
            for client in clients.collect::<Vec<_>>() {
                client.await??;
            }
            return Ok(nanoseconds(start.elapsed() / (CLIENTS * REQUESTS_PER_CLIENT)));
        }
        while start.elapsed() < LENGTH_OF_TRIAL {
            tokio::time::sleep(PAUSE).await;
            times.push(request(&client, &url).await?);
        }
        times.sort();
        Ok(nanoseconds(times[times.len() / 2]))
    }
}

async fn request(client: &reqwest::Client, url: &str) -> io::Result<Duration> {
    let start = Instant::now();
    let response = client.get(url).send().await.map_err(io::Error::other)?;
    assert_eq!(response.bytes().await.map_err(io::Error::other)?, "hello");
    Ok(start.elapsed())
}

async fn ask_often(client: reqwest::Client, url: String) -> io::Result<()> {
    for _ in 0..REQUESTS_PER_CLIENT {
        request(&client, &url).await?;
    }
    Ok(())
}

async fn work() {
    loop {
        spin_for_slice();
        tokio::task::yield_now().await;
    }
}

/// What a tokio user does with background work: a runtime of its own, until this is dropped.
pub struct SecondThread(runtime::Runtime);

impl SecondThread {
    pub fn under_load() -> io::Result<SecondThread> {
        let thread = SecondThread(runtime::Builder::new_multi_thread().worker_threads(1).build()?);
        (0..BACKGROUND_TASKS).for_each(|_| drop(thread.0.spawn(work())));
        Ok(thread)
    }
}
