//! What is a level of a text column, and what is null.

use std::sync::Arc;

use arrow_array::{DictionaryArray, Int8Array, Int64Array};
use expect_test::expect;

use super::{
    formats::{arrow_stream, batch, parquet},
    labelled, read_files, read_text, read_with,
};
use crate::ReadOptions;

#[test]
fn none_and_na_are_levels_where_they_fit_the_others() {
    for levels in [
        ["None", "Mild", "Severe"],
        ["None", "Yes", "Yes"],
        ["NA", "EU", "APAC"],
        ["NA", "NO", "SE"],
    ] {
        let expected = format!("y string: {}\n", serde_json::json!(levels));
        assert_eq!(
            read_with(&format!("y\n{}\n", levels.join("\n")), &labelled("y")),
            expected
        );
    }
    assert_eq!(
        read_text("x\nNone\nGas\nN/A\n"),
        "x string: [\"None\",\"Gas\",null]\n"
    );
}

#[test]
fn none_and_na_are_null_where_they_do_not() {
    for (word, first, second) in [
        ("None", "yes", "no"),
        ("NA", "YES", "NO"),
        ("NA", "cat", "dog"),
        ("#REF!", "a", "b"),
    ] {
        let shown = read_with(&format!("y\n{word}\n{first}\n{second}\n"), &labelled("y"));
        assert_eq!(
            shown,
            format!("y string: [null,\"{first}\",\"{second}\"]\n")
        );
    }
    assert_eq!(
        read_text("x,n\nNA,1\nDE,NA\n"),
        "x string: [null,\"DE\"]\nn int: [1,null]\n"
    );
    let always = ReadOptions {
        usual_nulls: Some(true),
        ..Default::default()
    };
    assert_eq!(
        read_with("x\nNone\nMild\n", &always),
        "x string: [null,\"Mild\"]\n"
    );
}

#[test]
fn a_class_that_is_null_in_other_columns_is_refused() {
    let text = "n,y\nNone,Mild\n2,None\n";
    expect![[r#"
        error: a.csv, line 3: in column `y`, `None` could be a class, or null as it is in other columns; set `usual_nulls: false` or add it to `nulls`
    "#]].assert_eq(&read_with(text, &labelled("y")));
    let kept = ReadOptions {
        usual_nulls: Some(false),
        ..labelled("y")
    };
    let listed = ReadOptions {
        nulls: vec!["None".to_owned()],
        ..labelled("y")
    };
    assert_eq!(
        read_with(text, &kept),
        "n int: [null,2]\ny string: [\"Mild\",\"None\"]\n"
    );
    assert_eq!(
        read_with(text, &listed),
        "n int: [null,2]\ny string: [\"Mild\",null]\n"
    );
}

#[test]
fn a_dictionary_of_integers_is_a_category_unless_it_is_the_label() {
    let codes = || {
        let keys = Int8Array::from(vec![Some(1), None, Some(0), Some(1)]);
        Arc::new(DictionaryArray::new(
            keys,
            Arc::new(Int64Array::from(vec![30, 7])),
        ))
    };
    let rows = batch([("shop", codes()), ("y", codes())]);
    for bytes in [parquet(&rows, 10, true), arrow_stream(&rows)] {
        let shown = read_files(&[("a", &bytes)], &labelled("y"));
        assert_eq!(
            shown,
            "shop string: [\"7\",null,\"30\",\"7\"]\ny int: [7,null,30,7]\n"
        );
    }
}

#[test]
fn ids_are_integers_only_if_they_would_be_written_again_as_they_are() {
    let options = ReadOptions {
        id: vec!["id".to_owned()],
        nulls: vec!["7".to_owned()],
        ..Default::default()
    };
    assert_eq!(read_with("id\n7\n-8\n", &options), "id int: [7,-8]\n");
    for id in [
        "7.10", "+4915", "12E3", "71E999", "1 000", "NA", "true", "3/4/2027", "e\u{301}",
    ] {
        assert_eq!(
            read_with(&format!("id\n7\n{id}\n"), &options),
            format!("id string: [\"7\",\"{id}\"]\n")
        );
    }
    let json = read_files(
        &[("a.jsonl", b"{\"id\": 7.10}\n{\"id\": 71E999}\n")],
        &options,
    );
    assert_eq!(json, "id string: [\"7.10\",\"71E999\"]\n");
}
