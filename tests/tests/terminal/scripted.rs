//! `TestTerminal`.

use frameloop::promise::Promise;
use frameloop::{EventLoop, JoinHandle, time};
use frameloop_ratatui::crossterm::event::{Event, KeyCode};
use frameloop_ratatui::ratatui::Frame;
use frameloop_ratatui::{App, AppHandle, Options, TestTerminal};
use frameloop_tests::support::ms;
use static_assertions::assert_not_impl_any;

use crate::app::Echo;

fn start() -> TestTerminal<Echo> {
    TestTerminal::new(30, 2, |_| Echo::default())
}

#[test]
fn keys_pastes_and_resizes_reach_the_screen_and_the_app_ends_with_a_value() {
    let terminal = start();
    assert_eq!(terminal.screen(), "30x2 []");
    terminal.type_text("a界b");
    terminal.send(Event::Paste("12345".into()));
    terminal.send(Event::Resize(40, 3));
    assert_eq!(terminal.screen(), "40x3 [a界b<5>]");
    assert!(terminal.take_output().is_none());
    terminal.press(KeyCode::Enter);
    assert_eq!(terminal.take_output().unwrap().unwrap(), "a界b<5>");
}

#[test]
fn it_draws_only_on_change_and_once_for_many() {
    let terminal = start();
    let draws = || terminal.app().read(|echo| echo.draws);
    terminal.type_text("AL");
    terminal.wait(ms(900));
    assert_eq!((draws(), terminal.screen()), (3, "30x2 []".into()));
    terminal.wait(ms(60_000));
    assert_eq!((draws(), terminal.screen()), (4, "30x2 [later]".into()));
    (0..1_000).for_each(|_| terminal.app().update(|_| ()));
    terminal.wait(ms(100));
    assert_eq!(draws(), 5);
}

#[test]
fn a_failure_to_draw_is_the_outcome() {
    let terminal = start();
    terminal.type_text("F");
    assert_eq!(terminal.take_output().unwrap().unwrap_err().to_string(), "no ink");
}

#[test]
fn nothing_is_heard_or_drawn_until_the_last_hand_over_ends_or_is_dropped() {
    let terminal = TestTerminal::new(30, 2, |app| {
        for limit in [ms(100), ms(200)] {
            let app = app.clone();
            frameloop::spawn(async move {
                time::timeout(limit, app.hand_over(std::future::pending::<()>())).await
            });
        }
        Echo::default()
    });
    terminal.wait(ms(150));
    terminal.type_text("lost");
    assert_eq!(terminal.screen(), "");
    terminal.wait(ms(50));
    terminal.type_text("ok");
    assert_eq!(terminal.screen(), "30x2 [ok]");
}

#[test]
#[should_panic(expected = "a task's bug")]
fn a_tasks_panic_fails_the_test() {
    start().type_text("P");
}

#[test]
fn a_typed_line_ends_with_enter_and_the_first_outcome_counts() {
    let [typed, failed] = [start(), start()];
    failed.app().fail(std::io::Error::other("no disk"));
    let outcomes = [typed, failed].map(|terminal| {
        terminal.type_text("a\tb\n");
        terminal.take_output().unwrap().map_err(|error| error.to_string())
    });
    assert_eq!(outcomes, [Ok("ab".into()), Err("no disk".into())]);
}

#[test]
fn a_slow_key_is_put_down_to_the_apps_method() {
    let terminal = start();
    terminal.type_text("S");
    let entries = terminal.enter(frameloop::performance::entries);
    assert!(format!("{entries:?}").contains("App::event"), "{entries:?}");
}

#[frameloop::test]
async fn inside_a_loop_it_says_what_to_do() {
    let error = frameloop_ratatui::run(|_| Echo::default()).unwrap_err();
    assert!(error.to_string().contains("plain `fn main`"), "{error}");
}

assert_not_impl_any!(frameloop_ratatui::AppHandle<Echo>: Send, Sync);
assert_not_impl_any!(TestTerminal<Echo>: Send, Sync);

#[test]
fn an_inline_app_has_its_rows_and_prints_above_them() {
    let terminal = TestTerminal::with_options(Options::new().inline(3), 30, 9, |_| Echo::default());
    terminal.type_text("aN");
    assert_eq!(
        (terminal.screen(), terminal.printed()),
        ("30x3 [a]".into(), vec!["note [2Ja".into()])
    );
    terminal.send(Event::Resize(20, 2));
    assert_eq!(terminal.screen(), "20x2 [a]");
}

