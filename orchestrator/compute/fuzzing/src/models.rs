//! Model files, from the bundle to predicting with the trainer's state.

use std::sync::{Arc, LazyLock};

use arrow_array::{ArrayRef, Float32Array, Float64Array, RecordBatch, StringArray};
use millrace_contract::{Blobs, Digest, Failure};
use millrace_learn::{self as learn, InputKind};
use millrace_model::{MemoryStore, Model, Predictor, file};
use millrace_table::arrays::{self, VectorsBuilder};
use serde_json::{Value, json};

use crate::target::Target;

/// Takes any of:
/// - a `.millrace` file;
/// - a model's root and its predictor's state on a line each, since a fuzzer cannot forge digests;
/// - `#` and some edits to a sound model, since it seldom keeps JSON whole.
pub const MODEL: Target = Target { parse: open, seeds };

/// Stands for the state's digest in the root.
const STATE: &str = "STATE";

fn open(input: &[u8]) -> Result<(), Failure> {
    let bytes = match input {
        [b'{', ..] => pack(input)?,
        [b'#', model, edits @ ..] => pack(&edited(*model, edits))?,
        _ => input.to_vec(),
    };
    let blobs = MemoryStore::default();
    let model = Model::load(&blobs, file::read(&bytes[..], &blobs)?)?;
    let (Predictor::Trees { state } | Predictor::Linear { state }) = model.predictor else {
        return Ok(());
    };
    let trained = learn::Model::from_json(&blobs.get(state)?)
        .map_err(|error| Failure::bad_input(error.to_string()))?;

    // Trees score a few rows and many by different code.
    let [one, many] = [1, 16].map(|rows| trained.predict(&batch(&trained, rows)).unwrap());
    assert_eq!(many.len(), 16 * trained.objective().outputs());
    assert!(
        one.iter()
            .zip(&many)
            .all(|(a, b)| a == b || a.is_nan() && b.is_nan()),
        "{one:?}, {many:?}"
    );
    // The export names every feature, which for millions would only slow the search.
    let features: usize = trained.inputs().iter().map(learn::Input::width).sum();
    if features < 1000 {
        drop(learn::gbdt::to_lightgbm_text(&trained, &[]));
    }
    Ok(())
}

fn pack(lines: &[u8]) -> Result<Vec<u8>, Failure> {
    let lines = String::from_utf8_lossy(lines);
    let (root, state) = lines.split_once('\n').unwrap_or((&lines, ""));
    let blobs = MemoryStore::default();
    let root = root.replace(STATE, &blobs.put(state.as_bytes())?.to_string());
    let mut bytes = Vec::new();
    // The root may name objects that are not there.
    file::write(&blobs, blobs.put(root.as_bytes())?, &mut bytes)
        .map_err(|failure| Failure::bad_input(failure.message))?;
    Ok(bytes)
}

/// Rows that suit the model's inputs, with nulls, infinities, unseen levels and the last slot.
fn batch(model: &learn::Model, rows: usize) -> RecordBatch {
    let numbers = [0.5, f64::NAN, -3.0, f64::INFINITY, 0.0];
    let numbers = numbers.into_iter().cycle().take(rows);
    let mut columns: Vec<ArrayRef> = Vec::new();
    for (at, input) in model.inputs().iter().enumerate() {
        let singles = numbers.clone().map(|number| number as f32);
        columns.push(match &input.kind {
            InputKind::Number if at % 2 == 0 => Arc::new(Float64Array::from_iter(numbers.clone())),
            InputKind::Number => Arc::new(Float32Array::from_iter(singles)),
            InputKind::Category { levels } => {
                let known = levels.iter().map(|level| Some(&**level));
                let cells = known.chain([Some("new"), None]).cycle().take(rows);
                Arc::new(StringArray::from(Vec::from_iter(cells)))
            }
            InputKind::Sparse { width, .. } => {
                let slots = [0, width.saturating_sub(1), *width].into_iter().cycle();
                let mut vectors = VectorsBuilder::default();
                for (slot, value) in slots.zip(singles) {
                    vectors.push(slot, value);
                    vectors.end_row();
                }
                vectors.finish(None)
            }
        });
    }
    let names = model.inputs().iter().map(|input| &*input.name);
    arrays::batch(names, columns, rows)
}

