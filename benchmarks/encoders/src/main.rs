//! Fits and applies each encoder on one thread, in the sandbox and then as native code, on the same batches.
//! The sandbox's time includes copying every batch in and out, and checking what comes back.
//!
//! Usage: bench-encoders FOLDER_WITH_WASM_FILES ROWS

mod batches;

use std::{
    env, fs,
    path::Path,
    time::{Duration, Instant},
};

use millrace_contract::Digest;
use millrace_plugin_count_vectorize::CountVectorize;
use millrace_plugin_impute::Impute;
use millrace_plugin_target_encode::TargetEncode;
use millrace_sandbox::{Access, Sandbox, Session};
use millrace_sdk::{Batch, Column, DataType, Field, Outcome, Transform, TransformSession};
use serde_json::{Value, json};

const REPEATS: usize = 3;

/// The calls of one instance.
trait Encoder {
    fn fit(&mut self, batch: Batch) -> Vec<u8>;
    fn merge(&mut self, earlier: Vec<u8>, later: Vec<u8>) -> Vec<u8>;
    fn finish_and_load(&mut self, summary: Vec<u8>);
    fn apply(&mut self, batch: Batch) -> Vec<Column>;
}

fn main() {
    let arguments: Vec<String> = env::args().collect();
    let [_, folder, rows] = &arguments[..] else {
        panic!("usage: bench-encoders FOLDER ROWS")
    };
    let (folder, blocks) = (
        Path::new(folder),
        rows.parse::<usize>().unwrap().div_ceil(batches::ROWS),
    );
    let results = json!({
        "impute": compare::<Impute>(&folder.join("impute.wasm"), &batches::numbers(), blocks),
        "target_encode": compare::<TargetEncode>(&folder.join("target_encode.wasm"), &batches::levels(), blocks),
        "count_vectorize": compare::<CountVectorize>(&folder.join("count_vectorize.wasm"), &batches::tags(), blocks),
    });
    println!("{results}");
}

fn compare<T: Transform>(wasm: &Path, batches: &[Batch], blocks: usize) -> Value {
    let (wasm, cache) = (fs::read(wasm).unwrap(), tempfile::tempdir().unwrap());
    let began = Instant::now();
    let plugin = Sandbox::new(cache.path().join("compiled"))
        .load(Digest::of(&wasm), || Ok(wasm.into()))
        .unwrap();
    let compile = began.elapsed();

    let field =
        |(index, column): (usize, &Column)| Field::new(format!("c{index}"), column.data_type());
    let fields: Vec<Field> = batches[0].columns.iter().enumerate().map(field).collect();
    let label = T::USES_LABEL.then(|| Field::new("label", DataType::Integer));
    let (mut sandboxed, mut native) = (Duration::MAX, Duration::MAX);
    for _ in 0..REPEATS {
        let (session, access) = (
            Session::detached(Duration::from_secs(60)),
            Access::default(),
        );
        let guest = millrace_sandbox::Transform::open(
            &plugin,
            &session,
            &access,
            "{}",
            &fields,
            label.as_ref(),
        );
        let (guest_time, from_guest) = time(guest.unwrap(), batches, blocks);
        let (twin_time, from_twin) = time(
            TransformSession::<T>::open("{}", &fields, label.as_ref()).unwrap(),
            batches,
            blocks,
        );
        assert!(
            from_guest == from_twin,
            "the two builds give different columns"
        );
        (sandboxed, native) = (sandboxed.min(guest_time), native.min(twin_time));
    }
    json!({"sandboxed": sandboxed.as_secs_f64(), "native": native.as_secs_f64(), "compile": compile.as_secs_f64()})
}

/// The time in the encoder's calls, and the last batch's result. Each batch is copied first, off the clock,
/// as a step would have just read it.
fn time(mut encoder: impl Encoder, batches: &[Batch], blocks: usize) -> (Duration, Vec<Column>) {
    let (mut spent, mut summary, mut result) = (Duration::ZERO, None, Vec::new());
    for batch in batches.iter().cycle().take(blocks).cloned() {
        let began = Instant::now();
        let later = encoder.fit(batch);
        summary = Some(match summary {
            Some(earlier) => encoder.merge(earlier, later),
            None => later,
        });
        spent += began.elapsed();
    }
    let began = Instant::now();
    encoder.finish_and_load(summary.unwrap());
    spent += began.elapsed();
    for mut batch in batches.iter().cycle().take(blocks).cloned() {
        batch.label = None;
        if batch
            .columns
            .iter()
            .any(|column| column.data_type() == DataType::Float32)
        {
            // As in a step, `impute` is spared the columns without nulls.
            let columns = batch.positions.into_iter().zip(batch.columns);
            (batch.positions, batch.columns) = columns
                .filter(|(_, column)| column.null_count() > 0)
                .unzip();
        }
        let began = Instant::now();
        let columns = encoder.apply(batch);
        spent += began.elapsed();
        result = columns;
    }
    (spent, result)
}

impl Encoder for millrace_sandbox::Transform {
    fn fit(&mut self, batch: Batch) -> Vec<u8> {
        self.fit(batch).unwrap()
    }

    fn merge(&mut self, earlier: Vec<u8>, later: Vec<u8>) -> Vec<u8> {
        self.merge(earlier, later).unwrap()
    }

    fn finish_and_load(&mut self, summary: Vec<u8>) {
        let Outcome::Done(state) = self.finish(summary).unwrap() else {
            panic!("one pass is enough")
        };
        self.load(&state).unwrap();
    }

    fn apply(&mut self, batch: Batch) -> Vec<Column> {
        self.apply(batch, &mut [])
            .unwrap()
            .into_iter()
            .flatten()
            .collect()
    }
}

impl<T: Transform> Encoder for TransformSession<T> {
    fn fit(&mut self, batch: Batch) -> Vec<u8> {
        TransformSession::fit(self, &batch).unwrap()
    }

    fn merge(&mut self, earlier: Vec<u8>, later: Vec<u8>) -> Vec<u8> {
        TransformSession::merge(self, &earlier, &later).unwrap()
    }

    fn finish_and_load(&mut self, summary: Vec<u8>) {
        let Outcome::Done(state) = self.finish(&summary).unwrap() else {
            panic!("one pass is enough")
        };
        self.load(&state).unwrap();
    }

    fn apply(&mut self, batch: Batch) -> Vec<Column> {
        TransformSession::apply(self, batch).unwrap()
    }
}
