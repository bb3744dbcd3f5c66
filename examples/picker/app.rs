//! The picker's state, and what input does to it.

use std::io;
use std::path::PathBuf;

use async_channel::Sender;
use frameloop::{JoinHandle, Priority, spawn, spawn_at};
use frameloop_ratatui::crossterm::event::{
    Event, KeyCode, KeyEvent, KeyModifiers, MouseEvent, MouseEventKind,
};
use frameloop_ratatui::{App, AppHandle};
use ratatui::Frame;
use tui_input::backend::crossterm::to_input_request;
use tui_input::{Input, InputRequest};

use super::lines::{self, Block, Line};
use super::search::{self, Matches};
use super::{Arguments, commands, source, view};

type Handle = AppHandle<Picker>;

/// In characters. It keeps the matcher's 16-bit scores from overflowing.
const LONGEST_QUERY: usize = 256;

#[derive(Default)]
pub struct Picker {
    pub query: Input,
    /// The latest results, which are those of an earlier query while `is_searching`.
    pub listed: Vec<Line>,
    pub counts: (u64, u64),
    pub is_searching: bool,
    /// The places in `listed` of the selection, and of the first row on the screen.
    pub selection: usize,
    pub scroll: usize,
    pub is_unfocused: bool,
    pub preview_script: Option<String>,
    pub preview: Vec<u8>,
    blocks: Vec<Block>,
    /// The search, and the channel by which it gets the blocks that arrive later.
    search: Option<(JoinHandle<()>, Sender<Block>)>,
    previewer: Option<(JoinHandle<()>, Line)>,
    /// Enter came before the results of the keys before it.
    is_choosing: bool,
}

impl Picker {
    pub fn start(arguments: Arguments, app: &Handle) -> Picker {
        spawn_at(Priority::Background, load(arguments.file, app.clone()));
        let mut picker = Picker { preview_script: arguments.preview, ..Picker::default() };
        picker.restart_search(app);
        picker
    }

    fn selected(&self) -> Option<&Line> {
        self.listed.get(self.selection)
    }

    fn restart_search(&mut self, app: &Handle) {
        let (sender, blocks) = async_channel::unbounded();
        for block in &self.blocks {
            let _ = sender.try_send(block.clone());
        }
        let app = app.clone();
        let show = move |matches: &Matches| app.update(|picker| picker.show(matches, &app));
        let task = spawn(search::run(self.query.value().to_owned(), blocks, show));
        self.search = Some((task.abort_on_drop(), sender));
        self.is_searching = true;
    }

    fn add(&mut self, block: Block) {
        if let Some((_, search)) = &self.search {
            let _ = search.try_send(block.clone());
        }
        self.blocks.push(block);
    }

    fn show(&mut self, matches: &Matches, app: &Handle) {
        self.listed = matches.best.values().cloned().collect();
        self.counts = (matches.count, matches.searched);
        self.is_searching = false;
        self.select(self.selection, app);
        if std::mem::take(&mut self.is_choosing) {
            self.choose(app);
        }
    }

    fn select(&mut self, index: usize, app: &Handle) {
        self.selection = index.min(self.listed.len().saturating_sub(1));
        if self.selected() != self.previewer.as_ref().map(|(_, line)| line) {
            self.restart_preview(app);
        }
    }

    fn step(&mut self, rows: isize, app: &Handle) {
        self.select(self.selection.saturating_add_signed(rows), app);
    }

    fn restart_preview(&mut self, app: &Handle) {
        self.previewer = None;
        self.preview.clear();
        if let (Some(script), Some(line)) = (&self.preview_script, self.selected()) {
            let task = spawn(preview(script.clone(), line.clone(), app.clone()));
            self.previewer = Some((task.abort_on_drop(), line.clone()));
        }
    }

    fn choose(&mut self, app: &Handle) {
        if self.is_searching {
            self.is_choosing = true;
        } else if let Some(line) = self.selected() {
            app.exit(Some(line.clone()));
        }
    }

