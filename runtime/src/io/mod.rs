//! Standard input, output and error, and readiness for any descriptor.
//!
//! ```no_run
//! use futures_lite::io::{AsyncBufReadExt, BufReader};
//!
//! frameloop::block_on(async {
//!     let mut line = String::new();
//!     BufReader::new(frameloop::io::stdin()?).read_line(&mut line).await?;
//!     println!("you typed {line:?}");
//!     std::io::Result::Ok(())
//! })?;
//! # Ok::<(), std::io::Error>(())
//! ```
//!
//! Streams here and in [`net`](crate::net) have the `futures-io` traits, so the extension methods
//! of `futures-lite` and `futures` work on them.

#[cfg(unix)]
mod descriptor;
mod error;
mod halves;
mod operation;
#[cfg_attr(unix, path = "standard_unix.rs")]
#[cfg_attr(windows, path = "standard_windows.rs")]
mod standard;
mod stdin;
mod stdout;

#[cfg(unix)]
pub use descriptor::Descriptor;
pub use error::raw_os_error;
pub use halves::{ReadHalf, WriteHalf};
pub(crate) use halves::{offered, split, stream_traits};
pub use operation::Operation;
pub use stdin::{Stdin, stdin};
pub use stdout::{Output, stderr, stdout};
