//! A gate compares like with like, and stops the release when it cannot.

use serde_json::json;

use super::{MEMORISE, count, labelled, noisy, table, world_with};
use crate::support::{Team, World};

fn release() -> String {
    format!(
        "
params: {{seed: 0, baseline: m@production, positive: null, drop: [], max_drop: 0.15}}
steps:
  raw: {{uses: read, with: {{path: rows.csv, label: y, drop: $drop}}}}
  split: {{uses: split, in: raw, with: {{fraction: 0.3, seed: $seed}}}}
  train: {{uses: gbdt, in: split, with: {{{MEMORISE}, positive: $positive}}}}
  report: {{uses: evaluate, in: {{model: train, data: split}}}}
  gate: {{uses: gate, in: report, with: {{baseline: $baseline, max_drop: $max_drop}}}}
  publish: {{uses: register, in: gate, with: {{name: m, alias: production}}}}"
    )
}

/// A tenth of them, where `a` is high, are `bad`.
fn loans(rows: usize, bad: &'static str) -> Vec<String> {
    labelled(1, rows, |a, dice| {
        if dice.share() < a * a * 0.3 {
            bad
        } else {
            "good"
        }
        .to_owned()
    })
}

fn production(world: &World) -> serde_json::Value {
    world
        .millrace(&["model", "show", "m@production", "--json"])
        .ok()
        .json()
}

#[test]
fn a_retrain_and_its_baseline_are_measured_on_rows_that_neither_saw() {
    let rows = noisy(1, 3000);
    let (world, _postgres) = world_with(&rows[..2000]);
    world.run(&release(), &[]);
    for (window, seed, leaves_some_out) in [
        (1..2000, "seed=0", false),
        (1000..3000, "seed=0", false),
        (1000..3000, "seed=1", true),
    ] {
        world.write("rows.csv", table(&rows[window]));
        let run = world.run(&release(), &["-p", seed]);
        let comparison = &run.step("gate")["comparison"];
        assert!(
            comparison["theirs"]["auc"].as_f64().unwrap() < 0.86,
            "{comparison}"
        );
        let [compared, left_out] =
            ["rows", "left_out"].map(|name| count(&run, "gate", "comparison", name));
        assert_eq!(
            compared + left_out,
            count(&run, "report", "measured", "rows")
        );
        assert_eq!(left_out > 0, leaves_some_out, "{comparison}");
    }
    assert_eq!(production(&world)["version"], 4);
}

#[test]
fn a_baseline_that_is_misspelt_or_cannot_score_stops_the_release() {
    let (world, _postgres) = world_with(&loans(1000, "bad"));
    world.run(&release(), &[]);
    let retrain = |param: &str| world.try_run(&release(), &["-p", "seed=1", "-p", param]);
    retrain("baseline=m@prod")
        .exits(1)
        .says("`m` has no alias `prod`")
        .says("`production`");
    retrain("baseline=m@7")
        .exits(1)
        .says("`m` has no version 7");
    retrain("baseline=n@production")
        .exits(3)
        .says("there is no n@production to compare with");
    retrain("drop=[a]")
        .exits(3)
        .says("cannot be compared")
        .says("no column `a`");
    retrain("positive=bad")
        .exits(3)
        .says("`good` as positive")
        .says("`bad` as positive");
    world.write("rows.csv", table(&loans(1000, "Bad")));
    retrain("max_drop=1")
        .exits(3)
        .says("`bad` as negative")
        .says("`Bad` as negative");
    assert_eq!(production(&world)["version"], 1);
}

#[test]
fn a_baseline_without_a_value_for_the_metric_stops_the_release() {
    let (world, _postgres) = world_with(&loans(1000, "bad"));
    let by_precision = release().replace("max_drop: $max_drop", "max_drop: {precision: 1}");
    // So timid that it flags no row, and has no precision.
    let timid = by_precision.replace(MEMORISE, "objective: binary, num_iterations: 1");
    world.run(&timid, &["-p", "positive=bad"]);
    world
        .try_run(&by_precision, &["-p", "positive=bad"])
        .exits(3)
        .says("undefined for m@production");
}

#[test]
fn the_gated_threshold_is_the_one_that_scores() {
    let (world, _postgres) = world_with(&loans(1000, "bad"));
    let pipeline = release().replace("data: split}", "data: split}, with: {threshold: 0.08}");
    world.run(
        &pipeline.replace(MEMORISE, "objective: binary, num_iterations: 10"),
        &["-p", "positive=bad"],
    );
    let measured = &production(&world)["measured"];
    assert_eq!(
        (&measured["positive"], &measured["threshold"]),
        (&json!("bad"), &json!(0.08))
    );
    world
        .millrace(&["model", "show", "m"])
        .ok()
        .prints("positive class `bad`, threshold 0.08");

    world
        .millrace(&["model", "score", "m", "rows.csv", "--to", "scores.csv"])
        .ok();
    let scores = world.read("scores.csv");
    let scores: Vec<(&str, f64)> = scores
        .lines()
        .skip(1)
        .map(|line| line.split_once(',').unwrap())
        .map(|(class, p)| (class, p.parse().unwrap()))
        .collect();
    assert!(
        scores
            .iter()
            .all(|&(class, probability)| (class == "bad") == (probability > 0.08))
    );
    assert!(
        scores
            .iter()
            .any(|&(class, probability)| class == "bad" && probability < 0.5)
    );
}

