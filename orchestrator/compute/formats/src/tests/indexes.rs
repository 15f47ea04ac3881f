//! The index that pandas saves with a frame is no feature.

use std::{collections::HashMap, sync::Arc};

use arrow_array::Int64Array;

use super::{
    formats::{arrow_stream, batch, parquet},
    read_files, read_text, read_with, typed,
};
use crate::ReadOptions;
use millrace_table::DataType;

#[test]
fn the_index_in_a_text_file_is_left_out() {
    let plain = "x int: [5,6,5]\n";
    for name in ["", "\"\"", "Unnamed: 0", "Unnamed: 0.1", "...1", "index"] {
        assert_eq!(
            read_text(&format!("{name},x\n0,5\n1,6\n2,5\n")),
            plain,
            "{name}"
        );
    }
    assert_eq!(read_text(",Unnamed: 0,x\n0,7,5\n1,8,6\n2,9,5\n"), plain);
    assert_eq!(read_text(",,x\na,0,5\na,1,6\nb,0,5\n"), plain);
    let parts = [("1.csv", &b"x\n5\n6\n"[..]), ("2.csv", b",x\n0,5\n")];
    assert_eq!(read_files(&parts, &ReadOptions::default()), plain);
    let json = br#"{"Unnamed: 0": 0, "x": 5}"#;
    assert_eq!(
        read_files(&[("a.jsonl", json)], &ReadOptions::default()),
        "x int: [5]\n"
    );
    assert!(read_text("index,x\n1.5,5\n2,6\n2,5\n").starts_with("index float"));
}

#[test]
fn an_option_that_names_the_index_keeps_it() {
    let text = ",x\n0,5\n";
    let as_id = ReadOptions {
        id: vec!["column_1".to_owned()],
        ..Default::default()
    };
    let dropped = ReadOptions {
        drop: vec!["column_1".to_owned()],
        ..Default::default()
    };
    assert_eq!(read_with(text, &as_id), "column_1 int: [0]\nx int: [5]\n");
    assert_eq!(
        read_with(text, &typed("column_1", DataType::Int)),
        "column_1 int: [0]\nx int: [5]\n"
    );
    assert_eq!(read_with(text, &dropped), "x int: [5]\n");
}

#[test]
fn a_named_index_in_parquet_or_arrow_is_left_out() {
    let rows = batch([
        ("x", Arc::new(Int64Array::from(vec![5]))),
        ("row", Arc::new(Int64Array::from(vec![0]))),
    ]);
    let metadata = HashMap::from([(
        "pandas".to_owned(),
        r#"{"index_columns": ["row"]}"#.to_owned(),
    )]);
    let schema = Arc::new((*rows.schema()).clone().with_metadata(metadata));
    let rows = rows.with_schema(schema).unwrap();
    for bytes in [parquet(&rows, 10, true), arrow_stream(&rows)] {
        assert_eq!(
            read_files(&[("a", &bytes)], &ReadOptions::default()),
            "x int: [5]\n"
        );
        assert_eq!(
            read_files(&[("a", &bytes)], &typed("row", DataType::Int)),
            "x int: [5]\nrow int: [0]\n"
        );
    }
}
