//! Rows that chose a model never judge it.

use super::{coin_flips, count, noisy, world_with};

const TRIALS: &str = "
steps:
  raw: {uses: read, with: {path: rows.csv, label: y}}
  split: {uses: split, in: raw, with: {fraction: 0.2}}
  train:
    uses: gbdt
    in: split
    with: {objective: binary, early_stopping_rounds: 10, min_data_in_leaf: 3, feature_fraction: 0.5}
    sweep: {seed: [0, 1, 2, 3, 4, 5, 6, 7, 8, 9]}";

const JUDGE_THE_BEST: &str = "
  best: {uses: pick_best, in: train, with: {maximize: auc}}
  report: {uses: evaluate, in: {model: best, data: split}}
  gate: {uses: gate, in: report, with: {min: {auc: 0}}}";

const CHOOSE_AMONG_REPORTS: &str = "
  each: {uses: evaluate, in: {model: train, data: split}}
  best: {uses: pick_best, in: each, with: {maximize: auc}}";

#[test]
fn a_split_without_test_rows_holds_back_half_from_choosing() {
    let (world, _postgres) = world_with(&coin_flips(1, 300));
    for method in ["fraction: 0.2", "every: 5"] {
        let run = world.run(
            &format!(
                "{}{JUDGE_THE_BEST}",
                TRIALS.replace("fraction: 0.2", method)
            ),
            &[],
        );
        let [chose, judged] = ["best", "gate"].map(|step| &run.step(step)["measured"]);
        assert!(
            chose["part"] == "valid" && chose["chose"] == true,
            "{chose}"
        );
        assert!(
            judged["part"] == "test" && judged["chose"] == false,
            "{judged}"
        );
        let held_out =
            count(&run, "best", "measured", "rows") + count(&run, "gate", "measured", "rows");
        assert!((40..=80).contains(&held_out), "{held_out}");
        assert_eq!(run.step("best")["digest"], run.step("gate")["digest"]);
    }
}

#[test]
fn all_validation_rows_judge_a_model_that_they_did_not_choose() {
    let (world, _postgres) = world_with(&noisy(1, 300));
    let pipeline = "
steps:
  raw: {uses: read, with: {path: rows.csv, label: y}}
  split: {uses: split, in: raw, with: {every: 5}}
  train: {uses: gbdt, in: split, with: {objective: binary, early_stopping_rounds: 0}}
  report: {uses: evaluate, in: {model: train, data: split}}
  gates: {uses: gate, in: train, with: {min: {auc: 0.6}}}";
    assert_eq!(
        count(&world.run(pipeline, &[]), "report", "measured", "rows"),
        60
    );
}

#[test]
fn the_figures_that_chose_pass_no_gate() {
    let (world, _postgres) = world_with(&noisy(1, 300));
    let gate =
        |input: &str| format!("\n  gate: {{uses: gate, in: {input}, with: {{min: {{auc: 0}}}}}}");
    let best = "\n  best: {uses: pick_best, in: train, with: {maximize: auc}}";
    let without_stopping = TRIALS.replace("early_stopping_rounds: 10", "num_iterations: 3");
    for pipeline in [
        format!("{TRIALS}{}", gate("train")),
        format!("{without_stopping}{best}{}", gate("best")),
        format!("{without_stopping}{CHOOSE_AMONG_REPORTS}{}", gate("best")),
    ] {
        world
            .try_run(&pipeline, &[])
            .exits(3)
            .says("the rows that chose the model");
    }
}

#[test]
fn a_sweep_of_evaluate_chooses_on_validation_rows() {
    let (world, _postgres) = world_with(&noisy(1, 600));
    let trials = TRIALS.replace("fraction: 0.2", "fraction: 0.2, test: 0.2");
    let report = "\n  report: {uses: evaluate, in: {model: best, data: split}}";
    let run = world.run(&format!("{trials}{CHOOSE_AMONG_REPORTS}{report}"), &[]);
    assert_eq!(run.step("best")["measured"]["part"], "valid");
    assert_eq!(run.step("report")["measured"]["part"], "test");

    let only_test_rows = trials
        .replace("fraction: 0.2,", "fraction: 0,")
        .replace("early_stopping_rounds: 10,", "");
    world
        .try_run(&format!("{only_test_rows}{CHOOSE_AMONG_REPORTS}"), &[])
        .exits(1)
        .says("choose on the test rows");
}

#[test]
fn a_file_that_chose_a_threshold_cannot_judge_it() {
    let (world, _postgres) = world_with(&noisy(1, 300));
    world.write("tuning.csv", super::table(&noisy(2, 200)));
    world.write("new.csv", super::table(&noisy(3, 200)));
    let pipeline = "
params: {judge: new.csv}
steps:
  raw: {uses: read, with: {path: rows.csv, label: y}}
  train: {uses: linear, in: raw, with: {objective: binary}}
  tuning: {uses: read, in: {schema: train}, with: {path: tuning.csv}}
  each: {uses: evaluate, in: {model: train, data: tuning}, sweep: {threshold: [0.3, 0.99]}}
  best: {uses: pick_best, in: each, with: {maximize: f1}}
  judge: {uses: read, in: {schema: train}, with: {path: $judge}}
  report: {uses: evaluate, in: {model: best, data: judge}}";
    assert_eq!(
        world.run(pipeline, &[]).step("report")["measured"]["threshold"],
        0.3
    );
    world
        .try_run(pipeline, &["-p", "judge=tuning.csv"])
        .exits(1)
        .says("was chosen on, 200 of the 200 rows");
}

#[test]
fn a_registered_model_remembers_the_rows_that_picked_it() {
    let (world, _postgres) = world_with(&noisy(1, 300));
    let trials = TRIALS.replace("early_stopping_rounds: 10", "num_iterations: 3");
    let publish = "
  best: {uses: pick_best, in: train, with: {maximize: auc}}
  publish: {uses: register, in: best, with: {name: m}}";
    world.run(&format!("{trials}{publish}"), &[]);
    let later = "
steps:
  raw: {uses: read, with: {path: rows.csv, label: y}}
  split: {uses: split, in: raw, with: {fraction: 0.2}}
  model: {uses: load_model, with: {ref: m}}
  report: {uses: evaluate, in: {model: model, data: split}}";
    world.try_run(later, &[]).exits(1).says("was chosen on");
}

#[test]
fn training_rows_choose_no_trial() {
    let (world, _postgres) = world_with(&noisy(1, 100));
    let pipeline = "
steps:
  raw: {uses: read, with: {path: rows.csv, label: y}}
  train: {uses: gbdt, in: raw, with: {objective: binary}, sweep: {num_iterations: [1, 5]}}
  best: {uses: pick_best, in: train, with: {maximize: auc}}";
    world
        .try_run(pipeline, &[])
        .exits(1)
        .says("the trial that overfits most would win");
}
