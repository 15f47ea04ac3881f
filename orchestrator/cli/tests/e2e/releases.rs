//! From a sweep to a published model to its scores: gates and the registry.

use serde_json::{Value, json};

use crate::{
    local_runs::with_customers,
    support::{World, customers},
};

const RELEASE: &str = "
name: release
params: {min_auc: 0.5, rounds: 20, baseline: null}
steps:
  raw: {uses: read, with: {path: customers.csv, label: churned, id: [id]}}
  split: {uses: split, in: raw, with: {every: 5}}
  encoded: {uses: target_encode, in: split, with: {columns: [city]}}
  train: {uses: gbdt, in: encoded, with: {objective: binary, num_iterations: $rounds}, sweep: {num_leaves: [2, 7]}}
  best: {uses: pick_best, in: train, with: {maximize: auc}}
  report: {uses: evaluate, in: {model: best, data: split}}
  gate: {uses: gate, in: report, with: {min: {auc: $min_auc}, baseline: $baseline}, retries: 3}
  publish: {uses: register, in: gate, with: {name: churn, alias: production}}
";

const SCORE: &str = "
name: score
params: {model: churn@production, out: scores.csv}
steps:
  model: {uses: load_model, with: {ref: $model}}
  rows: {uses: read, in: {schema: model}, with: {path: customers.csv}}
  scores: {uses: predict, in: {model: model, data: rows}}
  out: {uses: write, in: scores, with: {path: $out}}
";

fn version(world: &World, reference: &str) -> Value {
    world
        .millrace(&["model", "show", reference, "--json"])
        .ok()
        .json()
}

/// `launch` is the command that runs a file to its end.
fn check_release_then_score(world: &World, launch: &[&str]) {
    let go = |args: &[&str]| world.millrace(&[launch, &["--json"], args].concat());
    world.write("release.yaml", RELEASE);
    world.write("score.yaml", SCORE);
    let published = go(&["release.yaml"]).ok().run();

    let rejected = go(&["release.yaml", "-p", "min_auc=0.9999", "-p", "rounds=5"])
        .exits(3)
        .says("below the minimum")
        .run();
    assert_eq!(
        (&rejected.json["state"], rejected.state("gate")),
        (&json!("rejected"), "rejected")
    );
    assert_eq!(
        rejected.computed(),
        ["best", "report", "train"],
        "trials share the cached features"
    );
    assert!(rejected.step("gate")["attempts"].as_u64().unwrap() <= 1);

    let scored = go(&["score.yaml", "-p", "out=new/scores.csv"]).ok().run();
    assert_eq!(
        scored.step("model")["digest"],
        published.step("publish")["digest"]
    );
    let scores = world.read("new/scores.csv");
    assert_eq!(
        (scores.lines().next(), scores.lines().count()),
        (Some("id,prediction,probability"), 1001)
    );

    world
        .millrace(&[
            "model",
            "score",
            "churn@production",
            "customers.csv",
            "--to",
            "direct.csv",
        ])
        .ok()
        .says("churn@1");
    assert_eq!(world.read("direct.csv"), scores);

    let elsewhere = World::bare();
    let file = elsewhere.path("churn.millrace");
    world
        .millrace(&[
            "export",
            &format!("{}/best", published.id()),
            "--to",
            file.to_str().unwrap(),
        ])
        .ok();
    elsewhere.write("rows.csv", customers(1000));
    elsewhere
        .millrace(&[
            "model",
            "score",
            "churn.millrace",
            "rows.csv",
            "--to",
            "scores.csv",
        ])
        .ok();
    assert_eq!(elsewhere.read("scores.csv"), scores);
    assert!(!elsewhere.home().join("postgres").exists());
}

#[test]
fn a_rejected_model_is_not_published_and_scoring_uses_the_earlier_one() {
    check_release_then_score(&with_customers(), &["run"]);
}

#[test]
fn the_same_holds_through_a_server_that_shares_no_disk_with_the_client() {
    let host = World::new();
    let server = host.server(&[]);
    let client = World::client_of(&server);
    client.write("customers.csv", customers(1000));
    check_release_then_score(&client, &["submit", "--wait"]);
    client
        .millrace(&["plan", "release.yaml"])
        .ok()
        .prints("cached");
    client.write("customers.csv", customers(500));
    client
        .millrace(&["retry", "last", "--wait", "-p", "out=again.csv"])
        .ok();
    assert_eq!(
        client.read("again.csv"),
        client.read("direct.csv"),
        "a retry keeps the files that the run was given"
    );
}

