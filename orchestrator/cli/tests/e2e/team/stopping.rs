//! Stopping work that will not stop by itself: cancelling, timeouts, stalls and drains.

use std::thread;

use millrace_worker::processes::signal;
use rustix::process::Signal;
use serde_json::{Value, json};

use crate::support::{Team, customers, is_alive, wait_until};

/// Starts a grandchild that ignores SIGTERM and has left its session.
const STUBBORN: &str =
    "setsid sh -c 'trap \"\" TERM; echo $$ >> stubborn; while :; do sleep 1; done' & wait";

fn with_unruly_plugin() -> Team {
    let team = Team::start(&[]);
    std::fs::copy(
        millrace_fixtures::guest("unruly_task"),
        team.world.path("unruly.wasm"),
    )
    .unwrap();
    team
}

fn failure(run: &Value, step: &str) -> (String, String) {
    let failure = &run["steps"][step]["failure"];
    (
        failure["kind"].as_str().unwrap().to_owned(),
        failure["message"].as_str().unwrap().to_owned(),
    )
}

#[test]
fn cancelling_stops_a_spinning_plugin_a_pending_retry_and_a_stubborn_grandchild() {
    let team = with_unruly_plugin();
    let executor = team.executor();
    let id = team.api.submit(&format!(
        "steps: {{spinning: {{uses: ./unruly.wasm, with: {{mode: spin}}, retries: 5}}, stubborn: {{{}, retries: 5}},
           retrying: {{{}, retries: {{count: 5, delay: 1h}}}}, later: {{uses: noop, after: [stubborn]}}}}",
        team.shell(STUBBORN),
        team.shell("exit 1"),
    ));
    let grandchild = team.started("stubborn", 1);
    team.api.run_when(&id, "the retry to be pending", |run| {
        run["steps"]["retrying"]["state"] == "waiting"
    });

    // While the executor cannot confirm that the work is dead, the run is not cancelled.
    executor.process.signal(Signal::STOP);
    let run = team
        .api
        .post(&format!("runs/{id}/cancel"), json!({}))
        .is(200);
    executor.process.signal(Signal::CONT);
    assert_eq!(
        (&run["state"], &run["cancelling"]),
        (&json!("running"), &json!(true))
    );

    let run = team.api.check_ends(&id, "cancelled");
    assert!(!is_alive(grandchild));
    assert_eq!(executor.workers(), [0; 0]);
    assert_eq!(team.api.get("executors").is(200)[0]["work"], json!([]));
    for (step, attempts) in [
        ("spinning", 1),
        ("stubborn", 1),
        ("retrying", 1),
        ("later", 0),
    ] {
        assert_eq!(
            (
                &run["steps"][step]["state"],
                &run["steps"][step]["attempts"]
            ),
            (&json!("cancelled"), &json!(attempts))
        );
    }
}

#[test]
fn cancels_that_race_results_and_claims_give_one_final_state() {
    let team = Team::start(&[]);
    let other = team.another_server();
    let _executors = [
        team.executor(),
        team.executor_with(&other.url, |command| command),
    ];
    let pipeline = "steps: {a: {uses: noop, cache: false, sweep: {n: [1, 2, 3]}}, b: {uses: noop, in: a, cache: false}, c: {uses: noop, after: [b]}}";
    team.api.check_ends(&team.api.submit(pipeline), "succeeded");

    let race = |client: u64| {
        for round in 0..10 {
            let id = team.api.submit(pipeline);
            // Each cancel comes at another point of the run.
            team.api.run_when(&id, "an event", |run| {
                run["last_event"].as_u64() > Some((client + 2 * round) % 17)
            });
            other
                .api()
                .post(&format!("runs/{id}/cancel"), json!({}))
                .is(200);
            let state = team.api.ended(&id)["state"].as_str().unwrap().to_owned();
            assert!(matches!(&*state, "cancelled" | "succeeded"), "{state}");
            team.api.check_ends(&id, &state);
            assert_eq!(
                team.api
                    .events(&id, None)
                    .iter()
                    .filter(|event| event["kind"] == "run_ended")
                    .count(),
                1
            );
        }
    };
    thread::scope(|scope| (0..4).for_each(|client| drop(scope.spawn(move || race(client)))));
    assert_eq!(
        team.postgres
            .query("select deadlocks from pg_stat_database where datname = 'postgres'"),
        "0"
    );
}

