//! Reading a directory's files. It blocks, so it runs off the loop.

use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use async_channel::{SendError, Sender};
use walkdir::WalkDir;

/// How much of each file is indexed.
const BYTES_PER_FILE: u64 = 256 * 1024;

pub enum Report {
    /// The listing has found this many files so far.
    Listed(u64),
    /// A directory could not be listed.
    Unlisted,
    /// The path is relative to the root.
    Read(PathBuf, Contents),
}

pub enum Contents {
    Text(String),
    Binary,
    Unreadable,
}

/// Lists the files under `root` and then reads them, for as long as anyone takes the reports.
pub fn read_all(root: &Path, reports: &Sender<Report>) -> Result<(), SendError<Report>> {
    let mut paths = Vec::new();
    // Symbolic links are not followed, so they cannot lead in circles.
    for entry in WalkDir::new(root).same_file_system(true) {
        match entry {
            Ok(entry) if entry.file_type().is_file() => {
                paths.push(entry.into_path());
                reports.send_blocking(Report::Listed(paths.len() as u64))?;
            }
            Ok(_) => {}
            Err(_) => reports.send_blocking(Report::Unlisted)?,
        }
    }
    for path in paths {
        let contents = read(&path).unwrap_or(Contents::Unreadable);
        let name = path.strip_prefix(root).unwrap_or(&path);
        reports.send_blocking(Report::Read(name.to_owned(), contents))?;
    }
    Ok(())
}

fn read(path: &Path) -> io::Result<Contents> {
    // Going by the stated length leaves alone the endless files of /proc, which state none.
    let length = path.metadata()?.len().min(BYTES_PER_FILE);
    let mut bytes = Vec::with_capacity(length as usize);
    File::open(path)?.take(length).read_to_end(&mut bytes)?;
    Ok(match bytes.contains(&0) {
        true => Contents::Binary,
        false => Contents::Text(String::from_utf8_lossy(&bytes).into_owned()),
    })
}
