use std::{fs, path::Path, sync::atomic::Ordering};

use millrace_contract::{Failure, FailureKind, Implementation, Output};
use serde_json::json;

use crate::testing::{Bench, invocation};

fn shell(bench: &Bench, script: &str, inputs: &[(&str, &Output)]) -> Result<Output, Failure> {
    bench.run("exec", json!({"command": ["sh", "-c", script]}), inputs)
}

#[test]
fn a_table_goes_through_with_its_roles_and_split() {
    let bench = Bench::new();
    let raw = bench.csv(
        "id,split,y\n1,a,0\n2,,1\n3,c,0\n",
        json!({"label": "y", "id": "id"}),
    );
    let split = bench
        .run("split", json!({"every": 2}), &[("data", &raw)])
        .unwrap();
    let copy = shell(
        &bench,
        r#"cp "$MILLRACE_INPUT" "$MILLRACE_OUTPUT/table.parquet""#,
        &[("data", &split)],
    )
    .unwrap();
    let before = bench.table(&split);
    let after = bench.table(&copy);
    assert_eq!(after.schema(), before.schema());
    assert_eq!(after.parts(0).unwrap(), before.parts(0).unwrap());
    assert_eq!(bench.values(&copy, "split"), bench.values(&split, "split"));
}

#[test]
fn json_and_metrics_are_taken_as_python_writes_them() {
    let bench = Bench::new();
    let script = r#"cd "$MILLRACE_OUTPUT"; echo '{"a": 0.5, "b": NaN, "c": -Infinity}' > metrics.json
        printf %s '["NaN \" NaN", NaN]' > output.json; touch plot.png"#;
    let output = shell(&bench, script, &[]).unwrap();
    assert_eq!(
        json!(output.metrics),
        json!({"a": 0.5, "b": null, "c": null})
    );
    assert_eq!(output.json, Some(json!(["NaN \" NaN", null])));
    assert!(
        output
            .warnings
            .iter()
            .any(|warning| warning.starts_with("plot.png"))
    );

    let failure = shell(
        &bench,
        r#"echo '{"a": "high"}' > "$MILLRACE_OUTPUT/metrics.json""#,
        &[],
    )
    .unwrap_err();
    assert_eq!(failure.message, "metrics.json: `a` is not a number");
}

#[test]
fn any_bytes_reach_the_log() {
    let bench = Bench::new();
    let script = r"printf 'a\0b\262\n\303'; sleep 0.05; printf '\251\r\n' >&2; head -c 10000000 /dev/zero | tr '\0' x; printf '\nEND'";
    shell(&bench, script, &[]).unwrap();
    let long = format!(
        "{} … [{} more bytes cut]",
        "x".repeat(8192),
        10_000_000 - 8192
    );
    assert_eq!(
        bench.context.logs(),
        ["a\u{fffd}b\u{fffd}", "é", &long, "END"]
    );
}

#[test]
fn a_failure_carries_the_status_or_the_signal() {
    let bench = Bench::new();
    let facts = |failure: Failure| (failure.kind, failure.exit_status, failure.signal);
    assert_eq!(
        facts(shell(&bench, "exit 7", &[]).unwrap_err()),
        (FailureKind::Error, Some(7), None)
    );
    assert_eq!(
        facts(shell(&bench, "kill -9 $$", &[]).unwrap_err()),
        (FailureKind::Crash, None, Some(9))
    );
    let failure = bench
        .run("exec", json!({"command": ["no-such-program", 1]}), &[])
        .unwrap_err();
    assert_eq!(
        failure.message,
        "there is no program `no-such-program` on this executor"
    );
}

#[test]
fn what_the_command_leaves_running_is_stopped() {
    let bench = Bench::new();
    shell(&bench, "sleep 600 & echo $!", &[]).unwrap();
    let command_line = Path::new("/proc")
        .join(&bench.context.logs()[0])
        .join("cmdline");
    // A zombie's command line is empty.
    let is_gone = || fs::read(&command_line).unwrap_or_default().is_empty();
    let deadline = std::time::Instant::now() + std::time::Duration::from_secs(20);
    while !is_gone() {
        assert!(
            std::time::Instant::now() < deadline,
            "the background process is still running"
        );
        std::thread::yield_now();
    }
}

