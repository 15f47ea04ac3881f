use std::{
    fs,
    io::{BufRead, BufReader, Read, Write},
    net::TcpListener,
    path::PathBuf,
    sync::{Arc, LazyLock},
    thread,
    time::Duration,
};

use millrace_contract::{
    Describer, Digest, Failure, FailureKind, Grants, Input, InputItem, Output,
};
use millrace_sandbox::{Access, Session, run_task};
use serde_json::{Value, json};

use super::plugin;
use crate::testing::{BUILTINS, Bench};

static UNRULY: LazyLock<PathBuf> = LazyLock::new(|| millrace_fixtures::guest("unruly_task"));

fn run(bench: &Bench, mode: &str, target: &str, allow: Value) -> Result<Output, Failure> {
    let mut invocation = plugin(bench, &UNRULY, json!({"mode": mode, "target": target}), &[]);
    invocation.grants = serde_json::from_value::<Grants>(allow).unwrap();
    bench.invoke(&invocation)
}

#[track_caller]
fn assert_fails(result: Result<Output, Failure>, kind: FailureKind, words: &str) -> Failure {
    let failure = result.unwrap_err();
    assert!(
        failure.kind == kind && failure.message.contains(words),
        "{failure:?}"
    );
    failure
}

#[test]
fn noop_returns_its_options() {
    let bench = Bench::new();
    for options in [
        json!({}),
        json!({"big": 9007199254740993_u64, "small": 1e-3, "deep": [{"a": null}], "s": "é\n"}),
    ] {
        assert_eq!(
            bench.run("noop", options.clone(), &[]).unwrap().json,
            Some(options)
        );
    }
}

#[test]
fn each_way_to_fail_is_named() {
    let bench = Bench::new();
    for (mode, kind, words) in [
        (
            "allocate",
            FailureKind::OutOfMemory,
            "but its limit is 2048 MiB",
        ),
        ("recurse", FailureKind::Crash, "overflowed its stack"),
        ("flood", FailureKind::BadInput, "flooded its log"),
        (
            "bloat",
            FailureKind::BadInput,
            "gave over 4 MiB of JSON output",
        ),
        ("invalid", FailureKind::BadInput, "this cannot work"),
        ("retryable", FailureKind::Error, "not just now"),
    ] {
        assert_fails(run(&bench, mode, "", json!({})), kind, words);
    }
}

#[test]
fn a_panic_shows_its_text_and_the_function_it_came_from() {
    let failure = assert_fails(
        run(&Bench::new(), "panic", "", json!({})),
        FailureKind::Crash,
        "the flux is reversed",
    );
    assert!(
        failure
            .message
            .starts_with("the plugin panicked at sdk/fixtures/guests/unruly_task.rs:"),
        "{failure}"
    );
    assert_eq!(
        failure.detail.unwrap().lines().next(),
        Some("  at unruly_task::give_up")
    );
}

#[test]
fn outside_a_step_a_call_has_a_time_limit_whether_it_spins_or_sleeps() {
    let wasm = fs::read(&*UNRULY).unwrap();
    let plugin = BUILTINS.compile(Digest::of(&wasm), &wasm).unwrap();
    for mode in ["spin", "sleep"] {
        let session = Session::detached(Duration::from_millis(100));
        let options = json!({"mode": mode}).to_string();
        let failure = run_task(
            &plugin,
            &session,
            &Access::default(),
            options,
            "{}".to_owned(),
        )
        .unwrap_err();
        assert_eq!(
            (failure.kind, &*failure.message),
            (
                FailureKind::Timeout,
                "the plugin did not return within 100ms"
            )
        );
    }
}

#[test]
fn odd_output_reaches_the_log_in_whole_lines() {
    let bench = Bench::new();
    let output = run(&bench, "babble", "", json!({})).unwrap();
    let logs = bench.context.logs();
    assert_eq!(
        [&logs[0], &logs[1], &logs[3]],
        ["nul \0 and \u{fffd}", "café", "END"]
    );
    assert!(logs[2].len() < 10_000 && logs[2].ends_with("[cut]"));
    assert_eq!(
        (output.warnings, output.metrics["answer"]),
        (vec!["twice".to_owned()], Some(42.0))
    );
}

#[test]
fn files_can_be_read_only_in_a_granted_folder_and_never_written() {
    let bench = Bench::new();
    let inside = bench.write("lookup/rates.txt", "1.5");
    let outside = bench.write("private.txt", "hidden");
    std::os::unix::fs::symlink(&outside, bench.path("lookup/link.txt")).unwrap();
    let granted = || json!({"read": ["lookup"]});

    assert_eq!(
        run(&bench, "read", "lookup/rates.txt", granted())
            .unwrap()
            .json,
        Some(json!("1.5"))
    );
    assert_fails(
        run(&bench, "read", inside.to_str().unwrap(), json!({})),
        FailureKind::Error,
        "grants it no folder",
    );
    for path in [
        "lookup/../private.txt",
        "lookup/link.txt",
        outside.to_str().unwrap(),
    ] {
        assert_fails(
            run(&bench, "read", path, granted()),
            FailureKind::Error,
            "lets it read only `lookup`",
        );
    }
    assert!(run(&bench, "write", "lookup/rates.txt", granted()).is_err());
    assert_eq!(fs::read_to_string(inside).unwrap(), "1.5");
}

