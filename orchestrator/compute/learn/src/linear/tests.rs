use serde_json::{Value, json};

use super::*;
use crate::{
    Inputs, Model, Objective, Predictor, Trained,
    block::Column,
    testing::{Table, check_reproducible, noise, session},
};

pub(super) const OBJECTIVES: [Objective; 3] = [
    Objective::Binary,
    Objective::Multiclass { classes: 3 },
    Objective::Regression,
];

pub(super) fn options(written: &Value) -> Options {
    serde_json::from_value(written.clone()).unwrap()
}

fn fit(table: &Table, objective: Objective, written: Value) -> Trained {
    train(&table.dataset(objective), &options(&written), session()).unwrap()
}

fn coefficients(model: &Model) -> &Coefficients {
    let Predictor::Linear(coefficients) = model.predictor() else {
        panic!("not linear")
    };
    coefficients
}

/// How far a model is from the conditions of optimality, worked out naively from the raw rows.
fn largest_violation(table: &Table, model: &Model, l1: f64, l2: f64) -> f64 {
    let outputs = model.objective().outputs();
    let predictions = table.predict(model);
    let batch = table.rows(0..table.labels.len());
    let block = Inputs::from(table.inputs.clone())
        .view(batch, |_| true)
        .unwrap();
    let gradient = |output: usize, value: &dyn Fn(usize) -> f64| {
        let of_row = |row: usize| {
            let miss = predictions[row * outputs + output]
                - problem::target(model.objective(), output, table.labels[row]);
            miss * value(row)
                * table
                    .weights
                    .as_ref()
                    .map_or(1.0, |weights| weights[row].into())
        };
        (0..block.rows)
            .filter(|&row| !table.is_valid(row))
            .map(of_row)
            .sum::<f64>()
    };
    let mut violations: Vec<f64> = (0..outputs)
        .map(|output| gradient(output, &|_| 1.0).abs())
        .collect();
    for (terms, column) in coefficients(model).terms.iter().zip(&block.columns) {
        for (index, &weight) in terms.weights.iter().enumerate() {
            let value = |row: usize| match column {
                Column::Codes(codes) => f64::from(u8::from(codes[row] as usize == index / outputs)),
                _ => Some(column.number(row, index / outputs))
                    .filter(|value| !value.is_nan())
                    .unwrap_or(terms.fill),
            };
            let slope = gradient(index % outputs, &value) + l2 * weight;
            violations.push(if weight == 0.0 {
                slope.abs() - l1
            } else {
                (slope + l1 * weight.signum()).abs()
            });
        }
    }
    violations.into_iter().fold(0.0, f64::max)
}

#[test]
fn the_default_solver_reaches_the_optimum() {
    for (objective, (l1, l2)) in OBJECTIVES
        .into_iter()
        .flat_map(|objective| [(0.0, 1.0), (1.5, 0.0), (0.5, 2.0)].map(|pair| (objective, pair)))
    {
        let mut table = Table::mixed(2000, objective);
        table.weights = (l2 > 1.0).then(|| (0..2000).map(|row| (row % 4) as f32).collect());
        let trained = fit(&table, objective, json!({"l1": l1, "l2": l2}));
        let violation = largest_violation(&table, &trained.model, l1, l2);
        assert!(
            violation < 2e-3 && trained.warnings.is_empty(),
            "{objective:?}, l1 {l1}, l2 {l2}: {violation} after {}",
            trained.rounds_kept
        );
        let zeros = coefficients(&trained.model).terms[3]
            .weights
            .iter()
            .filter(|&&weight| weight == 0.0)
            .count();
        assert_eq!(zeros > 30, l1 > 0.0, "{zeros} zeros");
    }
}

#[test]
fn columns_of_any_scale_and_offset_are_fitted_exactly() {
    let columns = |row| [1.7e15 + 1e6 * noise(0, row), 1e-9 * noise(1, row), 4.0];
    let table = Table::new(500, |row| 3.0 * noise(0, row) - 2.0 * noise(1, row));
    let table = (0..3).fold(table, |table, column| {
        table.number(|row| columns(row)[column])
    });
    let predictions = table.predict(&fit(&table, Objective::Regression, json!({"l2": 0.0})).model);
    assert!(
        predictions
            .iter()
            .zip(&table.labels)
            .all(|(found, label)| (found - label).abs() < 1e-5)
    );
}

