//! What `gc` removes, and what it must not.

use std::sync::atomic::{AtomicBool, Ordering};

use millrace_artifacts::Folder;
use serde_json::json;

use crate::support::{Team, World, customers};

const TRAINING: &str = "steps:
  raw: {uses: read, with: {path: rows.csv, label: churned, id: id}}
  filled: {uses: impute, in: raw, with: {columns: [age]}}
  train: {uses: gbdt, in: filled, with: {objective: binary, num_iterations: 3}}";

const PUBLISH: &str = "\n  publish: {uses: register, in: train, with: {name: churn}}";

fn team() -> Team {
    let team = Team::start(&["--executors", "1", "--allow-exec", "--lease", "1h"]);
    team.world.write("rows.csv", customers(300));
    team
}

fn objects(team: &Team) -> usize {
    Folder::open(&team.world.home().join("store"))
        .unwrap()
        .list()
        .unwrap()
        .len()
}

fn check_scores(team: &Team) {
    let client = World::client_of(&team.server);
    client.write("rows.csv", customers(5));
    client
        .millrace(&["model", "score", "churn", "rows.csv", "--to", "scores.csv"])
        .ok();
    assert_eq!(client.read("scores.csv").lines().count(), 6);
}

#[test]
fn logs_and_artifacts_go_before_runs_and_a_registered_model_stays_whole() {
    let team = team();
    let id = team.api.submit(&format!("{TRAINING}{PUBLISH}"));
    team.api.check_ends(&id, "succeeded");
    let collect = |dry_run: bool| {
        team.api
            .post("gc", json!({"grace_seconds": 0, "dry_run": dry_run}))
            .is(200)
    };
    let before = objects(&team);
    assert_eq!(
        collect(false),
        json!({"runs": 0, "log_lines": 0, "cache_entries": 0, "objects": 0, "bytes": 0})
    );

    team.postgres.advance_clock("31 days");
    let foreseen = collect(true);
    assert_eq!(
        (
            objects(&team),
            &foreseen["runs"],
            &foreseen["cache_entries"]
        ),
        (before, &json!(0), &json!(3))
    );
    World::client_of(&team.server)
        .millrace(&["gc", "--dry-run"])
        .ok()
        .prints("would remove");
    assert_eq!(collect(false), foreseen);
    assert!(objects(&team) < before);
    assert_eq!(
        team.api.get(&format!("runs/{id}/logs")).is(200)["lines"],
        json!([])
    );

    team.postgres.advance_clock("60 days");
    assert_eq!(collect(false)["runs"], 1);
    team.api.get(&format!("runs/{id}")).is(404);
    let rows =
        "select (select count(*) from millrace.tasks) + (select count(*) from millrace.attempts)
        + (select count(*) from millrace.events) + (select count(*) from millrace.run_specs)";
    assert_eq!(team.postgres.query(rows), "0");
    check_scores(&team);
    assert_eq!(team.api.get("models/churn").is(200)["lineage"]["run"], id);
}

#[test]
fn a_live_run_keeps_its_inputs_however_old_they_are() {
    let team = team();
    let id = team.api.submit(&format!(
        "{TRAINING}\n  wait: {{{}, after: [train]}}\n  out: {{uses: write, in: filled, after: [wait], with: {{path: out.csv}}}}",
        team.held("wait")
    ));
    team.started("wait", 1);
    let before = objects(&team);
    team.api
        .post("gc", json!({"runs_seconds": 0, "artifacts_seconds": 0, "logs_seconds": 0, "grace_seconds": 0}))
        .is(200);
    assert_eq!(objects(&team), before);
    team.release("wait");
    assert_eq!(
        team.api.check_ends(&id, "succeeded")["steps"]["raw"]["attempts"],
        1
    );
}

#[test]
fn collecting_everything_while_runs_start_never_breaks_one() {
    let team = team();
    let done = AtomicBool::new(false);
    std::thread::scope(|scope| {
        let collector = scope.spawn(|| {
            let mut removed = 0;
            while !done.load(Ordering::Relaxed) {
                removed += team
                    .api
                    .post("gc", json!({"artifacts_seconds": 0, "grace_seconds": 0}))
                    .is(200)["objects"]
                    .as_u64()
                    .unwrap();
            }
            removed
        });
        let runs = scope.spawn(|| {
            // The same objects are made, removed and made again throughout.
            for _ in 0..12 {
                let id = team.api.submit(&format!("{TRAINING}{PUBLISH}"));
                team.api.check_ends(&id, "succeeded");
                assert!(
                    team.api
                        .items(&format!("runs/{id}/attempts"))
                        .iter()
                        .all(|attempt| attempt["failure"].is_null())
                );
                check_scores(&team);
            }
        });
        let outcome = runs.join();
        done.store(true, Ordering::Relaxed);
        outcome.unwrap();
        assert!(collector.join().unwrap() > 0);
    });
}

#[test]
fn gc_keeps_what_the_server_keeps_unless_it_is_told_otherwise() {
    for flags in [&["--keep-runs", "3650d"][..], &["--no-retention"]] {
        let team = Team::start(flags);
        let id = team
            .api
            .submit("{name: waits, steps: {only: {uses: noop}}}");
        team.api
            .post(&format!("runs/{id}/cancel"), json!(null))
            .is(200);
        team.postgres.advance_clock("100 days");
        let client = World::client_of(&team.server);
        client.millrace(&["gc"]).ok().prints("removed 0 runs");
        client
            .millrace(&["gc", "--keep-runs", "90d"])
            .ok()
            .prints("removed 1 run");
    }
}

#[test]
fn gc_removes_no_object_for_a_misplaced_dry_run_or_on_a_server_that_keeps_all() {
    let team = Team::start(&["--no-retention"]);
    team.api
        .post("gc?dry_run=true", json!({}))
        .refuses(400, "dry_run");
    team.api.get("runs?status=failed").refuses(400, "`state`");

    let store = Folder::open(&team.world.home().join("store")).unwrap();
    let object = std::fs::File::open(
        store.path(millrace_contract::Blobs::put(&store, b"an upload").unwrap()),
    )
    .unwrap();
    object
        .set_modified(std::time::UNIX_EPOCH + std::time::Duration::from_secs(1_700_000_000))
        .unwrap();
    assert_eq!(team.api.post("gc", json!({})).is(200)["objects"], 0);
    assert_eq!(
        team.api
            .post("gc", json!({"artifacts_seconds": 60}))
            .is(200)["objects"],
        1
    );
}
