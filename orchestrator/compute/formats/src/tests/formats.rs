//! Parquet, Arrow, JSON Lines and LIBSVM.

use std::sync::Arc;

use arrow_array::{types::*, *};
use expect_test::{Expect, expect};
use parquet::{arrow::ArrowWriter, file::properties::WriterProperties};

use super::{World, with_threads};
use crate::ReadOptions;
use millrace_table::{BLOCK_ROWS, DataType};

fn check(name: &str, bytes: impl AsRef<[u8]>, expected: Expect) {
    let world = World::new();
    expected.assert_eq(&world.show(&[world.file(name, bytes)], &ReadOptions::default()));
}

pub(super) fn parquet(batch: &RecordBatch, group_rows: usize, dictionary: bool) -> Vec<u8> {
    let properties = WriterProperties::builder()
        .set_max_row_group_row_count(Some(group_rows))
        .set_dictionary_enabled(dictionary);
    let mut writer =
        ArrowWriter::try_new(Vec::new(), batch.schema(), Some(properties.build())).unwrap();
    writer.write(batch).unwrap();
    writer.into_inner().unwrap()
}

pub(super) fn arrow_stream(batch: &RecordBatch) -> Vec<u8> {
    let mut writer = arrow_ipc::writer::StreamWriter::try_new(Vec::new(), &batch.schema()).unwrap();
    writer.write(batch).unwrap();
    writer.into_inner().unwrap()
}

pub(super) fn batch<const N: usize>(columns: [(&str, ArrayRef); N]) -> RecordBatch {
    RecordBatch::try_from_iter_with_nullable(columns.map(|(name, array)| (name, array, true)))
        .unwrap()
}

