//! Fits and applies each encoder on one thread, in the sandbox and then as native code, on the same
//! batches. The sandbox's time includes copying every batch in and out, and checking what comes
//! back.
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
    let wasm = |name| fs::read(Path::new(folder).join(name)).unwrap();
    let blocks = rows.parse::<usize>().unwrap().div_ceil(batches::ROWS);
    let impute = compare::<Impute>(wasm("impute.wasm"), &batches::numbers(), blocks);
    let encode = compare::<TargetEncode>(wasm("target_encode.wasm"), &batches::levels(), blocks);
    let count = compare::<CountVectorize>(wasm("count_vectorize.wasm"), &batches::tags(), blocks);
    let results = json!({"impute": impute, "target_encode": encode, "count_vectorize": count});
    println!("{results}");
}

fn compare<T: Transform>(wasm: Vec<u8>, batches: &[Batch], blocks: usize) -> Value {
    let cache = tempfile::tempdir().unwrap();
    let began = Instant::now();
    let sandbox = Sandbox::new(cache.path().join("compiled"));
    let plugin = sandbox.load(Digest::of(&wasm), || Ok(wasm.into())).unwrap();
    let compile = began.elapsed().as_secs_f64();

    let mut fields = Vec::new();
    for (index, column) in batches[0].columns.iter().enumerate() {
        fields.push(Field::new(format!("c{index}"), column.data_type()));
    }
    let label = Field::new("label", DataType::Integer);
    let label = T::USES_LABEL.then_some(&label);
    let mut sandboxed = f64::MAX;
    let mut native = f64::MAX;
    for _ in 0..REPEATS {
        let session = Session::detached(Duration::from_secs(60));
        let access = Access::default();
        let guest =
            millrace_sandbox::Transform::open(&plugin, &session, &access, "{}", &fields, label);
        let (guest_time, from_guest) = time(guest.unwrap(), batches, blocks);
        let twin = TransformSession::<T>::open("{}", &fields, label);
        let (twin_time, from_twin) = time(twin.unwrap(), batches, blocks);
        assert!(
            from_guest == from_twin,
            "the two builds give different columns"
        );
        sandboxed = sandboxed.min(guest_time.as_secs_f64());
        native = native.min(twin_time.as_secs_f64());
    }
    json!({"sandboxed": sandboxed, "native": native, "compile": compile})
}

/// The time in the encoder's calls, and the last batch's result. Each batch is copied first, off
/// the clock, as a step would have just read it.
fn time(mut encoder: impl Encoder, batches: &[Batch], blocks: usize) -> (Duration, Vec<Column>) {
    let mut spent = Duration::ZERO;
    let mut summary = None;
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
    let mut result = Vec::new();
    for mut batch in batches.iter().cycle().take(blocks).cloned() {
        batch.label = None;
        if batch.columns[0].data_type() == DataType::Float32 {
            // As in a step, `impute` is spared the columns without nulls.
            let columns = batch.positions.into_iter().zip(batch.columns);
            let with_nulls = columns.filter(|(_, column)| column.null_count() > 0);
            (batch.positions, batch.columns) = with_nulls.unzip();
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
        let columns = self.apply(batch, &mut []).unwrap();
        columns.into_iter().flatten().collect()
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
