//! Compares frameloop with its peers, row by row, and says which targets it meets.

mod results;
mod rows;
mod sections;

use std::process::ExitCode;

use clap::error::ErrorKind;
use clap::{CommandFactory, Parser};
use frameloop_benches::job::{Contender, Job};
use frameloop_benches::report::{self, wanted};
use frameloop_benches::runner;

use crate::results::Results;
use crate::rows::{Section, Topic};

/// Compares frameloop with its peers, and prints the medians as Markdown tables.
#[derive(Parser)]
#[command(name = "compare")]
struct Options {
    /// Run only these sections
    #[arg(long, value_delimiter = ',')]
    section: Vec<Topic>,
    /// Run only these rows (--list names them)
    #[arg(long, value_delimiter = ',')]
    row: Vec<String>,
    /// Run only these contenders
    #[arg(long, value_delimiter = ',')]
    runtime: Vec<Contender>,
    /// How many times each contender runs each row
    #[arg(long, default_value_t = 3, value_parser = clap::value_parser!(u32).range(1..=1000))]
    rounds: u32,
    /// Use no child processes, for a profiler's sake. Hangs are then not cut short, and memory
    /// rows hold only for the first run
    #[arg(long)]
    in_process: bool,
    /// Print JSON, with the figure of every round
    #[arg(long)]
    json: bool,
    /// Name the rows, and run nothing
    #[arg(long)]
    list: bool,
}

impl Options {
    /// The sections, cut down to the rows and contenders that were asked for.
    fn select(&self) -> Result<Vec<Section>, String> {
        let mut sections = sections::all();
        let exists = |name: &String| {
            sections.iter().flat_map(|section| &section.rows).any(|row| row.name == *name)
        };
        if let Some(unknown) = self.row.iter().find(|name| !exists(name)) {
            return Err(format!("there is no row '{unknown}'; --list names the rows"));
        }
        sections.retain_mut(|section| {
            section.rows.retain(|row| wanted(&self.row, &row.name));
            section.contenders.retain(|contender| wanted(&self.runtime, contender));
            wanted(&self.section, &section.topic) && section.jobs().next().is_some()
        });
        if sections.is_empty() {
            return Err("no row matches all of --section, --row and --runtime".into());
        }
        Ok(sections)
    }
}

fn main() -> ExitCode {
    runner::serve_if_child();
    let options = Options::parse();
    let sections = options
        .select()
        .unwrap_or_else(|error| Options::command().error(ErrorKind::InvalidValue, error).exit());
    if options.list {
        return report::publish(&list(&sections), &Default::default());
    }

    report::warn_if_unoptimized();
    let jobs: Vec<_> = sections.iter().flat_map(Section::jobs).collect();
    let run = if options.in_process { Job::run } else { runner::in_child };
    let runs = runner::take_turns(&jobs, options.rounds, run);
    let results = Results::new(&sections, &runs, options.rounds, report::notes(&jobs, &runs));
    report::publish(&report::render(&results, options.json), &runs)
}

fn list(sections: &[Section]) -> String {
    let rows = sections.iter().flat_map(|section| &section.rows);
    rows.map(|row| format!("{:<24}{}\n", row.name, row.title)).collect()
}
