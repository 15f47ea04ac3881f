//! Reading into batches and not a store, and taking other programs' arrays.

use std::{
    fs,
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering},
    },
};

use arrow_array::{types::Int8Type, *};
use millrace_contract::Failure;
use millrace_table::{BLOCK_ROWS, DataType, Field, Schema, Spellings, arrays};
use serde_json::{Value, json};

use super::{World, formats::parquet, values, with_threads};
use crate::{
    Converted, InputFile, ReadOptions, TrainedColumn, Transform, WriteOptions, convert,
    read_batches, write,
};

/// Its last row shows that `n` is no integer, long after the guess.
fn long_csv(world: &World) -> InputFile {
    let rows = (0..3 * BLOCK_ROWS).map(|n| match n % 9 {
        0 => ",=x,\n".to_owned(),
        _ => format!("{n},level {},{}\n", n % 5, n % 2 == 0),
    });
    let text = format!("n,t,b\n{}0.5,y,true\n", rows.collect::<String>());
    world.file("in.csv", text)
}

fn convert_with(
    world: &World,
    file: &InputFile,
    name: &str,
    fail: impl Fn(&Schema, usize) -> bool + Sync,
) -> Result<Converted, Failure> {
    let to = world.folder.path().join(name);
    let options = WriteOptions::for_name(name).unwrap();
    let files = std::slice::from_ref(file);
    convert(files, &ReadOptions::default(), &to, options, |schema, _| {
        let input = schema.clone();
        let fail = &fail;
        let transform: Transform<'_> = Box::new(move |block, batch| match fail(&input, block) {
            true => Err(Failure::bad_input(format!("block {block}"))),
            false => Ok(batch),
        });
        Ok((schema.clone(), transform))
    })
}

#[test]
fn converting_gives_the_bytes_of_reading_and_writing() {
    let world = World::new();
    let csv = long_csv(&world);
    let (_, batches) = read_batches(std::slice::from_ref(&csv), &Default::default()).unwrap();
    let whole = arrow_select::concat::concat_batches(&batches[0].schema(), &batches).unwrap();
    let inputs = [
        csv,
        world.file("in.parquet", parquet(&whole, 5000, true)),
        world.file("in.jsonl", "{\"a\": [1], \"c\": \"x\"}\n{\"b\": 2}\n"),
        world.file("in.libsvm", "1 2:1\n0.5 7:3\n"),
        world.file("empty.csv", "a,b\n"),
    ];
    for input in inputs {
        let reading = world.read(std::slice::from_ref(&input), &Default::default());
        let reading = reading.unwrap();
        for name in ["out.csv", "out.jsonl", "out.parquet", "out.arrow"] {
            let path = world.folder.path().join(name);
            let options = WriteOptions::for_name(name).unwrap();
            let warnings = write(&reading.table, &path, options, &|| {});
            let expected = fs::read(&path).unwrap();
            let converted = with_threads(3, || convert_with(&world, &input, name, |_, _| false));
            let Converted { summary, written } = converted.unwrap();
            assert!(
                fs::read(&path).unwrap() == expected,
                "{} to {name}",
                input.name
            );
            assert_eq!(written, warnings);
            assert_eq!(summary.spellings, *reading.table.spellings());
            assert_eq!(summary.nulls[0], reading.table.null_count(0));
            assert_eq!(summary.warnings, reading.warnings);
        }
    }
}

#[test]
fn a_failure_counts_only_in_the_last_pass_and_after_the_files_own() {
    let world = World::new();
    let file = long_csv(&world);
    let failures = AtomicUsize::new(0);
    let under_the_guess = convert_with(&world, &file, "a.csv", |schema, _| {
        let is_guess = schema.fields[0].data_type == DataType::Int;
        failures.fetch_add(is_guess.into(), Ordering::Relaxed);
        is_guess
    });
    assert!(under_the_guess.unwrap().written.is_ok() && failures.into_inner() > 0);

    let late = with_threads(4, || {
        convert_with(&world, &file, "a.csv", |_, block| block > 0)
    });
    assert_eq!(late.unwrap().written.unwrap_err().message, "block 1");

    let ragged = world.file(
        "b.csv",
        format!("a,b\n{}3\n", "1,2\n".repeat(2 * BLOCK_ROWS)),
    );
    let refusal = convert_with(&world, &ragged, "a.csv", |_, _| true).err();
    assert!(refusal.unwrap().message.contains("only 1 of the 2 cells"));
}

#[test]
fn batches_hold_what_the_table_would() {
    let world = World::new();
    let files = [long_csv(&world)];
    let (summary, batches) = read_batches(&files, &ReadOptions::default()).unwrap();
    let table = world.read(&files, &ReadOptions::default()).unwrap().table;
    assert!(
        batches
            .iter()
            .all(|it| it.schema() == summary.schema.to_arrow())
    );
    for column in 0..3 {
        let cells = batches.iter().flat_map(|batch| cells(batch.column(column)));
        assert_eq!(Vec::from_iter(cells), values(&table, column));
    }
}

fn cells(array: &ArrayRef) -> Vec<Value> {
    (0..array.len())
        .map(|row| arrays::json(array, row))
        .collect()
}

#[test]
fn a_trained_column_takes_any_array_that_parquet_could_hold() {
    let spellings = Spellings::default();
    let conform = |data_type, array: ArrayRef| {
        let field = Field::new("x", data_type);
        let conformed = TrainedColumn::new(&field, &spellings).conform(&array.slice(1, 2));
        conformed.map(|array| Value::from(cells(&array)))
    };
    let texts = [Some("z"), Some("a"), None];
    for array in [
        Arc::new(LargeStringArray::from_iter(texts)) as ArrayRef,
        Arc::new(StringViewArray::from_iter(texts)),
        Arc::new(DictionaryArray::<Int8Type>::from_iter(texts)),
        Arc::new(DictionaryArray::new(
            UInt32Array::from(vec![0, 0, 1]),
            Arc::new(StringArray::from(vec![Some("a"), None])),
        )),
    ] {
        assert_eq!(conform(DataType::Text, array).unwrap(), json!(["a", null]));
    }
    let ints = Arc::new(Int32Array::from(vec![Some(0), Some(7), None]));
    assert_eq!(conform(DataType::F64, ints).unwrap(), json!([7.0, null]));
    let floats = Arc::new(Float64Array::from(vec![0.5, 2.0, f64::NAN]));
    assert_eq!(conform(DataType::Int, floats).unwrap(), json!([2, null]));
    let seconds = Arc::new(TimestampSecondArray::from(vec![None, Some(60), None]));
    let expected = json!(["1970-01-01T00:01:00Z", null]);
    assert_eq!(conform(DataType::Timestamp, seconds).unwrap(), expected);
    let spans = Arc::new(IntervalYearMonthArray::from(vec![1, 2, 3]));
    let refusal = conform(DataType::F64, spans).unwrap_err();
    assert!(refusal.to_string().contains("which a table cannot hold"));
}
