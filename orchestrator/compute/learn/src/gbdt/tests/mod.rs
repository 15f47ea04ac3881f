mod gangs;
mod predict;
mod ranking;
mod shortcuts;
mod symmetric;

use std::collections::BTreeSet;

use serde_json::{Value, json};

use super::*;
use crate::{
    Metric, Model, Objective, Predictor, Simd, Trained,
    metrics::Scored,
    testing::{Table, check_reproducible, noise, session},
};

const MULTICLASS: Objective = Objective::Multiclass { classes: 3 };

fn options(written: &Value) -> Options {
    serde_json::from_value(written.clone()).unwrap()
}

fn fit(table: &Table, objective: Objective, written: Value) -> Trained {
    train(
        &table.dataset(objective),
        &options(&written),
        None,
        session(),
    )
    .unwrap()
}

fn forest(model: &Model) -> &Forest {
    let Predictor::Trees(forest) = model.predictor() else {
        panic!("not trees")
    };
    forest
}

/// One tree with no shrinkage, so that its predictions are the means of its leaves.
fn one_tree(table: &Table, leaves: usize) -> Trained {
    fit(
        table,
        Objective::Regression,
        json!({"num_iterations": 1, "learning_rate": 1.0, "num_leaves": leaves}),
    )
}

#[track_caller]
fn assert_near(found: &[f64], expected: &[f64], tolerance: f64) {
    assert_eq!(found.len(), expected.len());
    for (row, (found, expected)) in found.iter().zip(expected).enumerate() {
        assert!(
            (found - expected).abs() <= tolerance,
            "row {row}: {found}, not {expected}"
        );
    }
}

#[test]
fn models_are_reproducible() {
    let sampled = json!({"num_iterations": 6, "bagging_fraction": 0.7, "bagging_freq": 2, "feature_fraction": 0.8,
        "feature_fraction_bynode": 0.9, "lambda_l1": 0.1, "max_bin": 2000});
    let stopped =
        json!({"learning_rate": 1.0, "early_stopping_round": 2, "metric": ["auc", "logloss"]});
    let cases = [
        (
            70_000,
            Objective::Binary,
            json!({"num_iterations": 4, "bin_construct_sample_cnt": 5000}),
        ),
        (25_000, MULTICLASS, sampled),
        (3_000, Objective::Binary, stopped),
        (
            4_000,
            Objective::Lambdarank,
            json!({"num_iterations": 6, "early_stopping_round": 3, "eval_at": [3, 10]}),
        ),
        (
            6_000,
            Objective::Regression,
            json!({"num_iterations": 6, "extra_trees": true, "path_smooth": 5, "max_bin": 9000,
                "min_data_in_bin": 1}),
        ),
        (
            3_000,
            Objective::Quantile { alpha: 0.9 },
            json!({"num_iterations": 4}),
        ),
    ];
    for (rows, objective, written) in cases {
        let table = Table::mixed(rows, objective);
        check_reproducible(|session| {
            train(&table.dataset(objective), &options(&written), None, session).unwrap()
        });
    }
}

#[test]
fn every_objective_learns_and_its_model_scores_raw_rows_as_training_did() {
    let objectives = [
        Objective::Binary,
        MULTICLASS,
        Objective::Regression,
        Objective::Quantile { alpha: 0.9 },
        Objective::Huber { delta: 0.9 },
        Objective::Poisson,
        Objective::Tweedie { power: 1.0 },
        Objective::Tweedie { power: 1.5 },
        Objective::Gamma,
    ];
    for objective in objectives {
        let table = Table::mixed(6000, objective);
        let written = json!({"num_iterations": 20, "bagging_fraction": 0.8, "bagging_freq": 1, "min_data_per_group": 5,
            "cat_smooth": 1, "is_provide_training_metric": true});
        let (trained, data, metric) = (
            fit(&table, objective, written),
            table.dataset(objective),
            Metric::of(objective),
        );
        let stored: Model =
            serde_json::from_str(&serde_json::to_string(&trained.model).unwrap()).unwrap();
        let scores = data.raw_scores(&stored, &()).unwrap();
        for (subset, scores, history) in [
            (&data.train, &scores[0], &trained.history.train),
            (&data.valid, &scores[1], &trained.history.valid),
        ] {
            let losses = &history[metric.name()];
            assert!(
                losses[19].unwrap() < losses[0].unwrap() - 0.03,
                "{objective:?}: {losses:?}"
            );
            assert_eq!(
                Scored {
                    objective,
                    subset,
                    scores,
                    simd: Simd::detect()
                }
                .metric(data.gang, metric)
                .ok(),
                losses[19]
            );
        }
    }
}