#[test]
fn arrow_types_map_to_the_nearest_that_loses_nothing() {
    let decimals = |scale| {
        Arc::new(
            Decimal128Array::from(vec![Some(12_345), None])
                .with_precision_and_scale(20, scale)
                .unwrap(),
        )
    };
    let batch = batch([
        ("small", Arc::new(Int8Array::from(vec![Some(-1), None]))),
        ("id", Arc::new(UInt64Array::from(vec![1, u64::MAX]))),
        ("single", Arc::new(Float32Array::from(vec![0.5, f32::NAN]))),
        ("money", decimals(2)),
        ("whole", decimals(0)),
        (
            "level",
            Arc::new(
                [Some("NA"), None]
                    .into_iter()
                    .collect::<DictionaryArray<Int8Type>>(),
            ),
        ),
        ("view", Arc::new(StringViewArray::from(vec!["", "é"]))),
        ("day", Arc::new(Date32Array::from(vec![0, 20_000]))),
        (
            "time",
            Arc::new(
                TimestampNanosecondArray::from(vec![-1, 1_500_000_000]).with_timezone("+01:00"),
            ),
        ),
        (
            "wait",
            Arc::new(DurationMillisecondArray::from(vec![1500, 0])),
        ),
        (
            "tags",
            Arc::new(LargeListArray::from_iter_primitive::<Int32Type, _, _>([
                Some(vec![Some(1), None, Some(2)]),
                None,
            ])),
        ),
        ("nothing", Arc::new(NullArray::new(2))),
        ("__index_level_0__", Arc::new(Int64Array::from(vec![4, 9]))),
    ]);
    let world = World::new();
    let shown = [parquet(&batch, 1, true), arrow_stream(&batch)]
        .map(|bytes| world.show(&[world.file("a", bytes)], &ReadOptions::default()));
    assert_eq!(shown[0], shown[1]);
    expect![[r#"
        small int: [-1,null]
        id string: ["1","18446744073709551615"]
        single float32: [0.5,null]
        money float: [123.45,null]
        whole int: [12345,null]
        level string: ["NA",null]
        view string: [null,"é"]
        day timestamp: ["1970-01-01T00:00:00Z","2024-10-04T00:00:00Z"]
        time timestamp: ["1969-12-31T23:59:59.999999Z","1970-01-01T00:00:01.5Z"]
        wait float: [1.5,0.0]
        tags list: [["1","2"],null]
        nothing float: [null,null]
        note: left out `__index_level_0__`, the index of the rows; name it in `types` to keep it
        note: column `id` is text, since its numbers are too large to be exact otherwise
    "#]]
    .assert_eq(&shown[0]);
}

#[test]
fn the_bytes_do_not_depend_on_row_groups_encodings_parts_or_format() {
    let rows = 2 * BLOCK_ROWS + 77;
    let whole = batch([
        (
            "x",
            Arc::new(
                (0..rows)
                    .map(|row| (row % 11 > 0).then_some(row as f32 / 8.0))
                    .collect::<Float32Array>(),
            ),
        ),
        (
            "level",
            Arc::new(
                (0..rows)
                    .map(|row| (row % 5 > 0).then(|| format!("v{}", row % 13)))
                    .collect::<StringArray>(),
            ),
        ),
        (
            "note",
            Arc::new(
                (0..rows)
                    .map(|row| Some(format!("n{row}")))
                    .collect::<StringArray>(),
            ),
        ),
    ]);
    let world = World::new();
    let digest = |threads, parts: &[Vec<u8>]| {
        let files: Vec<_> = parts
            .iter()
            .enumerate()
            .map(|(at, bytes)| world.file(&format!("part-{at}"), bytes))
            .collect();
        with_threads(threads, || {
            world
                .read(&files, &ReadOptions::default())
                .unwrap()
                .table
                .artifact()
        })
    };
    let reference = digest(1, &[parquet(&whole, rows, false)]);
    assert_eq!(digest(3, &[parquet(&whole, 3000, true)]), reference);
    assert_eq!(digest(2, &[arrow_stream(&whole)]), reference);
    assert_eq!(
        digest(
            2,
            &[zstd::encode_all(&parquet(&whole, rows, true)[..], 1).unwrap()]
        ),
        reference
    );
    let reordered = whole.slice(5000, rows - 5000).project(&[2, 0, 1]).unwrap();
    let parts =
        [whole.slice(0, 5000), whole.slice(0, 0), reordered].map(|part| parquet(&part, 4096, true));
    assert_eq!(digest(2, &parts), reference);
}

#[test]
fn parts_that_disagree_on_a_type_widen_or_ask() {
    let world = World::new();
    let part = |name, array: ArrayRef| world.file(name, parquet(&batch([("x", array)]), 10, true));
    let ints = part("ints", Arc::new(Int32Array::from(vec![1, -999])));
    let (floats, texts) = (
        part("floats", Arc::new(Float64Array::from(vec![0.5]))),
        part("texts", Arc::new(StringArray::from(vec!["7", "x"]))),
    );
    let nulls = ReadOptions {
        nulls: vec!["-999".to_owned()],
        ..Default::default()
    };
    expect![[r#"
        x float: [1.0,null,0.5]
    "#]]
    .assert_eq(&world.show(&[ints.clone(), floats], &nulls));
    let mixed = [ints, texts];
    expect![[r#"
        error: texts: column `x` is string here, but int in an earlier file; choose with `types`
    "#]]
    .assert_eq(&world.show(&mixed, &nulls));
    let typed = |data_type| ReadOptions {
        types: vec![("x".to_owned(), data_type)],
        ..nulls.clone()
    };
    expect![[r#"
        x string: ["1",null,"7","x"]
    "#]]
    .assert_eq(&world.show(&mixed, &typed(DataType::Text)));
    expect![[r#"
        error: texts: row 2, column `x`: `x` is not a whole number
    "#]]
    .assert_eq(&world.show(&mixed, &typed(DataType::Int)));
}

#[test]
fn the_index_of_pandas_is_left_out_of_any_part() {
    let (world, ones) = (World::new(), || -> ArrayRef {
        Arc::new(Int32Array::from(vec![1]))
    });
    let parts = [
        world.file("1", parquet(&batch([("x", ones())]), 10, true)),
        world.file(
            "2",
            parquet(
                &batch([("x", ones()), ("__index_level_0__", ones())]),
                10,
                true,
            ),
        ),
    ];
    assert!(
        world
            .show(&parts, &ReadOptions::default())
            .starts_with("x int: [1,1]\nnote: left out")
    );
}

#[test]
fn a_parquet_file_that_is_cut_short_says_so() {
    let bytes = parquet(
        &batch([("x", Arc::new(Int32Array::from(vec![1])))]),
        10,
        true,
    );
    check(
        "a.parquet",
        &bytes[..bytes.len() - 20],
        expect![[r#"
        error: a.parquet: it is damaged or cut short (Parquet error: Invalid Parquet file. Corrupt footer)
    "#]],
    );
}

#[test]
fn json_lines_take_their_columns_from_every_row() {
    let text = r#"{"z": 1, "when": "2027-03-04", "tags": ["a", 2], "id": 18446744073709551615}

{"z": 2.5, "late": true, "tags": null, "code": "007", "extra": {"k": 1}}
"#;
    check(
        "rows",
        text,
        expect![[r#"
        z float: [1.0,2.5]
        when timestamp: ["2027-03-04T00:00:00Z",null]
        tags list: [["a","2"],null]
        id string: ["18446744073709551615",null]
        late bool: [null,true]
        code string: [null,"007"]
        extra string: [null,"{\"k\":1}"]
        note: passed over blank rows: 1
    "#]],
    );
    check(
        "a.jsonl",
        "{\"a\": 1}\n{\"a\": \n",
        expect![[r#"
        error: a.jsonl, line 2: EOF while parsing a value at character 6; JSON Lines has one whole object on each line
    "#]],
    );
    check(
        "a.json",
        "[{\"a\": 1}]",
        expect![[r#"
        error: a.json, line 1: invalid type: sequence, expected an object at character 0; JSON Lines has one whole object on each line
    "#]],
    );
    check(
        "a.jsonl",
        "{\"a\": 1, \"a\": 2}",
        expect![[r#"
        error: a.jsonl, line 1: the key `a` occurs twice
    "#]],
    );
}

#[test]
fn json_lines_keep_long_integers_exact_or_note_that_they_do_not() {
    check(
        "a.jsonl",
        r#"{"id": 123456789012345678901, "x": 9007199254740993, "big": 100000000000000000000}
{"id": 7, "x": 1.5, "big": 1e30}"#,
        expect![[r#"
            id string: ["123456789012345678901","7"]
            x float: [9007199254740992.0,1.5]
            big float: [1e+20,1e+30]
            note: a.jsonl, line 1: in column `x`, `9007199254740993` is rounded, as others have fractions; make it `string` with `types` to keep every digit
        "#]],
    );
}

#[test]
fn the_qid_of_libsvm_is_read_if_it_is_to_be_the_group() {
    let options = ReadOptions {
        group: Some("qid".to_owned()),
        ..ReadOptions::default()
    };
    let world = World::new();
    let show = |text: &str| world.show(&[world.file("a.libsvm", text)], &options);
    expect![[r#"
        label int: [2,0,1]
        features vector of 2: [{"1":0.5},{},{"0":1.0}]
        qid int: [7,null,3]
    "#]]
    .assert_eq(&show("2 qid:7 1:0.5\n0 1:0\n1 qid:3 0:1\n"));
    expect![[r#"
        error: a.libsvm, line 1: `qid:x` is not a whole number
    "#]]
    .assert_eq(&show("2 qid:x 1:0.5\n"));
}

#[test]
fn libsvm_keeps_each_index() {
    check(
        "a.txt",
        "# made up\n+1 3:1 1:0.5 # first\n-1 qid:2 7:0\n",
        expect![[r#"
        label int: [1,-1]
        features vector of 4: [{"1":0.5,"3":1.0},{}]
        note: passed over blank rows: 1
    "#]],
    );
    check(
        "a.libsvm",
        "1 0:1\n2.5 5000000:2\n",
        expect![[r#"
        label float: [1.0,2.5]
        features vector of 5000001: [{"0":1.0},{"5000000":2.0}]
    "#]],
    );
    check(
        "a.libsvm",
        "1 1:1\n1 2:1 2:3\n",
        expect![[r#"
        error: a.libsvm, line 2: index 2 occurs twice
    "#]],
    );
    check(
        "a.libsvm",
        "1 1:1\n1 2:\n",
        expect![[r#"
        error: a.libsvm, line 2: `2:` is not INDEX:VALUE
    "#]],
    );
    check(
        "a.libsvm",
        "1 4000000000:1\n",
        expect![[r#"
        error: a.libsvm, line 1: index 4000000000 is past the limit of 67108864 features
    "#]],
    );
}
