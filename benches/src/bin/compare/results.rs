//! Medians, leads and verdicts, as data and as Markdown.

use std::collections::HashMap;
use std::fmt;

use frameloop_benches::job::{Contender, Job};
use frameloop_benches::report::{Table, figure};
use frameloop_benches::runner::Runs;
use serde::Serialize;

use crate::rows::{Goal, Reading, Row, Section, Topic};

#[derive(Serialize)]
pub struct Results {
    rounds: u32,
    sections: Vec<SectionResult>,
    notes: Vec<String>,
}

#[derive(Serialize)]
struct SectionResult {
    name: Topic,
    title: &'static str,
    rows: Vec<RowResult>,
}

#[derive(Serialize)]
struct RowResult {
    name: String,
    title: String,
    unit: &'static str,
    cells: Vec<Cell>,
    #[serde(flatten)]
    verdict: Verdict,
}

#[derive(Serialize)]
struct Cell {
    runtime: Contender,
    median: Option<f64>,
    rounds: Vec<f64>,
    /// Why there is no median.
    missing: Option<&'static str>,
}

/// Each part is absent if the row has no use for it, or the figures it needs were not measured.
#[derive(Debug, Default, PartialEq, Serialize)]
struct Verdict {
    /// The best rival's median over frameloop's.
    lead: Option<f64>,
    /// Whether the spreads of frameloop and that rival overlap.
    draw: bool,
    /// frameloop's median over its median in the row that this one is compared with.
    relative: Option<f64>,
    target: Option<String>,
    met: Option<bool>,
}

impl Results {
    pub fn new(
        sections: &[Section],
        runs: &HashMap<Job, Runs>,
        rounds: u32,
        notes: Vec<String>,
    ) -> Self {
        let sections = sections.iter().map(|section| SectionResult::new(section, runs)).collect();
        Self { rounds, sections, notes }
    }
}

impl SectionResult {
    fn new(section: &Section, runs: &HashMap<Job, Runs>) -> Self {
        let mut rows: Vec<RowResult> = Vec::new();
        for row in &section.rows {
            let cell = |&contender| Cell::new(row, contender, &runs[&row.job(contender)]);
            let cells: Vec<_> = section.contenders.iter().map(cell).collect();
            let earlier = |name: &str| ours(&rows.iter().find(|row| row.name == name)?.cells);
            let unit = row.reading.unit();
            let verdict = Verdict::new(&row.goal, unit, &cells, earlier);
            let (name, title) = (row.name.clone(), row.title.clone());
            rows.push(RowResult { name, title, unit, cells, verdict });
        }
        Self { name: section.topic, title: section.title, rows }
    }
}

impl Cell {
    fn new(row: &Row, runtime: Contender, runs: &Runs) -> Self {
        if runtime == Contender::TwoTokios && matches!(row.reading, Reading::BackgroundShare) {
            return Self { runtime, median: None, rounds: Vec::new(), missing: Some("n/a") };
        }
        let rounds: Vec<_> = runs.measurements.iter().map(|run| row.reading.of(run)).collect();
        let missing = rounds.is_empty().then(|| runs.placeholder());
        Self { runtime, median: median(rounds.clone()), rounds, missing }
    }
}

fn median(mut values: Vec<f64>) -> Option<f64> {
    values.sort_by(f64::total_cmp);
    let upper = *values.get(values.len() / 2)?;
    Some(upper.midpoint(values[(values.len() - 1) / 2]))
}

impl Cell {
    /// The lower and upper quartiles of its rounds.
    fn spread(&self) -> Option<[f64; 2]> {
        let mut rounds = self.rounds.clone();
        rounds.sort_by(f64::total_cmp);
        let quarter = rounds.len() / 4;
        Some([*rounds.get(quarter)?, rounds[rounds.len() - 1 - quarter]])
    }

    fn text(&self, unit: &str) -> String {
        let Some((median, [low, high])) = self.median.zip(self.spread()) else {
            return self.missing.unwrap_or_default().to_owned();
        };
        let spread = if high > low { 50.0 * (high - low) / median } else { 0.0 };
        let (median, unit) =
            if unit == "ns" && median >= 1e4 { (median / 1e3, "µs") } else { (median, unit) };
        format!("{} {unit} ±{spread:.0}%", figure(median))
    }
}