#[test]
fn a_row_alone_scores_as_it_does_in_a_block() {
    let table = Table::mixed(2500, MULTICLASS);
    let model = fit(&table, MULTICLASS, json!({"num_iterations": 10})).model;
    let singly: Vec<f64> = (0..2500)
        .flat_map(|row| model.predict(&table.rows(row..row + 1)).unwrap())
        .collect();
    assert_eq!(singly, table.predict(&model));
}

#[test]
fn unseen_levels_are_counted_even_where_no_tree_reads_them() {
    let table = Table::new(200, |row| (row % 2) as f64)
        .number(|row| (row % 2) as f64)
        .category(2, |_| Some(0));
    let model = one_tree(&table, 2).model;
    assert!(!model.reads(1));
    let later = Table::new(4, |_| 0.0)
        .number(|_| 0.0)
        .category(2, |row| [Some(1), None, Some(2), Some(3)][row]);
    let mut unseen = [0, 10];
    let predictions = model.predict_counting_unseen(&later.rows(0..4), &mut unseen);
    assert_eq!(predictions.unwrap(), later.predict(&model));
    assert_eq!(unseen, [0, 12]);
}

#[test]
fn the_first_split_is_the_one_that_exhaustive_search_finds() {
    const ROWS: usize = 600;
    for case in 0..12 {
        // The third feature is mostly zero, and so is kept sparse.
        let value = move |feature: usize, row| {
            let value = (noise(10 * case + feature, row) * 30.0).floor();
            if feature == 2 {
                (value - 24.0).max(0.0)
            } else {
                value
            }
        };
        let labels = |row| noise(case + 500, row) + 0.02 * value(case % 3, row);
        let table = (0..3).fold(Table::new(ROWS, labels), |table, feature| {
            table.number(|row| value(feature, row))
        });
        let gain = |feature: usize, cut: f64| {
            let (left, right): (Vec<usize>, Vec<usize>) =
                (0..ROWS).partition(|&row| value(feature, row) <= cut);
            let of = |rows: &[usize]| {
                rows.iter().map(|&row| labels(row)).sum::<f64>().powi(2) / rows.len() as f64
            };
            if left.len().min(right.len()) < 20 {
                0.0
            } else {
                of(&left) + of(&right) - of(&Vec::from_iter(0..ROWS))
            }
        };
        let cuts =
            (0..3).flat_map(|feature| (0..30).map(move |cut| (feature, f64::from(cut) + 0.5)));
        let (feature, cut) = cuts
            .max_by(|a, b| gain(a.0, a.1).total_cmp(&gain(b.0, b.1)))
            .unwrap();

        let trained = one_tree(&table, 2);
        let split = &forest(&trained.model).trees[0].splits[0];
        assert_eq!(
            (split.feature as usize, &split.rule),
            (
                feature,
                &Rule::AtMost {
                    threshold: cut,
                    nulls_left: true
                }
            )
        );
        assert!((split.gain / gain(feature, cut) - 1.0).abs() < 1e-3);
    }
}

#[test]
fn nulls_go_with_the_values_that_they_resemble_or_alone() {
    let value = |row: usize| [1.0, 2.0, f64::INFINITY, f64::NAN][row % 4];
    for labels in [
        [0.0, 1.0, 1.0, 0.0],
        [0.0, 1.0, 1.0, 1.0],
        [0.0, 0.0, 0.0, 1.0],
    ] {
        let table = Table::new(400, |row| labels[row % 4]).number(value);
        assert_near(
            &table.predict(&one_tree(&table, 2).model),
            &table.labels,
            1e-3,
        );
    }
}

#[test]
fn a_null_counts_as_zero_where_training_had_none() {
    let table = Table::new(300, |row| (row % 3) as f64).number(|row| (row % 3) as f64 - 1.0);
    let model = one_tree(&table, 3).model;
    assert_near(
        &Table::new(1, |_| 0.0).number(|_| f64::NAN).predict(&model),
        &[1.0],
        1e-3,
    );
}

#[test]
fn one_split_separates_a_scattered_set_of_levels() {
    let table =
        Table::new(6000, |row| (row % 20 % 2) as f64).category(20, |row| Some(row as u32 % 20));
    assert_near(
        &table.predict(&one_tree(&table, 2).model),
        &table.labels,
        0.01,
    );
}

#[test]
fn one_huge_label_does_not_hide_the_others() {
    let step = |row: usize| if row < 20 { 1e9 } else { (row % 2) as f64 };
    let table = Table::new(4000, step).number(|row| if row < 20 { 2.0 } else { (row % 2) as f64 });
    let written = json!({"num_iterations": 1, "learning_rate": 1.0, "boost_from_average": false});
    assert_near(
        &table.predict(&fit(&table, Objective::Regression, written).model),
        &table.labels,
        1e-3,
    );
}