#[test]
fn a_server_is_reached_only_through_http_and_only_if_granted() {
    let bench = Bench::new();
    let server = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = server.local_addr().unwrap().to_string();
    let url = format!("http://{address}/echo?x=1");
    let refused = format!("refused a request to `{address}`");
    assert_fails(
        run(&bench, "post", &url, json!({})),
        FailureKind::BadInput,
        &refused,
    );
    assert_fails(
        run(&bench, "post", &url, json!({"http": ["other.example"]})),
        FailureKind::BadInput,
        &refused,
    );
    assert_fails(
        run(&bench, "connect", &address, json!({"http": [address]})),
        FailureKind::Error,
        "refused a socket",
    );
    server.set_nonblocking(true).unwrap();
    assert!(server.accept().is_err(), "nothing has connected");

    server.set_nonblocking(false).unwrap();
    thread::spawn(move || {
        let mut client = BufReader::new(server.accept().unwrap().0);
        let head: Vec<String> = client
            .by_ref()
            .lines()
            .map(Result::unwrap)
            .take_while(|line| !line.is_empty())
            .collect();
        let mut body = String::new();
        client.by_ref().take(4).read_to_string(&mut body).unwrap();
        let echo = json!([head[0], body]).to_string();
        write!(
            client.get_mut(),
            "HTTP/1.1 200 OK\r\ncontent-length: {}\r\n\r\n{echo}",
            echo.len()
        )
        .unwrap();
    });
    let output = run(&bench, "post", &url, json!({"http": [address]})).unwrap();
    assert_eq!(
        output.json,
        Some(json!(["POST /echo?x=1 HTTP/1.1", "ping"]))
    );
}

#[test]
fn https_to_a_server_without_tls_is_a_retryable_error() {
    let server = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = server.local_addr().unwrap().to_string();
    thread::spawn(move || {
        server
            .accept()
            .unwrap()
            .0
            .write_all(b"HTTP/1.1 400 Bad Request\r\n\r\n")
    });
    let result = run(
        &Bench::new(),
        "post",
        &format!("https://{address}/"),
        json!({"http": [address]}),
    );
    assert_fails(result, FailureKind::Error, "the request failed: Tls");
}

#[test]
fn the_environment_holds_granted_secrets_and_nothing_else() {
    let bench = Bench::new();
    assert_eq!(
        run(&bench, "environment", "", json!({})).unwrap().json,
        Some(json!([]))
    );
    let granted = run(&bench, "environment", "", json!({"secrets": ["TOKEN"]})).unwrap();
    assert_eq!(granted.json, Some(json!([["TOKEN", "value of TOKEN"]])));
    assert_fails(
        run(&bench, "secret", "TOKEN", json!({})),
        FailureKind::BadInput,
        "secret `TOKEN` is not granted",
    );
}

#[test]
fn random_numbers_are_the_same_on_every_run() {
    let draw = || run(&Bench::new(), "random", "", json!({})).unwrap().json;
    assert_eq!(draw(), draw());
}

#[test]
fn a_task_resumes_from_its_checkpoint() {
    let bench = Bench::new();
    assert_fails(
        run(&bench, "count", "", json!({})),
        FailureKind::Error,
        "first attempt",
    );
    assert_eq!(
        run(&bench, "count", "", json!({})).unwrap().json,
        Some(json!(2))
    );
}

#[test]
fn a_task_gets_one_result_and_gathers_a_sweep() {
    let bench = Bench::new();
    let result = |json: Value| Output {
        json: Some(json),
        ..Output::default()
    };
    let mut invocation = plugin(
        &bench,
        &UNRULY,
        json!({"mode": "gather"}),
        &[("in", &result(json!("one")))],
    );
    let item = |number: u32| InputItem {
        options: Default::default(),
        output: Arc::new(result(json!(number))),
    };
    invocation
        .inputs
        .insert("items".to_owned(), Input::Many(vec![item(1), item(2)]));
    assert_eq!(
        bench.invoke(&invocation).unwrap().json,
        Some(json!({"in": "one", "items": [1, 2]}))
    );
}

#[test]
fn a_plain_command_is_a_task() {
    for target in ["wasm32-wasip1", "wasm32-wasip2"] {
        let bench = Bench::new();
        let wasm = millrace_fixtures::command(target, &bench.path(""));
        let run = |options: Value| bench.invoke(&plugin(&bench, &wasm, options, &[]));

        assert_eq!(
            run(json!({"n": 1})).unwrap().json,
            Some(json!({"got": {"options": {"n": 1}, "inputs": {}}}))
        );
        assert_eq!(bench.context.logs(), ["read 32 bytes"]);
        assert_fails(
            run(json!({"fail": true})),
            FailureKind::Error,
            ": told to fail",
        );
        assert_fails(
            run(json!({"chatter": true})),
            FailureKind::BadInput,
            "something other than JSON",
        );
    }
}

#[test]
fn what_is_not_a_plugin_is_refused_with_the_cause() {
    let refusal = |wasm: &[u8]| BUILTINS.describe(wasm).unwrap_err().message;
    let whole = fs::read(&*UNRULY).unwrap();
    assert!(refusal(b"name: not wasm").contains("not a WebAssembly file"));
    assert!(refusal(&whole[..whole.len() / 2]).contains("not valid WebAssembly"));
    assert!(
        refusal(b"\0asm\x01\0\0\0")
            .contains("exports neither a millrace interface nor a WASI command")
    );
}
