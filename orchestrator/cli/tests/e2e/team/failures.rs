//! What each kind of failure leads to, and what is known of it afterwards.

use serde_json::{Value, json};

use crate::support::{Team, World, python};

fn log_of(team: &Team, id: &str) -> Vec<Value> {
    team.api.get(&format!("runs/{id}/logs?limit=10000")).is(200)["lines"]
        .as_array()
        .unwrap()
        .clone()
}

#[test]
fn bad_input_is_not_retried_and_other_failures_report_their_first_cause() {
    let team = Team::start(&[]);
    let executor = team.executor();
    let worsening = team
        .shell("if [ -e once ]; then echo worse; kill -SEGV $$; fi; touch once; echo bad; exit 7");
    let id = team.api.submit(&format!(
        "defaults: {{retries: {{count: 1, delay: 1ms}}}}
steps: {{missing: {{uses: read, with: {{path: absent.csv}}}}, worsening: {{{worsening}}}, later: {{uses: noop, after: [worsening]}}}}"
    ));

    let steps = &team.api.check_ends(&id, "failed")["steps"];
    assert_eq!(
        (
            &steps["missing"]["attempts"],
            &steps["missing"]["failure"]["kind"]
        ),
        (&json!(1), &json!("bad_input"))
    );
    assert_eq!(
        steps["missing"]["error"],
        "no file matches `absent.csv` under the data root"
    );
    let report = &steps["worsening"]["failure"];
    assert_eq!(
        (&report["signal"], &report["first_cause"]["exit_status"]),
        (&json!(11), &json!(7)),
        "{report:#}"
    );
    assert_eq!(
        (&report["executor"], &report["log_tail"]),
        (&json!(executor.name), &json!(["worse"]))
    );
    assert_eq!(
        (&steps["later"]["state"], &steps["later"]["reason"]),
        (&json!("skipped"), &json!("`worsening` failed"))
    );
}

#[test]
fn a_retry_waits_out_its_backoff_by_the_databases_clock() {
    let team = Team::start(&["--lease", "1h"]);
    let _executor = team.executor();
    let id = team.api.submit(&format!(
        "steps: {{a: {{{}, retries: {{count: 2, delay: 5m, backoff: 3, max_delay: 1h}}}}}}",
        team.shell("exit 1")
    ));
    let seconds_until_retry = |attempts| {
        let run = team.api.run_when(&id, "a failure", |run| {
            run["steps"]["a"]["attempts"] == attempts && run["steps"]["a"]["state"] == "waiting"
        });
        let reason = run["steps"]["a"]["reason"].as_str().unwrap();
        reason
            .strip_prefix("retrying in ")
            .unwrap()
            .split('s')
            .next()
            .unwrap()
            .parse::<u32>()
            .unwrap()
    };
    assert!((200..=360).contains(&seconds_until_retry(1)));
    team.postgres.advance_clock("6 minutes");
    assert!((800..=1080).contains(&seconds_until_retry(2)));
    team.postgres.advance_clock("18 minutes");
    assert_eq!(
        team.api.check_ends(&id, "failed")["steps"]["a"]["attempts"],
        3
    );
}

#[test]
fn running_out_of_memory_retries_with_more() {
    let team = Team::start(&[]);
    let _executor = team.executor();
    // It stays until it is killed or, on its second start, for no time at all.
    let script = "import os, time; again = os.path.exists('once'); open('once', 'w'); held = bytearray(b'x') * (150 << 20); time.sleep(0.3 if again else 600)";
    let hungry = team.shell(&format!("exec {} -c \"{script}\"", python().display()));
    let id = team.api.submit(&format!(
        "steps: {{a: {{{hungry}, resources: {{memory: 120MiB}}, retries: {{count: 1, delay: 1ms}}}}}}"
    ));

    team.api.check_ends(&id, "succeeded");
    let attempts = team.api.attempts(&id, "a");
    assert_eq!(attempts[0]["failure"]["kind"], "out_of_memory");
    assert!(
        attempts[0]["failure"]["message"]
            .as_str()
            .unwrap()
            .ends_with("its limit is 120.0 MiB")
    );
}