fn ours(cells: &[Cell]) -> Option<f64> {
    cells.iter().find(|cell| cell.runtime == Contender::Frameloop)?.median
}

/// monoio is shown but is no rival, because its wakers are not thread-safe. Nor is a second thread.
fn best_rival(cells: &[Cell]) -> Option<&Cell> {
    let rivals = || {
        cells.iter().filter(|cell| {
            !matches!(cell.runtime, Contender::Frameloop | Contender::Monoio | Contender::TwoTokios)
        })
    };
    // A rival that never finished may have been the best.
    if rivals().any(|cell| matches!(cell.missing, Some("hung" | "failed"))) {
        return None;
    }
    let timed = rivals().filter_map(|cell| Some((cell, cell.median?)));
    Some(timed.min_by(|a, b| a.1.total_cmp(&b.1))?.0)
}

fn lead(cells: &[Cell]) -> Option<f64> {
    Some(best_rival(cells)?.median? / ours(cells)?)
}

fn is_draw(cells: &[Cell]) -> bool {
    let ours = cells.iter().find(|cell| cell.runtime == Contender::Frameloop);
    let spreads = ours.and_then(Cell::spread).zip(best_rival(cells).and_then(Cell::spread));
    spreads.is_some_and(|(ours, theirs)| ours[0] <= theirs[1] && theirs[0] <= ours[1])
}

impl Verdict {
    fn new(goal: &Goal, unit: &str, cells: &[Cell], earlier: impl Fn(&str) -> Option<f64>) -> Self {
        let (ours, lead) = (ours(cells), lead(cells));
        let draw = is_draw(cells);
        let against = |target, met| Self { target: Some(target), met, draw, ..Self::default() };
        match *goal {
            Goal::None => Self { lead, draw, ..Self::default() },
            Goal::Lead(needed) => {
                Self { lead, ..against(format!("{needed}x"), lead.map(|lead| lead >= needed)) }
            }
            Goal::Level(percent) => {
                let met = lead.map(|lead| lead * (1.0 + percent / 100.0) >= 1.0);
                Self { lead, ..against(format!("within {percent}%"), met) }
            }
            Goal::AheadAndAtMost(limit) => {
                let met = ours.zip(lead).map(|(ours, lead)| ours <= limit && lead > 1.0);
                Self { lead, ..against(format!("ahead, and ≤ {limit} {unit}"), met) }
            }
            Goal::AtLeast(floor) => {
                against(format!("≥ {floor} {unit}"), ours.map(|ours| ours >= floor))
            }
            Goal::AtMost(limit) => {
                against(format!("≤ {limit} {unit}"), ours.map(|ours| ours <= limit))
            }
            Goal::Relative { ref to, limit } => {
                let relative = ours.zip(earlier(to)).map(|(ours, base)| ours / base);
                let target = limit.map(|limit| format!("≤ {limit:.2}x"));
                let met = relative.zip(limit).map(|(relative, limit)| relative <= limit);
                Self { relative, target, met, ..Self::default() }
            }
        }
    }
}

impl SectionResult {
    fn table(&self) -> Table {
        type Show = fn(&Verdict) -> Option<String>;
        let verdict_columns: [(&str, Show); 4] = [
            ("Lead", |verdict| {
                verdict.lead.map(|lead| figure(lead) + if verdict.draw { "x, a draw" } else { "x" })
            }),
            ("Relative", |verdict| verdict.relative.map(|relative| figure(relative) + "x")),
            ("Target", |verdict| verdict.target.clone()),
            ("Met", |verdict| verdict.met.map(|met| if met { "yes" } else { "NO" }.into())),
        ];
        let in_use =
            |(_, show): &(_, Show)| self.rows.iter().any(|row| show(&row.verdict).is_some());
        let verdict_columns: Vec<_> = verdict_columns.into_iter().filter(in_use).collect();

        let mut header = vec!["Workload".to_owned()];
        header.extend(self.rows[0].cells.iter().map(|cell| cell.runtime.to_string()));
        header.extend(verdict_columns.iter().map(|(title, _)| title.to_string()));
        let line = |row: &RowResult| {
            let mut line = vec![row.title.clone()];
            line.extend(row.cells.iter().map(|cell| cell.text(row.unit)));
            line.extend(
                verdict_columns.iter().map(|(_, show)| show(&row.verdict).unwrap_or_default()),
            );
            line
        };
        Table { text_columns: 1, header, rows: self.rows.iter().map(line).collect() }
    }
}

