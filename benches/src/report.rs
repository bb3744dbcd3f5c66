//! What the two reports share: percentiles, figures and Markdown.

use std::collections::{HashMap, HashSet};
use std::fmt;
use std::io::{self, Write};
use std::process::ExitCode;

use hdrhistogram::Histogram;
use serde::Serialize;

use crate::failure::Failure;
use crate::job::{Contender, Job};
use crate::runner::Runs;

/// Delays in nanoseconds, to three significant figures.
pub fn histogram<'a>(nanoseconds: impl IntoIterator<Item = &'a u64>) -> Histogram<u64> {
    let mut histogram = Histogram::new(3).expect("three figures are supported");
    for &delay in nanoseconds {
        histogram.record(delay).expect("the histogram grows as needed");
    }
    histogram
}

/// A percentile of a [`histogram`], in microseconds.
pub fn microseconds_at(histogram: &Histogram<u64>, percentile: f64) -> f64 {
    histogram.value_at_percentile(percentile) as f64 / 1e3
}

/// A non-negative number with about three significant figures, and commas between thousands.
pub fn figure(value: f64) -> String {
    match value {
        ..9.995 => format!("{value:.2}"),
        ..99.95 => format!("{value:.1}"),
        _ => count(value.round() as u64),
    }
}

/// A whole number with commas between thousands.
pub fn count(number: u64) -> String {
    match number {
        ..1_000 => number.to_string(),
        _ => format!("{},{:03}", count(number / 1_000), number % 1_000),
    }
}

/// A Markdown table that also lines up in a terminal.
pub struct Table {
    /// How many of the first columns hold text. The rest hold figures, and align right.
    pub text_columns: usize,
    pub header: Vec<String>,
    pub rows: Vec<Vec<String>>,
}

impl fmt::Display for Table {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let width = |column: usize| {
            let cells = self.rows.iter().chain([&self.header]).map(|row| &row[column]);
            cells.map(|cell| cell.chars().count()).fold(3, usize::max)
        };
        let widths: Vec<_> = (0..self.header.len()).map(width).collect();
        let rule = |(column, width): (usize, &usize)| {
            "-".repeat(width - 1) + if column < self.text_columns { "-" } else { ":" }
        };
        let rule = widths.iter().enumerate().map(rule).collect();
        for row in [&self.header, &rule].into_iter().chain(&self.rows) {
            for (column, (cell, &width)) in row.iter().zip(&widths).enumerate() {
                if column < self.text_columns {
                    write!(formatter, "| {cell:<width$} ")?;
                } else {
                    write!(formatter, "| {cell:>width$} ")?;
                }
            }
            writeln!(formatter, "|")?;
        }
        Ok(())
    }
}

/// A line for each job with attempts that gave no measurement. A skipped peer is named once.
pub fn notes(jobs: &[(String, Job)], runs: &HashMap<Job, Runs>) -> Vec<String> {
    let mut notes = Vec::new();
    let mut seen = HashSet::new();
    for (label, job) in jobs.iter().filter(|(_, job)| seen.insert(job)) {
        let Some(trouble) = runs[job].trouble() else { continue };
        let note = match runs[job].failures.last() {
            Some(Failure::Skipped(_)) => format!("{} {trouble}", job.contender),
            _ => format!("{} ({label}) {trouble}", job.contender),
        };
        if !notes.contains(&note) {
            notes.push(note);
        }
    }
    notes
}

/// Whether a command-line filter lets `item` through. An empty one lets all through.
pub fn wanted<T: PartialEq>(filter: &[T], item: &T) -> bool {
    filter.is_empty() || filter.contains(item)
}

pub fn render(results: &(impl Serialize + fmt::Display), as_json: bool) -> String {
    if as_json {
        serde_json::to_string_pretty(results).expect("results serialize")
    } else {
        results.to_string()
    }
}

pub fn warn_if_unoptimized() {
    if cfg!(debug_assertions) {
        eprintln!("warning: these figures come from a debug build; run with --release");
    }
}

/// Prints a report. A peer's trouble is only a note, but frameloop's is a failure.
pub fn publish(report: &str, runs: &HashMap<Job, Runs>) -> ExitCode {
    if let Err(error) = writeln!(io::stdout(), "{}", report.trim_end()) {
        eprintln!("error: cannot print the report: {error}");
        return ExitCode::FAILURE;
    }
    let mut ours = runs.iter().filter(|(job, _)| job.contender == Contender::Frameloop);
    if ours.any(|(_, runs)| !runs.failures.is_empty()) {
        eprintln!("error: frameloop did not finish every run");
        return ExitCode::FAILURE;
    }
    ExitCode::SUCCESS
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn figures_keep_three_digits_and_group_thousands() {
        let shown = [0.5, 9.999, 26.04, 99.96, 21_004.6, 1e6].map(figure);
        assert_eq!(shown, ["0.50", "10.0", "26.0", "100", "21,005", "1,000,000"]);
    }

    #[test]
    fn tables_line_up_by_characters() {
        let row = |cells: [&str; 2]| cells.map(String::from).to_vec();
        let table =
            Table { text_columns: 1, header: row(["Row", "a"]), rows: vec![row(["x", "1 µs"])] };
        assert_eq!(table.to_string(), "| Row |    a |\n| --- | ---: |\n| x   | 1 µs |\n");
    }
}
