mod encoders;
mod gangs;
mod metrics;
mod precompiled;
mod tasks;
mod trainers;
mod transforms;

use std::{fs, path::Path};

use millrace_contract::{Failure, Implementation, Invocation, Output};
use serde_json::{Value, json};

use crate::testing::{Bench, invocation};

fn plugin(bench: &Bench, wasm: &Path, options: Value, inputs: &[(&str, &Output)]) -> Invocation {
    let digest = bench.blobs().put(&fs::read(wasm).unwrap()).unwrap();
    invocation(Implementation::Plugin(digest), options, inputs)
}

/// Reads a table that has the columns `label` and `valid`, and splits it.
fn split(bench: &Bench, csv: &str) -> Output {
    let raw = bench.csv(csv, json!({"label": "label"}));
    bench
        .run("split", json!({"valid": "valid"}), &[("data", &raw)])
        .unwrap()
}

fn on(bench: &Bench, step: &str, options: Value, data: &Output) -> Result<Output, Failure> {
    bench.run(step, options, &[("data", data)])
}

fn score(bench: &Bench, step: &str, model: &Output, data: &Output) -> Result<Output, Failure> {
    bench.run(step, json!({}), &[("model", model), ("data", data)])
}
