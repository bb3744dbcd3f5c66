//! Where the lines come from.

use std::path::Path;
use std::{io, mem};

use futures_lite::AsyncReadExt;
use notify::{RecursiveMode, Watcher};

use super::lines::Block;

/// Gives `add` each block of standard input, as it arrives.
pub async fn read_pipe(add: impl Fn(Block)) -> io::Result<()> {
    let (mut input, mut buffer) = (frameloop::io::stdin()?, vec![0; 64 * 1024]);
    let mut unended = Vec::new();
    while let count @ 1.. = input.read(&mut buffer).await? {
        let piece = &buffer[..count];
        match memchr::memrchr(b'\n', piece) {
            Some(end) => {
                unended.extend_from_slice(&piece[..=end]);
                add(mem::replace(&mut unended, piece[end + 1..].to_vec()).into());
            }
            None => unended.extend_from_slice(piece),
        }
        frameloop::scheduler::yield_if_needed().await;
    }
    add(unended.into());
    Ok(())
}

/// Gives `replace` the whole file, now and after each change.
pub async fn watch_file(path: &Path, replace: impl Fn(Block)) -> io::Result<()> {
    let path = path.canonicalize()?;
    // Any number of changes during one read give one more read.
    let (changed, changes) = async_channel::bounded(1);
    let file = path.clone();
    let on_event = move |event: notify::Result<notify::Event>| {
        // Reading the file is an event too.
        if event.is_ok_and(|event| !event.kind.is_access() && event.paths.contains(&file)) {
            let _ = changed.try_send(());
        }
    };
    let mut watcher = notify::recommended_watcher(on_event).map_err(io::Error::other)?;
    // An editor may save by replacing the file, which only its directory hears of.
    let directory = path.parent().unwrap_or(&path);
    watcher.watch(directory, RecursiveMode::NonRecursive).map_err(io::Error::other)?;
    loop {
        match frameloop::fs::read(&path).await {
            Err(error) if error.kind() == io::ErrorKind::NotFound => {}
            bytes => replace(bytes?.into()),
        }
        changes.recv().await.map_err(io::Error::other)?;
    }
}
