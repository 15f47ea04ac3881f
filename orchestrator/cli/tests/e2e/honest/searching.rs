//! A search gives the same trials whatever happens to it, and its rows never judge its model.

use serde_json::{Value, json};

use super::{coin_flips, count, noisy, table, world_with};
use crate::support::{Ran, Team, World, wait_until};

const SEARCH: &str = "
steps:
  raw: {uses: read, with: {path: rows.csv, label: y}}
  split: {uses: split, in: raw, with: {fraction: 0.4}}
  train:
    uses: gbdt
    in: split
    with: {objective: binary, num_iterations: 80}
    sweep: {learning_rate: {log: [0.01, 1]}, num_leaves: {range: [2, 32]}, min_data_in_leaf: [2, 20]}
    search: {trials: 16, maximize: auc}
  best: {uses: pick_best, in: train}
  report: {uses: evaluate, in: {model: best, data: split}}";

/// Each trial's options and model.
fn trials(tasks: &[Value]) -> Vec<Value> {
    let trial = |task: &Value| json!([task["options"], task["digest"].as_str().unwrap()]);
    tasks.iter().map(trial).collect()
}

fn tasks(world: &World, run: &Ran, step: &str) -> Vec<Value> {
    let listed = world.millrace(&["status", run.id(), step, "--json"]);
    listed.ok().json().as_array().unwrap().clone()
}

#[test]
fn a_search_is_the_same_at_any_number_of_slots_and_after_kill_9() {
    let rows = noisy(1, 600);
    let (world, _postgres) = world_with(&rows);
    let alone = world.run(SEARCH, &["--cpu", "1"]);
    let expected = trials(&tasks(&world, &alone, "train"));
    assert_eq!(expected.len(), 16);
    assert!(expected.iter().all(|it| it[0]["num_leaves"].is_u64()));

    let held =
        "hold: {uses: exec, with: {command: [sh, -c, 'until [ -e go ]; do sleep 0.05; done']}}";
    world.write("held.yaml", format!("{SEARCH}\n  {held}"));
    let mut command = world.spawn(&["run", "held.yaml", "--no-cache", "--cpu", "5"]);
    command.wait_for("train[8]");
    command.kill();
    world.write("go", "");
    wait_until("the run to fail", || {
        world.status("last").json["state"] == "failed"
    });
    let resumed = world.millrace(&["retry", "last", "--json"]).ok().run();
    assert_eq!(trials(&tasks(&world, &resumed, "train")), expected);
    let [resumed, alone] = [&resumed, &alone].map(|run| &run.step("report")["digest"]);
    assert_eq!(resumed, alone);

    let mut team = Team::start(&[]);
    team.world.write("rows.csv", table(&rows));
    let _executor = team.executor_args(&["--cpu", "2"]);
    let id = team.api.submit(SEARCH);
    team.api.run_when(&id, "the first wave to end", |run| {
        run["steps"]["train"]["sweep"]["succeeded"].as_u64() >= Some(8)
    });
    team.restart_server();
    team.api.check_ends(&id, "succeeded");
    let on_server = team.api.items(&format!("runs/{id}/tasks?step=train"));
    assert_eq!(trials(&on_server), expected);
}

#[test]
fn a_longer_search_takes_the_earlier_trials_from_the_cache() {
    let (world, _postgres) = world_with(&noisy(1, 300));
    world.run(&SEARCH.replace("trials: 16", "trials: 10"), &[]);
    let longer = world.run(SEARCH, &[]);
    assert_eq!(count(&longer, "train", "sweep", "cached"), 10);
    let best = &longer.step("train")["search"]["best"];
    assert_eq!(best["score"], longer.metric("best", "auc"));
    assert_eq!(best["options"], world.output("last/best")["options"]);
    let status = world.millrace(&["status", "last"]).ok();
    status.prints("best auc").prints("learning_rate=");
    let plan = world
        .millrace(&["plan", "pipeline.yaml", "--json"])
        .ok()
        .json();
    assert_eq!(plan["steps"][2]["action"], "cached");
}

#[test]
fn trials_that_cannot_catch_up_stop_early_and_the_best_is_not_among_them() {
    let (world, _postgres) = world_with(&noisy(1, 600));
    for method in ["fraction: 0.4", "folds: 3"] {
        // Both try all 16 combinations, of which the half with the high rate soon overfit.
        let search = |more: &str| {
            let goal = format!("minimize: logloss, wave: 8{more}");
            let pipeline = SEARCH.replace("maximize: auc", &goal);
            let pipeline = pipeline.replace("{log: [0.01, 1]}", "[0.05, 1]");
            let pipeline = pipeline.replace("[2, 32]", "[2, 5]");
            world.run(&pipeline.replace("fraction: 0.4", method), &[])
        };
        let hasty = search("");
        let patient = search(", stop_early: false");
        assert!(
            count(&hasty, "train", "search", "stopped_early") > 0,
            "{method}"
        );
        assert_eq!(count(&patient, "train", "search", "stopped_early"), 0);
        assert_eq!(hasty.step("best")["digest"], patient.step("best")["digest"]);
    }
}