#[test]
fn the_command_gets_its_variables_and_only_granted_secrets() {
    let bench = Bench::new();
    bench.write("beside.txt", "here");
    let options = json!({"command": ["sh", "-c", "echo $N $TOKEN ${OTHER-unset} $(cat beside.txt)"], "env": {"N": 3}, "inputs": ["beside.txt"]});
    let mut invocation = invocation(Implementation::Builtin("exec".to_owned()), options, &[]);
    invocation.grants.secrets.push("TOKEN".to_owned());
    bench.invoke(&invocation).unwrap();
    assert_eq!(bench.context.logs(), ["3 value of TOKEN unset here"]);
}

#[test]
fn the_checkpoint_folder_survives_a_failure() {
    let bench = Bench::new();
    let script = r#"cd "$MILLRACE_CHECKPOINT"; mkdir -p deep; printf . >> deep/tries; test "$(cat deep/tries)" = ..."#;
    let attempts = [(); 3].map(|()| shell(&bench, script, &[]).is_ok());
    assert_eq!(attempts, [false, false, true]);
}

#[test]
fn the_checkpoint_folder_is_saved_while_the_command_runs() {
    let bench = Bench::new();
    bench.context.checkpoint_due.store(true, Ordering::Relaxed);
    let script = r#"echo 1 > "$MILLRACE_CHECKPOINT/epoch"; until test -e go; do sleep 0.02; done"#;
    let options = json!({"command": ["timeout", 20, "sh", "-c", script]});
    std::thread::scope(|scope| {
        let running = scope.spawn(|| bench.run("exec", options, &[]));
        while bench.context.checkpoint.lock().unwrap().is_none() && !running.is_finished() {
            std::thread::sleep(std::time::Duration::from_millis(10));
        }
        bench.write("go", "");
        running.join().unwrap().unwrap();
    });
    assert!(shell(&bench, r#"test -e "$MILLRACE_CHECKPOINT/epoch""#, &[]).is_ok());
}

#[test]
fn every_rank_gets_torchruns_variables_and_only_rank_0s_output_counts() {
    let bench = Bench::new();
    let data = bench.csv("x\n1\n", json!({}));
    let script = r#"test -s "$MILLRACE_INPUT" || exit 1
        echo $MASTER_ADDR:$MASTER_PORT $RANK/$WORLD_SIZE $LOCAL_RANK/$LOCAL_WORLD_SIZE
        test $RANK = 0 && echo 0 > "$MILLRACE_OUTPUT/output.json" || echo not JSON > "$MILLRACE_OUTPUT/output.json""#;
    assert_eq!(
        shell(bench.with_workers(3), script, &[("data", &data)])
            .unwrap()
            .json,
        Some(json!(0))
    );
    let mut logs = bench.context.logs();
    logs.retain(|line| line.contains("29500"));
    logs.sort();
    assert_eq!(
        logs,
        [
            "127.0.0.1:29500 0/3 0/2",
            "[1] 127.0.0.1:29500 1/3 1/2",
            "[2] 127.0.0.1:29500 2/3 0/1"
        ]
    );
}

#[test]
fn every_rank_resumes_from_rank_0s_checkpoint_folder() {
    let bench = Bench::new();
    shell(
        bench.with_workers(2),
        r#"echo of rank $RANK > "$MILLRACE_CHECKPOINT/state"; exit 1"#,
        &[],
    )
    .unwrap_err();
    shell(
        bench.with_workers(3),
        r#"test "$(cat "$MILLRACE_CHECKPOINT/state")" = "of rank 0""#,
        &[],
    )
    .unwrap();
}

#[test]
fn a_command_sees_only_its_own_gpus() {
    let bench = Bench::new();
    for gpus in [vec!["1".to_owned(), "3".to_owned()], Vec::new()] {
        *bench.context.gpus.lock().unwrap() = Some(gpus);
        shell(&bench, r#"echo "<${CUDA_VISIBLE_DEVICES-unset}>""#, &[]).unwrap();
    }
    assert_eq!(bench.context.logs(), ["<1,3>", "<>"]);
}

#[test]
fn a_command_runs_only_if_the_engine_knew_it_for_one() {
    let options = json!({"command": ["true"]});
    let mut invocation = invocation(Implementation::Builtin("exec".to_owned()), options, &[]);
    invocation.runs_command = false;
    let failure = Bench::new().invoke(&invocation).unwrap_err();
    assert!(failure.message.contains("may run commands"), "{failure}");
}
