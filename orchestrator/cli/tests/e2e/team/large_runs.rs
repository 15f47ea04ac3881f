//! Runs that take many turns, and runs past a limit.

use serde_json::{Value, json};

use crate::support::{Team, wait_until};

/// More than one turn takes.
const TASKS: usize = 4000;

fn numbers(count: usize) -> String {
    json!(Vec::from_iter(0..count)).to_string()
}

/// The most task rows that any one turn has written, of those that have not been written again.
fn most_rows_of_a_turn(team: &Team) -> usize {
    let rows = "select count(*) as rows from millrace.tasks where version > 0 group by version";
    team.postgres
        .query(&format!("select max(rows) from ({rows}) as turns"))
        .parse()
        .unwrap()
}

fn wait_for_all_tasks(team: &Team, state: &str) {
    let count = format!("select count(*) from millrace.tasks where task->>'state' = '{state}'");
    wait_until(&format!("every task to be {state}"), || {
        team.postgres.query(&count) == TASKS.to_string()
    });
    assert!(most_rows_of_a_turn(team) <= TASKS / 2 + 100);
}

#[test]
fn a_large_sweep_is_stored_cancelled_and_retried_a_part_at_a_time_and_outlasts_restarts() {
    let mut team = Team::start(&[]);
    let pipeline = format!(
        "steps: {{wide: {{uses: noop, sweep: {{n: {}}}}}}}",
        numbers(TASKS)
    );
    let run = team.api.post_yaml("runs", &pipeline, None).is(201);
    assert_eq!(run["steps"]["wide"]["sweep"]["total"], TASKS);
    let id = run["id"].as_str().unwrap();
    team.restart_server();
    wait_for_all_tasks(&team, "ready");

    team.api
        .post(&format!("runs/{id}/cancel"), json!({}))
        .is(200);
    team.restart_server();
    assert_eq!(
        team.api.ended(id)["steps"]["wide"]["sweep"]["cancelled"],
        TASKS
    );
    wait_for_all_tasks(&team, "cancelled");

    team.api
        .post(&format!("runs/{id}/retry"), json!({}))
        .is(200);
    wait_for_all_tasks(&team, "ready");
    let last = format!(
        "select task->'swept' from millrace.tasks where item = {}",
        TASKS - 1
    );
    assert_eq!(
        team.postgres.query(&last),
        format!(r#"{{"n":{}}}"#, TASKS - 1)
    );
}

#[test]
fn a_run_past_a_limit_is_refused_at_once_by_that_limit() {
    let team = Team::start(&[]);
    let sweep = format!(
        "uses: noop, sweep: {{x: {}, y: {}}}",
        numbers(300),
        numbers(300)
    );
    let three = format!("steps:\n  a: {{{sweep}}}\n  b: {{{sweep}}}\n  c: {{{sweep}}}");
    team.api
        .post_yaml("runs", &three, None)
        .refuses(422, "line 4: the run would have more than 250000 tasks");

    let product =
        format!("steps:\n  a: {{{sweep}}}\n  b: {{uses: noop, in: a, sweep: {{z: [1, 2]}}}}");
    team.api
        .post_yaml("runs", &product, None)
        .refuses(422, "line 3: the sweep has more than 100000 tasks");

    let heavy = format!(
        "steps: {{a: {{uses: noop, sweep: {{text: [{}], n: {}}}}}}}",
        "x".repeat(500_000),
        numbers(300)
    );
    team.api
        .post_yaml("runs", &heavy, None)
        .refuses(422, "add up to more than 128 MiB");
    assert_eq!(
        team.postgres.query("select count(*) from millrace.runs"),
        "0"
    );

    // Only one of two branches may ever run.
    let branches = three.replace("c: {", "c: {if: 'false', ");
    assert_eq!(
        team.api.post_yaml("validate", &branches, None).is(200)["valid"],
        true
    );
}

#[test]
fn a_fork_of_a_large_run_is_stored_ahead_of_its_turn_and_is_whole() {
    let mut team = Team::start(&["--executors", "1"]);
    let id = team.api.submit(&format!(
        "steps:
           heavy: {{uses: noop, sweep: {{text: [{}], n: {}}}}}
           last: {{uses: noop, after: [heavy]}}",
        "x".repeat(300_000),
        numbers(8)
    ));
    let original = team.api.check_ends(&id, "succeeded");

    let fork = team
        .api
        .post(&format!("runs/{id}/retry"), json!({"from": "last"}))
        .is(201);
    let fork = fork["id"].as_str().unwrap();
    team.api.check_ends(fork, "succeeded");
    assert_eq!(
        team.postgres
            .query("select count(*) from millrace.tasks where version = 0"),
        "8"
    );
    assert_eq!(
        team.postgres
            .query("select count(*) from millrace.removals"),
        "0"
    );
    team.restart_server();
    let heavy: &Value = &team.api.ended(fork)["steps"]["heavy"];
    assert_eq!(
        (&heavy["cached"], &heavy["digest"]),
        (&json!(true), &original["steps"]["heavy"]["digest"])
    );
}