#[test]
fn a_timeout_kills_the_whole_tree() {
    let team = Team::start(&[]);
    let _executor = team.executor();
    let id = team.api.submit(&format!(
        "steps: {{slow: {{{}, timeout: 3s}}}}",
        team.shell(STUBBORN)
    ));
    let run = team.api.check_ends(&id, "failed");
    assert_eq!(failure(&run, "slow").0, "timeout");
    assert!(!is_alive(team.started("stubborn", 1)));
}

#[test]
fn a_plugin_that_logs_for_ever_is_stopped_as_stalled() {
    let team = with_unruly_plugin();
    let executor = team.executor();
    // Compiles it, which is not what should be seen to stall.
    team.api.check_ends(
        &team
            .api
            .submit("steps: {a: {uses: ./unruly.wasm, with: {mode: random}}}"),
        "succeeded",
    );
    let id = team
        .api
        .submit("steps: {a: {uses: ./unruly.wasm, with: {mode: nag}, stall_timeout: 2s}}");

    let run = team.api.check_ends(&id, "failed");
    assert_eq!(failure(&run, "a").0, "stall");
    assert!(
        run["steps"]["a"]["failure"]["log_tail"]
            .to_string()
            .contains("retrying"),
        "{run:#}"
    );
    assert_eq!(executor.workers(), [0; 0]);
}

#[test]
fn a_step_frozen_in_native_code_is_stopped_though_heartbeats_go_on() {
    let team = Team::start(&[]);
    let executor = team.executor();
    team.world.write("rows.csv", customers(2000));
    let id = team.api.submit(
        "steps: {raw: {uses: read, with: {path: rows.csv, label: spend}},
           train: {uses: gbdt, in: raw, with: {objective: regression, num_iterations: 100000, learning_rate: 0.0001}, stall_timeout: 4s}}",
    );
    team.api.run_when(&id, "training", |run| {
        run["steps"]["train"]["progress"]["phase"] == "training"
    });
    let worker = executor.workers()[0];
    signal(worker, Signal::STOP);

    let (kind, message) = failure(&team.api.check_ends(&id, "failed"), "train");
    assert_eq!(kind, "stall");
    assert!(
        message.contains("its last progress was training"),
        "{message}"
    );
    assert!(!is_alive(worker) && team.has_joined(&executor));
    assert_eq!(team.api.get("executors").is(200)[0]["work"], json!([]));
}

#[test]
fn sigterm_lets_running_work_finish_and_takes_no_more() {
    let team = Team::start(&[]);
    let mut leaving = team.executor();
    let id = team.api.submit(&format!(
        "steps: {{a: {{{}}}, b: {{uses: noop, after: [a]}}}}",
        team.held("a")
    ));
    team.started("a", 1);

    leaving.process.signal(Signal::TERM);
    wait_until("the drain", || {
        team.api.get("executors").is(200)[0]["draining"] == true
    });
    team.release("a");
    leaving.process.wait().ok();
    assert!(!team.has_joined(&leaving));
    let run = team.api.get(&format!("runs/{id}")).is(200);
    assert_eq!(
        (&run["steps"]["a"]["state"], &run["steps"]["b"]["reason"]),
        (&json!("succeeded"), &json!("no executor is connected"))
    );
}

#[test]
fn a_drain_that_runs_out_of_time_hands_its_work_back_at_no_cost() {
    let team = Team::start(&[]);
    let id = team
        .api
        .submit(&format!("steps: {{a: {{{}}}}}", team.held("a")));
    // More times than a task may lose its executor.
    for nth in 1..=6 {
        let mut leaving = team.executor_with(&team.server.url, |command| {
            command.args(["--drain-timeout", "1ms"])
        });
        let command = team.started("a", nth);
        leaving.process.signal(Signal::TERM);
        leaving.process.wait().ok();
        assert!(!is_alive(command));
    }
    team.release("a");
    let _executor = team.executor();
    assert_eq!(
        team.api.check_ends(&id, "succeeded")["steps"]["a"]["attempts"],
        7
    );
}