    fn edit_query(&mut self, requests: impl IntoIterator<Item = InputRequest>, app: &Handle) {
        let before = self.query.value().to_owned();
        for request in requests.into_iter().take(LONGEST_QUERY) {
            let is_full = self.query.value().chars().count() == LONGEST_QUERY;
            if !(is_full && matches!(request, InputRequest::InsertChar(_))) {
                self.query.handle(request);
            }
        }
        if self.query.value() != before {
            self.selection = 0;
            self.restart_search(app);
        }
    }

    fn press(&mut self, key: KeyEvent, app: &Handle) {
        match (key.modifiers, key.code) {
            (_, KeyCode::Esc) | (KeyModifiers::CONTROL, KeyCode::Char('c')) => app.exit(None),
            _ if self.is_choosing => {}
            (_, KeyCode::Enter) => self.choose(app),
            (_, KeyCode::Up) => self.step(-1, app),
            (_, KeyCode::Down) => self.step(1, app),
            (KeyModifiers::CONTROL, KeyCode::Char('o')) => {
                if let Some(line) = self.selected() {
                    spawn_at(Priority::Input, edit(line.clone(), app.clone()));
                }
            }
            _ => self.edit_query(to_input_request(&Event::Key(key)), app),
        }
    }

    fn point(&mut self, mouse: MouseEvent, app: &Handle) {
        match (mouse.kind, mouse.row.checked_sub(view::HEADER_ROWS)) {
            (MouseEventKind::ScrollUp, _) => self.step(-1, app),
            (MouseEventKind::ScrollDown, _) => self.step(1, app),
            (MouseEventKind::Down(_), Some(row)) => {
                self.select(self.scroll + usize::from(row), app);
            }
            _ => {}
        }
    }
}

impl App for Picker {
    type Output = Option<Line>;

    fn draw(&mut self, frame: &mut Frame, _: &Handle) -> io::Result<()> {
        view::draw(self, frame);
        Ok(())
    }

    fn event(&mut self, event: Event, app: &Handle) {
        match event {
            Event::Key(key) => self.press(key, app),
            Event::Mouse(mouse) => self.point(mouse, app),
            Event::Paste(text) => {
                let characters = text.chars().filter(|character| !character.is_control());
                self.edit_query(characters.map(InputRequest::InsertChar), app);
            }
            Event::FocusGained => self.is_unfocused = false,
            Event::FocusLost => self.is_unfocused = true,
            Event::Resize(..) => {}
        }
    }
}

async fn load(file: Option<PathBuf>, app: Handle) {
    let replace = |block| {
        app.update(|picker| {
            picker.blocks = vec![block];
            picker.restart_search(&app);
        });
    };
    let loaded = match &file {
        Some(path) => source::watch_file(path, replace).await,
        None => source::read_pipe(|block| app.update(|picker| picker.add(block))).await,
    };
    if let Err(error) = loaded {
        let name = file.unwrap_or_else(|| "standard input".into());
        app.fail(io::Error::other(format!("cannot read {}: {error}", name.display())));
    }
}

async fn preview(script: String, line: Line, app: Handle) {
    let show = |bytes: &[u8]| app.update(|picker| picker.preview.extend_from_slice(bytes));
    if let Err(error) = commands::preview(&script, line.bytes(), show).await {
        show(format!("no preview: {error}").as_bytes());
    }
}

async fn edit(line: Line, app: Handle) {
    let name = lines::row(line.bytes());
    let editor = async { commands::edit(line.bytes(), app.terminal_stdio()?).await };
    match app.hand_over(editor).await {
        Ok(status) if status.success() => {}
        Ok(status) => app.print(format!("the editor failed on {name}: {status}")),
        Err(error) => app.print(format!("cannot edit {name}: {error}")),
    }
    app.update(|picker| picker.restart_preview(&app));
}