impl fmt::Display for Results {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        for section in &self.sections {
            writeln!(formatter, "## {}\n\n{}", section.title, section.table())?;
        }
        let plural = if self.rounds == 1 { "" } else { "s" };
        writeln!(
            formatter,
            "Medians of {} round{plural}, ± half the range between the quartiles. Lead is the best \
             figure of the others, monoio and two-tokios aside, over frameloop's. It is a draw if \
             those two ranges overlap.\n",
            self.rounds
        )?;
        self.notes.iter().try_for_each(|note| writeln!(formatter, "- {note}"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use Contender::{Frameloop, Glommio, Monoio, Smol, Tokio};

    fn judge(goal: Goal, medians: &[(Contender, Option<f64>)]) -> Verdict {
        let cell = |&(runtime, median)| Cell { runtime, median, rounds: vec![], missing: None };
        let cells: Vec<_> = medians.iter().map(cell).collect();
        Verdict::new(&goal, "ns", &cells, |name| (name == "base").then_some(10.0))
    }

    #[test]
    fn median_of_odd_even_and_no_rounds() {
        assert_eq!(median(vec![9.0, 1.0, 2.0]), Some(2.0));
        assert_eq!(median(vec![9.0, 1.0, 2.0, 4.0]), Some(3.0));
        assert_eq!(median(vec![]), None);
    }

    #[test]
    fn the_lead_is_over_the_best_rival_that_ran() {
        let medians = [
            (Frameloop, Some(100.0)),
            (Tokio, Some(220.0)),
            (Smol, Some(140.0)),
            (Glommio, None),
            (Monoio, Some(50.0)),
        ];
        let verdict = judge(Goal::Lead(1.5), &medians);
        assert_eq!((verdict.lead, verdict.met), (Some(1.4), Some(false)));
        assert_eq!(judge(Goal::Lead(1.3), &medians).met, Some(true));
    }

    #[test]
    fn a_lead_inside_the_spread_is_a_draw() {
        let cell = |runtime, rounds: &[f64]| Cell {
            runtime,
            median: median(rounds.into()),
            rounds: rounds.into(),
            missing: None,
        };
        let ours = || cell(Frameloop, &[8.0, 9.0, 10.0, 11.0, 50.0]);
        assert!(is_draw(&[ours(), cell(Tokio, &[10.0, 11.0, 12.0, 13.0, 14.0])]));
        assert!(!is_draw(&[ours(), cell(Tokio, &[10.0, 12.0, 12.0, 13.0, 14.0])]));
        assert_eq!(ours().text("ns"), "10.0 ns ±10%");
    }

    #[test]
    fn without_a_rival_there_is_no_verdict() {
        assert_eq!(judge(Goal::Lead(1.0), &[(Frameloop, Some(1.0))]).met, None);
    }

    #[test]
    fn a_rival_that_always_hung_leaves_the_lead_open() {
        let cell = |runtime, median, missing| Cell { runtime, median, rounds: vec![], missing };
        let cells = [
            cell(Frameloop, Some(1.0), None),
            cell(Tokio, Some(9.0), None),
            cell(Glommio, None, Some("hung")),
        ];
        assert_eq!(lead(&cells), None);
    }

    #[test]
    fn level_allows_the_stated_excess() {
        let met = |ours| judge(Goal::Level(5.0), &[(Frameloop, ours), (Tokio, Some(100.0))]).met;
        assert_eq!((met(Some(104.9)), met(Some(105.1))), (Some(true), Some(false)));
    }

    #[test]
    fn a_limit_and_a_lead_must_both_be_met() {
        let met = |ours, theirs| {
            judge(Goal::AheadAndAtMost(200.0), &[(Frameloop, Some(ours)), (Tokio, Some(theirs))])
                .met
        };
        assert_eq!(
            [met(100.0, 150.0), met(100.0, 50.0), met(250.0, 300.0)],
            [true, false, false].map(Some)
        );
    }

    #[test]
    fn growth_is_held_against_the_earlier_row() {
        let goal = Goal::Relative { to: "base".into(), limit: Some(1.5) };
        let verdict = judge(goal, &[(Frameloop, Some(20.0))]);
        assert_eq!((verdict.relative, verdict.met), (Some(2.0), Some(false)));
    }
}
