use std::{
    fs,
    net::TcpListener,
    path::Path,
    process::{Command, Output},
};

use serde_json::json;

use crate::support::{World, customers, path_with_tools, python, repository};

/// Runs the shell commands under one heading of the tutorial, as a reader would.
fn follow_tutorial(heading: &str) -> (World, String) {
    let page = fs::read_to_string(repository().join("docs/how-to/write-a-plugin.md")).unwrap();
    let section = page
        .split("\n## ")
        .find(|section| section.starts_with(heading))
        .unwrap();
    let script: String = section
        .split("```")
        .filter_map(|block| block.strip_prefix("sh\n"))
        .collect();

    let world = World::new();
    let mut shell = world.program("bash");
    shell
        .env("PATH", path_with_tools())
        .env("CARGO_TARGET_DIR", millrace_fixtures::target_folder())
        .env("CARGO_NET_OFFLINE", "true");
    let printed = succeed(shell.args(["-euxc", &script]));

    let scores = world.read("scores.csv");
    assert_eq!(
        (scores.lines().next(), scores.lines().count()),
        (Some("prediction,probability"), 41)
    );
    (world, printed)
}

#[track_caller]
fn succeed(command: &mut Command) -> String {
    let Output {
        status,
        stdout,
        stderr,
    } = command.output().unwrap();
    let printed = String::from_utf8_lossy(&[stdout, stderr].concat()).into_owned();
    assert!(status.success(), "{printed}");
    printed
}

#[test]
fn the_rust_tutorial_works() {
    let (world, printed) = follow_tutorial("In Rust");
    assert!(
        printed.contains("Where the mean ends up.") && printed.contains("ok    takes nulls"),
        "{printed}"
    );

    let by_name = world
        .read("churn.yaml")
        .replace("./demo.wasm", "demo@0.1.0");
    let ran = world.run(&by_name, &[]);
    assert_eq!(
        ran.step("centered")["cached"],
        true,
        "the pushed plugin is the same bytes"
    );
    assert!(ran.metric("report", "auc") > 0.7);

    let mut cargo = Command::new(env!("CARGO"));
    cargo
        .args(["test", "--offline"])
        .env("CARGO_TARGET_DIR", millrace_fixtures::target_folder());
    assert!(succeed(cargo.current_dir(world.path("demo"))).contains("1 passed"));
}

#[test]
fn the_python_tutorial_works() {
    let (_, printed) = follow_tutorial("In Python");
    assert!(
        printed.contains("Ran 1 test") && printed.contains("ok    takes nulls"),
        "{printed}"
    );
}

#[test]
fn the_python_example_passes_its_own_tests() {
    let mut python = Command::new(python());
    python
        .args(["-B", "-m", "unittest"])
        .env("PYTHONPATH", repository().join("sdk/python"));
    let printed = succeed(python.current_dir(repository().join("examples/plugins/python")));
    assert!(!printed.contains("Ran 0 tests"), "{printed}");
}

