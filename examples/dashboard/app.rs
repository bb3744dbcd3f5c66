//! The app's state, and what the keys do to it.

use std::cell::RefCell;
use std::collections::VecDeque;
use std::path::PathBuf;
use std::rc::Rc;
use std::time::Duration;

use frameloop::frame::{self, Damage, Frame, Visibility};
use frameloop::scheduler::TaskBuilder;
use frameloop::time::Instant;
use frameloop::{JoinHandle, Priority};
use tui_input::Input;

use crate::job::{self, Index, Pace};
use crate::search::{self, Matches};

const FRAME_RATES: [f64; 5] = [5.0, 15.0, 30.0, 60.0, 120.0];

/// More than any plot is wide.
const HISTORY: usize = 512;

pub type Shared = Rc<RefCell<App>>;

pub struct App {
    pub root: PathBuf,
    pub index: Index,
    pub pace: Pace,
    pub query: Input,
    pub matches: Matches,
    /// How long the animation has played.
    pub played: Duration,
    pub frame_rate: f64,
    pub timings: Timings,
    pub is_hidden: bool,
    // Dropping one of these stops its task.
    animation: Option<JoinHandle<()>>,
    job: Option<JoinHandle<()>>,
    search: Option<JoinHandle<()>>,
}

impl App {
    pub fn start(root: PathBuf) -> Shared {
        let shared = Rc::new(RefCell::new(App {
            root,
            index: Index::default(),
            pace: Pace::Sliced,
            query: Input::default(),
            matches: Matches::default(),
            played: Duration::ZERO,
            frame_rate: 60.0,
            timings: Timings::default(),
            is_hidden: false,
            animation: None,
            job: None,
            search: None,
        }));
        shared.borrow_mut().toggle_animation(&shared);
        shared.borrow_mut().toggle_job(&shared);
        shared
    }

    pub fn is_animating(&self) -> bool {
        self.animation.is_some()
    }

    pub fn is_indexing(&self) -> bool {
        self.job.is_some()
    }

    pub fn toggle_animation(&mut self, shared: &Shared) {
        if self.animation.take().is_none() {
            self.animation = Some(spawn("animation", Priority::default(), animate(shared.clone())));
        }
    }

    pub fn toggle_job(&mut self, shared: &Shared) {
        if self.job.take().is_none() {
            self.job = Some(spawn("index", Priority::Background, job::run(shared.clone())));
            self.restart_search(shared);
        }
    }

    pub fn toggle_pace(&mut self) {
        self.pace = match self.pace {
            Pace::Sliced => Pace::LongTasks,
            Pace::LongTasks => Pace::Sliced,
        };
    }

    /// The loop is hidden only after one more frame, which says so.
    pub fn toggle_visibility(&mut self) {
        self.is_hidden = !self.is_hidden;
        frame::set_visibility(Visibility::Visible);
    }

    pub fn raise_frame_rate(&mut self) {
        self.set_frame_rate(FRAME_RATES.into_iter().find(|&rate| rate > self.frame_rate));
    }

    pub fn lower_frame_rate(&mut self) {
        self.set_frame_rate(FRAME_RATES.into_iter().rfind(|&rate| rate < self.frame_rate));
    }

    fn set_frame_rate(&mut self, rate: Option<f64>) {
        self.frame_rate = rate.unwrap_or(self.frame_rate);
        frame::set_frame_rate(self.frame_rate).expect("the rates are positive");
    }

    /// Starts a search for the query, in place of the one under way.
    pub fn restart_search(&mut self, shared: &Shared) {
        let search = search::run(shared.clone(), self.query.value().trim().to_lowercase());
        self.search = Some(spawn("search", Priority::UserBlocking, search));
    }
}

#[track_caller]
fn spawn(
    name: &str,
    priority: Priority,
    future: impl Future<Output = ()> + 'static,
) -> JoinHandle<()> {
    TaskBuilder::new().name(name).priority(priority).spawn(future).abort_on_drop()
}

async fn animate(app: Shared) {
    let mut previous = frame::next_frame().await.timestamp();
    loop {
        let now = frame::next_frame().await.timestamp();
        app.borrow_mut().played += now.duration_since(previous);
        previous = now;
        frame::invalidate(Damage::Paint);
    }
}

/// What the plots show, oldest first.
#[derive(Default)]
pub struct Timings {
    /// From the tick at which a frame was due to the end of its paint.
    pub frames: VecDeque<Duration>,
    /// From the reading of a key to the frame that paints its effect.
    pub keys: VecDeque<Duration>,
    pub missed_frames: u64,
    unpainted_keys: Vec<Instant>,
}

impl Timings {
    pub fn key_handled(&mut self, read_at: Instant) {
        if frame::visibility() == Visibility::Visible {
            self.unpainted_keys.push(read_at);
        }
    }

    pub fn paint_began(&mut self, frame: Frame) {
        self.missed_frames += frame.missed();
        for read_at in self.unpainted_keys.drain(..) {
            record(&mut self.keys, read_at.elapsed());
        }
    }

    pub fn paint_ended(&mut self, frame: Frame) {
        let overdue = frame.interval().mul_f64(frame.missed() as f64);
        record(&mut self.frames, overdue + frame.timestamp().elapsed());
    }
}

fn record(history: &mut VecDeque<Duration>, sample: Duration) {
    if history.len() == HISTORY {
        history.pop_front();
    }
    history.push_back(sample);
}
