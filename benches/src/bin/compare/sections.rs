//! Every row of the comparison, with its target.

use std::time::Duration;

use frameloop_benches::job::{Contender, Workload};
use frameloop_benches::report::count;
use frameloop_benches::runtimes::{Hold, Setting};
use frameloop_benches::workloads::latency::{Load, Probe, Trial};
use frameloop_benches::workloads::remote::Form;
use frameloop_benches::workloads::service::{Service, Yielding};
use frameloop_benches::workloads::throughput::Throughput;
use frameloop_benches::workloads::toolkit::{Observed, Tool};
use frameloop_benches::workloads::web::Web;

use crate::rows::Reading::{
    BackgroundShare, Bytes, CpuShare, DelayAt, Nanoseconds, PerSecond, Percent, StepTime,
};
use crate::rows::{Goal, Row, Section, Topic};

pub fn all() -> Vec<Section> {
    vec![
        latency(),
        saturated(),
        service(),
        jobs(),
        peers(),
        toolkit(),
        web(),
        scale(),
        precise(),
        overhead(),
    ]
}

fn repeat(work: Throughput, batches: u64) -> Workload {
    Workload::Throughput { work, batches }
}

fn trial(probe: Probe, load: Load, milliseconds: u64) -> Workload {
    Workload::Latency(Trial { probe, load, length: Duration::from_millis(milliseconds) })
}

fn cost(name: &str, title: &str, workload: Workload) -> Row {
    Row::new(name, title, workload, Nanoseconds)
}

fn delay(name: &str, title: &str, workload: Workload, percentile: f64) -> Row {
    Row::new(name, title, workload, DelayAt { percentile })
}

fn peers() -> Section {
    let post = |form| Workload::Post { form, bursts: 1 };
    let rows = vec![
        cost("spawn", "Spawn and join, batches of 1,000", repeat(Throughput::SPAWN, 400))
            .goal(Goal::Lead(1.0)),
        cost(
            "spawn-many",
            "Spawn and join, batches of 100,000",
            repeat(Throughput::Spawn { tasks: 100_000 }, 5),
        ),
        cost("switch", "Task switch, 200 tasks", repeat(Throughput::SWITCH, 10))
            .goal(Goal::Lead(1.25)),
        cost("round-trip", "Round trip between two tasks", repeat(Throughput::RoundTrip, 40))
            .goal(Goal::Lead(1.25)),
        cost("timer", "Arm and cancel a timer, 100,000 pending", repeat(Throughput::TIMER, 400))
            .goal(Goal::Lead(1.4)),
        Row::new("memory", "Memory of a parked task and its handle", Workload::ParkedTask, Bytes)
            .goal(Goal::Lead(1.0)),
        cost("post", "Post from another thread", post(Form::Closure)).goal(Goal::Lead(1.6)),
        cost("remote-spawn", "Spawn from another thread", post(Form::Future)).goal(Goal::Lead(1.2)),
        cost("channel", "The same closures over a channel", Workload::Channel { bursts: 1 })
            .goal(Goal::Lead(1.0)),
    ];
    let title = "One operation";
    Section { topic: Topic::Peers, title, contenders: Contender::RUNTIMES.to_vec(), rows }
}

fn jobs() -> Section {
    let sleepers =
        |tasks, spread| Workload::Sleepers { tasks, spread: Duration::from_millis(spread) };
    let rows = vec![
        cost("sleepers", "CPU for each of 10,000 sleeps over 400 ms", sleepers(10_000, 400))
            .goal(Goal::Lead(1.0)),
        cost("sleepers-dense", "CPU for each of 100,000 over 200 ms", sleepers(100_000, 200))
            .goal(Goal::Lead(1.2)),
        cost("hyper", "CPU for a hyper request, 32 connections", Workload::Hyper)
            .goal(Goal::Lead(1.0)),
        cost("echo", "64-byte TCP echo, 64 connections", repeat(Throughput::ECHO, 8))
            .goal(Goal::Lead(1.0)),
    ];
    Section {
        topic: Topic::Jobs,
        title: "Whole jobs",
        contenders: Contender::RUNTIMES.to_vec(),
        rows,
    }
}

fn latency() -> Section {
    let input = trial(Probe::Input, Load::Loaded, 1_000);
    let sockets = trial(Probe::Input, Load::Sockets, 1_000);
    let frames = trial(Probe::FrameInterval, Load::Loaded, 1_300);
    let sleeps = trial(Probe::Sleep, Load::Idle, 300);
    let rows = vec![
        delay("sleep", "Lateness of 0.3-2.3 ms sleeps, idle, median", sleeps, 50.0)
            .goal(Goal::Level(10.0)),
        delay("input", "Socket input under load, p99", input, 99.0).goal(Goal::Lead(2.5)),
        delay("input-sockets", "Socket input beside 1,000 busy sockets, p99", sockets, 99.0),
        delay("frames", "Error of 60 Hz frame intervals under load, p95", frames, 95.0)
            .goal(Goal::Lead(5.0)),
        Row::new("input-share", "Thread left to the load, beside input", input, BackgroundShare)
            .goal(Goal::AtLeast(93.0)),
        Row::new("frames-share", "Thread left to the load, beside frames", frames, BackgroundShare)
            .goal(Goal::AtLeast(90.0)),
    ];
    let contenders = [Contender::RUNTIMES, &[Contender::TwoTokios]].concat();
    Section { topic: Topic::Latency, title: "Latency", contenders, rows }
}