#[test]
fn each_unruly_guest_fails_its_own_step_while_the_others_go_on() {
    let world = World::new();
    let server = TcpListener::bind("127.0.0.1:0").unwrap();
    for (guest, file) in [
        ("unruly_task", "task.wasm"),
        ("unruly_transform", "transform.wasm"),
    ] {
        fs::copy(millrace_fixtures::guest(guest), world.path(file)).unwrap();
    }
    let private = world.write("private.txt", "hidden");
    let address = server.local_addr().unwrap();
    world.write("data.csv", customers(20));
    // Compiled beforehand, so that the timeouts find the guests in their own code.
    world.millrace(&["plugin", "inspect", "task.wasm"]).ok();
    let pipeline = format!(
        "steps:
          spin: {{uses: ./task.wasm, with: {{mode: spin}}, timeout: 2s}}
          sleep: {{uses: ./task.wasm, with: {{mode: sleep}}, stall_timeout: 2s}}
          allocate: {{uses: ./task.wasm, with: {{mode: allocate}}, resources: {{memory: 512MiB}}}}
          recurse: {{uses: ./task.wasm, with: {{mode: recurse}}}}
          panic: {{uses: ./task.wasm, with: {{mode: panic}}}}
          flood: {{uses: ./task.wasm, with: {{mode: flood}}}}
          file: {{uses: ./task.wasm, with: {{mode: read, target: {private:?}}}}}
          server: {{uses: ./task.wasm, with: {{mode: post, target: 'http://{address}/'}}}}
          raw: {{uses: read, with: {{path: data.csv, label: churned}}}}
          malformed: {{uses: ./transform.wasm, in: raw, with: {{columns: [city], mode: short}}}}
          granted: {{uses: ./task.wasm, with: {{mode: read, target: private.txt}}, allow: {{read: [.]}}}}
          last: {{uses: noop, after: [raw, granted]}}"
    );
    let ran = world.try_run(&pipeline, &[]).exits(1).run();

    for (step, causes) in [
        (
            "spin",
            &["did not finish within 2s", "unruly_task::spin_for_ever"][..],
        ),
        (
            "sleep",
            &["stalled", "[sleeping]", "unruly_task::sleep_for_ever"],
        ),
        ("allocate", &["its limit is 512 MiB"]),
        ("recurse", &["overflowed its stack", "unruly_task::recurse"]),
        ("panic", &["the flux is reversed", "unruly_task::give_up"]),
        ("flood", &["flooded its log"]),
        ("file", &["`allow.read` grants it no folder"]),
        ("server", &["which `allow.http` does not grant"]),
        ("malformed", &["malformed column `out`"]),
    ] {
        let shown = ran.step(step).to_string();
        assert!(
            ran.state(step) == "failed" && causes.iter().all(|cause| shown.contains(cause)),
            "{step}: {shown}"
        );
    }
    assert_eq!(ran.computed(), ["granted", "last", "raw"]);
    server.set_nonblocking(true).unwrap();
    assert!(server.accept().is_err(), "nothing has connected");
}

#[test]
fn a_step_with_grants_is_cached_only_on_request() {
    let world = World::new();
    fs::copy(
        millrace_fixtures::guest("unruly_task"),
        world.path("task.wasm"),
    )
    .unwrap();
    world.write("lookup/rate.txt", "1");
    let pipeline = "steps:
      plain: {uses: ./task.wasm, with: {mode: random}}
      granted: {uses: ./task.wasm, with: {mode: read, target: lookup/rate.txt}, allow: {read: [./lookup]}}
      pinned: {uses: ./task.wasm, with: {mode: environment}, allow: {read: [lookup]}, cache: true}";
    world.run(pipeline, &[]);
    world.write("lookup/rate.txt", "2");
    assert_eq!(world.run(pipeline, &[]).computed(), ["granted"]);
    assert_eq!(world.output("last/granted"), json!("2"));
}

#[test]
fn plugin_test_finds_a_result_that_depends_on_the_batch_size() {
    let world = World::bare();
    world.write("data.csv", customers(20));
    let test = |wasm: &Path, options: &str| {
        world.millrace(&[
            "plugin",
            "test",
            wasm.to_str().unwrap(),
            "--data=data.csv",
            "--label=churned",
            "--with",
            options,
        ])
    };
    test(&millrace_fixtures::guest("unruly_transform"), r#"{"mode": "batch_size"}"#)
        .exits(1)
        .prints("FAIL  gives the same results for any batch size: in batches of 1: `out` in row 1 is 1 in place of 20");
    test(
        &millrace_fixtures::guest("unruly_task"),
        r#"{"mode": "panic"}"#,
    )
    .exits(1)
    .prints("at unruly_task::give_up");
    test(&millrace_fixtures::first_party("naive_bayes"), "{}")
        .ok()
        .prints("ok    has a state that survives saving");
    test(&millrace_fixtures::guest("brier"), "{}")
        .ok()
        .prints("brier: ");
    assert!(!world.home().join("postgres").exists());
}

#[test]
fn wrong_calls_are_refused_and_touch_nothing() {
    let world = World::bare();
    world.write("taken/notes.txt", "mine");
    world
        .millrace(&["plugin", "new", "taken"])
        .exits(2)
        .says("not an empty folder");
    world
        .millrace(&["plugin", "new", "9lives"])
        .exits(2)
        .says("must start with a letter");
    world
        .millrace(&["plugin", "build", "taken"])
        .exits(2)
        .says("neither Cargo.toml nor plugin.py");
    world
        .millrace(&["plugin", "inspect", "taken/notes.txt"])
        .exits(2)
        .says("not a WebAssembly file");
    world
        .millrace(&["plugin", "push", "taken"])
        .exits(2)
        .says("millrace plugin build taken");
    assert_eq!(fs::read_dir(world.path("taken")).unwrap().count(), 1);
}
