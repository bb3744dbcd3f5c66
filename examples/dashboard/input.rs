//! What keys and pastes do.

use std::ops::ControlFlow;

use frameloop::frame::{self, Visibility};
use frameloop::time::Instant;
use frameloop_ratatui::crossterm::event::{Event, KeyCode, KeyEvent, KeyModifiers};
use tui_input::InputRequest;
use tui_input::backend::crossterm::to_input_request;

use crate::app::Shared;

/// Breaks if the app is to quit.
pub fn handle(app: &Shared, event: &Event, read_at: Instant) -> ControlFlow<()> {
    match event {
        Event::Key(key) => press(app, *key)?,
        Event::Paste(text) => {
            edit(app, text.chars().filter(|c| !c.is_control()).map(InputRequest::InsertChar))
        }
        // Even a hidden app needs one frame at the new size.
        _ => {
            frame::set_visibility(Visibility::Visible);
            return ControlFlow::Continue(());
        }
    }
    app.borrow_mut().timings.key_handled(read_at);
    ControlFlow::Continue(())
}

fn press(app: &Shared, key: KeyEvent) -> ControlFlow<()> {
    match (key.modifiers, key.code) {
        (_, KeyCode::Esc) | (KeyModifiers::CONTROL, KeyCode::Char('c')) => {
            return ControlFlow::Break(());
        }
        (_, KeyCode::Tab) => app.borrow_mut().toggle_pace(),
        (_, KeyCode::Enter) => app.borrow_mut().toggle_job(app),
        (_, KeyCode::Up) => app.borrow_mut().raise_frame_rate(),
        (_, KeyCode::Down) => app.borrow_mut().lower_frame_rate(),
        (KeyModifiers::CONTROL, KeyCode::Char('p')) => app.borrow_mut().toggle_animation(app),
        (KeyModifiers::CONTROL, KeyCode::Char('o')) => app.borrow_mut().toggle_visibility(),
        _ => edit(app, to_input_request(&Event::Key(key))),
    }
    ControlFlow::Continue(())
}

fn edit(shared: &Shared, requests: impl IntoIterator<Item = InputRequest>) {
    let mut app = shared.borrow_mut();
    for request in requests {
        app.query.handle(request);
    }
    app.restart_search(shared);
}
