//! A pipeline with folds is written like one without, and is held to the same rules.

use super::{MEMORISE, check_is_chance, coin_flips, count, noisy, world_with};

fn pipeline(trainer: &str, rest: &str) -> String {
    format!(
        "
steps:
  raw: {{uses: read, with: {{path: rows.csv, label: y}}}}
  split: {{uses: split, in: raw, with: {{folds: 3, stratify: true}}}}
  scaled: {{uses: scale, in: split, with: {{columns: ['*']}}}}
  train: {{uses: gbdt, in: scaled, {trainer}}}{rest}"
    )
}

const PLAIN: &str = "with: {objective: binary, num_iterations: 10}";

const JUDGE: &str = "
  report: {uses: evaluate, in: {model: train, data: split}}
  gate: {uses: gate, in: report, with: {min: {auc: 0}}}";

#[test]
fn a_model_that_nothing_chose_is_judged_by_its_out_of_fold_predictions() {
    let (world, _postgres) = world_with(&coin_flips(1, 600));
    let run = world.run(&pipeline(&format!("with: {{{MEMORISE}}}"), JUDGE), &[]);
    for step in ["train", "gate"] {
        assert_eq!(run.step(step)["measured"]["part"], "out_of_fold");
        assert_eq!(count(&run, step, "measured", "rows"), 600);
        check_is_chance(run.metric(step, "auc"), 600, step);
    }
    // The folds are equally large, so the mean of their losses is that of all rows.
    assert!((run.metric("train", "logloss") - run.metric("gate", "logloss")).abs() < 1e-5);
    let status = world.millrace(&["status", "last"]).ok();
    status
        .prints(" ±")
        .prints("on 600 out-of-fold rows in 3 folds");

    let export = |step| world.millrace(&["export", step, "--out-of-fold", "--to", "oof.csv"]);
    export("last/gate").ok();
    let saved = world.read("oof.csv");
    assert!(saved.starts_with("row,fold,y,prediction,probability\n1,"));
    assert_eq!(saved.lines().count(), 601);
    export("last/raw")
        .exits(2)
        .says("has no out-of-fold predictions");
}

#[test]
fn folds_that_chose_a_model_leave_the_judging_to_test_rows() {
    let (world, _postgres) = world_with(&noisy(1, 600));
    let swept = format!("{PLAIN}, sweep: {{num_leaves: [2, 4]}}");
    let by_trainers = "\n  best: {uses: pick_best, in: train, with: {maximize: auc}}";
    let by_reports = "
  each: {uses: evaluate, in: {model: train, data: split}}
  best: {uses: pick_best, in: each, with: {maximize: auc}}";
    let judge_the_best = JUDGE.replace("model: train", "model: best");
    let stopped = "with: {objective: binary, early_stopping_rounds: 3}";
    for (trainer, choice, chooser) in [
        (&*swept, by_trainers, "best"),
        (&*swept, by_reports, "best"),
        (stopped, "", "train"),
    ] {
        let judge = if choice.is_empty() {
            JUDGE
        } else {
            &judge_the_best
        };
        let run = world.run(&pipeline(trainer, &format!("{choice}{judge}")), &[]);
        let [chose, judged] = [chooser, "gate"].map(|step| &run.step(step)["measured"]);
        assert!(
            chose["part"] == "out_of_fold" && chose["chose"] == true,
            "{chose}"
        );
        assert!(
            judged["part"] == "test" && judged["chose"] == false,
            "{judged}"
        );
        let rows = [chooser, "gate"].map(|step| count(&run, step, "measured", "rows"));
        assert!(
            rows[0] + rows[1] == 600 && (90..150).contains(&rows[1]),
            "{rows:?}"
        );

        let gate = format!("\n  gate: {{uses: gate, in: {chooser}, with: {{min: {{auc: 0}}}}}}");
        let unjudged = world.try_run(&pipeline(trainer, &format!("{choice}{gate}")), &[]);
        unjudged.exits(3).says("the rows that chose the model");
    }
}

#[test]
fn a_baseline_is_compared_on_rows_that_no_fold_has() {
    let (world, _postgres) = world_with(&noisy(1, 600));
    let release = "
  report: {uses: evaluate, in: {model: train, data: split}}
  gate: {uses: gate, in: report, with: {baseline: m@live, max_drop: 0.5}}
  ship: {uses: register, in: gate, with: {name: m, alias: live}}";
    world.run(&pipeline(PLAIN, release), &[]);
    let again = world.run(&pipeline(&PLAIN.replace("10", "12"), release), &[]);
    let judged = count(&again, "report", "measured", "rows");
    assert_eq!(count(&again, "gate", "comparison", "rows"), judged);
    assert_eq!(again.step("report")["measured"]["part"], "test");
}

#[test]
fn a_refitted_model_is_registered_with_the_earlier_figures_which_pass_no_gate() {
    let (world, _postgres) = world_with(&noisy(1, 300));
    let refit = "
  final: {uses: refit, in: {model: gate, data: split}}
  ship: {uses: register, in: final, with: {name: m}}";
    let run = world.run(&pipeline(PLAIN, &format!("{JUDGE}{refit}")), &[]);
    assert_eq!(run.step("ship")["metrics"], run.step("report")["metrics"]);
    assert_eq!(run.step("ship")["measured"]["before_refit"], true);
    let shown = world.millrace(&["model", "show", "m@1"]).ok();
    shown.prints("from before the refit, on 300 out-of-fold rows");

    let late = "\n  late: {uses: gate, in: final, with: {min: {auc: 0}}}";
    let rejected = world.try_run(&pipeline(PLAIN, &format!("{JUDGE}{refit}{late}")), &[]);
    rejected.exits(3).says("put the gate before `refit`");
}
