//! What the tour prints.

use std::io::{self, Write};
use std::time::Duration;

use frameloop_examples::{grouped, millis};

use crate::load::{BUSY_TASKS, Measurements, PHASE};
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
    let busy_tasks = grouped(BUSY_TASKS as u64);
    writeln!(
        out,
        "
2. Staying responsive

   One thread animates at 60 Hz, and answers input and TCP requests from
   another: for {PHASE:?} beside {busy_tasks} background tasks that never finish,
   and then for {PHASE:?} without them.
"
    )
}

type Figure = fn(&Measurements) -> String;

pub fn load(out: &mut impl Write, busy: &Measurements, quiet: &Measurements) -> io::Result<()> {
    let rows: [(&str, Figure); 9] = [
        ("input latency, median", |m| percentile(&m.latencies.input, 50)),
        ("input latency, 99th percentile", |m| percentile(&m.latencies.input, 99)),
        ("TCP round trip, median", |m| percentile(&m.latencies.requests, 50)),
        ("TCP round trip, 99th percentile", |m| percentile(&m.latencies.requests, 99)),
        ("TCP requests served", |m| m.latencies.requests.len().to_string()),
        ("frames drawn", |m| m.frames.drawn.to_string()),
        ("frames missed", |m| m.frames.missed.to_string()),
        ("background work done", |m| format!("{} ms", m.background_work.as_millis())),
        ("idle work done", |m| format!("{} ms", m.idle_work.as_millis())),
    ];
    writeln!(out, "   {:32}{:>12}{:>12}", "", "busy", "quiet")?;
    for (name, figure) in rows {
        writeln!(out, "   {name:32}{:>12}{:>12}", figure(busy), figure(quiet))?;
    }
    writeln!(
        out,
        "
   Background tasks call `yield_if_needed`, so input, requests and frames go
   first. Idle work gets only the time that nothing else wants."
    )?;
    if cfg!(debug_assertions) {
        writeln!(out, "   This is a debug build: add --release for true figures.")?;
    }
    writeln!(out, "\nNext: cargo run --release --example dashboard")
}

fn percentile(sorted: &[Duration], percent: usize) -> String {
    millis(sorted[(sorted.len() * percent).div_ceil(100) - 1])
}
