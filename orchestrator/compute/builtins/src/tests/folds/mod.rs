//! Folds, the cross-validation of trainers over them, and `refit`.

mod dealing;
mod refit;
mod training;

use millrace_contract::{Failure, Output};
use millrace_model::Model;
use millrace_table::{Folds, Table, arrays, mix};
use serde_json::{Value, json};

use crate::testing::Bench;

const HEADING: &str = "id,x,gappy,shop,y";

/// Rows under [`HEADING`]. The label follows `x`, but for `noise` rows in 100, where it is a toss.
fn shoppers(count: u64, noise: u64) -> Vec<String> {
    let row = |row: u64| {
        let [x, gappy, shop, luck, toss] = [0, 1, 2, 3, 4].map(|column| mix(row * 5 + column));
        let x = x % 100_000;
        let gappy = if gappy % 4 == 0 {
            String::new()
        } else {
            (gappy % 997).to_string()
        };
        let buys = if luck % 100 < noise {
            toss % 2 == 0
        } else {
            x > 60_000
        };
        let label = if buys { "yes" } else { "no" };
        format!("c{row},{x},{gappy},s{},{label}", shop % (count / 3))
    };
    (0..count).map(row).collect()
}

fn read(bench: &Bench, heading: &str, rows: &[String]) -> Output {
    let text = format!("{heading}\n{}\n", rows.join("\n"));
    bench.csv(&text, json!({"label": "y", "id": "id"}))
}

fn on(bench: &Bench, step: &str, options: Value, data: &Output) -> Result<Output, Failure> {
    bench.run(step, options, &[("data", data)])
}

fn with_model(bench: &Bench, step: &str, model: &Output, data: &Output) -> Result<Output, Failure> {
    bench.run(step, json!({}), &[("model", model), ("data", data)])
}

/// A stage of every kind: fitted on features, derived, fitted on the label, and by a pattern.
fn encode(bench: &Bench, split: &Output) -> Output {
    let mut table = split.clone();
    for (step, options) in [
        ("impute", json!({"columns": ["gappy"]})),
        ("derive", json!({"columns": {"both": "x + gappy"}})),
        ("target_encode", json!({"columns": ["shop"]})),
        ("scale", json!({"columns": ["*"]})),
    ] {
        table = on(bench, step, options, &table).unwrap();
    }
    table
}

fn folds_of(bench: &Bench, split: &Output) -> Folds {
    bench.table(split).folds().unwrap().unwrap()
}

fn model_of(bench: &Bench, output: &Output) -> Model {
    Model::load(&**bench.blobs(), output.artifact.as_ref().unwrap().digest).unwrap()
}

fn out_of_fold(bench: &Bench, trained: &Output, column: &str) -> Vec<Value> {
    let table = Table::open(bench.blobs(), trained.out_of_fold.as_ref().unwrap().digest).unwrap();
    let column = table.schema().require(column).unwrap();
    let blocks = (0..table.blocks()).map(|block| table.read_column(block, column).unwrap());
    let values = blocks.flat_map(|it| (0..it.len()).map(move |row| arrays::json(&it, row)));
    values.collect()
}
