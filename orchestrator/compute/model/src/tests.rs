//! The public API, on the models that the first release wrote.

use std::{fs, path::PathBuf, sync::Arc};

use arrow_array::{
    ArrayRef, Int32Array, LargeStringArray, RecordBatch, cast::AsArray, types::Float64Type,
};
use millrace_contract::Blobs;
use millrace_formats::{InputFile, ReadOptions, WriteOptions};
use millrace_table::{BLOCK_ROWS, Versioned};
use serde_json::{Value, json};

use crate::{Code, MemoryStore, Model, Objective, Operation, Predictor, Sandbox, Scorer, file};

fn released(name: &str) -> PathBuf {
    PathBuf::from(env!("CARGO_MANIFEST_DIR")).join(format!("../../cli/tests/released/0.1/{name}"))
}

fn open(trainer: &str) -> Scorer {
    let cache = std::env::current_exe().unwrap();
    let sandbox = Sandbox::new(cache.with_file_name("compiled-plugins"));
    Scorer::open(
        released(&format!("{trainer}.millrace")),
        &sandbox,
        Code::REFUSED,
    )
    .unwrap()
}

fn probabilities(scorer: &Scorer, rows: &RecordBatch) -> Vec<f64> {
    let predictions = scorer.score(rows).unwrap().predictions;
    let column = predictions["probability"].as_primitive::<Float64Type>();
    column.values().to_vec()
}

fn probabilities_in(csv: &str) -> Vec<f64> {
    let cells = csv.lines().skip(1).map(|line| line.rsplit(',').next());
    cells.map(|cell| cell.unwrap().parse().unwrap()).collect()
}

/// The first row of the release's table, many times over, in types that no stored table has.
fn copies(rows: usize, last_spend: &str) -> RecordBatch {
    let text = |cell| Arc::new(LargeStringArray::from(vec![cell; rows])) as ArrayRef;
    let mut spend = vec!["53.25"; rows];
    spend[rows - 1] = last_spend;
    RecordBatch::try_from_iter([
        ("tags", text("green+green")),
        ("Age", Arc::new(Int32Array::from(vec![55; rows]))),
        ("spend", Arc::new(LargeStringArray::from(spend))),
        ("city", text("Lima")),
        ("member", text("true")),
        ("joined", text("2024-02-02T00:00:00Z")),
        ("id", Arc::new(Int32Array::from_iter_values(0..rows as i32))),
    ])
    .unwrap()
}

#[test]
fn batches_score_as_the_release_scored_them() {
    for trainer in ["gbdt", "linear"] {
        let scorer = open(trainer);
        let then = fs::read_to_string(released(&format!("{trainer}.csv"))).unwrap();
        let batches = scorer.read(released("rows.csv")).unwrap();
        assert_eq!(probabilities(&scorer, &batches[0]), probabilities_in(&then));
    }
}

#[test]
fn a_long_batch_of_other_types_scores_as_json_does_and_keeps_its_ids() {
    let scorer = open("linear");
    let row = json!({
        "age": 55, "spend": 53.25, "city": "Lima", "member": true,
        "joined": "2024-02-02T00:00:00Z", "tags": "green+green",
    });
    let scores = scorer.score_json(&[row.as_object().unwrap().clone()]);
    let expected = scores.unwrap().predictions[0]["probability"].as_f64();

    let rows = copies(BLOCK_ROWS + 3, "53.25");
    let found = probabilities(&scorer, &rows);
    assert_eq!(found, vec![expected.unwrap(); BLOCK_ROWS + 3]);
    assert_eq!(&scorer.score(&rows).unwrap().predictions["id"], &rows["id"]);
    assert_eq!(probabilities(&scorer, &rows.slice(0, 0)), [0.0; 0]);
}

#[test]
fn a_bad_cell_or_a_missing_column_is_named() {
    let scorer = open("gbdt");
    let mut rows = copies(BLOCK_ROWS + 3, "lots");
    let message = scorer.score(&rows).unwrap_err().message;
    assert!(message.starts_with("row 8195, column `spend`"), "{message}");
    rows.remove_column(3);
    let message = scorer.score(&rows).unwrap_err().message;
    assert!(message.contains("has no column `city`"), "{message}");
}

#[test]
fn a_file_of_many_blocks_streams_in_order() {
    let folder = tempfile::tempdir().unwrap();
    let rows = fs::read_to_string(released("rows.csv")).unwrap();
    let (header, body) = rows.split_once('\n').unwrap();
    let repeats = 3 * BLOCK_ROWS / body.lines().count();
    let from = folder.path().join("long.csv");
    fs::write(&from, format!("{header}\n{}", body.repeat(repeats))).unwrap();

    let to = folder.path().join("scores.csv");
    let writing = WriteOptions::for_name("scores.csv").unwrap();
    let files = [InputFile::from(&*from)];
    let scored = open("gbdt").score_files(&files, ReadOptions::default(), &to, writing);
    let then = fs::read_to_string(released("gbdt.csv")).unwrap();
    let expected = probabilities_in(&then).repeat(repeats);
    assert_eq!(scored.unwrap().rows, expected.len() as u64);
    assert_eq!(probabilities_in(&fs::read_to_string(to).unwrap()), expected);
}

#[test]
fn a_models_parts_have_types_and_are_stored_as_the_release_stored_them() {
    let store = MemoryStore::default();
    let digest = file::open(&released("linear.millrace"), &store).unwrap();
    let model = Model::load(&store, digest).unwrap();
    assert_eq!(model.objective, Objective::Binary);
    assert!(matches!(model.predictor, Predictor::Linear { .. }));
    assert!(matches!(model.recipe[0].operation, Operation::Plugin(_)));

    let then: Value = serde_json::from_slice(&store.get(digest).unwrap()).unwrap();
    let now: Value = serde_json::from_slice(&model.to_bytes()).unwrap();
    for key in ["objective", "recipe", "trainer", "trained_on"] {
        assert_eq!(now[key], then[key], "{key}");
    }
}
