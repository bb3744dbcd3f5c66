//! The server: accepting connections, spreading them over loops, and shutting down.

mod activity;
mod app;
mod connection;
mod loops;
mod own_wakes;
mod transport;

use std::fmt;
use std::io::{self, ErrorKind};
use std::marker::PhantomData;
use std::panic::Location;
use std::pin::Pin;
use std::sync::Arc;
use std::time::Duration;

pub use app::App;
use app::Connector;
use axum::serve::Listener;
use connection::{Connection, Settings};
use frameloop::scheduler::current_priority;
use frameloop::{spawn_at, time};
use futures_lite::future;
use loops::{Loops, OnEachLoop};
use tokio::sync::watch;

const DEFAULT_SHUTDOWN_TIMEOUT: Duration = Duration::from_secs(30);

/// Longer than the minute for which proxies commonly keep an idle connection, so that they close first.
const DEFAULT_CLIENT_TIMEOUT: Duration = Duration::from_secs(75);

const MOST_THREADS: usize = 1024;

type BoxFuture<T> = Pin<Box<dyn Future<Output = T> + Send>>;

/// Serves `app` over HTTP/1 and HTTP/2, with upgrades, in place of `axum::serve`.
///
/// Each connection is a task of the loop, at the priority of the code that awaits this. So a
/// [`PriorityLayer`](crate::PriorityLayer) can raise a route as well as lower it, and its priority also
/// covers a streamed body's way through the layers outside it, such as compression. TCP connections
/// get `TCP_NODELAY`.
///
/// Dropping the future closes the listener and every connection.
///
/// # Panics
///
/// If it is awaited outside a loop that drives tokio.
#[track_caller]
pub fn serve<L: Listener, A: App<L::Addr, Kind>, Kind>(listener: L, app: A) -> Serve<L, A, Kind> {
    Serve {
        listener,
        app,
        threads: 1,
        on_each_loop: Arc::new(|| {}),
        signal: Box::pin(future::pending()),
        shutdown_timeout: DEFAULT_SHUTDOWN_TIMEOUT,
        client_timeout: DEFAULT_CLIENT_TIMEOUT,
        location: Location::caller(),
        kind: PhantomData,
    }
}

/// A server, which runs when it is awaited.
///
/// It gives an error if a thread cannot be started, or `TimedOut` if a shutdown had to cut requests off.
/// If one of its loops ends early, it shuts down gracefully and gives an error.
#[must_use = "a server does nothing unless it is awaited"]
pub struct Serve<L, A, Kind> {
    listener: L,
    app: A,
    threads: usize,
    on_each_loop: OnEachLoop,
    signal: BoxFuture<()>,
    shutdown_timeout: Duration,
    client_timeout: Duration,
    location: &'static Location<'static>,
    kind: PhantomData<fn() -> Kind>,
}

impl<L: Listener, A: App<L::Addr, Kind>, Kind> Serve<L, A, Kind> {
    /// Serves on this many loops: the current one, and new ones on threads of their own. A new
    /// connection goes to the loop that has fewest.
    ///
    /// The added loops have default settings, but for driving tokio, and their errors go to the first
    /// loop's hook. A stream other than a plain TCP or Unix socket, such as one with TLS, is still woken
    /// through the first loop.
    ///
    /// # Panics
    ///
    /// Unless `threads` is from 1 to 1,024.
    #[track_caller]
    pub fn threads(self, threads: usize) -> Self {
        assert!(
            (1..=MOST_THREADS).contains(&threads),
            "frameloop-tower: a server has from 1 to {MOST_THREADS} threads, not {threads}"
        );
        Serve { threads, ..self }
    }

    /// Calls `f` in each loop before it serves, for instance to take its
    /// [meter](frameloop::performance::meter()).
    pub fn on_each_loop(self, f: impl Fn() + Send + Sync + 'static) -> Self {
        Serve { on_each_loop: Arc::new(f), ..self }
    }

    /// Stops accepting when `signal` ends, and then finishes the requests and bodies that are under
    /// way, on every loop and on the pool. As with axum, an upgraded HTTP/1 connection is not waited
    /// for, while a WebSocket over HTTP/2 is a request that is under way. Work that a handler has
    /// detached is not waited for, except that an added loop waits for its blocking jobs within the limit.
    pub fn with_graceful_shutdown(self, signal: impl Future<Output = ()> + Send + 'static) -> Self {
        Serve { signal: Box::pin(signal), ..self }
    }

    /// Limits a graceful shutdown, after which the remaining connections are closed. The default is
    /// 30 seconds.
    pub fn shutdown_timeout(self, limit: Duration) -> Self {
        Serve { shutdown_timeout: limit, ..self }
    }

    /// Closes a connection whose client has kept the server waiting this long: for a whole request
    /// head, for more of a request's body, or to take more of a response. It is noticed within a
    /// quarter as long again. The default is 75 seconds.
    ///
    /// A handler or a response body may take any time, and an upgraded connection has no limit.
    ///
    /// # Panics
    ///
    /// If `limit` is zero.
    #[track_caller]
    pub fn client_timeout(self, limit: Duration) -> Self {
        assert!(!limit.is_zero(), "frameloop-tower: a `client_timeout` of zero would serve nobody");
        Serve { client_timeout: limit, ..self }
    }

    /// The address that the server listens on.
    ///
    /// # Errors
    ///
    /// If the listener cannot say.
    pub fn local_addr(&self) -> io::Result<L::Addr> {
        self.listener.local_addr()
    }

    async fn run(self) -> io::Result<()> {
        let Serve { mut listener, client_timeout, location, .. } = self;
        let settings = Settings { priority: current_priority(), client_timeout, location };
        let loops = Loops::start(self.threads, settings, &self.on_each_loop)?;
        // A send asks the connections to finish, and dropping the sender closes them.
        let (shutdown, mut app) = (watch::Sender::new(()), self.app.prepare());
        let accept = async {
            loop {
                let (io, peer) = listener.accept().await;
                let service = app.connect(peer).await;
                loops.serve(Connection { io, service, shutdown: shutdown.subscribe() });
            }
        };
        let signal = async {
            self.signal.await;
            Ok(())
        };
        let served =
            future::or(signal, future::or(async { Err(loops.failure().await) }, accept)).await;
        drop(listener);
        shutdown.send_replace(());
        let drain = async {
            shutdown.closed().await;
            loops.join().await
        };
        let limit = self.shutdown_timeout;
        match (time::timeout(limit, drain).await, shutdown.receiver_count()) {
            (Ok(joined), _) => joined.and(served),
            // Only the detached jobs of the added loops are left.
            (Err(_), 0) => served,
            (Err(_), open) => {
                let message =
                    format!("the shutdown took over {limit:?}. Connections cut off: {open}");
                served.and(Err(io::Error::new(ErrorKind::TimedOut, message)))
            }
        }
    }
}

impl<L: Listener, A: App<L::Addr, Kind>, Kind: 'static> IntoFuture for Serve<L, A, Kind> {
    type Output = io::Result<()>;
    type IntoFuture = BoxFuture<io::Result<()>>;

    fn into_future(self) -> Self::IntoFuture {
        Box::pin(async {
            crate::service::assert_in_loop();
            // The server is a task of its own so that this future is `Send`, as axum's is.
            let server = spawn_at(current_priority(), self.run()).abort_on_drop();
            server.await.map_err(io::Error::other)?
        })
    }
}

impl<L, A, Kind> fmt::Debug for Serve<L, A, Kind> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Serve").field("threads", &self.threads).finish_non_exhaustive()
    }
}
