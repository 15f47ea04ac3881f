//! Properties: what is written reads back, and no input makes a reader panic.

use std::collections::BTreeMap;

use proptest::{
    collection::{btree_map, vec},
    option,
    prelude::*,
};
use serde_json::{Value, json};

use super::{World, config, show};
use crate::{ColumnBuilder, Format, ReadOptions, WriteOptions, write};
use millrace_table::{
    DataType, Field, Schema, Spellings, Table,
    arrays::{self, Vectors},
    format_timestamp,
};

const FORMATS: [Format; 5] = [
    Format::CSV,
    Format::TSV,
    Format::JSONL,
    Format::PARQUET,
    Format::ARROW,
];

fn pieces(
    pieces: &'static [&'static str],
    count: std::ops::Range<usize>,
) -> impl Strategy<Value = String> {
    vec(proptest::sample::select(pieces), count).prop_map(|pieces| pieces.concat())
}

/// CSV cannot tell empty text from null, so there is none.
fn awkward_text() -> impl Strategy<Value = String> {
    pieces(
        &[
            "a", "é", " ", ",", ";", "\t", "|", "\"", "\n", "\r", "=", "1", "NA", "#", "\\", "😀",
        ],
        1..6,
    )
}

fn column(rows: usize) -> impl Strategy<Value = (DataType, Vec<Option<Value>>)> {
    let of = |data_type: DataType, value: BoxedStrategy<Value>| {
        (Just(data_type), vec(option::weighted(0.8, value), rows))
    };
    prop_oneof![
        of(DataType::Bool, any::<bool>().prop_map(Value::from).boxed()),
        of(
            DataType::Int,
            prop_oneof![any::<i64>(), 0..300i64]
                .prop_map(Value::from)
                .boxed()
        ),
        of(DataType::F32, any::<f32>().prop_map(Value::from).boxed()),
        of(
            DataType::F64,
            prop_oneof![any::<f64>().prop_map(Value::from), Just(json!("-inf"))].boxed()
        ),
        of(
            DataType::Timestamp,
            (-1i64 << 55..1 << 55)
                .prop_map(|micros| format_timestamp(micros).into())
                .boxed()
        ),
        of(DataType::Text, awkward_text().prop_map(Value::from).boxed()),
        of(
            DataType::List,
            vec(awkward_text(), 0..3).prop_map(Value::from).boxed()
        ),
    ]
}

proptest! {
    #![proptest_config(config(48))]

    #[test]
    fn a_table_survives_every_writer_and_reader(
        columns in (1..12usize).prop_flat_map(|rows| vec((awkward_text(), column(rows)), 1..5)),
    ) {
        let (world, spellings) = (World::new(), Spellings::default());
        let (mut fields, mut built) = (Vec::new(), Vec::new());
        for (at, (name, (data_type, cells))) in columns.into_iter().enumerate() {
            let mut builder = ColumnBuilder::new(&data_type, &spellings);
            cells.into_iter().for_each(|cell| builder.push_json(&cell.unwrap_or_default()).unwrap());
            built.push(builder.finish());
            fields.push(Field::new(format!("c{name}{at}"), data_type));
        }
        let schema = Schema::new(fields);
        let table = Table::from_columns(&world.blobs, schema.clone(), built).unwrap();
        for format in FORMATS {
            let file = world.file("table", "");
            write(&table, &file.path, WriteOptions { format, escape_formulas: false }, &|| {}).unwrap();
            let is_typed = matches!(format, Format::PARQUET | Format::ARROW);
            let options = ReadOptions { quotes: Some(true), training: (!is_typed).then(|| (schema.clone(), spellings.clone())), ..Default::default() };
            let read = world.read(&[file], &options).map(|reading| show(&reading.table));
            prop_assert_eq!(read, Ok(show(&table)), "{}", format);
        }
    }
}

