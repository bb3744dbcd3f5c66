//! The two reports, run as a user runs them. Nothing here depends on how fast anything is.

use std::path::Path;
use std::process::{Command, Output};

use serde_json::Value;

const COMPARE: &str = env!("CARGO_BIN_EXE_compare");
const LATENCY: &str = env!("CARGO_BIN_EXE_latency");

fn run(program: &str, arguments: &str) -> Output {
    let mut command = Command::new(program);
    command.current_dir(env!("CARGO_TARGET_TMPDIR")).args(arguments.split(' '));
    command.output().expect("the report starts")
}

fn json(program: &str, arguments: &str) -> Value {
    let output = run(program, arguments);
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    serde_json::from_slice(&output.stdout).expect("stdout holds only JSON")
}

fn refusal(program: &str, arguments: &str) -> String {
    let output = run(program, arguments);
    assert!(!output.status.success() && output.stdout.is_empty());
    String::from_utf8_lossy(&output.stderr).into_owned()
}

#[test]
fn compare_runs_the_chosen_row_and_works_out_the_lead() {
    let report = json(COMPARE, "--json --rounds 1 --row echo --runtime frameloop,tokio");
    let row = &report["sections"][0]["rows"][0];
    let median = |cell: usize| row["cells"][cell]["median"].as_f64().unwrap();
    assert_eq!(row["name"], "echo");
    assert_eq!(row["cells"][1]["runtime"], "tokio");
    assert!((row["lead"].as_f64().unwrap() - median(1) / median(0)).abs() < 1e-9);
}

#[test]
fn compare_measures_the_bulk_work_beside_a_threaded_peer() {
    let report = json(COMPARE, "--json --rounds 1 --row bulk-work --runtime frameloop,tokio-split");
    let row = &report["sections"][0]["rows"][0];
    assert_eq!(row["cells"][1]["runtime"], "tokio-split");
    assert!(row["lead"].as_f64().unwrap() > 0.0);
}

#[cfg(not(feature = "linux-peers"))]
#[test]
fn a_peer_that_is_not_built_in_is_skipped() {
    let report = json(COMPARE, "--json --row spawn --runtime glommio");
    assert_eq!(report["sections"][0]["rows"][0]["cells"][0]["missing"], "skipped");
    assert!(report["notes"][0].as_str().unwrap().contains("linux-peers"));
}

#[test]
fn latency_measures_and_plots_every_event_under_each_load() {
    let report = json(LATENCY, "--json --duration 0.02 --runtime frameloop --svg latency.svg");
    let cases = report["cases"].as_array().unwrap();
    assert_eq!(cases.len(), 12);
    assert!(cases.iter().all(|case| case["samples"].as_u64() > Some(0)));

    let plot = Path::new(env!("CARGO_TARGET_TMPDIR")).join("latency.svg");
    let curves = std::fs::read_to_string(&plot).unwrap().matches("<polyline").count();
    std::fs::remove_file(plot).unwrap();
    assert_eq!(curves, cases.len() + 1, "one for each case, and one in the legend");
}

#[test]
fn bad_options_are_refused_before_anything_is_measured() {
    assert!(refusal(COMPARE, "--row spwan").contains("no row 'spwan'"));
    assert!(refusal(COMPARE, "--row spawn --section scale").contains("no row matches"));
    assert!(refusal(LATENCY, "--duration NaN").contains("number of seconds"));
    assert!(refusal(LATENCY, "--svg missing/plot.svg").contains("missing/plot.svg"));
}
