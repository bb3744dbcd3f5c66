//! The servers, each in a process of its own.

use std::hint::black_box;
use std::io::{self, BufRead, BufReader};
use std::net::{Ipv4Addr, SocketAddr};
use std::process::{self, Child, Command, Stdio};
use std::time::Duration;
use std::{env, thread};

use axum::Router;
use axum::routing::get;
use clap::ValueEnum;
use cpu_time::{ProcessTime, ThreadTime};
use frameloop::{EventLoop, Priority};
use frameloop_tower::PriorityLayer;
use tokio::net::TcpListener;
use tokio::runtime::Builder;

const EXPORT_TIME: Duration = Duration::from_millis(50);
pub const SHED_AFTER: Duration = Duration::from_millis(100);

#[derive(Clone, Copy, Debug, ValueEnum)]
pub enum Contender {
    Frameloop,
    /// `axum::serve` on one thread, with the exports in a second runtime at nice 19.
    Tokio,
}

pub struct Server {
    pub address: SocketAddr,
    process: Child,
}

impl Server {
    pub fn start(contender: Contender) -> io::Result<Server> {
        let mut command = Command::new(env::current_exe()?);
        command.arg("--serve").arg(format!("{contender:?}").to_lowercase());
        let mut process = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn()?;
        let mut line = String::new();
        BufReader::new(process.stdout.take().expect("it is piped")).read_line(&mut line)?;
        let address =
            line.trim().parse().map_err(|_| io::Error::other("the server did not start"))?;
        Ok(Server { address, process })
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        // Waiting closes its standard input first.
        _ = self.process.wait();
    }
}

pub fn run(contender: Contender) -> io::Result<()> {
    thread::spawn(|| {
        _ = io::copy(&mut io::stdin(), &mut io::sink());
        process::exit(0);
    });
    let cpu = async || ProcessTime::now().as_duration().as_nanos().to_string();
    let app = Router::new().route("/order", get(async || "placed")).route("/cpu", get(cpu));
    match contender {
        Contender::Frameloop => on_frameloop(app),
        Contender::Tokio => on_tokio(app),
    }
}

fn on_frameloop(app: Router) -> io::Result<()> {
    let bulk = PriorityLayer::new(Priority::Background).offload();
    let bulk = bulk.fair_by(|request| request.uri.query().map(str::to_owned));
    let app = app
        .route("/export", get(export).layer(bulk.clone()))
        .route("/limited", get(export).layer(bulk.shed_after(SHED_AFTER)));
    let event_loop = EventLoop::builder().drive_tokio(Priority::default()).build()?;
    event_loop.block_on(async { frameloop_tower::serve(listen().await?, app).await })
}

fn on_tokio(app: Router) -> io::Result<()> {
    let mut bulk = Builder::new_multi_thread();
    let bulk = bulk.enable_all().on_thread_start(lower).build()?;
    let handle = bulk.handle().clone();
    let export = async move || handle.spawn(export()).await.expect("an export does not panic");
    let app = app.route("/export", get(export.clone())).route("/limited", get(export));
    let runtime = Builder::new_current_thread().enable_all().build()?;
    // This spares axum from preparing the routes again for each connection.
    runtime.block_on(async { axum::serve(listen().await?, app.into_make_service()).await })
}

/// Only on Linux does a thread have a nice value of its own.
fn lower() {
    #[cfg(target_os = "linux")]
    rustix::process::setpriority_process(None, 19).expect("a thread may lower itself");
}

async fn listen() -> io::Result<TcpListener> {
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await?;
    println!("{}", listener.local_addr()?);
    Ok(listener)
}

/// Computes without yielding. It counts CPU time, so being preempted does not shorten the work.
async fn export() -> &'static str {
    let start = ThreadTime::now();
    while start.elapsed() < EXPORT_TIME {
        black_box((0..100_000_u64).fold(0, |sum, n| black_box(sum ^ n)));
    }
    "exported"
}
