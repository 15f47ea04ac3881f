//! A row of weight 0 is as if it were not in the table.

use serde_json::{Value, json};

use crate::testing::Bench;

const HEADER: &str = "x,kind,tags,w,y\n";

fn good_row(row: usize) -> String {
    let x = if row.is_multiple_of(11) {
        String::new()
    } else {
        (row % 13).to_string()
    };
    format!(
        "{x},k{},t{},{},{}\n",
        row % 5,
        row % 3,
        1 + row % 2,
        (row % 13 + row % 5) / 6
    )
}

/// Its numbers are far off, and its levels and its class are its own.
fn junk_row(row: usize) -> String {
    format!("{},junk{},junk,0,77\n", 1_000_000_000 + row, row % 2)
}

/// The predictions for the good rows of a model that learnt from `rows`.
fn predictions(
    rows: &str,
    encoder: Option<(&str, Value)>,
    trainer: &str,
    options: &Value,
) -> Vec<Value> {
    let bench = Bench::new();
    let roles = json!({"label": "y", "weight": "w"});
    let mut data = bench.csv(&format!("{HEADER}{rows}"), roles.clone());
    if let Some((encoder, options)) = encoder {
        data = bench.run(encoder, options, &[("data", &data)]).unwrap();
    }
    let model = bench
        .run(trainer, options.clone(), &[("data", &data)])
        .unwrap();
    assert_eq!(model.warnings, [""; 0]);
    let new = bench.csv(
        &format!("{HEADER}{}", (0..60).map(good_row).collect::<String>()),
        roles,
    );
    let scores = bench
        .run("predict", json!({}), &[("model", &model), ("data", &new)])
        .unwrap();
    let table = bench.table(&scores);
    table
        .schema()
        .names()
        .flat_map(|column| bench.values(&scores, column))
        .collect()
}

#[track_caller]
fn check(encoder: Option<(&str, Value)>, trainer: &str, options: Value) {
    let good: String = (0..300).map(good_row).collect();
    let mixed: String = (0..300)
        .flat_map(|row| [junk_row(row), good_row(row)])
        .collect();
    let [without, with] =
        [good, mixed].map(|rows| predictions(&rows, encoder.clone(), trainer, &options));
    assert!(without == with, "{encoder:?}, {trainer}, {options}");
}

#[test]
fn trainers_learn_nothing_from_rows_of_weight_zero() {
    for objective in ["regression", "multiclass"] {
        check(None, "linear", json!({"objective": objective}));
        check(
            None,
            "linear",
            json!({"objective": objective, "optimizer": "sgd"}),
        );
        check(
            None,
            "gbdt",
            json!({"objective": objective, "num_iterations": 5, "max_bin": 8}),
        );
    }
    check(
        None,
        "gbdt",
        json!({"objective": "quantile", "num_iterations": 5, "bagging_fraction": 0.5, "bagging_freq": 1}),
    );
}

#[test]
fn encoders_learn_nothing_from_rows_of_weight_zero() {
    for encoder in [
        ("impute", json!({"columns": ["x"]})),
        ("impute", json!({"columns": ["x"], "strategy": "median"})),
        ("scale", json!({"columns": ["x"]})),
        ("one_hot", json!({"columns": ["kind"]})),
        ("count_vectorize", json!({"columns": ["tags"], "top": 2})),
    ] {
        check(Some(encoder), "linear", json!({}));
    }
}

#[test]
fn a_table_whose_rows_all_weigh_nothing_is_refused() {
    let bench = Bench::new();
    let data = bench.csv(
        &format!("{HEADER}{}", junk_row(0)),
        json!({"label": "y", "weight": "w"}),
    );
    for trainer in ["gbdt", "linear"] {
        let failure = bench
            .run(trainer, json!({}), &[("data", &data)])
            .unwrap_err();
        assert_eq!(failure.message, "every training row has a weight of 0");
    }
}
