//! The percentile plot: a panel for each event and load, a curve for each runtime.
//!
//! Both axes are logarithmic. Across, a percentile stands at its number of nines, so that the
//! tail gets as much room as the median.

use std::fmt::{self, Formatter};
use std::ops::RangeInclusive;

use frameloop_benches::job::Contender;
use frameloop_benches::workloads::latency::Load;
use hdrhistogram::Histogram;

use crate::results::{CaseResult, Event, Results, contenders};

const PANEL_WIDTH: f64 = 210.0;
const PANEL_HEIGHT: f64 = 190.0;
const COLUMN_STEP: f64 = PANEL_WIDTH + 32.0;
const ROW_STEP: f64 = PANEL_HEIGHT + 92.0;
const LEFT: f64 = 76.0;
const TOP: f64 = 136.0;
/// The heading and the legend need this much, however few the panels.
const LEAST_WIDTH: f64 = 700.0;
const LEGEND_COLUMNS: usize = 5;

/// The right edge of a panel is p99.9.
const NINES: f64 = 3.0;
const PERCENTILE_TICKS: [f64; 4] = [50.0, 90.0, 99.0, 99.9];
const POINTS_PER_CURVE: u32 = 120;

const STYLE: &str = "\
    text{font:12px system-ui,'Segoe UI',Helvetica,Arial,sans-serif;fill:#59636e}\
    .title{font-size:19px;font-weight:600;fill:#1f2328}\
    .load{font-size:14px;font-weight:600;fill:#1f2328}\
    .label{font-size:13px;fill:#1f2328}\
    .tick{font-size:11px}\
    .panel{fill:#f6f8fa}\
    .grid{stroke:#dde2e8}\
    .curve{fill:none;stroke-linejoin:round;stroke-linecap:round}";

pub struct Plot<'a>(pub &'a Results);

impl fmt::Display for Plot<'_> {
    fn fmt(&self, svg: &mut Formatter<'_>) -> fmt::Result {
        let columns = self.0.events().count() as f64;
        let width = (LEFT + columns * COLUMN_STEP).max(LEAST_WIDTH);
        let height = TOP + 3.0 * ROW_STEP - 46.0;
        writeln!(
            svg,
            r#"<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" viewBox="0 0 {width} {height}" role="img">"#
        )?;
        writeln!(svg, "<title>Latency percentiles</title><style>{STYLE}</style>")?;
        writeln!(svg, r#"<rect width="100%" height="100%" rx="8" fill="white"/>"#)?;
        text(
            svg,
            "title",
            "start",
            (24.0, 36.0),
            "How long events wait, by percentile (lower is better)",
        )?;
        self.legend(svg)?;

        let decades = self.decades();
        let loads = [
            (Load::Idle, "Idle thread"),
            (Load::Loaded, "Beside 1,000 background tasks in 20 µs slices"),
            (Load::Saturated, "Beside jobs of 50 ms that fill every core"),
        ];
        for (row, (load, heading)) in loads.into_iter().enumerate() {
            let top = TOP + row as f64 * ROW_STEP;
            text(svg, "load", "start", (24.0, top - 34.0), heading)?;
            for (column, (event, cases)) in self.0.events().enumerate() {
                let left = LEFT + column as f64 * COLUMN_STEP;
                let panel = Panel { left, top, decades: decades.clone() };
                panel.axes(svg, event, column == 0)?;
                // In reverse, so that frameloop's curve lies on top.
                let cases = cases.iter().rev().filter(|result| result.case.load == load);
                for (runtime, histogram) in cases.filter_map(measured) {
                    panel.curve(svg, runtime, histogram)?;
                }
            }
        }
        writeln!(svg, "</svg>")
    }
}

fn measured(result: &CaseResult) -> Option<(Contender, &Histogram<u64>)> {
    Some((result.case.runtime, &result.summary.as_ref()?.histogram))
}

impl Plot<'_> {
    fn legend(&self, svg: &mut Formatter<'_>) -> fmt::Result {
        let is_drawn = |runtime: &&Contender| {
            self.0.cases.iter().filter_map(measured).any(|(drawn, _)| drawn == **runtime)
        };
        for (index, &runtime) in contenders().filter(is_drawn).enumerate() {
            let x = 24.0 + 130.0 * (index % LEGEND_COLUMNS) as f64;
            let y = 56.0 + 18.0 * (index / LEGEND_COLUMNS) as f64;
            polyline(svg, runtime, [(x, y), (x + 26.0, y)])?;
            text(svg, "label", "start", (x + 34.0, y + 4.0), &runtime.to_string())?;
        }
        Ok(())
    }

    /// The powers of ten, in nanoseconds, between which all panels run: from 1 µs to above the
    /// highest curve.
    fn decades(&self) -> RangeInclusive<u32> {
        let histograms = self.0.cases.iter().filter_map(measured);
        let highest = histograms.map(|(_, histogram)| histogram.value_at_percentile(99.9)).max();
        3..=highest.unwrap_or(0).max(1_000).ilog10() + 1
    }
}

