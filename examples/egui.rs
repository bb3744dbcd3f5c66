//! An eframe app that goes on animating while it reads and counts a directory's files.
//!
//! ```text
//! cargo run --release --features egui --example egui -- [DIRECTORY]
//! ```

use std::cell::RefCell;
use std::error::Error;
use std::io;
use std::path::PathBuf;
use std::rc::Rc;
use std::time::Instant;

use clap::Parser;
use eframe::{UserEvent, egui};
use frameloop::{Priority, TaskGroup, performance, scheduler, spawn_blocking};
use frameloop_examples::grouped;
use frameloop_winit::Host;
use frameloop_winit::winit::event_loop::EventLoop;
use futures_lite::{AsyncBufReadExt, StreamExt};

/// While eframe animates, each wait for the disk lasts a frame, so many files share it.
const FILES_AT_ONCE: usize = 64;

/// An egui window that animates while it counts the letters in a directory's files.
#[derive(Parser)]
struct Arguments {
    /// The directory to read.
    #[arg(default_value = ".")]
    directory: PathBuf,
}

#[derive(Default)]
struct Census {
    letters: [u64; 26],
    files: [usize; 2],
    unreadable: u64,
}

async fn count_directory(directory: PathBuf, census: Rc<RefCell<Census>>) {
    let list = move || {
        let entries = walkdir::WalkDir::new(directory).into_iter().flatten();
        // Closing the window waits for this job, so it must stop when it is told to.
        let entries = entries.take_while(|_| !frameloop::blocking::is_aborted());
        Vec::from_iter(
            entries.filter(|entry| entry.file_type().is_file()).map(|entry| entry.into_path()),
        )
    };
    let paths = spawn_blocking(list).await.unwrap_or_default();
    census.borrow_mut().files = [0, paths.len()];
    let (paths, mut readers) = (Rc::new(RefCell::new(paths)), TaskGroup::new());
    for _ in 0..FILES_AT_ONCE {
        readers.spawn(count_files(paths.clone(), census.clone()));
    }
    while readers.next().await.is_some() {}
}

async fn count_files(paths: Rc<RefCell<Vec<PathBuf>>>, census: Rc<RefCell<Census>>) {
    let next_path = || paths.borrow_mut().pop();
    while let Some(path) = next_path() {
        let counted = count_file(path, &census).await;
        let mut census = census.borrow_mut();
        census.files[0] += 1;
        census.unreadable += u64::from(counted.is_err());
    }
}

async fn count_file(path: PathBuf, census: &RefCell<Census>) -> io::Result<()> {
    let mut file = frameloop::fs::File::open(path).await?;
    while let bytes @ [_, ..] = file.fill_buf().await? {
        let piece = &bytes[..bytes.len().min(4096)];
        for letter in piece.iter().filter(|byte| byte.is_ascii_alphabetic()) {
            census.borrow_mut().letters[usize::from(letter.to_ascii_lowercase() - b'a')] += 1;
        }
        let length = piece.len();
        file.consume(length);
        scheduler::yield_if_needed().await;
    }
    Ok(())
}

struct Chart(Rc<RefCell<Census>>, frameloop::JoinHandle<()>);

impl eframe::App for Chart {
    fn update(&mut self, ui: &egui::Context, _: &mut eframe::Frame) {
        let Census { letters, files: [read, listed], unreadable } = *self.0.borrow();
        egui::CentralPanel::default().show(ui, |ui| {
            ui.horizontal(|ui| {
                if !self.1.is_finished() {
                    ui.spinner();
                }
                ui.heading(format!("{} of {} files", grouped(read as u64), grouped(listed as u64)));
                let frames = performance::metrics();
                ui.label(format!(
                    "{unreadable} unreadable · {} frames, {} missed",
                    frames.frames_drawn, frames.frames_missed
                ));
            });
            let most = letters.into_iter().max().unwrap_or(0).max(1);
            for (letter, count) in ('a'..).zip(letters) {
                let bar = egui::ProgressBar::new(count as f32 / most as f32);
                ui.add(bar.text(format!("{letter}  {}", grouped(count))));
            }
        });
    }
}

fn main() -> Result<(), Box<dyn Error>> {
    let Arguments { directory } = Arguments::parse();
    directory
        .read_dir()
        .map_err(|error| format!("cannot read {}: {error}", directory.display()))?;
    let start = |_: &eframe::CreationContext<'_>| {
        let census = Rc::<RefCell<Census>>::default();
        let count = count_directory(directory, census.clone());
        Ok(Box::new(Chart(census, frameloop::spawn_at(Priority::Background, count)))
            as Box<dyn eframe::App>)
    };

    let winit = EventLoop::with_user_event().build()?;
    let app = eframe::create_native("Letters", Default::default(), Box::new(start), &winit);
    // eframe ignores a request for a viewport that it does not have.
    let wake = || UserEvent::RequestRepaint {
        viewport_id: egui::ViewportId::from_hash_of("wake"),
        when: Instant::now(),
        cumulative_pass_nr: u64::MAX,
    };
    let mut host = Host::new(&winit, frameloop::EventLoop::builder(), app, wake)?;
    Ok(winit.run_app(&mut host)?)
}
