//! A model knows its training rows wherever it meets them again.

use std::fs;

use super::{Dice, MEMORISE, check_is_chance, coin_flips, count, table, world_with};
use crate::support::{World, repository};

fn train_then_evaluate_on_other() -> String {
    format!(
        "
steps:
  raw: {{uses: read, with: {{path: rows.csv, label: y}}}}
  train: {{uses: gbdt, in: raw, with: {{{MEMORISE}}}}}
  other: {{uses: read, in: {{schema: train}}, with: {{path: other.csv}}}}
  report: {{uses: evaluate, in: {{model: train, data: other}}}}"
    )
}

fn split_then_evaluate(read: &str, split: &str) -> String {
    format!(
        "
steps:
  raw: {{uses: read, with: {{path: rows.csv, label: y, {read}}}}}
  split: {{uses: split, in: raw, with: {{{split}}}}}
  train: {{uses: gbdt, in: split, with: {{{MEMORISE}}}}}
  report: {{uses: evaluate, in: {{model: train, data: split}}}}"
    )
}

#[test]
fn the_training_file_is_refused_however_it_was_changed() {
    let rows = coin_flips(1, 500);
    let (world, _postgres) = world_with(&rows);
    let mut sorted = rows.clone();
    sorted.sort();
    let backwards = |line: &str| line.split(',').rev().collect::<Vec<_>>().join(";") + "\n";
    let rearranged: String = table(&rows).to_uppercase().lines().map(backwards).collect();
    for other in [
        table(&sorted),
        table(&rows[1..]),
        table(&coin_flips(1, 501)),
        rearranged,
    ] {
        world.write("other.csv", other);
        world
            .try_run(&train_then_evaluate_on_other(), &[])
            .exits(1)
            .says("the model learnt from");
    }
}

#[test]
fn of_a_grown_file_only_the_new_rows_are_measured() {
    let (world, _postgres) = world_with(&coin_flips(1, 500));
    world.write("other.csv", table(&coin_flips(1, 800)));
    let run = world.run(&train_then_evaluate_on_other(), &[]);
    assert_eq!(
        ["rows", "left_out"].map(|name| count(&run, "report", "measured", name)),
        [300, 500]
    );
    check_is_chance(run.metric("report", "auc"), 300, "a grown file");
    world
        .millrace(&["status", run.id()])
        .ok()
        .prints("on 300 rows, 500 left out as already seen");
}

#[test]
fn copies_of_a_row_never_judge_it() {
    let once = coin_flips(1, 1001);
    let (world, _postgres) = world_with(&[&once[..], &once[..]].concat());
    let run = world.run(&split_then_evaluate("", "fraction: 0.3"), &[]);
    for step in ["train", "report"] {
        check_is_chance(
            run.metric(step, "auc"),
            count(&run, step, "measured", "rows") / 2,
            step,
        );
    }
    assert_eq!(count(&run, "report", "measured", "left_out"), 0);
    world
        .try_run(&split_then_evaluate("", "every: 5"), &[])
        .exits(1)
        .says("Copies of training rows count");
}

/// Eight rows for each of 250 customers, who each flipped one coin.
fn visits() -> String {
    let mut dice = Dice::new(2);
    let mut rows = String::from("customer_id,age,day,y\n");
    for customer in 0..250 {
        let age = dice.share();
        let label = dice.below(2);
        (0..8).for_each(|day| {
            rows += &format!("C{customer},{age},{},{label}\n", day as f64 + dice.share())
        });
    }
    rows
}

#[test]
fn the_rows_of_an_id_never_judge_each_other_unless_time_parts_them() {
    let (world, _postgres) = world_with(&[]);
    world.write("rows.csv", visits());
    let with_ids = |split| split_then_evaluate("id: customer_id", split);
    let run = world.run(&with_ids("fraction: 0.4"), &[]);
    check_is_chance(
        run.metric("report", "auc"),
        count(&run, "report", "measured", "rows") / 8,
        "ids",
    );
    world
        .try_run(&with_ids("every: 5"), &[])
        .exits(1)
        .says("rows with the same `id`");

    let by_time = world.run(&with_ids("time: {column: day, from: 7}"), &[]);
    assert_eq!(count(&by_time, "report", "measured", "rows"), 250);
}

