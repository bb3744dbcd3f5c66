//! The background job: counting the words in a directory, over and over until it is stopped.

use std::collections::BTreeMap;
use std::mem;
use std::path::PathBuf;
use std::time::Duration;

use async_channel::Receiver;
use frameloop::frame::{self, Damage};
use frameloop::time::{Instant, sleep, sleep_until};
use frameloop::{scheduler, spawn_blocking};

use crate::app::Shared;
use crate::files::{self, Contents, Report};

/// Long enough to see and to type into, and short enough that the app can still be quit.
pub const LONG_TASK: Duration = Duration::from_secs(2);

/// The rest before each long task, in which the screen catches up.
const BREATHER: Duration = Duration::from_millis(500);

/// Passes over a small directory would otherwise go by too fast to read.
const SHORTEST_PASS: Duration = Duration::from_secs(1);

const FILES_READ_AHEAD: usize = 64;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Pace {
    /// The job steps aside whenever something more urgent waits.
    Sliced,
    /// The job holds on to the loop for [`LONG_TASK`] at a time.
    LongTasks,
}

/// How often each word occurs.
pub type Words = BTreeMap<String, u64>;

#[derive(Default)]
pub struct Index {
    pub pass: u64,
    pub progress: Progress,
    growing: Words,
    complete: Option<Words>,
}

/// How far the current pass has come.
#[derive(Default)]
pub struct Progress {
    pub files_listed: u64,
    pub files_read: u64,
    pub unreadable: u64,
    pub words: u64,
    pub current_file: PathBuf,
}

impl Index {
    /// The words of the last whole pass, or until there is one, those counted so far.
    pub fn words(&self) -> &Words {
        self.complete.as_ref().unwrap_or(&self.growing)
    }

    /// Takes note of `report`, and returns any text that is to be indexed.
    fn note(&mut self, report: Report) -> Option<String> {
        let progress = &mut self.progress;
        match report {
            Report::Listed(count) => progress.files_listed = count,
            Report::Unlisted => progress.unreadable += 1,
            Report::Read(path, contents) => {
                progress.files_read += 1;
                progress.current_file = path;
                match contents {
                    Contents::Text(text) => return Some(text),
                    Contents::Binary => {}
                    Contents::Unreadable => progress.unreadable += 1,
                }
            }
        }
        None
    }

    fn count(&mut self, word: &str) {
        if word.chars().count() >= 3 {
            self.progress.words += 1;
            *self.growing.entry(word.to_lowercase()).or_default() += 1;
        }
    }

    fn begin_pass(&mut self) {
        self.pass += 1;
        self.progress = Progress::default();
        discard(mem::take(&mut self.growing));
    }

    fn end_pass(&mut self) {
        discard(self.complete.replace(mem::take(&mut self.growing)).unwrap_or_default());
    }
}

/// Freeing a million strings on the loop would itself be a long task.
fn discard(words: Words) {
    spawn_blocking(move || drop(words));
}

pub async fn run(app: Shared) {
    let mut job = Job { app: app.clone(), long_task_ends: None };
    loop {
        let next_pass = Instant::now() + SHORTEST_PASS;
        app.borrow_mut().index.begin_pass();
        let (sender, reports) = async_channel::bounded(FILES_READ_AHEAD);
        let root = app.borrow().root.clone();
        spawn_blocking(move || files::read_all(&root, &sender).is_ok());

        while let Some(report) = job.receive(&reports).await {
            frame::invalidate(Damage::Paint);
            let text = app.borrow_mut().index.note(report).unwrap_or_default();
            for word in text.split(|c: char| !c.is_alphabetic()) {
                app.borrow_mut().index.count(word);
                job.keep_pace().await;
            }
        }
        app.borrow_mut().index.end_pass();
        if job.pace() == Pace::Sliced {
            sleep_until(next_pass).await;
        }
        job.keep_pace().await;
    }
}

struct Job {
    app: Shared,
    long_task_ends: Option<Instant>,
}

impl Job {
    async fn receive(&self, reports: &Receiver<Report>) -> Option<Report> {
        match self.long_task_ends {
            None => reports.recv().await.ok(),
            // Awaiting would end the long task, so this blocks the loop on purpose.
            Some(_) => reports.recv_blocking().ok(),
        }
    }

    async fn keep_pace(&mut self) {
        if self.pace() == Pace::Sliced {
            // This one line is all that it takes to keep the app responsive.
            scheduler::yield_if_needed().await;
        } else if self.long_task_ends.is_none_or(|end| Instant::now() >= end) {
            sleep(BREATHER).await;
            self.long_task_ends =
                (self.pace() == Pace::LongTasks).then(|| Instant::now() + LONG_TASK);
        }
    }

    fn pace(&self) -> Pace {
        self.app.borrow().pace
    }
}