#[test]
fn weights_move_the_mean() {
    let mut table = Table::new(400, |row| (row % 4) as f64).number(|row| (row % 4 / 2) as f64);
    table.weights = Some((0..400).map(|row| [3.0, 1.0, 0.0, 2.0][row % 4]).collect());
    assert_near(
        &table.predict(&one_tree(&table, 2).model)[..4],
        &[0.25, 0.25, 3.0, 3.0],
        1e-3,
    );
}

#[test]
fn a_column_that_varies_only_by_rounding_is_not_split_on() {
    let table = Table::new(200, |row| (row % 2) as f64).number(|row| [0.3, 0.1 + 0.2][row % 2]);
    assert!(forest(&one_tree(&table, 2).model).importances().is_empty());
}

#[test]
fn is_unbalance_balances_the_numbers_of_rows_whatever_they_weigh() {
    let mut table =
        Table::new(400, |row| f64::from(u8::from(row % 4 == 0))).number(|row| noise(0, row));
    table.weights = Some(
        (0..400)
            .map(|row| if row % 4 == 0 { 6.0 } else { 1.0 })
            .collect(),
    );
    let [balanced, scaled, plain] = [
        json!({"is_unbalance": true}),
        json!({"scale_pos_weight": 3}),
        json!({}),
    ]
    .map(|written| fit(&table, Objective::Binary, written).model);
    assert!(balanced == scaled && balanced != plain);
    assert_eq!(forest(&balanced).base, forest(&plain).base);
}

#[test]
fn penalties_shrink_a_leaf_as_their_formula_says() {
    let table = Table::new(200, |row| [-1.0, 1.0][row % 2]).number(|row| (row % 2) as f64);
    let cases = [
        ("lambda_l2", 100.0, 0.5),
        ("lambda_l1", 25.0, 0.75),
        ("max_delta_step", 0.1, 0.1),
        ("path_smooth", 300.0, 0.25),
        ("min_gain_to_split", 201.0, 0.0),
    ];
    for (option, value, leaf) in cases {
        let trained = fit(
            &table,
            Objective::Regression,
            json!({"num_iterations": 1, "learning_rate": 1.0, option: value}),
        );
        assert_near(&table.predict(&trained.model)[..2], &[-leaf, leaf], 1e-9);
    }
}

#[test]
fn extra_trees_try_each_cut_about_as_often_and_keep_its_sums_right() {
    let value = |row: usize| [1.0, 2.0, 3.0, 4.0, f64::NAN][row % 5];
    let table = Table::new(500, |row| (row % 5) as f64).number(value);
    let mut counts = [0; 4];
    for seed in 0..200 {
        let written = json!({"num_iterations": 1, "learning_rate": 1.0, "num_leaves": 2,
            "extra_trees": true, "extra_seed": seed});
        let predictions = table.predict(&fit(&table, Objective::Regression, written).model);
        // The labels 0 to `last` are on the left, and the rest on the right.
        let last = (2.0 * predictions[0]).round();
        let means = [0.0, 1.0, 2.0, 3.0, 4.0].map(|label| {
            if label <= last {
                last / 2.0
            } else {
                (last + 5.0) / 2.0
            }
        });
        assert_near(&predictions[..5], &means, 1e-3);
        counts[last as usize] += 1;
    }
    assert!(
        counts.iter().all(|count| (30..70).contains(count)),
        "{counts:?}"
    );
}

#[test]
fn extra_trees_draw_the_level_or_the_size_of_a_set() {
    for (levels, distinct_rules) in [(3, 3), (8, 4)] {
        let table = Table::new(2400, |row| (row % levels).pow(2) as f64)
            .category(levels, |row| Some((row % levels) as u32));
        let rules = (0..40).map(|seed| {
            let written =
                json!({"num_iterations": 1, "num_leaves": 2, "extra_trees": true, "seed": seed});
            let model = fit(&table, Objective::Regression, written).model;
            format!("{:?}", forest(&model).trees[0].splits[0].rule)
        });
        assert_eq!(BTreeSet::from_iter(rules).len(), distinct_rules);
    }
}

#[test]
fn trees_keep_within_their_limits() {
    let table = Table::mixed(4000, Objective::Regression);
    let trained = fit(
        &table,
        Objective::Regression,
        json!({"num_iterations": 3, "max_depth": 2}),
    );
    assert!(
        forest(&trained.model)
            .trees
            .iter()
            .all(|tree| tree.leaves.len() == 4)
    );
    let trained = fit(
        &table,
        Objective::Regression,
        json!({"num_iterations": 3, "min_data_in_leaf": 300}),
    );
    assert!(
        forest(&trained.model)
            .trees
            .iter()
            .flat_map(|tree| &tree.leaves)
            .all(|leaf| leaf.rows >= 300)
    );
    let trained = fit(
        &table,
        Objective::Regression,
        json!({"num_iterations": 9, "feature_fraction": 0.01}),
    );
    assert!(forest(&trained.model).trees.iter().all(|tree| {
        tree.splits
            .iter()
            .all(|split| split.feature == tree.splits[0].feature)
    }));
    assert!(forest(&trained.model).importances().len() > 3);
}