struct Panel {
    left: f64,
    top: f64,
    decades: RangeInclusive<u32>,
}

impl Panel {
    fn x(&self, nines: f64) -> f64 {
        self.left + PANEL_WIDTH * nines / NINES
    }

    fn y(&self, nanoseconds: u64) -> f64 {
        let (low, high) = (f64::from(*self.decades.start()), f64::from(*self.decades.end()));
        let height = ((nanoseconds as f64).log10() - low) / (high - low);
        self.top + PANEL_HEIGHT * (1.0 - height.clamp(0.0, 1.0))
    }

    fn axes(&self, svg: &mut Formatter<'_>, event: Event, label_delays: bool) -> fmt::Result {
        let Self { left, top, .. } = *self;
        text(svg, "label", "start", (left, top - 10.0), event.title())?;
        writeln!(
            svg,
            r#"<rect class="panel" x="{left}" y="{top}" width="{PANEL_WIDTH}" height="{PANEL_HEIGHT}"/>"#
        )?;
        for decade in self.decades.clone() {
            let delay = 10u64.pow(decade);
            let y = self.y(delay);
            writeln!(svg, r#"<path class="grid" d="M{left} {y:.1}h{PANEL_WIDTH}"/>"#)?;
            if label_delays {
                let label = format!("{:?}", std::time::Duration::from_nanos(delay));
                text(svg, "tick", "end", (left - 8.0, y + 4.0), &label)?;
            }
        }
        for percentile in PERCENTILE_TICKS {
            let x = self.x(-(1.0 - percentile / 100.0).log10());
            writeln!(svg, r#"<path class="grid" d="M{x:.1} {top}v{PANEL_HEIGHT}"/>"#)?;
            text(svg, "tick", "middle", (x, top + PANEL_HEIGHT + 16.0), &format!("p{percentile}"))?;
        }
        Ok(())
    }

    /// A curve stops where its samples run out.
    fn curve(
        &self,
        svg: &mut Formatter<'_>,
        runtime: Contender,
        histogram: &Histogram<u64>,
    ) -> fmt::Result {
        let reach = (histogram.len() as f64).log10().min(NINES);
        let points = (1..=POINTS_PER_CURVE).map(|step| {
            let nines = reach * f64::from(step) / f64::from(POINTS_PER_CURVE);
            (self.x(nines), self.y(histogram.value_at_quantile(1.0 - 0.1f64.powf(nines))))
        });
        polyline(svg, runtime, points)
    }
}

/// The colours stay apart for colour-blind readers, and the dashes where curves coincide.
fn polyline(
    svg: &mut Formatter<'_>,
    runtime: Contender,
    points: impl IntoIterator<Item = (f64, f64)>,
) -> fmt::Result {
    let (colour, width, dashes) = match runtime {
        Contender::Frameloop => ("#0072b2", 3.0, "none"),
        Contender::Tokio => ("#d55e00", 1.6, "none"),
        Contender::Smol => ("#009e73", 1.6, "6 4"),
        Contender::Glommio => ("#cc79a7", 1.6, "none"),
        Contender::Compio => ("#e69f00", 1.6, "3 3"),
        Contender::AsyncRuntime => ("#8c6d31", 1.6, "6 2"),
        Contender::TokioShared => ("#d55e00", 1.6, "8 3"),
        Contender::TokioSplit => ("#56b4e9", 1.6, "3 3"),
        Contender::TokioNiced => ("#1f2328", 1.6, "none"),
        Contender::Monoio | Contender::TwoTokios | Contender::Node => ("#57606a", 1.6, "1 4"),
    };
    write!(
        svg,
        r#"<polyline class="curve" stroke="{colour}" stroke-width="{width}" stroke-dasharray="{dashes}" points=""#
    )?;
    points.into_iter().try_for_each(|(x, y)| write!(svg, "{x:.1},{y:.1} "))?;
    writeln!(svg, r#""/>"#)
}

/// `content` is not escaped: all of it is written in this program.
fn text(
    svg: &mut Formatter<'_>,
    class: &str,
    anchor: &str,
    (x, y): (f64, f64),
    content: &str,
) -> fmt::Result {
    writeln!(
        svg,
        r#"<text class="{class}" text-anchor="{anchor}" x="{x:.1}" y="{y:.1}">{content}</text>"#
    )
}
