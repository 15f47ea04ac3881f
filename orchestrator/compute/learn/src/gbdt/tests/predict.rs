//! A row that is taken down the trees by their rules is the oracle for the fast ways.

use std::iter::zip;

use serde_json::json;

use super::{MULTICLASS, fit, forest};
use crate::{
    Cell, Model, Objective, Simd,
    block::{Block, Column, NO_LEVEL},
    gbdt::{Child, Forest, ForestScorer, Rule},
    input::FeatureMap,
    math::to_single,
    testing::{Table, noise},
};

/// More than a tile, and not a whole number of lanes.
const ROWS: usize = 1300;

#[track_caller]
fn check(table: &Table, model: &Model, forest: Forest) {
    let inputs = table.dataset(model.objective()).inputs;
    let features = FeatureMap::new(model.inputs());
    let scorer = ForestScorer::new(&forest, &features);
    let lone_rows = (0..100).map(|row| row..row + 1);
    for rows in lone_rows.chain([0..ROWS, 7..10, 7..27, 5..38]) {
        let block = inputs.view(table.rows(rows), |_| true).unwrap();
        let plain = score_plainly(&forest, &features, &block);
        for simd in Simd::available() {
            assert!(scorer.score(&forest, &block, simd) == plain, "{simd:?}");
        }
    }
}

fn score_plainly(forest: &Forest, features: &FeatureMap, block: &Block) -> Vec<f64> {
    let outputs = forest.base.len();
    let mut scores = forest.base.repeat(block.rows);
    for row in 0..block.rows {
        for (number, tree) in forest.trees.iter().enumerate() {
            let mut at = tree.root();
            while at.as_leaf().is_none() {
                let split = &tree.splits[at.0 as usize];
                let (input, slot) = features.locate(split.feature as usize);
                let is_left = sends_left(&split.rule, &block.columns[input], row, slot);
                at = if is_left { split.left } else { split.right };
            }
            let score = &mut scores[row * outputs + number % outputs];
            *score += tree.leaves[at.as_leaf().unwrap()].value;
            if forest.single_precision {
                *score = to_single(*score);
            }
        }
    }
    scores
}

fn sends_left(rule: &Rule, column: &Column, row: usize, slot: usize) -> bool {
    let number = column.number(row, slot);
    match rule {
        Rule::Levels(levels) => matches!(column, Column::Codes(it) if levels.contains(&it[row])),
        Rule::Present => !number.is_nan(),
        Rule::AtMost { nulls_left, .. } | Rule::Bands { nulls_left, .. } if number.is_nan() => {
            *nulls_left
        }
        Rule::AtMost { threshold, .. } => number <= *threshold,
        Rule::Bands { bounds, .. } => bounds.iter().filter(|&&it| it < number).count() % 2 == 0,
    }
}

#[test]
fn every_kind_of_column_and_size_of_tree_scores_alike_in_a_block() {
    let table = Table::mixed(ROWS, MULTICLASS);
    for (leaves, rounds) in [(2, 100), (31, 20), (256, 2), (400, 1)] {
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

#[test]
fn an_imported_tree_may_send_alternate_bands_left() {
    let table = Table::mixed(ROWS, Objective::Regression);
    let model = fit(&table, Objective::Regression, json!({"num_iterations": 4})).model;
    let mut forest = forest(&model).clone();
    let splits = forest.trees.iter_mut().flat_map(|tree| &mut tree.splits);
    for (index, split) in splits.enumerate() {
        if let Rule::AtMost { threshold, .. } = split.rule {
            let bounds = (0..index % 7).map(|step| threshold + step as f64 / 8.0);
            split.rule = Rule::Bands {
                bounds: bounds.collect(),
                nulls_left: index % 2 == 0,
            };
        }
    }
    check(&table, &model, forest);
}

#[test]
fn a_row_of_cells_is_predicted_as_a_batch_of_one_is() {
    let table = Table::mixed(ROWS, MULTICLASS);
    let options = json!({"num_iterations": 10, "min_data_in_leaf": 1, "min_data_per_group": 5});
    let model = fit(&table, MULTICLASS, options).model;
    let inputs = table.dataset(MULTICLASS).inputs;
    for row in 0..200 {
        let batch = table.rows(row..row + 1);
        let block = inputs.view(batch.clone(), |_| true).unwrap();
        let entries = block.columns.iter().map(|column| match column {
            Column::Sparse(sparse) => sparse.row(0).map(|(at, x)| (at as u32, x)).unzip(),
            _ => (Vec::new(), Vec::new()),
        });
        let entries = Vec::from_iter(entries);
        let cells = zip(&block.columns, &entries).enumerate();
        let cells = cells.map(|(input, (column, (slots, values)))| match column {
            Column::Codes(codes) if codes[0] == NO_LEVEL => Cell::Null,
            Column::Codes(codes) => Cell::Level(&inputs[input].levels()[codes[0] as usize]),
            Column::Sparse(_) if slots.is_empty() => Cell::Null,
            Column::Sparse(_) => Cell::Sparse { slots, values },
            numbers if numbers.number(0, 0).is_nan() => Cell::Null,
            numbers => Cell::Number(numbers.number(0, 0)),
        });
        let cells = Vec::from_iter(cells);
        let predicted = model.predict_row(|input| cells[input], |_| panic!("all are known"));
        assert_eq!(predicted, model.predict(&batch).unwrap());
    }
}