fn saturated() -> Section {
    let input = trial(Probe::Input, Load::Saturated, 1_000);
    let timers = trial(Probe::Timer, Load::Saturated, 1_000);
    let frames = |name, title, load| {
        Row::new(name, title, trial(Probe::Drawing, load, 1_000), PerSecond)
            .goal(Goal::AtLeast(58.0))
    };
    let lock = |name, title, load| delay(name, title, trial(Probe::Lock, load, 700), 100.0);
    let rows = vec![
        frames("bulk-frames", "Frames that take 8 ms", Load::Saturated),
        frames("bulk-frames-blocking", "The same, beside blocking jobs", Load::Blocking),
        delay("bulk-timers", "Timer lateness, p99", timers, 99.0).goal(Goal::AheadAndAtMost(200.0)),
        delay("bulk-input", "Socket input to its handler, p99", input, 99.0).goal(Goal::Lead(1.0)),
        Row::new("bulk-work", "Time for a step of the bulk work, beside input", input, StepTime)
            .goal(Goal::Level(5.0)),
        lock("bulk-lock", "Longest wait for a std mutex that jobs hold", Load::Saturated),
        lock("bulk-lock-blocking", "The same, beside blocking jobs", Load::Blocking),
        lock(
            "bulk-lock-contended",
            "The first, with an ordinary thread on each core",
            Load::Contended,
        ),
    ];
    let (title, contenders) = ("Beside jobs that fill every core", Contender::THREADED.to_vec());
    Section { topic: Topic::Saturated, title, contenders, rows }
}

fn service() -> Section {
    let row = |name, title, service| cost(name, title, Workload::Service(service));
    let rows = vec![
        row("axum", "Beside 1,000 busy tasks, median", Service::Loaded(Yielding::Always))
            .goal(Goal::Lead(150.0)),
        row("axum-sliced", "The same, with `yield_if_needed`", Service::Loaded(Yielding::IfNeeded))
            .goal(Goal::Lead(150.0)),
        row("axum-one-core", "The first, pinned to one core", Service::OnOneCore),
        row("axum-throughput", "No load, 32 clients, for each request", Service::Throughput)
            .goal(Goal::Lead(0.9)),
    ];
    let contenders = vec![Contender::Frameloop, Contender::Tokio, Contender::TwoTokios];
    Section { topic: Topic::Service, title: "An axum request from reqwest", contenders, rows }
}

fn toolkit() -> Section {
    let row = |name, title, tool| cost(name, title, Workload::Tool(tool));
    let missed = Workload::Tool(Tool::Lines(Observed::MissedFrames));
    let rows = vec![
        row("mutex", "Lock and unlock, uncontended", Tool::Mutex(Hold::Briefly))
            .goal(Goal::Lead(1.0)),
        row("semaphore", "Take and return a permit, uncontended", Tool::Semaphore(Hold::Briefly))
            .goal(Goal::Lead(1.0)),
        row("mutex-contended", "Lock and unlock, 16 tasks", Tool::Mutex(Hold::AcrossYield))
            .goal(Goal::Lead(1.1)),
        row(
            "semaphore-contended",
            "One of four permits, 16 tasks",
            Tool::Semaphore(Hold::AcrossYield),
        )
        .goal(Goal::Lead(1.1)),
        row("blocking", "Blocking job, one at a time", Tool::Blocking { at_once: 1 })
            .goal(Goal::Lead(1.0)),
        row("blocking-burst", "Blocking job, 100 at a time", Tool::Blocking { at_once: 100 })
            .goal(Goal::Lead(1.0)),
        row("lines", "Line of a 500 MB file", Tool::Lines(Observed::Time)).goal(Goal::Level(5.0)),
        Row::new("lines-frames", "Frames missed meanwhile", missed, Percent)
            .goal(Goal::AtMost(0.0)),
    ];
    let contenders = vec![Contender::Frameloop, Contender::Tokio, Contender::Smol];
    Section { topic: Topic::Toolkit, title: "Locks, blocking jobs and files", contenders, rows }
}

fn web() -> Section {
    let row = |name, title, work, batches| {
        cost(name, title, Workload::Web { work, batches }).goal(Goal::Lead(1.0))
    };
    let rows = vec![
        row("microtask", "Microtask that queues the next", Web::Microtasks, 500),
        row("then", "Link of a promise chain", Web::PromiseChain, 1_000),
        row("await", "Await of a resolved promise", Web::Awaits, 1_000).goal(Goal::Lead(1.2)),
        row("message", "Message between two ports", Web::Messages, 50),
    ];
    let contenders = vec![Contender::Frameloop, Contender::Node];
    Section { topic: Topic::Web, title: "Beside Node", contenders, rows }
}