#[test]
fn a_commands_checkpoint_folder_reaches_its_retry_on_another_machine() {
    let team = Team::start(&[]);
    let mut first = team.executor();
    let script =
        "cat $MILLRACE_CHECKPOINT/epoch || { echo 41 > $MILLRACE_CHECKPOINT/epoch; exit 1; }";
    let id = team
        .api
        .submit(&format!("steps: {{a: {{{}}}}}", team.shell(script)));
    team.api.check_ends(&id, "failed");
    first.process.signal(rustix::process::Signal::TERM);
    first.process.wait().ok();

    let _second = team.executor();
    assert_eq!(
        team.api
            .post(&format!("runs/{id}/retry"), json!({}))
            .is(200)["id"],
        id
    );
    team.api.check_ends(&id, "succeeded");
    let last = log_of(&team, &id).pop().unwrap();
    assert_eq!((&last["text"], &last["attempt"]), (&json!("41"), &json!(2)));
}

#[test]
fn awkward_bytes_in_a_log_arrive_and_a_huge_line_is_cut() {
    let team = Team::start(&[]);
    let _executor = team.executor();
    let script = r"printf 'a\000b\262c\n\303'; sleep 0.2; printf '\251\n'; head -c 10000000 /dev/zero | tr '\000' x; printf '\nEND'";
    let id = team
        .api
        .submit(&format!("steps: {{a: {{{}}}}}", team.shell(script)));
    team.api.check_ends(&id, "succeeded");

    let lines: Vec<String> = log_of(&team, &id)
        .iter()
        .map(|line| line["text"].as_str().unwrap().to_owned())
        .collect();
    assert_eq!(
        [&lines[0], &lines[1], &lines[3]],
        ["a\u{fffd}b\u{fffd}c", "é", "END"]
    );
    assert!(
        lines[2].len() <= 16 << 10 && lines[2].starts_with("xxx") && lines[2].contains("cut"),
        "{}",
        &lines[2][..100]
    );
}

#[test]
fn a_line_reaches_logs_f_while_its_step_still_runs_also_through_another_server() {
    let team = Team::start(&[]);
    let _executor = team.executor();
    let other = team.another_server();
    let script = team.shell("echo first; until [ -e go ]; do sleep 0.05; done; seq 1 30000");
    let id = team.api.submit(&format!("steps: {{talker: {{{script}}}}}"));
    let client = World::client_of(&other);
    let mut follower = client.spawn(&["logs", &id, "-f"]);

    follower.wait_for("first");
    team.world.write("go", "");
    let printed = follower.wait().ok().stdout;
    assert!(printed.lines().all(|line| line.contains("talker")));
    let numbers: Vec<u32> = printed
        .lines()
        .filter_map(|line| line.rsplit(' ').next()?.parse().ok())
        .collect();
    assert_eq!(numbers, (1..=30_000).collect::<Vec<_>>());

    let ids = |query: &str| {
        let logs = team.api.get(&format!("runs/{id}/logs?{query}")).is(200);
        logs["lines"]
            .as_array()
            .unwrap()
            .iter()
            .map(|line| line["id"].as_u64().unwrap())
            .collect::<Vec<_>>()
    };
    assert_eq!(ids("tail=true&limit=2"), [30_000, 30_001]);
    assert_eq!(ids("tail=true&limit=2&before=10"), [8, 9]);
    assert_eq!(ids("search=29999"), [30_000]);
    team.api
        .get(&format!("runs/{id}/logs?step=taller"))
        .refuses(404, "did you mean `talker`?");
}

#[test]
fn json_too_deep_to_read_back_fails_its_step_and_a_nul_does_not() {
    let mut team = Team::start(&[]);
    let _executor = team.executor();
    let giving = |name: &str, depth: usize| {
        team.world.write(
            name,
            format!(r#"{}"\u0000"{}"#, "[".repeat(depth), "]".repeat(depth)),
        );
        team.shell(&format!("cp {name} $MILLRACE_OUTPUT/output.json"))
    };
    let id = team.api.submit(&format!(
        "steps: {{over: {{{}}}, at: {{{}}}, wait: {{{}}}, gather: {{uses: noop, in: {{items: at}}, after: [wait]}}}}",
        giving("over.json", 125),
        giving("at.json", 100),
        team.held("wait"),
    ));
    team.api.run_when(&id, "the result", |run| {
        run["steps"]["at"]["state"] == "succeeded"
    });
    team.restart_server();
    team.release("wait");

    let steps = &team.api.check_ends(&id, "failed")["steps"];
    assert_eq!(
        steps["over"]["error"],
        "the step's JSON output is nested more than 100 levels deep"
    );
    assert_eq!(steps["gather"]["state"], "succeeded");
}
