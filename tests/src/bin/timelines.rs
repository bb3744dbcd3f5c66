//! Writes the timelines that `tests/page/devtools.mjs` loads in Chromium's Performance panel.
//!
//! Usage: `timelines DIRECTORY < NAMES`. It writes `trace.json` and `flight.json` for an app that
//! paints, and that gives each line of its input as the name of a task, a span, a mark and a measure.

fn main() -> std::io::Result<()> {
    use std::io;
    use std::path::PathBuf;
    use std::sync::mpsc;
    use std::time::Duration;

    use frameloop::frame::{self, Damage, Frame, Renderer};
    use frameloop::scheduler::TaskBuilder;
    use frameloop::{EventLoop, performance, time};

    struct Painter;

    impl Renderer for Painter {
        fn paint(&mut self, _: Frame) {
            time::advance(Duration::from_millis(2));
        }
    }

    let directory = std::env::args_os().nth(1).map(PathBuf::from);
    let directory = directory.ok_or_else(|| io::Error::other("usage: timelines DIRECTORY"))?;
    let names = io::stdin().lines().collect::<io::Result<Vec<_>>>()?;
    let (report, stalls) = mpsc::channel();
    let event_loop = EventLoop::builder()
        .virtual_time()
        .trace_file(directory.join("trace.json"))
        .flight_recorder(16 << 20)
        .watchdog(Duration::from_millis(100), move |_| _ = report.send(()))
        .build()?;
    event_loop.block_on(async {
        frame::set_renderer(Painter);
        for _ in 0..3 {
            frame::invalidate(Damage::Layout);
            frame::next_frame().await;
        }
        for name in names {
            let task = TaskBuilder::new().name(&name).spawn(async move {
                let start = performance::mark(&name);
                performance::span(&name, || time::advance(Duration::from_millis(1)));
                performance::measure(&name, start);
            });
            task.await.expect("the task does not panic");
        }
        stalls.recv().expect("the watchdog reports this wait");
    });
    let recorder = event_loop.enter(performance::flight_recorder).expect("it was asked for");
    recorder.save(directory.join("flight.json")).wait()
}
