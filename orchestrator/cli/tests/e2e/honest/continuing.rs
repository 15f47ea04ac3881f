//! Training that goes on from a model keeps its encoders, its classes and its record.

use super::{MEMORISE, count, labelled, noisy, table, world_with};

/// Trains and registers `m`. With `continues`, it goes on from `m`.
fn pipeline(encoder: &str, options: &str, continues: bool) -> String {
    let (old, port) = if continues {
        ("old: {uses: load_model, with: {ref: m}}", "model: old")
    } else {
        ("", "")
    };
    format!(
        "
params: {{seed: 0}}
steps:
  {old}
  raw: {{uses: read, with: {{path: rows.csv, label: y}}}}
  split: {{uses: split, in: raw, with: {{fraction: 0.3, seed: $seed}}}}
  encoded: {{uses: {encoder}, in: split, with: {{columns: [a]}}}}
  train: {{uses: gbdt, in: {{data: encoded, {port}}}, with: {{{options}}}}}
  report: {{uses: evaluate, in: {{model: train, data: split}}}}
  publish: {{uses: register, in: report, with: {{name: m}}}}"
    )
}

#[test]
fn a_model_continued_on_its_own_rows_looks_no_better() {
    let rows = noisy(1, 3000);
    let (world, _postgres) = world_with(&rows);
    let first = world
        .run(&pipeline("impute", MEMORISE, false), &[])
        .metric("report", "auc");
    world.write("rows.csv", table(&rows[1..]));
    for seed in ["seed=0", "seed=1"] {
        let run = world.run(
            &pipeline("impute", "objective: binary, num_iterations: 2", true),
            &["-p", seed],
        );
        for step in ["train", "report"] {
            assert!(
                (run.metric(step, "auc") - first).abs() < 0.07,
                "{first} became {:#}",
                run.step(step)
            );
            assert_eq!(
                count(&run, step, "measured", "left_out") > 0,
                seed == "seed=1"
            );
        }
    }
}

#[test]
fn rows_that_the_encoder_learnt_are_still_encoded_out_of_fold() {
    // `b` is a code that says nothing and seldom repeats, so a code made with the row's own label
    // would give it away.
    let with_code = |(row, number): (String, u32)| {
        let cells: Vec<&str> = row.split(',').collect();
        format!(
            "{},code{},{},{}",
            cells[0],
            number % 1500,
            cells[2],
            cells[3]
        )
    };
    let rows: Vec<String> = noisy(1, 3000).into_iter().zip(0..).map(with_code).collect();
    let (world, _postgres) = world_with(&rows);
    let steps = |continues| {
        pipeline(
            "target_encode",
            "objective: binary, num_leaves: 4, num_iterations: 30",
            continues,
        )
        .replace("[a]", "[b]")
    };
    let first = world.run(&steps(false), &[]).metric("report", "auc");
    world.write("rows.csv", table(&rows[1..]));
    let continued = world.run(&steps(true), &[]).metric("report", "auc");
    assert!(
        (continued - first).abs() < 0.015,
        "{first} became {continued}"
    );
}

#[test]
fn the_old_trees_keep_their_encoder() {
    let rows = labelled(1, 3000, |a, dice| (a * 100.0 + dice.share()).to_string());
    let (world, _postgres) = world_with(&rows[..1500]);
    let first = world
        .run(&pipeline("scale", "num_iterations: 100", false), &[])
        .metric("report", "rmse");

    // These have another mean and spread, so `scale` learns something else from them.
    let high: Vec<String> = rows[1500..]
        .iter()
        .filter(|row| row.as_str() > "0.7")
        .cloned()
        .collect();
    world.write("rows.csv", table(&high));
    let run = world.run(&pipeline("scale", "num_iterations: 2", true), &[]);
    assert!(
        run.metric("report", "rmse") < 1.3 * first,
        "{first} became {:#}",
        run.step("report")
    );
    assert!((run.metric("report", "rmse") - run.metric("train", "rmse")).abs() < 1e-6);
}

#[test]
fn columns_may_move_and_a_class_be_absent_but_not_be_new() {
    let rows = labelled(1, 1200, |a, _| {
        ["low", "mid", "high"][(a * 3.0) as usize].to_owned()
    });
    let (world, _postgres) = world_with(&rows[..600]);
    world.run(
        &pipeline("target_encode", "num_iterations: 5", false).replace("[a]", "[b]"),
        &[],
    );
    let more = pipeline("target_encode", "num_iterations: 2", true).replace("[a]", "[b]");

    let without_mid: Vec<String> = rows[600..]
        .iter()
        .filter(|row| !row.ends_with("mid"))
        .cloned()
        .collect();
    let backwards = |line: &str| line.split(',').rev().collect::<Vec<_>>().join(",") + "\n";
    world.write(
        "rows.csv",
        table(&without_mid)
            .lines()
            .map(backwards)
            .collect::<String>(),
    );
    assert!(world.run(&more, &[]).metric("report", "accuracy") > 0.95);
    world
        .millrace(&["model", "score", "m", "rows.csv", "--to", "scores.csv"])
        .ok();
    assert!(
        world
            .read("scores.csv")
            .starts_with("prediction,probability_high,probability_low,probability_mid\n")
    );

    world.write("rows.csv", table(&rows[600..]).replace("mid", "medium"));
    world
        .try_run(&more, &[])
        .exits(1)
        .says("the class `medium`, which is not one of its own");
}
