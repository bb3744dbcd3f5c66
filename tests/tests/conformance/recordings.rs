//! Every recorded scenario gives the log that its engine gave.

use std::fs;
use std::path::Path;

use frameloop_tests::conformance;
use serde::Deserialize;

#[derive(Deserialize)]
struct Recording {
    name: String,
    expected: Vec<String>,
}

fn assert_family_matches(family: &str) {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join(format!("conformance/{family}.jsonl"));
    let text = fs::read_to_string(path).unwrap();
    let logs: Vec<_> = conformance::replay(text.as_bytes()).map(Result::unwrap).collect();
    assert!(!logs.is_empty());
    assert_eq!(logs.len(), text.lines().count());

    let mut differences = Vec::new();
    for (line, log) in text.lines().zip(logs) {
        let Recording { name, expected } = serde_json::from_str(line).unwrap();
        if log != expected {
            differences.push(format!("{name}\n  recorded {expected:?}\n  replayed {log:?}"));
        }
    }
    assert!(differences.is_empty(), "{} differ:\n{}", differences.len(), differences.join("\n"));
}

macro_rules! families {
    ($($family:ident),*) => {$(
        #[test]
        fn $family() {
            assert_family_matches(stringify!($family));
        }
    )*};
}

families!(classics, microtasks, timers, scheduler, events, frames, node);
