//! A row that is walked down the trees alone is the oracle for the ways of scoring many.

use serde_json::json;

use super::{MULTICLASS, fit, forest};
use crate::{
    Model, Objective, Simd,
    gbdt::{Child, Forest, ForestScorer},
    input::FeatureMap,
    testing::{Table, noise},
};

/// More than a tile, and not a whole number of lanes.
const ROWS: usize = 1300;

#[track_caller]
fn check(table: &Table, model: &Model, forest: Forest) {
    let inputs = table.dataset(model.objective()).inputs;
    let scorer = ForestScorer::new(&forest, &FeatureMap::new(model.inputs()));
    for rows in [0..ROWS, 7..8, 5..38] {
        let block = inputs.view(table.rows(rows), |_| true).unwrap();
        let walked = scorer.walk(&forest, &block);
        for simd in [Simd::detect(), Simd::PORTABLE] {
            assert!(scorer.score(&forest, &block, simd) == walked, "{simd:?}");
        }
    }
}

#[test]
fn every_kind_of_column_and_size_of_tree_scores_alike_in_a_block() {
    let table = Table::mixed(ROWS, MULTICLASS);
    for (leaves, rounds) in [(2, 5), (31, 20), (256, 2), (400, 1)] {
        let options = json!({
            "num_leaves": leaves, "num_iterations": rounds, "min_data_in_leaf": 1,
            "min_data_per_group": 5,
        });
        let model = fit(&table, MULTICLASS, options).model;
        for single_precision in [false, true] {
            let mut forest = forest(&model).clone();
            forest.single_precision = single_precision;
            check(&table, &model, forest);
        }
    }
}

#[test]
fn a_feature_may_have_hundreds_of_thresholds_or_levels() {
    let level = |row| (noise(1, row) * 200.0) as u32;
    let label = |row| noise(2, row) + noise(3, level(row) as usize);
    let odd = [f64::NAN, f64::INFINITY, f64::NEG_INFINITY, -0.0, 0.0];
    let table = Table::new(ROWS, label)
        .number(|row| *odd.get(row % 40).unwrap_or(&(noise(0, row) - 0.5)))
        .category(200, |row| (row % 50 > 0).then(|| level(row)));
    let options = json!({
        "num_iterations": 60, "max_bin": 1000, "min_data_in_bin": 1, "min_data_in_leaf": 1,
        "min_data_per_group": 1, "cat_smooth": 1.0,
    });
    let model = fit(&table, Objective::Regression, options).model;
    check(&table, &model, forest(&model).clone());
}

#[test]
fn a_tree_from_a_file_may_reach_a_leaf_by_two_ways() {
    let table = Table::mixed(ROWS, Objective::Regression);
    let model = fit(&table, Objective::Regression, json!({"num_iterations": 2})).model;
    let mut forest = forest(&model).clone();
    for split in forest.trees[0].splits.iter_mut().skip(3).step_by(2) {
        split.left = Child::leaf(0);
    }
    check(&table, &model, forest);
}
