//! `replay` as its user runs it.

use std::io::Write;
use std::process::{Command, Output};

use serde_json::{Value, json};
use tempfile::NamedTempFile;

const HELLO: &str = r#"{"host":"browser","script":[{"op":"log","text":"hello"}]}"#;

fn command() -> Command {
    Command::new(env!("CARGO_BIN_EXE_replay"))
}

fn file_with(contents: impl AsRef<[u8]>) -> NamedTempFile {
    let mut file = NamedTempFile::new().unwrap();
    file.write_all(contents.as_ref()).unwrap();
    file
}

fn replay(contents: impl AsRef<[u8]>) -> Output {
    command().arg(file_with(contents).path()).output().unwrap()
}

fn in_browser(script: impl std::fmt::Display) -> String {
    format!(r#"{{"host":"browser","script":{script}}}"#)
}

#[track_caller]
fn assert_prints(contents: &str, expected: &str) {
    let Output { status, stdout, stderr } = replay(contents);
    assert_eq!(String::from_utf8_lossy(&stderr), "");
    assert_eq!(String::from_utf8_lossy(&stdout), expected);
    assert!(status.success());
}

/// Puts `line` third in a file, after a good line and a blank one.
#[track_caller]
fn assert_refuses(line: impl AsRef<[u8]>, cause: &str) {
    let output = replay([HELLO.as_bytes(), b"", line.as_ref(), HELLO.as_bytes()].join(&b'\n'));
    let message = String::from_utf8_lossy(&output.stderr);
    assert!(message.contains(": line 3: ") && message.contains(cause), "{message}");
    assert!(!message.contains("line 1"), "{message}");
    assert_eq!(output.stdout, b"[\"hello\"]\n");
    assert_eq!(output.status.code(), Some(1));
}

#[track_caller]
fn assert_refuses_script(script: Value, cause: &str) {
    assert_refuses(in_browser(script), cause);
}

#[test]
fn prints_each_log_as_json_whatever_was_expected() {
    let text = "a \"quoted\" ]}\\\nline";
    let script = json!([{"op": "log", "text": text}]);
    let wrong = json!({"name": "n", "host": "node", "script": script, "expected": ["other"]});
    let file = format!("{HELLO}\n{wrong}\n{}\n", in_browser("[]"));
    assert_prints(&file, &format!("[\"hello\"]\n{}\n[]\n", json!([text])));
}

#[test]
fn a_byte_order_mark_crlf_and_blank_lines_are_harmless() {
    assert_prints(&format!("\u{feff}{HELLO}\r\n\r\n \t\n{HELLO}"), "[\"hello\"]\n[\"hello\"]\n");
    assert_prints("", "");
}

#[test]
fn bodies_nest_thousands_deep() {
    for op in ["microtask", "async"] {
        let open = format!(r#"[{{"op":"{op}","body":"#).repeat(2000);
        let script = format!(r#"{open}[{{"op":"log","text":"deep"}}]{}"#, "}]".repeat(2000));
        assert_prints(&in_browser(script), "[\"deep\"]\n");
    }
}

#[test]
fn a_closed_pipe_ends_it_quietly() {
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    let output = command().arg(file_with(HELLO).path()).stdout(writer).output().unwrap();
    assert_eq!((output.status.code(), output.stderr), (Some(0), Vec::new()));
}

#[test]
fn a_missing_file_is_named() {
    let output = command().arg("no-such-file.jsonl").output().unwrap();
    assert!(output.stderr.starts_with(b"replay: no-such-file.jsonl: "));
    assert_eq!(output.status.code(), Some(1));
}

#[test]
fn refuses_what_is_not_a_scenario() {
    assert_refuses(r#"{"host": "browser", "script": ["#, "EOF while parsing");
    assert_refuses(format!("{HELLO} {HELLO}"), "trailing characters at column 59");
    assert_refuses(b"{\"host\": \"\xff\"}", "invalid unicode");
    assert_refuses("7", "expected a scenario");
    assert_refuses(r#"{"host": "deno", "script": []}"#, "`deno`");
    assert_refuses(r#"{"host": "node"}"#, "missing field `script`");
}

#[test]
fn refuses_a_malformed_op() {
    for (op, cause) in [
        (json!({"op": "teleport"}), "`teleport`"),
        (json!({"op": "log"}), "missing field `text`"),
        (json!({"op": "log", "text": "", "valeu": true}), "unknown field `valeu`"),
        (json!({"op": "busy", "ms": -1}), "`-1`"),
        (json!({"op": "promise", "value": "", "reason": ""}), "not both"),
        (json!({"op": "resolve", "promise": "p"}), "either `value` or `with`"),
        (json!({"op": "resolve", "promise": "p", "with": "p"}), "with itself"),
        (json!({"op": "combine", "kind": "all", "promises": []}), "needs a promise"),
        (json!({"op": "dispatch", "target": "window", "type": "resize"}), "the host fires"),
    ] {
        assert_refuses_script(json!([op]), cause);
    }
}

#[test]
fn refuses_an_op_out_of_place_even_if_it_would_never_run() {
    for (op, cause) in [
        (json!({"op": "await"}), "`await` must"),
        (json!({"op": "stop"}), "`stop` must"),
        (json!({"op": "nth", "n": 1, "body": []}), "`nth` must"),
        (json!({"op": "nextTick", "body": []}), "the host `node`"),
        (json!({"op": "microtask", "body": [{"op": "throw", "reason": ""}]}), "must end"),
        (json!({"op": "return", "value": ""}), "must end"),
    ] {
        let never = json!({"op": "then", "promise": "p", "fulfilled": [op, {"op": "yield"}]});
        assert_refuses_script(json!([{"op": "promise", "id": "p"}, never]), cause);
    }
}

#[test]
fn refuses_a_name_that_is_unbound_or_of_the_wrong_kind() {
    for (op, cause) in [
        (json!({"op": "cancel", "handle": "ghost"}), r#""ghost" is not bound"#),
        (json!({"op": "await", "promise": "window"}), r#""window" is not a promise"#),
        (json!({"op": "listen", "target": "media", "type": "click", "body": []}), "not a target"),
    ] {
        let late = json!([{"op": "async", "body": [{"op": "await"}, op]}]);
        // The interval would keep a loop that missed the fault going for ever.
        let script = json!([{"op": "setInterval", "delay": 5, "body": late}]);
        assert_refuses_script(script, cause);
    }
}

#[test]
fn refuses_a_scenario_that_never_ends() {
    let dispatch = json!({"op": "dispatch", "target": "e", "type": "echo"});
    let listen = json!({"op": "listen", "target": "e", "type": "echo", "body": [dispatch]});
    let element = json!({"op": "element", "id": "e"});
    assert_refuses_script(json!([element, listen, dispatch]), "keep dispatching");

    let body = vec![json!({"op": "nth", "n": 0, "body": []}); 1000];
    assert_refuses_script(json!([{"op": "setInterval", "delay": 5, "body": body}]), "not ended");
}

fn every_millisecond(body: Value) -> Value {
    json!({"op": "setInterval", "delay": 1, "body": body})
}

#[test]
fn work_that_runs_no_op_counts_as_steps() {
    let steps = "limit of 1000000 steps";
    assert_refuses_script(json!([every_millisecond(json!([]))]), steps);
    let race = json!({"op": "combine", "kind": "race", "promises": vec!["p"; 100_000]});
    assert_refuses_script(
        json!([{"op": "promise", "id": "p"}, every_millisecond(json!([race]))]),
        steps,
    );
    assert_refuses_script(json!([every_millisecond(json!([{"op": "element"}]))]), steps);
}

#[test]
fn refuses_a_log_or_values_that_keep_growing() {
    let long = "x".repeat(10_000);
    let log = json!({"op": "log", "text": long});
    assert_refuses_script(json!([every_millisecond(json!([log]))]), "output limit of 16 MiB");

    let first = json!({"op": "promise", "id": "p", "value": long});
    for copies in [2, 100_000] {
        let all = json!({"op": "combine", "id": "p", "kind": "all", "promises": vec!["p"; copies]});
        assert_refuses_script(
            json!([first, every_millisecond(json!([all]))]),
            "text limit of 64 MiB",
        );
    }
}

#[test]
fn sizes_and_nesting_are_taken_up_to_their_limits_and_no_further() {
    let padded = |length: usize| format!("{HELLO}{}", " ".repeat(length - HELLO.len()));
    assert_prints(&format!("\u{feff}{}\r\n", padded(4 << 20)), "[\"hello\"]\n");
    assert_refuses(padded((4 << 20) + 1), "size limit of 4 MiB");

    let named = |name: String| format!(r#"{{"host":"node","script":[],"name":{name}}}"#);
    let string = |length| named(json!("x".repeat(length)).to_string());
    assert_prints(&string(64 << 10), "[]\n");
    assert_refuses(string((64 << 10) + 1), "size limit of 64 KiB");

    let nested = |depth: usize| {
        let bodies = r#"[{"op":"microtask","body":"#.repeat(depth);
        in_browser(format!("{bodies}[]{}", "}]".repeat(depth)))
    };
    assert_prints(&nested(4999), "[]\n");
    assert_refuses(nested(5000), "nesting limit of 10000 levels");

    let mut chain = vec![json!({"op": "element", "id": "e", "parent": "e"}); 10_000];
    chain[0] = json!({"op": "element", "id": "e"});
    assert_prints(&in_browser(json!(chain)), "[]\n");
    chain.push(chain[1].clone());
    assert_refuses_script(json!(chain), "nesting limit of 10000 levels");
}

#[cfg(unix)]
#[test]
fn refuses_an_endless_input() {
    use std::process::Stdio;

    let blank_line = format!("{}\n", " ".repeat(100_000));
    for (piece, cause) in [(&*"x".repeat(4096), "limit of 4 MiB"), (&blank_line, "limit of 64 MiB")]
    {
        let mut command = command();
        command.arg("/dev/stdin").stdin(Stdio::piped()).stderr(Stdio::piped());
        let mut child = command.spawn().unwrap();
        let mut input = child.stdin.take().unwrap();
        let mut pieces = 0..(128 << 20) / piece.len();
        assert!(pieces.any(|_| input.write_all(piece.as_bytes()).is_err()), "it read everything");
        let output = child.wait_with_output().unwrap();
        assert!(String::from_utf8_lossy(&output.stderr).contains(cause), "{output:?}");
        assert_eq!(output.status.code(), Some(1));
    }
}
