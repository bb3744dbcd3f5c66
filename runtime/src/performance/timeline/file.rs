//! The file that timelines go to. It is whole, valid JSON between any two writes.
//!
//! Each write puts new events where the closing brackets were, and the brackets after them. So
//! neither a panic nor `exit` nor a kill leaves it unfinished, and any number of loops can share it.

use std::collections::{BTreeMap, HashSet};
use std::fs::File;
use std::io::{self, ErrorKind, Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};
use std::process;
use std::sync::{Arc, Weak};

use parking_lot::Mutex;

use super::format::{CLOSING, is_opening, opening};
use crate::sys;
use crate::task::LoopId;
use crate::util::explain::explain;

/// Every file that this process has begun, so that a later loop adds to it.
static BEGUN: Mutex<BTreeMap<PathBuf, Weak<TraceFile>>> = Mutex::new(BTreeMap::new());

pub struct TraceFile {
    path: PathBuf,
    file: Mutex<File>,
    loops: Mutex<HashSet<u64>>,
}

impl TraceFile {
    pub fn open(path: &Path) -> io::Result<Arc<TraceFile>> {
        Self::find_or_begin(path)
            .map_err(|error| explain("write the trace to", path.display(), error))
    }

    fn find_or_begin(path: &Path) -> io::Result<Arc<TraceFile>> {
        let mut file = open_regular(path)?;
        let path = path.canonicalize()?;
        let mut begun = BEGUN.lock();
        if let Some(shared) = begun.get(&path).and_then(Weak::upgrade) {
            return Ok(shared);
        }
        let is_ours = begun.contains_key(&path) && file.metadata()?.len() > CLOSING.len() as u64;
        // Child processes inherit the variable, and must not write over their parent's trace.
        if sys::is_locked_elsewhere(&file) && !is_ours {
            drop(begun);
            return Self::find_or_begin(&path.with_extension(format!("{}.json", process::id())));
        }
        check_replaceable(&file)?;
        if !is_ours {
            file.set_len(0)?;
            file.rewind()?;
            file.write_all(&[opening().as_bytes(), CLOSING].concat())?;
        }
        let trace = Arc::new(TraceFile {
            path: path.clone(),
            file: Mutex::new(file),
            loops: Mutex::default(),
        });
        begun.insert(path, Arc::downgrade(&trace));
        Ok(trace)
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    pub fn join(&self, member: LoopId) {
        self.loops.lock().insert(member.0);
    }

    pub fn has(&self, member: LoopId) -> bool {
        self.loops.lock().contains(&member.0)
    }

    /// Adds `events`, each of which starts with a comma, and empties it. It refuses if the file
    /// would grow beyond `limit` bytes.
    pub fn append(&self, events: &mut Vec<u8>, limit: u64) -> io::Result<()> {
        events.extend(CLOSING);
        let mut file = self.file.lock();
        let written = file.seek(SeekFrom::End(-(CLOSING.len() as i64))).and_then(|end| {
            if end + events.len() as u64 > limit {
                let cause = format!("it has reached its limit of {limit} bytes");
                return Err(io::Error::new(ErrorKind::FileTooLarge, cause));
            }
            let written = file.write_all(events);
            if written.is_err() {
                // The disk may be full, but there is still room for the old ending.
                let _ = file.set_len(end).and(file.seek(SeekFrom::Start(end)));
                let _ = file.write_all(CLOSING);
            }
            written
        });
        events.clear();
        written.map_err(|error| explain("write the trace to", self.path.display(), error))
    }
}

/// Opens `path` for a flight. It may also be a pipe or a device, where nothing can be lost.
pub fn create_flight(path: &Path) -> io::Result<File> {
    if path.is_file() {
        let canonical = path.canonicalize()?;
        if BEGUN.lock().get(&canonical).is_some_and(|trace| trace.strong_count() > 0) {
            return Err(io::Error::new(
                ErrorKind::ResourceBusy,
                "a loop is writing its trace there",
            ));
        }
        check_replaceable(&File::open(path)?)?;
    }
    File::create(path)
}

/// Refuses a file that is not empty or an earlier trace, so that a mistyped path destroys nothing.
fn check_replaceable(file: &File) -> io::Result<()> {
    let mut start = Vec::new();
    file.take(4096).read_to_end(&mut start)?;
    if start.is_empty() || is_opening(&String::from_utf8_lossy(&start)) {
        return Ok(());
    }
    Err(io::Error::new(ErrorKind::AlreadyExists, "the file exists, and is not an earlier trace"))
}

fn open_regular(path: &Path) -> io::Result<File> {
    let opened = sys::open_at_once(
        File::options().read(true).write(true).create(true).truncate(false),
        path,
    );
    // A socket, or a FIFO with no reader, fails to open with an error that explains nothing.
    let metadata = opened.as_ref().map_or_else(|_| path.metadata(), File::metadata);
    if metadata.is_ok_and(|found| !found.is_file() && !found.is_dir()) {
        return Err(io::Error::new(ErrorKind::InvalidInput, "it is not a regular file"));
    }
    opened
}