/// A row for each size. Its cost may exceed the first's by as much as the logarithm of its size.
fn series(name: &str, title: &str, sizes: &[u64], workload: fn(u64) -> Workload) -> Vec<Row> {
    let first = sizes[0];
    let row = |&size: &u64| {
        let title = title.replace("{}", &count(size));
        let row = cost(&format!("{name}-{size}"), &title, workload(size));
        let limit = Some((size as f64).log(first as f64));
        if size == first {
            row
        } else {
            row.goal(Goal::Relative { to: format!("{name}-{first}"), limit })
        }
    };
    sizes.iter().map(row).collect()
}

fn scale() -> Section {
    const MILLION: u64 = 1_000_000;
    const SIZES: &[u64] = &[10_000, 100_000, MILLION];
    let reuse = "Growth of the peak in a second burst";
    let rows = [
        series("spawn", "Spawn and join, {} tasks", SIZES, |tasks| {
            repeat(Throughput::Spawn { tasks }, MILLION / tasks)
        }),
        series("switch", "Task switch, {} tasks", SIZES, |tasks| Workload::SteadySwitch {
            tasks,
            yields: 2 * MILLION / tasks,
        }),
        series("timer", "Arm and cancel a timer, {} pending", SIZES, |pending| {
            repeat(Throughput::Timer { pending: pending as usize }, 400)
        }),
        series("expiry", "Fire a timer and end its task, {} ripe", SIZES, |timers| {
            Workload::TimerExpiry { timers: timers as u32 }
        }),
        [1, 10, 1_000]
            .map(|queues| {
                let title = format!("Task switch, 1,000 tasks in {} `TaskQueue`s", count(queues));
                cost(
                    &format!("queues-{queues}"),
                    &title,
                    Workload::Queues { queues: queues as usize },
                )
                .goal(Goal::Relative { to: "switch-10000".into(), limit: Some(1.5) })
            })
            .into(),
        series("echo", "TCP echo on 64 of {} connections", &[64, 5_064], |connections| {
            repeat(Throughput::Echo { idle_connections: connections - 64 }, 4)
        }),
        vec![Row::new("reuse", reuse, Workload::SecondBurst, Percent).goal(Goal::AtMost(10.0))],
    ];
    let rows = rows.into_iter().flatten().collect();
    Section { topic: Topic::Scale, title: "Scale", contenders: vec![Contender::Frameloop], rows }
}

fn precise() -> Section {
    let mut rows = Vec::new();
    for (name, title, workload) in [
        ("sleep", "Sleeps of 0.3-2.3 ms", trial(Probe::Sleep, Load::Idle, 300)),
        ("frame", "Frames at 60 Hz", trial(Probe::FrameLateness, Load::Idle, 500)),
    ] {
        for (mode, setting, goal) in [
            ("default", Setting::Default, Goal::None),
            ("precise", Setting::Precise, Goal::AtMost(5.0)),
        ] {
            let (name, title) = (format!("{name}-{mode}"), format!("{title}, {mode}"));
            let lateness = delay(&name, &format!("{title}: median lateness"), workload, 50.0);
            let cpu =
                Row::new(&format!("{name}-cpu"), &format!("{title}: CPU"), workload, CpuShare);
            rows.extend([lateness.goal(goal), cpu].map(|row| row.setting(setting)));
        }
    }
    let contenders = vec![Contender::Frameloop];
    Section { topic: Topic::Precise, title: "Precise mode", contenders, rows }
}

fn overhead() -> Section {
    const BASE: &str = "with-nothing";
    // Short batches, so that the trace file stays small.
    let switches = |batches| repeat(Throughput::Switch { tasks: 200, yields: 100 }, batches);
    let with = |name, title, setting, batches, limit| {
        let row = cost(name, title, switches(batches)).setting(setting);
        row.goal(Goal::Relative { to: BASE.into(), limit })
    };
    let cheap = |name, title, setting| with(name, title, setting, 100, Some(1.6));
    let rows = vec![
        cost(BASE, "Default settings: all of these off", switches(100)),
        with("with-node-profile", "The Node profile", Setting::NodeProfile, 100, None),
        with("with-recorder", "The flight recorder", Setting::FlightRecorder, 100, Some(1.33)),
        cheap("with-observer", "A performance observer", Setting::Observer),
        cheap("with-wait-times", "Wait-time percentiles", Setting::WaitTimes),
        cheap("with-meter", "The meter", Setting::Meter),
        cheap("with-watchdog", "The watchdog", Setting::Watchdog),
        with("with-tracing", "A tracing subscriber", Setting::Tracing, 5, None),
        with("with-trace-file", "The trace file", Setting::TraceFile, 5, Some(5.0)),
    ];
    let contenders = vec![Contender::Frameloop];
    Section { topic: Topic::Overhead, title: "A task switch with each option on", contenders, rows }
}
