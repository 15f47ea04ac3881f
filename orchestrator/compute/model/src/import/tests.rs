//! Damaged files. Those that the libraries write are compared with them in `sdk/python/tests`.

use std::sync::Arc;

use arrow_array::{ArrayRef, Float64Array, RecordBatch, StringArray};
use millrace_table::DataType;

use super::{Options, read};
use crate::{Failure, MemoryStore};

const LIGHTGBM: &str = r#"tree
version=v4
num_class=1
num_tree_per_iteration=1
objective=regression
feature_names=x c
feature_infos=[-3:3] -1:0:1

Tree=0
num_leaves=3
num_cat=1
split_feature=0 1
threshold=0.5 0
decision_type=6 1
left_child=-1 -2
right_child=1 -3
leaf_value=10 20 30
internal_value=0 0
cat_boundaries=0 1
cat_threshold=2

end of trees

pandas_categorical:[["b", "a"]]
"#;

const XGBOOST: &str = r#"{"version": [3, 2, 0], "learner": {
  "attributes": {"best_iteration": "0"}, "feature_names": ["x", "c"],
  "learner_model_param": {"base_score": "[0E0]", "num_feature": "2", "num_target": "1"},
  "objective": {"name": "reg:squarederror"},
  "gradient_booster": {"name": "gbtree", "model": {
    "cats": {"enc": [{"offsets": [], "values": []}, {"offsets": [0, 1, 2], "values": [98, 97]}]},
    "gbtree_model_param": {"num_trees": "1"}, "iteration_indptr": [0, 1], "tree_info": [0],
    "trees": [{
      "left_children": [1, -1, 3, -1, -1], "right_children": [2, -1, 4, -1, -1],
      "split_indices": [0, 0, 1, 0, 0], "split_conditions": [0.5, 10, NaN, 20, 30],
      "split_type": [0, 0, 1, 0, 0], "default_left": [1, 0, 0, 0, 0],
      "loss_changes": [Infinity, 0, 1, 0, 0], "sum_hessian": [3, 1, 2, 1, 1],
      "categories": [0], "categories_nodes": [2], "categories_segments": [0],
      "categories_sizes": [1]}]}}}}"#;

/// Imports the text, and scores three rows with it.
fn predictions(text: &str) -> Result<Vec<f64>, Failure> {
    let store = MemoryStore::default();
    let model = read(text.as_bytes(), &Options::default(), &store)?.model;
    let columns = model.features.iter().map(|field| {
        let column: ArrayRef = match field.data_type {
            DataType::Text => Arc::new(StringArray::from(vec!["a", "a", "new"])),
            _ => Arc::new(Float64Array::from(vec![None, Some(1.0), Some(1.0)])),
        };
        (&field.name, column)
    });
    let rows = RecordBatch::try_from_iter(columns).unwrap();
    Ok(model
        .native(&store)
        .unwrap()
        .unwrap()
        .predict(&rows)
        .unwrap())
}

#[test]
fn the_samples_send_each_row_to_another_leaf() {
    assert_eq!(predictions(LIGHTGBM).unwrap(), [10.0, 20.0, 30.0]);
    assert_eq!(predictions(XGBOOST).unwrap(), [10.0, 20.0, 30.0]);
}

#[test]
fn a_tree_with_a_circle_is_refused() {
    let circles = [
        LIGHTGBM.replace("left_child=-1 -2", "left_child=-1 0"),
        XGBOOST.replace("[1, -1, 3, -1, -1]", "[1, -1, 0, -1, -1]"),
    ];
    for text in circles {
        let message = predictions(&text).unwrap_err().message;
        assert_eq!(message, "tree 0: its nodes do not form a tree");
    }
}

#[test]
fn no_changed_number_or_cut_brings_a_panic() {
    let odd = "0 1 2 -1 7 1e999 NaN 2147483647 -2147483648 4294967295 18446744073709551615";
    for sample in [LIGHTGBM, XGBOOST] {
        let mut refused = 0;
        for (at, byte) in sample.bytes().enumerate() {
            refused += usize::from(predictions(&sample[..at]).is_err());
            for number in odd.split(' ').filter(|_| byte.is_ascii_digit()) {
                let changed = [&sample[..at], number, &sample[at + 1..]].concat();
                refused += usize::from(predictions(&changed).is_err());
            }
        }
        assert!(refused > sample.len());
    }
}
