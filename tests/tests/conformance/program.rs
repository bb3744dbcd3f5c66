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
fn bodies_nest_to_any_depth() {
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