#[test]
fn the_predict_route_gives_the_numbers_that_model_score_does() {
    let world = with_customers();
    world.run(RELEASE, &[]);
    let server = world.server(&["--executors", "0"]);
    world.write("rows.jsonl", "{\"id\":1,\"age\":61,\"spend\":40,\"city\":\"Lima\"}\n{\"id\":2,\"age\":null,\"spend\":7,\"city\":\"Rome\"}\n");
    world
        .millrace(&[
            "model",
            "score",
            "churn",
            "rows.jsonl",
            "--to",
            "scores.jsonl",
        ])
        .ok();
    let lines = |name| {
        world
            .read(name)
            .lines()
            .map(|line| serde_json::from_str(line).unwrap())
            .collect::<Vec<_>>()
    };

    let client = millrace_client::Client::new(
        millrace_api::Endpoint::parse(&server.url).unwrap(),
        Some(&server.token),
    )
    .unwrap();
    let request = millrace_api::PredictRequest {
        rows: lines("rows.jsonl"),
    };
    let reply = tokio::runtime::Runtime::new()
        .unwrap()
        .block_on(client.predict("churn@production", &request))
        .unwrap();
    assert_eq!(reply.predictions, lines("scores.jsonl"));
}

#[test]
fn a_gate_compares_with_the_production_model_on_the_same_rows() {
    let world = with_customers();
    let against =
        |rounds: &str| world.try_run(RELEASE, &["-p", "baseline=churn@production", "-p", rounds]);
    let first = against("rounds=30")
        .ok()
        .says("there is no churn@production yet")
        .run();

    let worse = against("rounds=1").exits(3).says("worse than").run();
    assert_eq!(
        worse.metric("gate.baseline-report", "auc"),
        first.metric("report", "auc")
    );
    assert_eq!(version(&world, "churn@production")["version"], 1);

    against("rounds=30").ok();
    assert_eq!(
        version(&world, "churn")["version"],
        1,
        "the same model again adds no version"
    );
}

#[test]
fn a_gate_that_judges_again_compares_with_what_is_in_production_now() {
    let world = with_customers();
    let _postgres = world.postgres();
    let against = ["-p", "baseline=churn@production"];
    world.run(RELEASE, &["-p", "rounds=1"]);
    let held = world.try_run(
        RELEASE,
        &[&against[..], &["-p", "rounds=2", "-p", "min_auc=1"]].concat(),
    );
    let held = held.exits(3).run();
    let newer = world.run(RELEASE, &["-p", "rounds=30"]);
    let again = world
        .millrace(&["retry", held.id(), "-p", "min_auc=0.5", "--json"])
        .exits(3)
        .run();
    assert_eq!(
        again.step("gate.baseline")["digest"],
        newer.step("publish")["digest"]
    );
}

#[test]
fn a_gate_on_a_swept_table_judges_each_trial_though_there_is_no_baseline_yet() {
    let pipeline = "
steps:
  raw: {uses: read, with: {path: customers.csv, label: churned, id: [id]}}
  split: {uses: split, in: raw, sweep: {every: [4, 5]}}
  train: {uses: gbdt, in: split, with: {objective: binary, num_iterations: 2}}
  report: {uses: evaluate, in: {model: train, data: split}}
  gate: {uses: gate, in: report, with: {min: {auc: 1}, baseline: churn@production}}";
    with_customers()
        .try_run(pipeline, &[])
        .exits(3)
        .says("below the minimum");
}

#[test]
fn metrics_from_training_rows_never_pass_a_gate() {
    let pipeline = "
steps:
  raw: {uses: read, with: {path: customers.csv, label: churned, id: [id]}}
  train: {uses: gbdt, in: raw, with: {objective: binary, num_iterations: 2}}
  gate: {uses: gate, in: train, with: {min: {auc: 0.5}}}";
    with_customers()
        .try_run(pipeline, &[])
        .exits(3)
        .says("training rows");
}

#[test]
fn versions_keep_their_lineage_and_aliases_move_and_roll_back() {
    let world = with_customers();
    let _postgres = world.postgres();
    let first = world.run(RELEASE, &[]);
    world.run(RELEASE, &["-p", "rounds=10"]);
    let production = || version(&world, "churn@production")["version"].clone();
    assert_eq!(production(), 2);
    world
        .millrace(&["model", "rollback", "churn", "production"])
        .ok()
        .prints("version 1");
    assert_eq!(production(), 1);
    world
        .millrace(&["model", "promote", "churn", "2", "staging"])
        .ok();
    world
        .millrace(&["model", "list"])
        .ok()
        .prints("production=1 staging=2");
    world
        .millrace(&["model", "promote", "churn", "9", "production"])
        .exits(2);
    world.millrace(&["model", "show", "chrun"]).exits(2);

    let lineage = &version(&world, "churn@1")["lineage"];
    let step = |name: &str| {
        lineage["steps"]
            .as_array()
            .unwrap()
            .iter()
            .find(|step| step["name"] == name)
            .unwrap()
    };
    assert_eq!(
        (&lineage["run"], &step("raw")["digest"]),
        (&json!(first.id()), &first.step("raw")["digest"])
    );
    let chosen = world.output(&format!("{}/best", first.id()))["options"]["num_leaves"].clone();
    assert_eq!(step("train")["options"]["num_leaves"], chosen);
    world
        .millrace(&["model", "show", "churn@1"])
        .ok()
        .prints(first.id())
        .prints("path=customers.csv");
}

#[test]
fn scoring_without_a_published_model_says_so() {
    with_customers()
        .try_run(SCORE, &[])
        .exits(1)
        .says("the registry has no churn@production");
}