#[test]
fn a_column_that_varies_only_by_rounding_gets_no_weight() {
    let table = Table::new(200, |row| (row % 2) as f64).number(|row| [0.3, 0.1 + 0.2][row % 2]);
    for written in [json!({"l2": 0.0}), json!({"l2": 0.0, "optimizer": "adam"})] {
        assert_eq!(
            coefficients(&fit(&table, Objective::Regression, written).model).terms[0].weights,
            [0.0]
        );
    }
    let tiny = Table::new(200, |row| (row % 2) as f64).number(|row| [-1e-18, 1e-18][row % 2]);
    let predictions = tiny.predict(&fit(&tiny, Objective::Regression, json!({"l2": 0.0})).model);
    assert!((predictions[1] - 1.0).abs() < 1e-6, "{}", predictions[1]);
}

#[test]
fn rows_of_next_to_no_weight_move_neither_the_fit_nor_the_fill() {
    let is_junk = |row: usize| row % 2 == 1;
    let mut table = Table::new(
        400,
        |row| if is_junk(row) { -7.0 } else { (row % 8) as f64 },
    )
    .number(|row| if is_junk(row) { 1e9 } else { (row % 8) as f64 });
    table.weights = Some(
        (0..400)
            .map(|row| if is_junk(row) { 1e-30 } else { 1.0 })
            .collect(),
    );
    let model = fit(&table, Objective::Regression, json!({"l2": 0.0})).model;
    let predictions = Table::new(2, |_| 0.0)
        .number(|row| [6.0, f64::NAN][row])
        .predict(&model);
    assert!(
        (predictions[0] - 6.0).abs() < 1e-4 && (predictions[1] - 3.0).abs() < 1e-4,
        "{predictions:?}"
    );
}

#[test]
fn newton_stops_short_of_the_optimum_only_when_told_to() {
    // Without a penalty, classes that a line parts have their optimum at infinity.
    let table =
        Table::new(200, |row| f64::from(u8::from(noise(0, row) > 0.5))).number(|row| noise(0, row));
    let trained = fit(&table, Objective::Binary, json!({"l2": 0.0}));
    assert!(trained.warnings.is_empty(), "{:?}", trained.warnings);
    let cut_short = fit(&table, Objective::Binary, json!({"epochs": 1}));
    assert_eq!(
        cut_short.warnings,
        ["`epochs: 1` ended training before the optimum was reached"]
    );
}

#[test]
fn stochastic_optimizers_come_close_to_the_optimum() {
    for objective in OBJECTIVES {
        let table = Table::mixed(6000, objective);
        let loss = |written| fit(&table, objective, written).summary.overall[0].1;
        let exact = loss(json!({}));
        for optimizer in ["sgd", "adam"] {
            let found = loss(json!({"optimizer": optimizer, "epochs": 30, "batch_size": 16}));
            assert!(
                found < exact * 1.15,
                "{objective:?}, {optimizer}: {found} against {exact}"
            );
        }
    }
}

#[test]
fn models_are_reproducible() {
    let cases = [
        json!({}),
        json!({"l1": 3.0, "epochs": 4}),
        json!({"optimizer": "adam", "epochs": 4}),
    ];
    for (objective, written) in OBJECTIVES.into_iter().zip(cases) {
        let table = Table::mixed(9000, objective);
        check_reproducible(|session| {
            train(&table.dataset(objective), &options(&written), session).unwrap()
        });
    }
}

#[test]
fn each_epoch_reports_both_subsets_by_class() {
    let history = fit(
        &Table::mixed(1000, Objective::Binary),
        Objective::Binary,
        json!({"epochs": 2}),
    )
    .history;
    for series in [history.train, history.valid] {
        let names = [
            "accuracy",
            "auc",
            "logloss",
            "precision_0",
            "precision_1",
            "recall_0",
            "recall_1",
        ];
        assert_eq!(Vec::from_iter(series.keys()), names);
        assert!(
            series
                .values()
                .all(|values| values.iter().flatten().count() == 2)
        );
    }
}

#[test]
fn a_step_size_that_diverges_is_an_error() {
    let table = Table::mixed(2000, Objective::Regression);
    let options = options(&json!({"optimizer": "sgd", "learning_rate": 1e6, "l2": 0.0}));
    let error = train(&table.dataset(Objective::Regression), &options, session()).unwrap_err();
    assert_eq!(
        error.to_string(),
        "training diverged: lower `learning_rate`, or use `optimizer: newton`"
    );
}

#[test]
fn staleness_is_for_the_mini_batch_optimizers() {
    let problems = |written| {
        options(&written)
            .problems()
            .iter()
            .map(ToString::to_string)
            .collect::<Vec<_>>()
    };
    assert_eq!(
        problems(json!({"staleness": 2})),
        ["`staleness` applies only to `optimizer: sgd` and `optimizer: adam`"]
    );
    assert_eq!(
        problems(json!({"optimizer": "sgd", "staleness": -2})),
        ["`staleness` must be 0 or more, or -1 for no bound"]
    );
    assert!(problems(json!({"optimizer": "adam", "staleness": -1})).is_empty());
}