#[test]
fn after_a_search_on_coin_flips_the_interval_of_the_auc_covers_a_half() {
    let (world, _postgres) = world_with(&coin_flips(1, 600));
    for split in [
        "{fraction: 0.4}",
        "{folds: 3}",
        "{fraction: 0.4}, sweep: {seed: [1, 2]}",
    ] {
        let run = world.run(&SEARCH.replace("{fraction: 0.4}", split), &[]);
        let judged = &run.step("report")["measured"];
        assert_eq!(
            [&judged["part"], &judged["left_out"]],
            [&json!("test"), &json!(0)]
        );
        let [low, high] = [0, 1].map(|end| judged["intervals"]["auc"][end].as_f64().unwrap());
        assert!(low < 0.5 && 0.5 < high, "{split}: {judged}");
        assert_eq!(run.step("best")["measured"]["chose"], true);
    }
}

const RIVALS: &str = "
params: {linear: true}
steps:
  raw: {uses: read, with: {path: rows.csv, label: y}}
  split: {uses: split, in: raw, with: {fraction: 0.4}, sweep: {seed: [1, 2, 3]}}
  trees:
    uses: gbdt
    in: split
    with: {objective: binary, num_iterations: 20, learning_rate: 0.5, min_data_in_leaf: 2}
    sweep: {num_leaves: [16, 32]}
  line: {uses: linear, in: split, if: params.linear, with: {objective: binary}}
  best: {uses: pick_best, in: [trees, line], with: {minimize: logloss}}
  report: {uses: evaluate, in: {model: best, data: split}}";

#[test]
fn steps_are_ranked_by_their_mean_over_seeds_and_the_winner_is_judged_once() {
    let (world, _postgres) = world_with(&noisy(1, 500));
    let run = world.run(RIVALS, &[]);
    let choice = world.output("last/best");
    assert_eq!(
        [&choice["step"], &choice["seeds"]],
        [&json!("line"), &json!([1, 2, 3])]
    );
    assert_eq!(choice["leaderboard"].as_array().unwrap().len(), 3);
    let lines = tasks(&world, &run, "line");
    let losses = lines
        .iter()
        .map(|it| it["metrics"]["logloss"].as_f64().unwrap());
    assert_eq!(run.metric("best", "logloss"), losses.sum::<f64>() / 3.0);
    assert_eq!(run.step("best")["digest"], lines[0]["digest"]);
    assert_eq!(run.step("report")["measured"]["part"], "test");

    world.run(RIVALS, &["-p", "linear=false"]);
    assert_eq!(world.output("last/best")["trials"], 6);
}

#[test]
fn steps_that_were_measured_on_different_rows_are_not_ranked() {
    let (world, _postgres) = world_with(&noisy(1, 300));
    let pipeline = "
steps:
  raw: {uses: read, with: {path: rows.csv, label: y}}
  fifth: {uses: split, in: raw, with: {every: 5}}
  third: {uses: split, in: raw, with: {every: 3}}
  trees: {uses: gbdt, in: fifth, with: {objective: binary, num_iterations: 3}}
  line: {uses: linear, in: third, with: {objective: binary}}
  best: {uses: pick_best, in: [trees, line], with: {maximize: auc}}";
    let refused = world.try_run(pipeline, &[]).exits(1);
    refused
        .says("60 validation rows of `fifth`")
        .says("cannot be compared");
}

#[test]
fn a_search_of_thresholds_keeps_to_the_validation_rows() {
    let (world, _postgres) = world_with(&noisy(1, 300));
    let pipeline = "
steps:
  raw: {uses: read, with: {path: rows.csv, label: y}}
  split: {uses: split, in: raw, with: {fraction: 0.3, test: 0.3}}
  line: {uses: linear, in: split, with: {objective: binary}}
  each:
    uses: evaluate
    in: {model: line, data: split}
    sweep: {threshold: {range: [0.1, 0.9]}}
    search: {trials: 3, maximize: f1}";
    let run = world.run(pipeline, &[]);
    let trials = tasks(&world, &run, "each");
    assert_eq!(trials.len(), 3);
    for trial in trials {
        assert_eq!(trial["measured"]["part"], "valid");
        assert_eq!(trial["measured"]["chose"], true);
    }
}
