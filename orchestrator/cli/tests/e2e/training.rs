//! The trainers' promises: the same model however it is run, and trees that LightGBM can use.

use std::process::Command;

use crate::support::{Process, World, customers, python, wait_until};

const BOTH_TRAINERS: &str = "
name: both
steps:
  raw: {uses: read, with: {path: customers.csv, label: churned, id: id}}
  split: {uses: split, in: raw, with: {every: 5}}
  trees:
    uses: gbdt
    in: split
    with: {objective: binary, num_iterations: 20, bagging_fraction: 0.8, bagging_freq: 1, feature_fraction: 0.7}
  line: {uses: linear, in: split, with: {objective: binary}}
";

#[test]
fn a_model_is_the_same_at_any_thread_count_and_on_both_kernel_paths() {
    let world = World::new();
    let _postgres = world.postgres();
    world.write("customers.csv", customers(50_000));
    let digests = |world: &World, threads| {
        let ran = world.run(BOTH_TRAINERS, &["--no-cache", "--threads", threads]);
        assert_eq!(ran.computed(), ["line", "raw", "split", "trees"]);
        ["trees", "line"].map(|step| {
            assert!(ran.metric(step, "auc") > 0.9);
            ran.step(step)["digest"].as_str().unwrap().to_owned()
        })
    };
    let expected = digests(&world, "1");
    assert_eq!(digests(&world, "2"), expected);
    assert_eq!(digests(&world, "4"), expected);

    let world = world.with_env("MILLRACE_SIMD", "portable");
    assert_eq!(digests(&world, "2"), expected);
    world
        .millrace(&["logs", "last", "trees"])
        .ok()
        .prints("portable kernels");
}

/// Kills the command once its trainer has logged `midway`, runs it again, and compares with an
/// unbroken run.
fn check_resume(trainer: &str, midway: &str, resumed: &str) {
    let pipeline = format!(
        "name: long\nsteps:\n  raw: {{uses: read, with: {{path: customers.csv, label: churned, id: id}}}}\n  folds: {{uses: split, in: raw, with: {{folds: 2}}}}\n  train: {trainer}\n"
    );
    let world = World::new();
    let _postgres = world.postgres();
    world.write("customers.csv", customers(3000));
    world.write("pipeline.yaml", &pipeline);
    let logs = || world.millrace(&["logs", "last", "train"]).stdout;

    let mut command = world.command(&["run", "pipeline.yaml"]);
    let mut first = Process::spawn(command.env("MILLRACE_CHECKPOINT_INTERVAL", "0s"));
    wait_until("training to be under way", || {
        logs().contains(midway) || first.has_ended()
    });
    assert!(
        !first.has_ended(),
        "the run ended before it could be killed: {}",
        first.stderr()
    );
    first.kill();

    let second = world.run(&pipeline, &[]);
    assert!(second.computed().contains(&"train") && second.step("raw")["cached"] == true);
    let log = logs();
    let round = log
        .split_once(resumed)
        .and_then(|(_, rest)| rest.lines().next()?.parse::<u32>().ok());
    assert!(round.is_some_and(|round| round > 0), "{log}");

    let unbroken = world.run(&pipeline, &["--no-cache"]);
    assert!(!logs().contains(resumed));
    assert_eq!(
        second.step("train")["digest"],
        unbroken.step("train")["digest"]
    );
    assert_eq!(
        second.step("train")["metrics"],
        unbroken.step("train")["metrics"]
    );
}

#[test]
fn killed_trees_resume_to_the_same_model() {
    let trainer = "{uses: gbdt, in: raw, with: {objective: binary, num_iterations: 1000, learning_rate: 0.01, num_leaves: 7}}";
    check_resume(
        trainer,
        "round 50:",
        "resuming from the checkpoint at round ",
    );
}

#[test]
fn a_killed_cross_validation_resumes_in_its_fold_to_the_same_model() {
    let trainer = "{uses: gbdt, in: folds, with: {objective: binary, num_iterations: 400, learning_rate: 0.01, num_leaves: 7}}";
    check_resume(
        trainer,
        "fold 2 of 2: round 20:",
        "resuming from the checkpoint at round ",
    );
}

#[test]
fn a_killed_auto_resumes_to_the_same_model() {
    check_resume(
        "{uses: auto, in: raw, with: {effort: best}}",
        "large random trees: out-of-fold",
        "resuming from the checkpoint at member ",
    );
}

#[test]
fn a_killed_linear_model_resumes_to_the_same_model() {
    let trainer =
        "{uses: linear, in: raw, with: {objective: binary, optimizer: adam, epochs: 800}}";
    check_resume(
        trainer,
        "epoch 5:",
        "resuming from the checkpoint at epoch ",
    );
}

#[test]
fn unsupported_and_contradictory_options_are_refused_before_the_run() {
    let world = World::bare();
    world.write("customers.csv", customers(10));
    world.write(
        "pipeline.yaml",
        "name: wrong
steps:
  raw: {uses: read, with: {path: customers.csv, label: churned}}
  a: {uses: gbdt, in: raw, with: {linear_tree: true}}
  b: {uses: gbdt, in: raw, with: {boosting: dart}}
  c: {uses: gbdt, in: raw, with: {max_leaves: 1, early_stopping_rounds: 5}}
  d: {uses: linear, in: raw, with: {objective: poisson}}
",
    );
    let done = world
        .millrace(&["check", "pipeline.yaml"])
        .exits(2)
        .says("`linear_tree`")
        .says("dart");
    done.says("`max_leaves` must be from 2")
        .says("`early_stopping_rounds` needs validation rows")
        .says("`gbdt` has the others");
}

#[test]
fn lightgbm_loads_exported_trees_and_predicts_the_same() {
    let world = World::new();
    let _postgres = world.postgres();
    let script = world.write("export.py", include_str!("training_export.py"));
    let run_script = |verb: &str| {
        Process::spawn(
            Command::new(python())
                .arg(&script)
                .arg(verb)
                .current_dir(world.path("")),
        )
        .wait()
        .ok()
    };
    run_script("write");

    let objectives = [
        "binary",
        "multiclass",
        "regression",
        "quantile",
        "huber",
        "poisson",
    ];
    let steps = objectives.map(|name| {
        format!(
            "  raw_{name}: {{uses: read, with: {{path: {name}.parquet, label: label}}}}
  {name}: {{uses: gbdt, in: raw_{name}, with: {{objective: {name}, num_iterations: 15, min_data_per_group: 10}}}}
  scores_{name}: {{uses: predict, in: {{model: {name}, data: new}}}}
  out_{name}: {{uses: write, in: scores_{name}, with: {{path: {name}-scores.parquet}}}}
"
        )
    });
    world.run(
        &format!(
            "name: export\nsteps:\n  new: {{uses: read, with: {{path: new.parquet}}}}\n{}",
            steps.concat()
        ),
        &[],
    );
    for name in objectives {
        world
            .millrace(&[
                "export",
                &format!("last/{name}"),
                "--to",
                &format!("{name}.txt"),
            ])
            .ok();
    }
    run_script("compare").prints("6 models agree");
}
