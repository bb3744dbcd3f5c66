//! A service with orders and exports, on frameloop and on tokio, measured over loopback.

mod client;
mod rows;
mod server;

use std::io;
use std::time::Duration;

use clap::Parser;
use rows::Figures;
use server::Contender;

/// Measures an HTTP service beside bulk work, with two tenants, under overload and with no load.
#[derive(Parser)]
struct Arguments {
    /// How often each contender runs each workload.
    #[arg(long, default_value_t = 3, value_parser = clap::value_parser!(u8).range(1..=15))]
    rounds: u8,
    /// How long each workload lasts.
    #[arg(long, default_value_t = 3, value_parser = clap::value_parser!(u64).range(1..=30))]
    seconds: u64,
    /// Be the server, until standard input ends.
    #[arg(long, hide = true)]
    serve: Option<Contender>,
}

struct Row {
    title: &'static str,
    figure: fn(&Figures) -> f64,
    unit: &'static str,
    /// What frameloop must reach, and whether its figure does so beside the peer's.
    target: (&'static str, fn(f64, f64) -> bool),
}

const ROWS: [Row; 6] = [
    Row {
        title: "An order beside exports, p99",
        figure: |figures| figures.order_p99.as_secs_f64() * 1e6,
        unit: " µs",
        target: ("below tokio's", |ours, theirs| ours < theirs),
    },
    Row {
        title: "Exports finished meanwhile",
        figure: |figures| figures.exports_per_second,
        unit: "/s",
        target: ("95% of tokio's", |ours, theirs| ours >= 0.95 * theirs),
    },
    Row {
        title: "Exports of a tenant with one connection, beside one with 16",
        figure: |figures| figures.small_tenants_share * 100.0,
        unit: "%",
        target: ("35%", |ours, _| ours >= 35.0),
    },
    Row {
        title: "Goodput at three times capacity",
        figure: |figures| figures.overload.goodput * 100.0,
        unit: "%",
        target: ("90%", |ours, _| ours >= 90.0),
    },
    Row {
        title: "The requests that were served then, p99",
        figure: |figures| figures.overload.p99.as_secs_f64() * 1e3,
        unit: " ms",
        target: ("three times the limit", |ours, _| ours <= rows::PATIENCE.as_secs_f64() * 1e3),
    },
    Row {
        title: "CPU for a plain request",
        figure: |figures| figures.cpu_per_request.as_secs_f64() * 1e9,
        unit: " ns",
        target: ("at most tokio's", |ours, theirs| ours <= theirs),
    },
];

fn main() -> io::Result<()> {
    let Arguments { rounds, seconds, serve } = Arguments::parse();
    if let Some(contender) = serve {
        return server::run(contender);
    }
    let (mut ours, mut theirs) = (Vec::new(), Vec::new());
    for round in 0..rounds {
        let mut order = [(Contender::Frameloop, &mut ours), (Contender::Tokio, &mut theirs)];
        order.rotate_left(usize::from(round % 2));
        for (contender, figures) in order {
            eprintln!("round {} of {rounds}: {contender:?}", round + 1);
            figures.push(rows::measure(contender, Duration::from_secs(seconds))?);
        }
    }
    println!("| Workload | frameloop | tokio | Ratio | Target |\n|---|--:|--:|--:|---|");
    for Row { title, figure, unit, target: (target, is_met) } in ROWS {
        let [(ours, our_cell), (theirs, their_cell)] = [&ours, &theirs].map(|rounds| {
            let mut values: Vec<_> = rounds.iter().map(figure).collect();
            values.sort_by(f64::total_cmp);
            let (least, median, most) =
                (values[0], values[values.len() / 2], values[values.len() - 1]);
            (median, format!("{median:.1}{unit} ({least:.1} to {most:.1})"))
        });
        let verdict = if is_met(ours, theirs) { "met" } else { "MISSED" };
        println!(
            "| {title} | {our_cell} | {their_cell} | {:.2} | {target}: {verdict} |",
            ours / theirs
        );
    }
    Ok(())
}
