//! Labels are read as they were meant, and every held-out row counts.

use super::{count, labelled, world_with};
use crate::support::World;

const TRAIN: &str = "
steps:
  raw: {uses: read, with: {path: rows.csv, label: y}}
  split: {uses: split, in: raw, with: {every: 5}}
  train: {uses: gbdt, in: split, with: {num_iterations: 20}}
  report: {uses: evaluate, in: {model: train, data: split}}";

/// The classes of the report of a run on these rows, and its accuracy.
fn classes(world: &World) -> (Vec<String>, f64) {
    let run = world.run(TRAIN, &[]);
    assert_eq!(count(&run, "report", "measured", "rows"), 100);
    world
        .millrace(&[
            "export",
            &format!("{}/report", run.id()),
            "--report",
            "--to",
            "report.json",
        ])
        .ok();
    let report: serde_json::Value = serde_json::from_str(&world.read("report.json")).unwrap();
    let names = report["classes"]
        .as_array()
        .unwrap()
        .iter()
        .map(|class| class["class"].as_str().unwrap().to_owned());
    (names.collect(), run.metric("report", "accuracy"))
}

#[test]
fn none_is_a_class() {
    let rows = labelled(1, 500, |a, _| {
        ["None", "Mild", "Severe"][(a * 3.0) as usize].to_owned()
    });
    let (world, _postgres) = world_with(&rows);
    assert_eq!(classes(&world).0, ["Mild", "None", "Severe"]);
}

#[test]
fn spellings_of_a_class_are_one_class_under_the_commonest() {
    let (world, _postgres) = world_with(&[]);
    for (negative, positive) in [
        (["No", "No", "no"], ["Yes", "Yes", "yes"]),
        (["ham", "ham", "HAM"], ["Spam", "Spam", "spam"]),
    ] {
        let rows = labelled(1, 500, |a, dice| {
            dice.pick(if a > 0.5 { &positive } else { &negative })
                .to_owned()
        });
        world.write("rows.csv", super::table(&rows));
        let (names, accuracy) = classes(&world);
        assert!(
            names == [negative[0], positive[0]] && accuracy > 0.95,
            "{names:?}, {accuracy}"
        );
    }
}

#[test]
fn rows_of_a_class_that_training_lacked_count_as_wrong() {
    let (world, _postgres) = world_with(&[]);
    for known in [&["low", "high"][..], &["low", "mid", "high"]] {
        let mut rows = labelled(1, 500, |a, _| {
            known[(a * known.len() as f64) as usize].to_owned()
        });
        for row in (0..500).step_by(5).filter(|row| row % 50 > 0) {
            rows[row] = format!("{},new", rows[row].rsplit_once(',').unwrap().0);
        }
        world.write("rows.csv", super::table(&rows));
        let run = world
            .try_run(TRAIN, &[])
            .ok()
            .says("90 of 100 rows are of a class that no training row had")
            .run();
        for step in ["train", "report"] {
            assert!(
                (0.09..=0.1).contains(&run.metric(step, "accuracy")),
                "{:#}",
                run.step(step)
            );
        }
    }
}