#[test]
fn only_a_real_gain_passes_min_gain_and_the_version_keeps_the_evidence() {
    let (world, _postgres) = world_with(&noisy(1, 2000));
    let pipeline = "
params: {rounds: 1}
steps:
  raw: {uses: read, with: {path: rows.csv, label: y}}
  split: {uses: split, in: raw, with: {fraction: 0.5}}
  train: {uses: gbdt, in: split, with: {objective: binary, num_leaves: 3, num_iterations: $rounds}}
  report: {uses: evaluate, in: {model: train, data: split}, with: {threshold: {maximize: f1}, slices: [b]}}
  gate: {uses: gate, in: report, with: {baseline: m@production, min_gain: {logloss: 0}}}
  publish: {uses: register, in: gate, with: {name: m, alias: production}}";
    let first = world.run(pipeline, &[]);
    assert_eq!(first.step("report")["measured"]["part"], "test");
    world
        .try_run(pipeline, &[])
        .exits(3)
        .says("no sure gain of more than 0 (within noise");

    let run = world.run(pipeline, &["-p", "rounds=30"]);
    let version = production(&world);
    assert_eq!(version["measured"], run.step("report")["measured"]);
    assert_eq!(
        version["comparison"]["differences"]["logloss"]["verdict"],
        "better"
    );
    for command in [&["status", run.id()][..], &["model", "show", "m"]] {
        let shown = world
            .millrace(command)
            .ok()
            .prints("chosen for the highest f1 on")
            .prints("to under")
            .prints("  better")
            .stdout;
        assert_eq!(shown.matches("Metrics of").count(), 1, "{shown}");
    }
}

#[test]
fn init_takes_the_rarer_class_as_positive() {
    let (world, _postgres) = world_with(&loans(1000, "bad"));
    world.millrace(&["init", "rows.csv", "--label", "y"]).ok();
    let drafted = world.read("pipeline.yaml");
    assert!(drafted.contains("positive: bad"), "{drafted}");
    assert_eq!(
        world.run(&drafted, &[]).step("report")["measured"]["positive"],
        "bad"
    );
}

#[test]
fn a_run_shows_its_own_figures_with_the_baselines_beside_them() {
    let (world, _postgres) = world_with(&noisy(1, 1000));
    world.run(&release(), &[]);
    let run = world.run(
        &release().replace(MEMORISE, "objective: binary, num_iterations: 5"),
        &[],
    );
    assert_eq!(run.step("gate.baseline")["metrics"], json!({}));
    let own = run.metric("gate", "auc");
    let theirs = run.metric("gate.baseline-report", "auc");
    assert!(own == run.metric("report", "auc") && own != theirs);

    let shown = world
        .millrace(&["status", run.id()])
        .ok()
        .prints("Beside m@1, on")
        .stdout;
    let line = |start: &str| shown.lines().find(|line| line.starts_with(start)).unwrap();
    let (_, beside) = shown.split_once("Beside m@1").unwrap();
    let auc = beside.lines().find(|line| line.starts_with("auc")).unwrap();
    assert_eq!(
        auc.split_whitespace().take(3).collect::<Vec<_>>(),
        ["auc", &format!("{own:.4}"), &format!("{theirs:.4}")]
    );
    assert!(
        !line("gate.baseline ").contains("auc") && !line("gate.baseline-report").contains("auc"),
        "{shown}"
    );
}

#[test]
fn a_backfill_or_a_late_retry_adds_a_version_and_leaves_the_alias() {
    let team = Team::start(&[]);
    team.postgres.set_clock("2027-01-10T12:00:00Z");
    let _executor = team.executor();
    let pipeline = "name: nightly
schedule: '0 3 * * *'
steps:
  raw: {uses: read, with: {path: '${scheduled_for}.csv', label: y}}
  train: {uses: linear, in: raw, with: {objective: binary}}
  publish: {uses: register, in: train, with: {name: m, alias: production}}";
    team.api.post_yaml("pipelines", pipeline, None).is(200);
    let deliver = |day: u64| {
        team.world.write(
            &format!("2027-01-0{day}T03:00:00Z.csv"),
            table(&noisy(day, 50)),
        )
    };
    let client = World::client_of(&team.server);
    let backfill = |day: u64, outcome: &str| {
        let date = format!("2027-01-0{day}");
        let id = client
            .millrace(&["backfill", "nightly", "--from", &date, "--to", &date])
            .ok()
            .stdout;
        team.api.check_ends(id.trim(), outcome);
        id.trim().to_owned()
    };
    let late = backfill(7, "failed");
    for day in [2, 5, 7, 8, 9] {
        deliver(day);
    }
    backfill(5, "succeeded");
    backfill(8, "succeeded");
    let old = backfill(2, "succeeded");
    client
        .millrace(&["status", &old])
        .ok()
        .says("m@production stays at version 2");
    client.millrace(&["retry", &late, "--wait"]).ok();
    client.millrace(&["model", "show", "m@4"]).ok();
    assert_eq!(production(&client)["version"], 2);
    backfill(9, "succeeded");
    assert_eq!(production(&client)["version"], 5);
}
