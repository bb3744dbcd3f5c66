//! What keeps a loop going, what its tasks wait for, and a test that can never finish.

use std::future::pending;
use std::panic::{self, AssertUnwindSafe};
use std::sync::mpsc;
use std::thread;

use frameloop::net::TcpListener;
use frameloop::performance::{self, Outstanding, TaskState, WaitReason};
use frameloop::scheduler::{TaskBuilder, TaskQueue};
use frameloop::sync::Mutex;
use frameloop::{Priority, frame, idle, spawn, spawn_blocking, time};
use frameloop_tests::support::{ms, strict_builder, virtual_loop};

fn named(name: &str, future: impl Future + 'static) {
    TaskBuilder::new().name(name).spawn(future);
}

fn waits_of<'a>(outstanding: &'a Outstanding, name: &str) -> (TaskState, &'a [WaitReason]) {
    let task = outstanding.tasks.iter().find(|task| task.name.as_deref() == Some(name)).unwrap();
    (task.state, &task.waits_for)
}

#[test]
fn each_task_says_what_it_waits_for() {
    static LOCK: Mutex<()> = Mutex::new(());
    let outstanding = virtual_loop().block_on(async {
        let (_release, released) = mpsc::channel::<()>();
        let (_guard, queue) = (LOCK.lock().await, TaskQueue::new("paused", Priority::Input));
        named("timer", time::sleep(ms(500)));
        named("lock", LOCK.lock());
        named("channel", pending::<()>());
        named("join", spawn(pending::<()>()));
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        named("socket", async move { time::timeout(ms(300), listener.accept()).await });
        let _paused = queue.pause();
        TaskBuilder::new().name("paused").queue(&queue).spawn(async {});
        time::sleep(ms(100)).await;
        spawn_blocking(move || released.recv());
        named("queued", async {});
        performance::outstanding()
    });
    let waiting = |name| match waits_of(&outstanding, name) {
        (TaskState::Waiting, waits) => waits,
        other => panic!("{name}: {other:?}"),
    };
    assert_eq!(waiting("timer"), [WaitReason::Timer(ms(400))]);
    assert_eq!(waiting("lock"), [WaitReason::Lock]);
    assert_eq!(waiting("channel"), []);
    assert_eq!(waiting("socket"), [WaitReason::Timer(ms(200)), WaitReason::Io]);
    assert!(matches!(waiting("join"), [WaitReason::Task(at)] if at.file() == file!()));
    assert_eq!(waits_of(&outstanding, "paused").0, TaskState::Paused);
    assert_eq!(waits_of(&outstanding, "queued").0, TaskState::Queued);
    assert!(outstanding.tasks.iter().any(|task| task.waits_for == [WaitReason::BlockingJob]));
    let [oldest, .., youngest] = &outstanding.tasks[..] else { panic!() };
    assert_eq!((oldest.state, oldest.age, youngest.age), (TaskState::Running, ms(100), ms(0)));
}

#[test]
fn whatever_else_keeps_run_going_is_listed_with_its_line() {
    let event_loop = virtual_loop();
    let (guard, line) = (event_loop.handle().keep_alive(), line!());
    let outstanding = event_loop.enter(|| {
        frame::request_animation_frame(|_| {});
        idle::request_idle_callback(|_| {});
        performance::outstanding()
    });
    let text = outstanding.to_string();
    for part in ["frame", "idle callback", &format!("`KeepAlive` guard from {}:{line}", file!())] {
        assert!(text.contains(part), "{text}");
    }
    drop(guard);
    event_loop.run();
    let outstanding = event_loop.enter(performance::outstanding);
    assert_eq!(outstanding.to_string(), "live tasks: 0, live resources: 0");
}

#[test]
fn tasks_that_are_alike_share_a_line() {
    let text = virtual_loop().enter(|| {
        (0..100_000).for_each(|_| named("twin", async {}));
        performance::outstanding().to_string()
    });
    assert!(text.lines().count() == 2 && text.ends_with("and 99999 more like it"), "{text}");
}

#[test]
fn sleepers_share_a_line_whatever_time_they_have_left() {
    let text = virtual_loop().block_on(async {
        for delay in [10, 20, 30] {
            named("twin", time::sleep(ms(delay)));
        }
        time::sleep(ms(1)).await;
        named("twin", time::sleep(ms(1)));
        performance::outstanding().to_string()
    });
    let states: Vec<_> =
        text.lines().filter_map(|line| Some(line.split_once(" old: ")?.1)).collect();
    assert_eq!(states, ["running", "waiting for a timer in 9.0ms; and 2 more like it", "queued"]);
}

#[test]
fn a_test_that_can_never_finish_fails_with_the_list() {
    let event_loop = strict_builder().deadlock_timeout(Some(ms(10))).build().unwrap();
    event_loop.enter(|| named("forgotten", pending::<()>()));
    for run in [&|| event_loop.run(), &|| event_loop.block_on(pending::<()>())] as [&dyn Fn(); 2] {
        let panic = panic::catch_unwind(AssertUnwindSafe(run)).unwrap_err();
        let message = panic.downcast::<String>().unwrap();
        assert!(message.contains("the task \"forgotten\" from tests"), "{message}");
    }
    assert_eq!(event_loop.block_on(async { 1 }), 1);
}

#[test]
fn a_held_clock_is_no_deadlock() {
    let (sender, answers) = async_channel::bounded(1);
    let event_loop = strict_builder().deadlock_timeout(Some(ms(0))).build().unwrap();
    let answer = event_loop.block_on(time::hold_clock(async {
        // Only once the loop has found nothing to do.
        frameloop::spawn_at(Priority::Idle, async {
            thread::spawn(move || sender.send_blocking(7))
        });
        answers.recv().await
    }));
    assert_eq!(answer, Ok(7));
}

#[test]
fn callbacks_that_wait_for_nodes_phases_are_not_paused() {
    let event_loop = strict_builder().profile(frameloop::Profile::Node).build().unwrap();
    let tasks = event_loop.enter(|| {
        time::set_timeout(ms(5), || {});
        frameloop::node::set_immediate(|| {});
        performance::outstanding().tasks
    });
    let states: Vec<_> = tasks.iter().map(|task| task.state).collect();
    assert_eq!(states, [TaskState::Waiting, TaskState::Queued]);
}