proptest! {
    #![proptest_config(config(48))]

    /// LIBSVM has no writer, so the file is spelt out here.
    #[test]
    fn sparse_rows_survive_libsvm(
        rows in vec((-3..3i64, btree_map(0..1u32 << 26, proptest::num::f32::NORMAL, 0..5)), 1..12),
    ) {
        let line = |(label, cells): &(i64, BTreeMap<u32, f32>)| {
            let pairs: String = cells.iter().map(|(index, value)| format!(" {index}:{value:e}")).collect();
            format!("{label}{pairs}\n")
        };
        let world = World::new();
        let file = world.file("a.libsvm", rows.iter().map(line).collect::<String>());
        let batch = world.read(&[file], &ReadOptions::default()).unwrap().table.read_all(0).unwrap();
        let features = Vectors::of(batch.column(1)).unwrap();
        let row = |row| (arrays::json(batch.column(0), row).as_i64().unwrap(), features.entries(row).collect());
        prop_assert_eq!((0..batch.num_rows()).map(row).collect::<Vec<(i64, BTreeMap<_, _>)>>(), rows);
    }
}

proptest! {
    #![proptest_config(config(300))]

    #[test]
    fn no_text_makes_a_reader_panic(
        text in pieces(&[
            "a", "é", "1", "0", ".", ",", ",", ";", "\t", " ", "\"", "\n", "\n", "\r", "sep=", "#", ":", "-", "1/2/2027",
            "{\"a\":", "}", "[", "\0", "\u{feff}", "NA",
        ], 0..40),
        name in proptest::sample::select(&["a", "a.csv", "a.jsonl", "a.libsvm"][..]),
    ) {
        let world = World::new();
        if let Err(failure) = world.read(&[world.file(name, text)], &ReadOptions::default()) {
            prop_assert!(failure.message.starts_with(name), "{}", failure);
        }
    }
}

proptest! {
    #![proptest_config(config(200))]

    #[test]
    fn damage_to_a_typed_file_is_the_files_fault(
        changes in vec(any::<(proptest::sample::Index, u8)>(), 1..3),
        name in proptest::sample::select(&["a.parquet", "a.arrow"][..]),
    ) {
        let world = World::new();
        let rows = world.file("a.jsonl", r#"{"n": 1, "t": "a", "l": ["x"]}
            {"x": 0.5, "t": "a", "b": true}"#);
        let path = world.file(name, "").path;
        let table = world.read(&[rows], &ReadOptions::default()).unwrap().table;
        write(&table, &path, WriteOptions::for_name(name).unwrap(), &|| {}).unwrap();
        let mut bytes = std::fs::read(path).unwrap();
        changes.into_iter().for_each(|(at, byte)| *at.get_mut(&mut bytes) = byte);
        if let Err(failure) = world.read(&[world.file(name, bytes)], &ReadOptions::default()) {
            prop_assert!(failure.message.starts_with(name), "{}", failure);
        }
    }
}

#[test]
fn formulas_are_escaped_in_csv_unless_that_is_turned_off() {
    let world = World::new();
    let table = world
        .read(
            &[world.file("a.csv", "=name,n\n=1+1,-1\n\"@a,b\",2\n-5,3\n-,4\n")],
            &ReadOptions::default(),
        )
        .unwrap()
        .table;
    let written = |escape_formulas| {
        let path = world.file("out.csv", "").path;
        let warnings = write(
            &table,
            &path,
            WriteOptions {
                format: Format::CSV,
                escape_formulas,
            },
            &|| {},
        )
        .unwrap();
        (std::fs::read_to_string(path).unwrap(), warnings)
    };
    let (text, warnings) = written(true);
    assert_eq!(text, "'=name,n\n'=1+1,-1\n\"'@a,b\",2\n-5,3\n-,4\n");
    assert!(warnings[0].contains("cells: 3") && warnings[0].contains("escape_formulas: false"));
    assert_eq!(
        written(false),
        (
            "=name,n\n=1+1,-1\n\"@a,b\",2\n-5,3\n-,4\n".to_owned(),
            vec![]
        )
    );
}
