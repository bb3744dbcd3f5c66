//! What a Unix descriptor can do, which its file type does not say.

use std::fs::{File, OpenOptions};
use std::io;
use std::os::fd::{AsRawFd, BorrowedFd};
use std::path::Path;

use mio::unix::SourceFd;
use mio::{Interest, Poll, Token};
use rustix::event::{self, FdSetElement, PollFlags, Timespec};
use rustix::fs::FileType;

use super::family::{IS_LINUX, is_unpollable, open_at_once};

pub fn file_type(fd: BorrowedFd<'_>) -> io::Result<FileType> {
    Ok(FileType::from_raw_mode(rustix::fs::fstat(fd)?.st_mode))
}

/// Whether a regular file is one of the kernel's own that report events, as some in `/proc` and
/// `/sys` do, rather than stored data.
pub fn reports_events(file: BorrowedFd<'_>) -> io::Result<bool> {
    const FUSE_SUPER_MAGIC: u64 = 0x6573_5546;
    // Only epoll tells the two kinds apart, and it wrongly accepts every file that FUSE serves.
    if !IS_LINUX || rustix::fs::fstatfs(file)?.f_type as u64 == FUSE_SUPER_MAGIC {
        return Ok(false);
    }
    let mut source = SourceFd(&file.as_raw_fd());
    match Poll::new()?.registry().register(&mut source, Token(0), Interest::READABLE) {
        Err(error) if is_unpollable(&error) => Ok(false),
        result => result.map(|()| true),
    }
}

/// Opens a terminal or pipe again, in non-blocking mode. Unlike a duplicate, the new descriptor
/// shares that flag with no other. Returns `None` if the system cannot or will not do so.
pub fn reopen(fd: BorrowedFd<'_>, access: &mut OpenOptions) -> io::Result<Option<File>> {
    // Opening a pseudo-terminal's master again would make a new terminal.
    let is_terminal = rustix::termios::isatty(fd) && rustix::pty::ptsname(fd, Vec::new()).is_err();
    let by_number = (IS_LINUX && (is_terminal || file_type(fd)? == FileType::Fifo))
        .then(|| format!("/proc/self/fd/{}", fd.as_raw_fd()));
    // A process may always open its controlling terminal by this name, even after `su`.
    let is_controlling = is_terminal && rustix::termios::tcgetpgrp(fd).is_ok();
    let paths = by_number.as_deref().into_iter().chain(is_controlling.then_some("/dev/tty"));
    Ok(paths.map(Path::new).find_map(|path| open_at_once(access, path).ok()))
}

/// Whether `fd` is readable, or with `OUT` writable. This uses select(2), for files that poll(2)
/// misreports.
#[allow(unsafe_code)]
pub fn select_now(fd: BorrowedFd<'_>, flags: PollFlags) -> io::Result<bool> {
    let bound = fd.as_raw_fd() + 1;
    let mut set = vec![FdSetElement::default(); event::fd_set_num_elements(1, bound)];
    event::fd_set_insert(&mut set, fd.as_raw_fd());
    let (read, write) =
        if flags == PollFlags::OUT { (None, Some(&mut *set)) } else { (Some(&mut *set), None) };
    // SAFETY: the set holds one descriptor, which is borrowed and so open.
    Ok(unsafe { event::select(bound, read, write, None, Some(&Timespec::default())) }? > 0)
}

#[cfg(test)]
mod tests {
    use std::io::Write;
    use std::os::fd::AsFd;

    use rustix::event::PollFlags;

    #[test]
    fn select_tells_what_poll_would() {
        let (reader, mut writer) = std::io::pipe().unwrap();
        let is_readable = || super::select_now(reader.as_fd(), PollFlags::IN).unwrap();
        assert!(!is_readable() && super::select_now(writer.as_fd(), PollFlags::OUT).unwrap());
        writer.write_all(b"!").unwrap();
        assert!(is_readable());
    }
}
