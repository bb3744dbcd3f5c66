//! What the tour prints.

use std::io::{self, Write};
use std::time::Duration;

use frameloop_examples::{grouped, millis};

use crate::load::{BUSY_TASKS, LONG_JOB, Load, Measurements, PHASE, long_jobs};
use crate::ordering::Step;

pub fn ordering(out: &mut impl Write, steps: &[Step]) -> io::Result<()> {
    writeln!(out, "\n1. What runs when\n")?;
    writeln!(
        out,
        "   One task makes {} calls. Their work has just run in this order:\n",
        steps.len()
    )?;
    for Step { queued, call, why } in steps {
        writeln!(out, "   {:>3}  {call:25} {why}", format!("#{queued}"))?;
    }
    Ok(())
}

pub fn introduce_load(out: &mut impl Write) -> io::Result<()> {
    let (busy_tasks, long_jobs) = (grouped(BUSY_TASKS as u64), long_jobs());
    writeln!(
        out,
        "
2. Staying responsive

   One thread animates at 60 Hz, and answers input and TCP requests from
   another, for {PHASE:?} beside each of these loads:

   sliced     {busy_tasks} background tasks on the same thread, which never finish
   offloaded  {long_jobs} background jobs that fill every core, in calls of {LONG_JOB:?}
   quiet      none
"
    )
}

type Figure = fn(&Measurements) -> String;

pub fn load(out: &mut impl Write, columns: &[(Load, Measurements)]) -> io::Result<()> {
    let rows: [(&str, Figure); 9] = [
        ("input latency, median", |m| percentile(&m.latencies.input, 50)),
        ("input latency, 99th percentile", |m| percentile(&m.latencies.input, 99)),
        ("TCP round trip, median", |m| percentile(&m.latencies.requests, 50)),
        ("TCP round trip, 99th percentile", |m| percentile(&m.latencies.requests, 99)),
        ("TCP requests served", |m| m.latencies.requests.len().to_string()),
        ("frames drawn", |m| m.frames.drawn.to_string()),
        ("frames missed", |m| m.frames.missed.to_string()),
        ("background work done", |m| format!("{} ms", m.background_work.as_millis())),
        ("idle work done", |m| {
            m.idle_work.map_or("-".into(), |work| format!("{} ms", work.as_millis()))
        }),
    ];
    let headings: String = columns.iter().map(|(load, _)| format!("{:>12}", load.name())).collect();
    writeln!(out, "   {:32}{headings}", "")?;
    for (name, figure) in rows {
        let cells: String = columns.iter().map(|(_, m)| format!("{:>12}", figure(m))).collect();
        writeln!(out, "   {name:32}{cells}")?;
    }
    writeln!(
        out,
        "
   Sliced tasks call `yield_if_needed`, and offloaded jobs run on threads of
   low priority, so input, requests and frames go first. Idle work gets only
   the time that nothing else wants."
    )?;
    if cfg!(debug_assertions) {
        writeln!(out, "   This is a debug build: add --release for true figures.")?;
    }
    writeln!(out, "\nNext: cargo run --release --example dashboard")
}

fn percentile(sorted: &[Duration], percent: usize) -> String {
    millis(sorted[(sorted.len() * percent).div_ceil(100) - 1])
}
