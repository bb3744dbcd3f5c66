//! The latency report: how long input, timers, frames and wakes wait, idle and under load.

mod plot;
mod results;

use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::time::Duration;

use clap::Parser;
use clap::builder::{PossibleValuesParser, TypedValueParser};
use frameloop_benches::job::Contender;
use frameloop_benches::{report, runner};

use crate::plot::Plot;
use crate::results::{Case, Event, Results};

/// A long trial is split into turns of at most this length, so that a hang loses little.
const LONGEST_TURN: Duration = Duration::from_secs(1);

/// Measures how long events wait for their handlers, on an idle thread, a busy one and a
/// saturated machine.
#[derive(Parser)]
#[command(name = "latency")]
struct Options {
    /// Seconds that each runtime spends on each event under each load; frames get twice as long
    #[arg(long, value_name = "SECONDS", default_value = "2", value_parser = parse_seconds)]
    duration: Duration,
    /// Measure only these events
    #[arg(long, value_delimiter = ',')]
    event: Vec<Event>,
    /// Measure only these runtimes
    #[arg(long, value_delimiter = ',', value_parser = runtime_parser())]
    runtime: Vec<Contender>,
    /// Print JSON in place of the table
    #[arg(long)]
    json: bool,
    /// Also draw the percentiles into this file
    #[arg(long, value_name = "PATH")]
    svg: Option<PathBuf>,
}

fn parse_seconds(text: &str) -> Result<Duration, &'static str> {
    let seconds = text.parse().ok().filter(|seconds| (0.01..=3600.0).contains(seconds));
    seconds.map(Duration::from_secs_f64).ok_or("give a number of seconds from 0.01 to 3600")
}

/// Accepts the contenders that run Rust futures.
fn runtime_parser() -> impl TypedValueParser<Value = Contender> {
    let names = results::contenders().filter_map(clap::ValueEnum::to_possible_value);
    PossibleValuesParser::new(names).try_map(|name| clap::ValueEnum::from_str(&name, false))
}

fn main() -> ExitCode {
    runner::serve_if_child();
    let options = Options::parse();
    // Opened now, so that a bad path is not found out after minutes of measuring. An earlier plot
    // stays as it is until there is a new one.
    let open = |path: &Path| File::options().append(true).create(true).open(path);
    if let Some(path) = &options.svg
        && let Err(error) = open(path)
    {
        return cannot_write(path, &error);
    }

    report::warn_if_unoptimized();
    let rounds = options.duration.div_duration_f64(LONGEST_TURN).ceil() as u32;
    let mut cases = Case::all(options.duration / rounds);
    cases.retain(|case| {
        report::wanted(&options.event, &case.event)
            && report::wanted(&options.runtime, &case.runtime)
    });
    let jobs: Vec<_> = cases.iter().map(|case| (case.label(), case.job())).collect();
    let runs = runner::take_turns(&jobs, rounds, runner::in_child);

    let results = Results::new(&cases, &runs, report::notes(&jobs, &runs));
    let status = report::publish(&report::render(&results, options.json), &runs);
    if let Some(path) = &options.svg
        && let Err(error) = std::fs::write(path, Plot(&results).to_string())
    {
        return cannot_write(path, &error);
    }
    status
}

fn cannot_write(path: &Path, error: &io::Error) -> ExitCode {
    eprintln!("error: cannot write the plot to {}: {error}", path.display());
    ExitCode::FAILURE
}
