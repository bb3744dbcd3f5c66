//! What files need of Unix.

use std::fs::{self, File, Metadata};
use std::io::{self, PipeReader};
use std::os::unix::fs::{FileExt, FileTypeExt, MetadataExt};
use std::path::Path;

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::fs::{OFlags, fcntl_getfl};

/// Whether a read at an offset moves the cursor.
pub const READ_AT_SEEKS: bool = false;

/// The error code of a write to a file that is not open for writing.
pub const NOT_OPEN_FOR_WRITING: i32 = libc::EBADF;

pub type FileId = (u64, u64);

/// Gives `None` for a pipe, a socket or a device, whose bytes can be read only once.
pub fn identify(file: &File) -> Option<FileId> {
    id_of(&file.metadata().ok()?)
}

/// Like `identify`, for whatever is at `path`.
pub fn look_up(path: &Path) -> io::Result<Option<FileId>> {
    Ok(id_of(&fs::metadata(path)?))
}

fn id_of(metadata: &Metadata) -> Option<FileId> {
    let kind = metadata.file_type();
    let has_offsets = kind.is_file() || kind.is_dir() || kind.is_block_device();
    has_offsets.then(|| (metadata.dev(), metadata.ino()))
}

pub fn may_append(file: &File) -> bool {
    fcntl_getfl(file).is_ok_and(|flags| flags.contains(OFlags::APPEND))
}

pub fn read_at(file: &File, buffer: &mut [u8], offset: u64) -> io::Result<usize> {
    file.read_at(buffer, offset)
}

/// Whether a read of `stream` would return at once. With a `waiter`, this blocks until it would,
/// or until the waiter's other end is closed.
pub fn is_readable(stream: &File, waiter: Option<&PipeReader>) -> io::Result<bool> {
    // A write-only stream never becomes readable, and reading it fails at once.
    if fcntl_getfl(stream)? & OFlags::RWMODE == OFlags::WRONLY {
        return Ok(true);
    }
    let mut fds = vec![PollFd::new(stream, PollFlags::IN)];
    fds.extend(waiter.map(|waiter| PollFd::new(waiter, PollFlags::IN)));
    let limit = waiter.is_none().then(Timespec::default);
    rustix::io::retry_on_intr(|| poll(&mut fds, limit.as_ref()))?;
    Ok(match &fds[..] {
        [_, waiter] => waiter.revents().is_empty(),
        // macOS cannot poll a device, and says `NVAL`.
        _ => fds[0].revents().intersects(PollFlags::IN | PollFlags::HUP),
    })
}