/// Each pair of bytes picks a number or a list in the trainer's state, and a change to it.
fn edited(model: u8, edits: &[u8]) -> Vec<u8> {
    static MODELS: LazyLock<[[Value; 2]; 3]> = LazyLock::new(models);
    const NUMBERS: [i64; 12] = [
        0,
        1,
        2,
        3,
        4,
        -1,
        -2,
        -5,
        1000,
        1 << 25,
        u32::MAX as i64,
        i32::MIN as i64,
    ];
    fn edit(value: &mut Value, skip: &mut i16, change: usize) {
        *skip -= i16::from(value.is_number() || value.is_array());
        match value {
            _ if *skip < -1 => {}
            Value::Number(_) if *skip == -1 => *value = NUMBERS[change % NUMBERS.len()].into(),
            Value::Array(items) if *skip == -1 && !items.is_empty() => {
                match (change % 2, change / 2 % items.len()) {
                    (0, at) => drop(items.remove(at)),
                    (_, at) => items.push(items[at].clone()),
                }
            }
            Value::Array(items) => items.iter_mut().for_each(|item| edit(item, skip, change)),
            Value::Object(members) => members
                .values_mut()
                .for_each(|member| edit(member, skip, change)),
            _ => {}
        }
    }
    let [root, mut state] = MODELS[usize::from(model) % MODELS.len()].clone();
    for &[place, change] in edits.as_chunks().0.iter().take(8) {
        edit(&mut state, &mut place.into(), change.into());
    }
    format!("{root}\n{state}").into_bytes()
}

fn seeds() -> Vec<Vec<u8>> {
    let lines = [0, 1, 2].map(|model| edited(model, &[]));
    let edits = [0, 1, 2].map(|model| vec![b'#', model, u8::MAX, 0]);
    [pack(&lines[0]).expect("the seed is a model")]
        .into_iter()
        .chain(lines)
        .chain(edits)
        .collect()
}

fn models() -> [[Value; 2]; 3] {
    let node = json!({"value": 0.5, "rows": 3, "weight": 1.5});
    let split = |feature: u32, rule: Value, left: i32, right: i32| {
        json!({
            "feature": feature, "rule": rule, "left": left, "right": right, "gain": 1, "node": node,
        })
    };
    let splits = [
        split(
            0,
            json!({"at_most": {"threshold": 1.5, "nulls_left": true}}),
            1,
            2,
        ),
        split(1, json!({"levels": [0, 1]}), -1, -2),
        split(3, json!("present"), -3, -4),
    ];
    let trees =
        json!({"trees": {"base": [0.1], "trees": [{"splits": splits, "leaves": vec![&node; 4]}]}});
    let stump = json!({"splits": [], "leaves": [node]});
    let stumps = json!({"trees": {"base": [0, 1], "trees": [stump, stump]}});
    let terms = json!([{"weights": [1], "fill": 2}, {"weights": [1, 2]}, {"weights": [-1, 1e9]}]);
    let linear = json!({"linear": {"intercepts": [0.1], "terms": terms}});
    [
        root_and_state(json!({"name": "binary"}), trees),
        root_and_state(json!({"name": "multiclass", "classes": 2}), stumps),
        root_and_state(json!({"name": "poisson"}), linear),
    ]
}

fn root_and_state(objective: Value, predictor: Value) -> [Value; 2] {
    let fields =
        json!([{"name": "x", "type": "f64"}, {"name": "v", "type": {"vector": {"width": 2}}}]);
    let root = json!({
        "format": "millrace model", "version": 1,
        "input": {"fields": fields}, "null_shares": [0, 0.5], "spellings": {},
        "recipe": [], "features": fields, "objective": objective["name"], "classes": [0, "b"],
        "trainer": {"native": {"name": "gbdt", "state": STATE}},
        "trained_on": [{"origin": Digest::of(b""), "split": null}],
    });
    let inputs = json!([
        {"name": "x", "kind": "number"},
        {"name": "c", "kind": {"category": {"levels": ["a", "b"]}}},
        {"name": "v", "kind": {"sparse": {"width": 2, "names": ["p", "q"]}}},
    ]);
    let state =
        json!({"version": 1, "objective": objective, "inputs": inputs, "predictor": predictor});
    [root, state]
}
