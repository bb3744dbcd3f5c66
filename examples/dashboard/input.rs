//! Keys, pastes, resizes and signals.

use std::{io, thread};

use crossterm::event::{self as terminal, KeyCode, KeyEvent, KeyModifiers};
use frameloop::event::{Bubbles, Event, EventTarget};
use frameloop::frame::{self, Damage};
use frameloop::time::Instant;
use tui_input::InputRequest;
use tui_input::backend::crossterm::to_input_request;

use crate::Exit;
use crate::app::Shared;

struct TerminalEvent {
    event: terminal::Event,
    read_at: Instant,
}

/// Has each terminal event handled in an `Input` task.
///
/// A thread of its own reads them, so that a key's latency includes its wait for a blocked loop.
pub fn listen(app: &Shared, exit: &Exit) -> io::Result<()> {
    let (columns, rows) = crossterm::terminal::size()?;
    app.borrow().resize(columns, rows);

    let target = EventTarget::new();
    target.add_listener({
        let (app, exit) = (app.clone(), exit.clone());
        move |event: &Event<TerminalEvent>| handle(&app, &exit, event)
    });

    let (sender, exit) = (target.sender(), exit.clone());
    let forward = move || loop {
        let event = TerminalEvent { event: terminal::read()?, read_at: Instant::now() };
        if sender.post(event, Bubbles::No).is_err() {
            return Ok(());
        }
    };
    thread::Builder::new().name("input".into()).spawn(move || exit.with(forward()))?;
    Ok(())
}

/// Ends the app in good order, so that the terminal is restored.
#[cfg(unix)]
pub fn exit_on_signals(exit: &Exit) -> io::Result<()> {
    use frameloop::signal::{self, Signal};
    use futures_lite::StreamExt;

    let mut signals = signal::listen(&[Signal::Interrupt, Signal::Terminate, Signal::Quit])?;
    let exit = exit.clone();
    frameloop::spawn_at(frameloop::Priority::Control, async move {
        while signals.next().await.is_some() {
            exit.with(Ok(()));
        }
    });
    Ok(())
}

fn handle(app: &Shared, exit: &Exit, TerminalEvent { event, read_at }: &TerminalEvent) {
    match event {
        terminal::Event::Resize(columns, rows) => return app.borrow().resize(*columns, *rows),
        terminal::Event::Key(key) if !key.is_release() => press(app, exit, *key),
        terminal::Event::Paste(text) => {
            edit(app, text.chars().filter(|c| !c.is_control()).map(InputRequest::InsertChar));
        }
        _ => return,
    }
    app.borrow_mut().timings.key_handled(*read_at);
    frame::invalidate(Damage::Paint);
}

fn press(app: &Shared, exit: &Exit, key: KeyEvent) {
    match (key.modifiers, key.code) {
        (_, KeyCode::Esc) | (KeyModifiers::CONTROL, KeyCode::Char('c')) => exit.with(Ok(())),
        (_, KeyCode::Tab) => app.borrow_mut().toggle_pace(),
        (_, KeyCode::Enter) => app.borrow_mut().toggle_job(app),
        (_, KeyCode::Up) => app.borrow_mut().raise_frame_rate(),
        (_, KeyCode::Down) => app.borrow_mut().lower_frame_rate(),
        (KeyModifiers::CONTROL, KeyCode::Char('p')) => app.borrow_mut().toggle_animation(app),
        (KeyModifiers::CONTROL, KeyCode::Char('o')) => app.borrow_mut().toggle_visibility(),
        _ => edit(app, to_input_request(&terminal::Event::Key(key))),
    }
}

fn edit(shared: &Shared, requests: impl IntoIterator<Item = InputRequest>) {
    let mut app = shared.borrow_mut();
    for request in requests {
        app.query.handle(request);
    }
    app.restart_search(shared);
}
