use std::collections::BTreeSet;

use serde_json::json;

use super::{MULTICLASS, assert_near, options};
use crate::{
    Objective, Predictor, Simd,
    gbdt::{Boosting, Forest},
    testing::{Table, noise},
};

/// With the validation rows' scores.
fn boost(table: &Table, objective: Objective, rounds: usize) -> (Forest, Vec<f64>) {
    let data = table.dataset(objective);
    let options = options(&json!({"learning_rate": 0.5, "lambda_l2": 1.0}));
    let zeros = [&data.train, &data.valid].map(|it| vec![0.0; it.len() * objective.outputs()]);
    let mut boosting = Boosting::new(&data, &options, Some(3), zeros, Simd::detect()).unwrap();
    boosting.add_rounds(rounds).unwrap();
    let scores = boosting.validation_scores();
    (boosting.into_forest(rounds), scores)
}

#[test]
fn a_symmetric_tree_has_one_cut_for_each_depth() {
    let label = |row| noise(0, row) + noise(1, row) + noise(2, row);
    let table = (0..3).fold(Table::new(2000, label), |table, column| {
        table.number(|row| noise(column, row))
    });
    let (forest, _) = boost(&table, Objective::Regression, 4);
    for tree in &forest.trees {
        let cuts = tree
            .splits
            .iter()
            .map(|it| format!("{} {:?}", it.feature, it.rule));
        assert!(BTreeSet::from_iter(cuts).len() <= 3, "{tree:?}");
    }
    assert!(forest.trees.iter().any(|tree| tree.leaves.len() == 8));
}

#[test]
fn symmetric_trees_score_raw_rows_as_training_did() {
    let table = Table::mixed(3000, MULTICLASS);
    let (forest, scores) = boost(&table, MULTICLASS, 10);
    let data = table.dataset(MULTICLASS);
    let model = data.model(Predictor::Trees(forest)).unwrap();
    let all = model.raw_scores(&table.rows(0..3000)).unwrap();
    let valid = all
        .chunks(3)
        .enumerate()
        .filter(|(row, _)| table.is_valid(*row));
    let expected = Vec::from_iter(valid.flat_map(|(_, scores)| scores).copied());
    assert!(expected.iter().any(|&score| score > 0.5));
    assert_near(&scores, &expected, 1e-12);
}
