//! Splits and models rest on the prints, which must never change. Cache keys rest on the stored bytes,
//! which change only with the version of their format.

use expect_test::expect;
use millrace_contract::Digest;
use serde_json::{Value, json};

use super::World;
use crate::{ColumnBuilder, WriteOptions, write};
use millrace_table::{
    BLOCK_ROWS, DataType, Field, FittedPlugin, Identities, KeyColumns, Operation, Part, Schema,
    Spellings, Spread, Stage, Table, print_rows,
};

const ROWS: usize = BLOCK_ROWS + 77;

fn vector(width: u32) -> DataType {
    DataType::Vector { width, names: None }
}

/// Every type and encoding, with nulls.
fn raw_table(world: &World) -> Table {
    type Cell = fn(usize) -> Value;
    let columns: [(&str, DataType, Cell); 13] = [
        ("flag", DataType::Bool, |row| json!(row % 3 == 0)),
        ("rare", DataType::Bool, |row| json!(row % 50 == 0)),
        ("int", DataType::Int, |row| json!(row as i64 * 9 - 40)),
        ("small", DataType::Int, |row| json!(row % 300)),
        ("single", DataType::F32, |row| json!(row as f32 / 8.0)),
        ("double", DataType::F64, |row| json!(row as f64 / 7.0)),
        ("day", DataType::Timestamp, |row| {
            json!(format!("2027-03-{:02}", row % 28 + 1))
        }),
        ("level", DataType::Text, |row| {
            json!(["é", "=b", "a level of over 16 bytes", "7"][row % 4])
        }),
        ("note", DataType::Text, |row| json!(format!("n, {row}"))),
        ("nothing", DataType::Text, |_| Value::Null),
        ("tags", DataType::List, |row| {
            json!(["a", "B", "12"][..row % 4])
        }),
        ("narrow", vector(3), |row| json!([row % 2, 0.5, row % 5])),
        (
            "wide",
            vector(70_000),
            |row| json!({(row * 8).to_string(): 1.5, "69999": row % 2}),
        ),
    ];
    let spellings = Spellings::default();
    let mut fields = Vec::new();
    let mut arrays = Vec::new();
    for (at, (name, data_type, cell)) in columns.into_iter().enumerate() {
        let mut builder = ColumnBuilder::new(&data_type, &spellings);
        for row in 0..ROWS {
            let is_null = row % (at + 5) == 1 && row < BLOCK_ROWS + at % 2 * 70;
            let value = if is_null { Value::Null } else { cell(row) };
            builder.push_json(&value).unwrap();
        }
        arrays.push(builder.finish());
        fields.push(Field::new(name, data_type));
    }
    Table::from_columns(&world.blobs, Schema::new(fields), arrays).unwrap()
}

/// With a split, and a layer that replaces the first block of `small`.
fn derived_table(world: &World) -> Table {
    let raw = raw_table(world);
    let identities = Identities::of(&raw, &KeyColumns::of(raw.schema())).unwrap();
    let assign = |block| {
        let rows = 0..raw.block_rows(block);
        Ok(rows.map(|row| Part::ALL[row % 7 % 3]).collect())
    };
    let split = raw.with_split(&[], assign).unwrap();
    let split = split.with_identities(&identities, true).unwrap();
    let object = world.blobs.put(b"plugin").unwrap();
    let stage = Stage {
        name: "copy".to_owned(),
        operation: Operation::Plugin(FittedPlugin::new(object, Default::default(), object)),
        fitted: false,
        inputs: vec!["small".to_owned()],
        outputs: vec![Field::new("small", DataType::Int)],
    };
    let apply = |block| Ok(vec![(block == 0).then(|| raw.read_column(0, 2).unwrap())]);
    split.derive(&Spread::ALONE, stage, apply).unwrap()
}

#[test]
fn stored_bytes_row_prints_and_written_files_are_stable() {
    let world = World::new();
    let table = derived_table(&world);
    let mut digests = format!("table {}\n", table.artifact().digest.short());

    let prints = print_rows(&table, &Vec::from_iter(0..13)).unwrap();
    let prints = Digest::of(bytemuck::cast_slice(&prints));
    digests += &format!("prints {}\n", prints.short());

    for name in ["a.csv", "a.tsv", "a.jsonl", "a.arrow"] {
        let path = world.file(name, "").path;
        write(&table, &path, WriteOptions::for_name(name).unwrap(), &|| {}).unwrap();
        let digest = Digest::of(&std::fs::read(path).unwrap());
        digests += &format!("{name} {}\n", digest.short());
    }
    expect![[r#"
        table c035b7de8b26
        prints 067f8ca1428e
        a.csv 3e5e8921e4ef
        a.tsv 7ebca5aa5d32
        a.jsonl afb1b30bf18c
        a.arrow 972fb9a79e82
    "#]]
    .assert_eq(&digests);
}

/// What a release stored must open in every later one, and cache keys rest on these bytes.
#[test]
fn the_stored_format_is_stable() {
    let world = World::new();
    let rows = (0..200).map(|row| {
        format!(
            "{row},{},{},level{},note {row},{}\n",
            row % 9 == 0,
            f64::from(row) / 4.0,
            row % 3,
            row * 300
        )
    });
    let file = world.file(
        "a.csv",
        ["id,flag,x,level,note,big\n,,,,,1\n".to_owned()]
            .into_iter()
            .chain(rows)
            .collect::<String>(),
    );
    let digest: Digest = world
        .read(&[file], &Default::default())
        .unwrap()
        .table
        .artifact()
        .digest;
    expect!["cc2e966dc60b"].assert_eq(&digest.short());
}