#[test]
fn init_keeps_a_repeated_id_on_one_side() {
    let (world, _postgres) = world_with(&[]);
    let numbered = visits()
        .lines()
        .zip(0..)
        .map(|(line, row)| format!("{line},V{row}\n"))
        .collect::<String>();
    for rows in [visits(), numbered.replacen("V0", "visit_id", 1)] {
        world.write("rows.csv", rows);
        let _ = fs::remove_file(world.path("pipeline.yaml"));
        world.millrace(&["init", "rows.csv", "--label", "y"]).ok();
        let drafted = world.read("pipeline.yaml");
        let run = world.run(&drafted, &[]);
        assert_eq!(run.step("report")["measured"]["chose"], false);
        check_is_chance(
            run.metric("report", "auc"),
            count(&run, "report", "measured", "rows") / 8,
            &drafted,
        );
    }
}

#[test]
fn a_split_with_an_empty_part_is_refused() {
    let (world, _postgres) = world_with(&coin_flips(1, 100));
    for (split, part) in [
        ("time: {column: a, from: 0.8}, test: 2", "test"),
        ("time: {column: a, from: 2}", "validation"),
    ] {
        world
            .try_run(&split_then_evaluate("", split), &[])
            .exits(1)
            .says(&format!("it has no {part} rows"));
    }
}

#[test]
fn a_model_file_holds_none_of_its_rows_and_a_few_bytes_for_each() {
    let world = World::new();
    let rows: String = (0..5000)
        .map(|row| format!("person{row}@example.org,{row},{}\n", row % 2))
        .collect();
    world.write("rows.csv", format!("email,x,y\n{rows}"));
    let pipeline = "
steps:
  raw: {uses: read, with: {path: rows.csv, label: y, id: email}}
  train: {uses: linear, in: raw, with: {objective: binary}}";
    let run = world.run(pipeline, &[]);
    world
        .millrace(&[
            "export",
            &format!("{}/train", run.id()),
            "--to",
            "model.millrace",
        ])
        .ok();
    let file = fs::read(world.path("model.millrace")).unwrap();
    assert!(!String::from_utf8_lossy(&file).contains("example.org"));
    assert!(file.len() < 5000 * 10, "{} bytes", file.len());
}

#[test]
fn a_first_release_model_is_measured_but_vouches_for_nothing() {
    let release = repository().join("orchestrator/cli/tests/released/0.1");
    let (_postgres, world) = crate::released::restore(&release);
    let pipeline = "
params: {rows: rows.csv}
steps:
  model: {uses: load_model, with: {ref: churn@production}}
  rows: {uses: read, in: {schema: model}, with: {path: $rows}}
  report: {uses: evaluate, in: {model: model, data: rows}}
  gate: {uses: gate, in: report, with: {min: {auc: 0}}}";
    world
        .try_run(pipeline, &[])
        .exits(1)
        .says("learnt from this very table");

    let rows = world.read("rows.csv");
    world.write("fewer.csv", rows.trim_end().rsplit_once('\n').unwrap().0);
    let run = world
        .try_run(pipeline, &["-p", "rows=fewer.csv"])
        .exits(3)
        .says("kept no record of its rows")
        .run();
    assert_eq!(run.step("report")["measured"]["unchecked"], true);

    let retrain = "
steps:
  raw: {uses: read, with: {path: fewer.csv, label: churned, id: id}}
  split: {uses: split, in: raw, with: {fraction: 0.3}}
  train: {uses: linear, in: split, with: {objective: binary}}
  report: {uses: evaluate, in: {model: train, data: split}}
  gate: {uses: gate, in: report, with: {baseline: churn@production, max_drop: 0.3}}";
    assert_eq!(
        world.run(retrain, &[]).step("gate")["comparison"]["unchecked"],
        true
    );
}