#[test]
fn a_hand_over_does_not_throttle_timers() {
    let terminal = TestTerminal::new(30, 2, |app: &AppHandle<Echo>| {
        frameloop::spawn(app.hand_over(std::future::pending::<()>()));
        let app = app.clone();
        time::set_interval(ms(100), move || app.update(|echo| echo.text.push('.')));
        Echo::default()
    });
    terminal.wait(ms(2_050));
    assert_eq!(terminal.app().read(|echo| echo.text.len()), 20);
}

/// Searches for what has been typed, and shows the query of the search that ended last.
#[derive(Default)]
struct Finder {
    aborts_old_search: bool,
    query: String,
    found: String,
    search: Option<JoinHandle<()>>,
}

impl App for Finder {
    type Output = ();

    fn draw(&mut self, frame: &mut Frame, _: &AppHandle<Self>) -> std::io::Result<()> {
        frame.render_widget(format!("{} finds {}", self.query, self.found), frame.area());
        Ok(())
    }

    fn event(&mut self, event: Event, app: &AppHandle<Self>) {
        self.query.extend(event.as_key_event().and_then(|key| key.code.as_char()));
        let (app, query) = (app.clone(), self.query.clone());
        let search = frameloop::spawn(async move {
            let found = frameloop::spawn_blocking(|| query).await.unwrap();
            app.update(|finder| finder.found = found);
        });
        self.search = Some(if self.aborts_old_search { search.abort_on_drop() } else { search });
    }
}

#[test]
fn keys_that_do_not_wait_show_a_stale_search_under_a_seed() {
    let shows_last_search = |aborts_old_search, seed| {
        let finder = Finder { aborts_old_search, ..Finder::default() };
        let terminal =
            TestTerminal::with_options(EventLoop::builder().seed(seed), 30, 1, |_| finder);
        terminal.type_text("ru");
        assert_eq!(terminal.screen(), "ru finds ru");
        terminal.type_ahead("st", ms(20));
        terminal.wait_until(|screen| screen.starts_with("rust"));
        terminal.wait(ms(500));
        terminal.screen() == "rust finds rust"
    };
    assert!(!(0..100).all(|seed| shows_last_search(false, seed)));
    assert!((0..100).all(|seed| shows_last_search(true, seed)));
}

#[test]
#[should_panic(expected = "The screen is:\n finds")]
fn a_wait_that_cannot_end_shows_the_screen() {
    TestTerminal::new(30, 1, |_| Finder::default()).wait_until(|screen| screen == "never");
}

#[test]
#[should_panic(expected = "The app has failed: no disk")]
fn a_wait_that_cannot_end_shows_the_apps_error() {
    let terminal = start();
    terminal.app().fail(std::io::Error::other("no disk"));
    terminal.wait_until(|screen| screen == "never");
}

#[test]
#[should_panic(expected = "no disk")]
fn an_error_fails_the_test_also_with_a_builder() {
    let terminal = TestTerminal::with_options(EventLoop::builder(), 30, 2, |_| Echo::default());
    terminal.enter(|| drop(Promise::<(), _>::rejected("no disk")));
    terminal.wait(ms(10));
}

#[test]
fn a_builders_own_error_hook_is_kept() {
    let (hook, errors) = std::sync::mpsc::channel();
    let builder = EventLoop::builder().on_error(move |error| _ = hook.send(error.to_string()));
    let terminal = TestTerminal::with_options(builder, 30, 2, |_| Echo::default());
    terminal.enter(|| drop(Promise::<(), _>::rejected("no disk")));
    terminal.wait(ms(10));
    assert!(errors.try_recv().unwrap().contains("no disk"));
}

#[cfg(unix)]
#[test]
fn a_child_process_never_gets_the_real_terminal() {
    let (input, output) = start().app().terminal_stdio().unwrap();
    let mut child = std::process::Command::new("sh");
    child.args(["-c", "! test -t 0 && ! test -t 1"]).stdin(input).stdout(output);
    assert!(child.status().unwrap().success());
}

#[test]
fn long_tasks_and_missed_frames_are_reported() {
    let terminal = TestTerminal::new(30, 1, |_| Finder::default());
    assert_eq!((terminal.long_tasks().len(), terminal.missed_frames()), (0, 0));
    terminal.enter(|| {
        frameloop::frame::request_animation_frame(|_| {});
        frameloop::post_task(frameloop::Priority::UserVisible, || frameloop::time::advance(ms(70)));
    });
    terminal.wait(ms(100));
    assert_eq!(terminal.long_tasks().len(), 1);
    assert!(terminal.missed_frames() >= 3);
}