#[test]
fn a_monotone_feature_never_lowers_the_prediction() {
    let wavy =
        |row| noise(0, row) + 0.3 * (20.0 * noise(0, row)).sin() + noise(0, row) * noise(1, row);
    let table = Table::new(3000, wavy)
        .number(|row| noise(0, row))
        .number(|row| noise(1, row));
    let grid = Table::new(1000, |_| 0.0)
        .number(|row| (row % 100) as f64 / 100.0)
        .number(|row| (row / 100) as f64 / 10.0);
    for (sign, rises) in [(0, false), (1, true)] {
        let model = fit(
            &table,
            Objective::Regression,
            json!({"num_iterations": 30, "monotone_constraints": {"x0": sign}}),
        )
        .model;
        let predictions = grid.predict(&model);
        assert_eq!(predictions.chunks(100).all(|line| line.is_sorted()), rises);
        assert!(predictions[99] > predictions[0] + 0.5);
    }
}

#[test]
fn a_quantile_model_covers_its_share_of_new_rows() {
    let objective = Objective::Quantile { alpha: 0.8 };
    let mut table = Table::new(10_000, |row| noise(0, row) * (1.0 + 9.0 * noise(1, row)))
        .number(|row| noise(0, row));
    table.valid_every = 2;
    let predictions = table.predict(
        &fit(
            &table,
            objective,
            json!({"num_leaves": 7, "num_iterations": 50}),
        )
        .model,
    );
    let covered = (0..10_000)
        .step_by(2)
        .filter(|&row| table.labels[row] <= predictions[row])
        .count();
    assert!((3850..4150).contains(&covered), "{covered} of 5000");
}

#[test]
fn early_stopping_keeps_the_best_round() {
    let table = Table::mixed(2000, Objective::Binary);
    let trained = fit(
        &table,
        Objective::Binary,
        json!({"learning_rate": 0.5, "early_stopping_round": 3}),
    );
    let losses: Vec<f64> = trained.history.valid["logloss"]
        .iter()
        .flatten()
        .copied()
        .collect();
    let best = losses.iter().copied().fold(f64::INFINITY, f64::min);
    assert_eq!(
        (losses.len(), losses[trained.rounds_kept - 1]),
        (trained.rounds_kept + 3, best)
    );
    assert_eq!(forest(&trained.model).rounds(), trained.rounds_kept);
    assert_eq!(trained.summary.overall[0], ("logloss".to_owned(), best));
}

#[test]
fn continuing_a_model_gives_what_unbroken_training_gives() {
    let table = Table::mixed(3000, Objective::Binary);
    let [half, whole] = [4, 8]
        .map(|rounds| fit(&table, Objective::Binary, json!({"num_iterations": rounds})).model);
    let more = options(&json!({"num_iterations": 4}));
    assert!(
        train(
            &table.dataset(Objective::Binary),
            &more,
            Some(&half),
            session()
        )
        .unwrap()
        .model
            == whole
    );
}

#[test]
fn rows_that_cannot_be_split_give_a_constant_and_a_warning() {
    for table in [
        Table::new(100, |row| (row % 2) as f64).number(|_| f64::NAN),
        Table::new(2, |row| row as f64).number(|row| row as f64),
    ] {
        let trained = fit(&table, Objective::Regression, json!({}));
        assert_eq!(
            (table.predict(&trained.model)[0], trained.warnings.len()),
            (0.5, 1)
        );
    }
}

#[test]
fn a_later_format_is_named_whatever_its_body() {
    let error = Model::from_json(br#"{"predictor": {"net": []}, "version": 99}"#).unwrap_err();
    assert_eq!(
        error.to_string(),
        "the model has format 99, which needs a newer millrace"
    );
}

#[test]
fn a_damaged_model_is_refused() {
    let table = Table::mixed(1000, Objective::Binary);
    let stored = json!(fit(&table, Objective::Binary, json!({"num_iterations": 1})).model);
    let damages = [
        ("/predictor/trees/trees/0/splits/1/left", 0),
        ("/predictor/trees/trees/0/splits/0/feature", 999),
        ("/version", 99),
    ];
    for (place, value) in damages {
        let mut damaged = stored.clone();
        *damaged.pointer_mut(place).unwrap() = value.into();
        assert!(serde_json::from_value::<Model>(damaged).is_err(), "{place}");
    }
}
