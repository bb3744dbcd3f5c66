//! TCP, UDP and Unix sockets.
//!
//! ```
//! use frameloop::net::{TcpListener, TcpStream};
//! use futures_lite::{AsyncReadExt, AsyncWriteExt};
//!
//! frameloop::block_on(async {
//!     let listener = TcpListener::bind("127.0.0.1:0")?;
//!     let mut client = TcpStream::connect(listener.local_addr()?).await?;
//!     let (mut server, _) = listener.accept().await?;
//!     client.write_all(b"ping").await?;
//!     let mut request = [0; 4];
//!     server.read_exact(&mut request).await?;
//!     assert_eq!(&request, b"ping");
//!     std::io::Result::Ok(())
//! })?;
//! # Ok::<(), std::io::Error>(())
//! ```
//!
//! A ready socket wakes the task that waits for it at that task's own priority. A task whose
//! sockets are always ready is made to yield now and then.
//!
//! Sockets are `Send` and `Sync`. Each joins the loop that first polls it, so one can be handed to
//! a worker before that. Afterwards it may be dropped anywhere, but polling it elsewhere fails with
//! a clear error for as long as that loop exists. For an option that is not offered here, use the
//! socket's descriptor, or set it on a std socket and convert that. Setting an option takes effect in
//! full, or fails and changes nothing.
//!
//! On Linux, a Unix socket's path that starts with NUL is a name in the abstract namespace. No
//! write to a socket raises `SIGPIPE`. Errors name the address, and
//! [`io::raw_os_error`](crate::io::raw_os_error) gives the system's code for them.

mod accept;
mod address;
mod options;
mod socket;
mod tcp;
mod udp;
#[cfg(unix)]
mod unix;

pub use address::Address;
pub use tcp::{TcpListener, TcpStream};
pub use udp::UdpSocket;
#[cfg(unix)]
pub use unix::{UnixDatagram, UnixListener, UnixStream};
