//! The loops that a server spreads its connections over.

use std::any::Any;
use std::io;
use std::sync::Arc;

use frameloop::worker::{Port, Worker};
use frameloop::{PanicPolicy, supervision};
use futures_lite::StreamExt;
use tokio::net::TcpStream;
#[cfg(unix)]
use tokio::net::UnixStream;
use tokio::sync::Notify;

use super::app::HttpService;
use super::connection::{Connection, Io, Settings};

const ENDED: &str = "one of the server's loops has ended early";

pub type OnEachLoop = Arc<dyn Fn() + Send + Sync>;

/// Starts a connection in the loop that calls it.
type Start = Box<dyn FnOnce() + Send>;

/// Each connection holds a clone of its loop's, so the number of clones is the loop's load.
pub type Occupancy = Arc<()>;

pub struct Loops {
    settings: Settings,
    own: Occupancy,
    others: Vec<Other>,
    has_ended: Arc<Notify>,
}

/// Tells the first loop that another one serves no longer.
struct Ending(Arc<Notify>);

impl Drop for Ending {
    fn drop(&mut self) {
        self.0.notify_one();
    }
}

struct Other {
    worker: Worker,
    /// Dropping this stops the worker.
    port: Port<Start, ()>,
    occupancy: Occupancy,
}

impl Loops {
    pub fn start(
        threads: usize,
        settings: Settings,
        on_each_loop: &OnEachLoop,
    ) -> io::Result<Loops> {
        on_each_loop();
        let has_ended = Arc::<Notify>::default();
        let start = |number| {
            let builder = Worker::builder(&format!("serve {number}")).configure(move |builder| {
                builder.drive_tokio(settings.priority).panic_policy(PanicPolicy::Isolate)
            });
            let (builder, on_each_loop) =
                (builder.priority(settings.priority), on_each_loop.clone());
            // Otherwise each loop would start a thread for each core, for offloaded `tokio::spawn`s.
            let share_runtimes = supervision::share_runtimes();
            let ending = Ending(has_ended.clone());
            let (worker, port) = builder.spawn(async move |mut port: Port<(), Start>| {
                let _ending = ending;
                share_runtimes();
                on_each_loop();
                while let Some(start) = port.next().await {
                    start();
                }
                frameloop::quit();
            })?;
            Ok(Other { worker, port, occupancy: Occupancy::default() })
        };
        let others = (1..threads).map(start).collect::<io::Result<_>>()?;
        Ok(Loops { settings, own: Occupancy::default(), others, has_ended })
    }

    /// Waits until one of the other loops ends, which it does by itself only at a panic or a `quit`.
    pub async fn failure(&self) -> io::Error {
        self.has_ended.notified().await;
        io::Error::other(ENDED)
    }

    pub fn serve<I: Io, S: HttpService>(&self, mut connection: Connection<I, S>) {
        if let Some(stream) = (&mut connection.io as &mut dyn Any).downcast_mut::<TcpStream>() {
            // A head and a body that are written apart would otherwise wait for a delayed ACK.
            _ = stream.set_nodelay(true);
        }
        let (settings, load) =
            (self.settings, |other: &&Other| Arc::strong_count(&other.occupancy));
        let emptiest = self.others.iter().min_by_key(load);
        let Some(other) = emptiest.filter(|other| load(other) < Arc::strong_count(&self.own))
        else {
            return connection.spawn(settings, self.own.clone());
        };
        let (Connection { io, service, shutdown }, occupancy) =
            (connection, other.occupancy.clone());
        // If a socket cannot be moved or its loop has gone, the client finds its connection closed.
        _ = other.port.post_message(Box::new(move || {
            if let Ok(io) = adopt(io) {
                Connection { io, service, shutdown }.spawn(settings, occupancy);
            }
        }));
    }

    /// Stops the other loops, and waits until they have gone.
    pub async fn join(self) -> io::Result<()> {
        let ends: Vec<_> = self.others.into_iter().map(|other| other.worker.join()).collect();
        for end in ends {
            end.await.map_err(|error| io::Error::other(format!("{ENDED}: {error}")))?;
        }
        Ok(())
    }
}

/// Registers a plain socket with the current loop's tokio. Any other stream, such as one with TLS,
/// goes on being woken through the loop that accepted it.
fn adopt<I: Io>(io: I) -> io::Result<I> {
    fn renew<S: 'static>(slot: &mut dyn Any, renew: fn(S) -> io::Result<S>) -> io::Result<()> {
        if let Some(slot) = slot.downcast_mut::<Option<S>>() {
            *slot = slot.take().map(renew).transpose()?;
        }
        Ok(())
    }

    let mut slot = Some(io);
    renew(&mut slot, |stream: TcpStream| TcpStream::from_std(stream.into_std()?))?;
    #[cfg(unix)]
    renew(&mut slot, |stream: UnixStream| UnixStream::from_std(stream.into_std()?))?;
    Ok(slot.expect("a socket that was renewed has been put back"))
}
