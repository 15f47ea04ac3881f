//! What both trainers share, and `gbdt`, over real links between ranks.

use std::sync::atomic::Ordering;

use millrace_contract::{FailureKind, Output};
use millrace_table::BLOCK_ROWS;
use serde_json::{Value, json};

use crate::testing::Bench;

/// Three blocks with a split, each of which has a level of its own.
fn table(
    bench: &Bench,
    label: impl Fn(usize) -> &'static str,
    weight: impl Fn(usize) -> f32,
) -> Output {
    let row = |row: usize| {
        let kind = if row.is_multiple_of(4) {
            row / BLOCK_ROWS
        } else {
            9
        };
        format!(
            "{},k{kind},{},{}\n",
            row % 7 * 10 + row % 11,
            weight(row),
            label(row)
        )
    };
    let text = format!(
        "x,kind,w,y\n{}",
        (0..2 * BLOCK_ROWS + 6000).map(row).collect::<String>()
    );
    let raw = bench
        .with_workers(1)
        .csv(&text, json!({"label": "y", "weight": "w"}));
    bench
        .run("split", json!({"every": 5}), &[("data", &raw)])
        .unwrap()
}

fn yes_or_no(row: usize) -> &'static str {
    if row % 7 + row % 3 > 4 { "yes" } else { "no" }
}

/// The output, which names the model and the report by their digests.
#[track_caller]
fn same_for_any_gang(bench: &Bench, mut options: Value, inputs: &[(&str, &Output)]) -> Output {
    options["num_iterations"] = 3.into();
    let [one, two, three] = [1, 2, 3].map(|workers| {
        bench
            .with_workers(workers)
            .run("gbdt", options.clone(), inputs)
            .unwrap()
    });
    assert_eq!((&two, &three), (&one, &one));
    one
}

#[test]
fn classes_levels_and_warnings_cover_the_rows_of_all_ranks() {
    let bench = Bench::new();
    let label = |row: usize| match (row / BLOCK_ROWS, row % 1000) {
        (_, 1) => "",
        (0, _) => "no",
        (1, 5) => "stranger",
        (2, 2..90) => "maybe",
        _ => yes_or_no(row),
    };
    let data = table(&bench, label, |row| 0.1 + (row % 13) as f32 / 3.0);
    let model = same_for_any_gang(
        &bench,
        json!({"class_weight": "balanced"}),
        &[("data", &data)],
    );
    let expected = [
        "23 training rows were left out because label `y` is null",
        "8 of 4477 rows are of a class that no training row had, and count as wrong",
    ];
    assert_eq!(model.warnings, expected);
    same_for_any_gang(&bench, json!({}), &[("data", &data), ("model", &model)]);
}

#[test]
fn a_rank_without_labelled_rows_or_without_blocks_changes_nothing() {
    let bench = Bench::new();
    let data = table(
        &bench,
        |row| if row < BLOCK_ROWS { "" } else { yes_or_no(row) },
        |_| 1.0,
    );
    let model = same_for_any_gang(&bench, json!({"is_unbalance": true}), &[("data", &data)]);
    assert!(!model.on_training_rows && model.metrics["auc"] > Some(0.8));
    assert!(
        bench
            .context
            .logs()
            .iter()
            .any(|line| line.starts_with("binned 0 training and 0 validation rows"))
    );

    let tiny = bench
        .with_workers(1)
        .csv("x,y\n1,0.5\n2,1.5\n3,4\n", json!({"label": "y"}));
    let options = json!({"min_data_in_leaf": 1, "min_data_in_bin": 1});
    assert!(same_for_any_gang(&bench, options, &[("data", &tiny)]).on_training_rows);
}

#[test]
fn a_smaller_gang_goes_on_from_the_checkpoint_of_a_larger() {
    let bench = Bench::new();
    let data = table(&bench, yes_or_no, |_| 1.0);
    let train = |workers| {
        bench
            .with_workers(workers)
            .run("gbdt", json!({"num_iterations": 4}), &[("data", &data)])
    };
    bench.context.checkpoint_due.store(true, Ordering::Relaxed);
    let whole = train(3).unwrap();
    let saved = bench.context.saved.lock().unwrap().clone();
    assert_eq!(
        Vec::from_iter(saved.iter().map(|checkpoint| checkpoint.round)),
        [1, 2, 3, 4]
    );

    *bench.context.checkpoint.lock().unwrap() = Some(saved[1].clone());
    assert_eq!(train(2).unwrap(), whole);
    assert!(
        bench
            .context
            .logs()
            .contains(&"[1] resuming from the checkpoint at round 2".to_owned())
    );
}

#[test]
fn bad_input_at_one_rank_is_reported_as_one_worker_reports_it() {
    let bench = Bench::new();
    let data = table(
        &bench,
        yes_or_no,
        |row| if row == 20_001 { -1.0 } else { 1.0 },
    );
    for workers in [1, 3] {
        let failure = bench
            .with_workers(workers)
            .run("gbdt", json!({}), &[("data", &data)])
            .unwrap_err();
        let expected = "weight `w` is -1.0 in row 20002, but must be from 0 to 1e18";
        assert_eq!(
            (failure.kind, failure.message.as_str()),
            (FailureKind::BadInput, expected)
        );
    }
}
