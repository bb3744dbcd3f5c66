//! What files need of Windows. `system_unix.rs` describes each item.

use std::fs::{File, OpenOptions};
use std::io;
use std::os::windows::fs::{FileExt, OpenOptionsExt};
use std::path::{Component, Path, Prefix};

pub const READ_AT_SEEKS: bool = true;

pub const NOT_OPEN_FOR_WRITING: i32 = windows_sys::Win32::Foundation::ERROR_ACCESS_DENIED as i32;

pub type FileId = (u64, u64);

pub fn identify(file: &File) -> Option<FileId> {
    winapi_util::file::typ(file).ok().filter(|kind| kind.is_disk())?;
    let information = winapi_util::file::information(file).ok();
    Some(information.map_or((0, 0), |file| (file.volume_serial_number(), file.file_index())))
}

pub fn look_up(path: &Path) -> io::Result<Option<FileId>> {
    // Opening a named pipe would connect to it, so its path alone must tell.
    if let Some(Component::Prefix(prefix)) = path.components().next()
        && matches!(prefix.kind(), Prefix::DeviceNS(_))
    {
        return Ok(None);
    }
    Ok(identify(&OpenOptions::new().access_mode(0).open(path)?))
}

pub fn may_append(_: &File) -> bool {
    true
}

pub fn read_at(file: &File, buffer: &mut [u8], offset: u64) -> io::Result<usize> {
    file.seek_read(buffer, offset)
}

/// A handle cannot be polled, so a caller that may wait does so in the read itself.
pub fn is_readable(_: &File, waiter: Option<&io::PipeReader>) -> io::Result<bool> {
    Ok(waiter.is_some())
}
