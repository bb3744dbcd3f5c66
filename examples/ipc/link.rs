//! Starting the child with its standard input and output connected to us.

use std::io;

use async_process::{Child, Command};
use futures_lite::{AsyncRead, AsyncWrite};

/// The child inherits its end of the socket, so there is no path to clean up or to guard.
#[cfg(unix)]
pub fn start(mut command: Command) -> io::Result<(Child, impl AsyncRead, impl AsyncWrite)> {
    let (ours, theirs) = std::os::unix::net::UnixStream::pair()?;
    let theirs = std::os::fd::OwnedFd::from(theirs);
    let child = command.stdin(theirs.try_clone()?).stdout(theirs).spawn()?;
    let (reader, writer) = frameloop::net::UnixStream::from_std(ours)?.split();
    Ok((child, reader, writer))
}

#[cfg(not(unix))]
pub fn start(mut command: Command) -> io::Result<(Child, impl AsyncRead, impl AsyncWrite)> {
    use async_process::Stdio;

    let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn()?;
    let pipes = child.stdout.take().zip(child.stdin.take());
    let (reader, writer) = pipes.expect("both were asked for");
    Ok((child, reader, writer))
}
