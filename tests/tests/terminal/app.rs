//! An app that shows what it has heard, and has a key for each way to go wrong.

use std::io;
use std::process::Command;

use frameloop::{Priority, performance, spawn, spawn_at, spawn_blocking, time};
use frameloop_ratatui::crossterm::event::{Event, KeyCode};
use frameloop_ratatui::ratatui::Frame;
use frameloop_ratatui::{App, AppHandle};
use frameloop_tests::support::ms;

pub const STOP: std::time::Duration = ms(1_500);

#[derive(Default)]
pub struct Echo {
    pub text: String,
    pub draws: u32,
    fails_to_draw: bool,
}

impl App for Echo {
    type Output = String;

    fn draw(&mut self, frame: &mut Frame, _: &AppHandle<Self>) -> io::Result<()> {
        self.draws += 1;
        if self.text.ends_with("stuck") {
            eprint!("never coming back");
            loop {
                std::thread::park();
            }
        }
        let area = frame.area();
        frame.render_widget(format!("{}x{} [{}]", area.width, area.height, self.text), area);
        if self.fails_to_draw { Err(io::Error::other("no ink")) } else { Ok(()) }
    }

    fn event(&mut self, event: Event, app: &AppHandle<Self>) {
        let app = app.clone();
        match event.as_key_event().map(|key| key.code) {
            Some(KeyCode::Enter) => app.exit(self.text.clone()),
            Some(KeyCode::Char('F')) => self.fails_to_draw = true,
            Some(KeyCode::Char('P')) => drop(spawn(async { panic!("a task's bug") })),
            Some(KeyCode::Char('B')) => drop(spawn_blocking(|| panic!("a job's bug"))),
            Some(KeyCode::Char('C')) => {
                let caught = std::panic::catch_unwind(|| panic!("a caught bug"));
                let joined = std::thread::spawn(|| panic!("a thread's bug")).join();
                self.text = format!("handled {} {}", caught.is_err(), joined.is_err());
            }
            Some(KeyCode::Char('X')) => std::process::exit(3),
            Some(KeyCode::Char('N')) => app.print(format!("note \x1b[2J{}", self.text)),
            Some(KeyCode::Char('L')) => {
                drop(time::set_timeout(ms(1_000), move || app.update(|echo| echo.text += "later")))
            }
            Some(KeyCode::Char('S')) => time::advance(ms(80)),
            Some(KeyCode::Char('A')) => drop(spawn(animate())),
            Some(KeyCode::Char('J')) => self.text = jank(),
            Some(KeyCode::Char('E')) => drop(spawn_at(Priority::Input, edit(app))),
            Some(KeyCode::Char(character)) => self.text.push(character),
            _ => match event {
                Event::Paste(text) => self.text += &format!("<{}>", text.len()),
                Event::Mouse(mouse) => self.text += &format!("({},{})", mouse.column, mouse.row),
                Event::FocusLost => self.text += "(away)",
                _ => {}
            },
        }
    }
}

async fn animate() {
    loop {
        frameloop::frame::next_frame().await;
    }
}

/// Whether anything that was reported lasted as long as the tests keep the app stopped.
fn jank() -> String {
    let is_long = |entry: &performance::Entry| match entry {
        performance::Entry::LongTask(task) => task.ran >= STOP,
        performance::Entry::DroppedFrames(dropped) => ms(17 * dropped.count) >= STOP,
        _ => false,
    };
    format!("jank: {}", performance::entries().iter().any(is_long))
}

async fn edit(app: AppHandle<Echo>) {
    // It names the text, since an earlier editor's greeting may still be on the screen.
    let script = r#"echo editing $$ "<$0>". >/dev/tty; read -r line </dev/tty; echo $line"#;
    let text = app.read(|echo| echo.text.clone());
    let editor = move || Command::new("sh").args(["-c", script, &text]).output();
    let output = app.hand_over(async { spawn_blocking(editor).await }).await.unwrap().unwrap();
    app.update(|echo| echo.text += String::from_utf8_lossy(&output.stdout).trim());
}
