//! The workload, its timing and the report.

use std::ffi::OsStr;
use std::io::{self, BufWriter, Write};
use std::path::PathBuf;
use std::time::{Duration, Instant};

use clap::Parser;
use frameloop_examples::millis;

use crate::terminal::Terminal;

/// This program is the picker when it is set.
pub const IS_PICKER: &str = "FRAMELOOP_BENCH_PICKER";

const LINES: usize = 1_000_000;
const WORDS: [&str; 16] = [
    "src", "build", "test", "kernel", "driver", "widget", "parser", "index", "vendor", "module",
    "graph", "cache", "frame", "queue", "json", "proxy",
];
/// Each is typed, and then deleted.
const QUERIES: [&str; 5] = ["kerdrv", "widjs4", "prxq17", "gracha", "vnmod9"];
const BACKSPACE: u8 = 0x7f;
const PATIENCE: Duration = Duration::from_secs(60);

/// Times keys to the screen on a million lines, in the picker and in fzf.
#[derive(Parser)]
#[command(name = "picker_bench")]
pub struct Options {
    /// The fzf to compare with
    #[arg(long, default_value = "fzf")]
    fzf: PathBuf,
    /// Rounds of 120 keys for each program
    #[arg(long, default_value = "5", value_parser = clap::value_parser!(u8).range(1..))]
    rounds: u8,
}

#[derive(Default)]
struct Samples {
    /// From a key until the query on the screen has it, while typing does not wait for results.
    echo: Vec<Duration>,
    /// From a key until the screen has the count of its matches, when typing waits for that.
    results: Vec<Duration>,
}

pub fn run(options: &Options) -> io::Result<()> {
    let mut random = fastrand::Rng::with_seed(1);
    let mut word = || WORDS[random.usize(..WORDS.len())];
    let lines: Vec<_> = (0..LINES)
        .map(|number| format!("{}/{}/{}_{}_{number}.rs", word(), word(), word(), word()))
        .collect();
    let input = tempfile::NamedTempFile::new()?;
    let mut writer = BufWriter::new(input.as_file());
    for line in &lines {
        writeln!(writer, "{line}")?;
    }
    writer.flush()?;
    let keys = keys(&lines);

    let (this, is_picker) = (std::env::current_exe()?, format!("{IS_PICKER}=1"));
    let mut contenders: [(_, Vec<&OsStr>, _); 2] = [
        ("picker", vec!["env".as_ref(), is_picker.as_ref(), this.as_ref()], Samples::default()),
        ("fzf", vec![options.fzf.as_ref(), "--layout=reverse".as_ref()], Samples::default()),
    ];
    for _ in 0..options.rounds {
        for (_, command, samples) in &mut contenders {
            let mut terminal = Terminal::start(command, input.path().as_ref())?;
            wait_for(&mut terminal, |header| shows_count(header, LINES))?;
            time_echoes(&mut terminal, &keys, &mut random, &mut samples.echo)?;
            time_results(&mut terminal, &keys, &mut samples.results)?;
        }
        contenders.reverse();
    }

    contenders.sort_by_key(|(name, ..)| std::cmp::Reverse(*name));
    println!("| | Key to screen, p50 | p99 | Key to results, p50 | p99 |\n|---|--:|--:|--:|--:|");
    for (name, _, Samples { echo, results }) in &mut contenders {
        println!("| {name} | {} | {} |", percentiles(echo), percentiles(results));
    }
    Ok(())
}

/// A key, the query after it, and how many lines hold that query's letters in order.
struct Key {
    byte: u8,
    query: &'static str,
    count: usize,
}

fn keys(lines: &[String]) -> Vec<Key> {
    let key = |byte, query: &'static str| {
        let matches = |line: &&String| {
            let mut letters = line.bytes();
            query.bytes().all(|wanted| letters.any(|letter| letter == wanted))
        };
        Key { byte, query, count: lines.iter().filter(matches).count() }
    };
    let mut keys = Vec::new();
    for query in QUERIES {
        keys.extend(query.bytes().enumerate().map(|(index, byte)| key(byte, &query[..=index])));
        keys.extend((0..query.len()).rev().map(|length| key(BACKSPACE, &query[..length])));
    }
    keys
}

/// Keys come 30 to 130 ms apart, so many of them interrupt a search.
fn time_echoes(
    terminal: &mut Terminal,
    keys: &[Key],
    random: &mut fastrand::Rng,
    samples: &mut Vec<Duration>,
) -> io::Result<()> {
    for key in keys {
        let start = Instant::now();
        terminal.press(key.byte)?;
        samples.push(wait_for(terminal, |header| shows_query(header, key.query))? - start);
        let next = start + Duration::from_micros(random.u64(30_000..130_000));
        while terminal.read(next)?.is_some() {}
    }
    wait_for(terminal, |header| shows_count(header, LINES)).map(drop)
}

fn time_results(
    terminal: &mut Terminal,
    keys: &[Key],
    samples: &mut Vec<Duration>,
) -> io::Result<()> {
    let mut previous = LINES;
    for key in keys {
        let start = Instant::now();
        terminal.press(key.byte)?;
        let is_done = |header: &_| shows_query(header, key.query) && shows_count(header, key.count);
        let end = wait_for(terminal, is_done)?;
        // The same count as before cannot show when the search ended.
        if std::mem::replace(&mut previous, key.count) != key.count {
            samples.push(end - start);
        }
        while terminal.read(end + Duration::from_millis(30))?.is_some() {}
    }
    Ok(())
}

fn shows_query([prompt, _]: &[String; 2], query: &str) -> bool {
    prompt.strip_prefix('>').is_some_and(|shown| shown.trim() == query)
}

fn shows_count([_, counts]: &[String; 2], count: usize) -> bool {
    counts.split_whitespace().any(|word| word == format!("{count}/{LINES}"))
}

/// Returns when the output came that made `is_there` true.
fn wait_for(
    terminal: &mut Terminal,
    is_there: impl Fn(&[String; 2]) -> bool,
) -> io::Result<Instant> {
    let mut time = Instant::now();
    let deadline = time + PATIENCE;
    while !is_there(&terminal.header()) {
        time = terminal.read(deadline)?.ok_or_else(|| terminal.failure("nothing more came"))?;
    }
    Ok(time)
}

fn percentiles(samples: &mut [Duration]) -> String {
    samples.sort_unstable();
    let at = |percent: usize| millis(samples[(samples.len() * percent).div_ceil(100) - 1]);
    format!("{} | {}", at(50), at(99))
}
