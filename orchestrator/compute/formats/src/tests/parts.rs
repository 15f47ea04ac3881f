//! One table in several files.

use std::sync::Arc;

use arrow_array::{ArrayRef, Float64Array, Int64Array};
use expect_test::expect;

use super::{
    formats::{arrow_stream, batch, parquet},
    read_files, read_text, typed,
};
use crate::ReadOptions;
use millrace_table::DataType;

fn read_parts(first: &str, second: &str) -> String {
    read_files(
        &[("1", first.as_bytes()), ("2", second.as_bytes())],
        &ReadOptions::default(),
    )
}

#[test]
fn folders_named_key_equals_value_are_columns() {
    let rows = batch([("x", Arc::new(Int64Array::from(vec![1, 2])))]);
    let formats = [
        b"x\n1\n2\n".to_vec(),
        b"{\"x\":1}\n{\"x\":2}\n".to_vec(),
        parquet(&rows, 1, true),
        arrow_stream(&rows),
    ];
    let shown = formats.map(|bytes| {
        let names = [
            "d/country=FR/year=2026/part-0",
            "d/country=C%C3%B4te%2FIvoire/year=2027/part-0",
            "d/country=__HIVE_DEFAULT_PARTITION__/year=2027/part-0",
        ];
        read_files(
            &names.map(|name| (name, &bytes[..])),
            &ReadOptions::default(),
        )
    });
    assert!(shown.iter().all(|other| *other == shown[0]), "{shown:#?}");
    expect![[r#"
        x int: [1,2,1,2,1,2]
        country string: ["FR","FR","Côte/Ivoire","Côte/Ivoire",null,null]
        year int: [2026,2026,2027,2027,2027,2027]
    "#]]
    .assert_eq(&shown[0]);
}

#[test]
fn a_folder_that_the_path_spells_out_is_a_column_only_if_it_is_asked_for() {
    let file = [("exp=3/d/country=FR/a.csv", &b"x\n1\n"[..])];
    let paths = vec!["exp=3/d".to_owned()];
    let expected = "x int: [1]\ncountry string: [\"FR\"]\n";
    assert_eq!(
        read_files(
            &file,
            &ReadOptions {
                paths: paths.clone(),
                ..Default::default()
            }
        ),
        expected
    );
    assert!(
        read_files(
            &file,
            &ReadOptions {
                paths,
                ..typed("exp", DataType::Int)
            }
        )
        .contains("exp int: [3]")
    );

    let listed = [("k=a/1.csv", &b"x\n1\n"[..]), ("k=b/1.csv", b"x\n2\n")];
    let paths = listed.map(|(name, _)| name.to_owned()).to_vec();
    assert!(
        read_files(
            &listed,
            &ReadOptions {
                paths,
                ..Default::default()
            }
        )
        .contains(r#"k string: ["a","b"]"#)
    );
    assert_eq!(
        read_files(&[("x=9/a.csv", b"x\n1\n")], &ReadOptions::default()),
        "x int: [1]\n"
    );
}

#[test]
fn a_code_is_one_level_however_a_part_spells_it() {
    let whole = read_text("code\n101\nA7\n101\nB2\n");
    assert_eq!(read_parts("code\n101\nA7\n", "code\n101.0\nB2\n"), whole);
    assert_eq!(
        read_parts(
            "{\"code\":\"101\"}\n{\"code\":\"A7\"}\n",
            "{\"code\":101.0}\n{\"code\":\"B2\"}\n"
        ),
        whole
    );
    assert_eq!(
        read_parts("zip\n02134\n75001\n", "zip\n2134\n"),
        read_text("zip\n02134\n75001\n02134\n")
    );
    assert_eq!(
        read_text("v\n1.0\n2\nbeta\nrc\n"),
        "v string: [\"1.0\",\"2\",\"beta\",\"rc\"]\n"
    );

    let part = |codes: ArrayRef| parquet(&batch([("code", codes)]), 10, true);
    let ints = part(Arc::new(Int64Array::from(vec![101])));
    let floats = part(Arc::new(Float64Array::from(vec![101.0])));
    let shown = read_files(
        &[("1", &ints), ("2", &floats)],
        &typed("code", DataType::Text),
    );
    assert_eq!(shown, "code string: [\"101\",\"101\"]\n");
}

#[test]
fn parts_from_two_locales_are_each_read_in_their_own() {
    let shown = read_parts(
        "x,day\n1.234,12/31/2026\n",
        "x;day\n2,5;31/01/2027\n1.234;01/02/2027\n",
    );
    assert_eq!(
        shown,
        read_text("x,day\n1.234,2026-12-31\n2.5,2027-01-31\n1234,2027-02-01\n")
    );
    assert_eq!(
        read_parts("ok\ntrue\n", "ok\n0\n"),
        "ok bool: [true,false]\n"
    );
    assert_eq!(
        read_parts("{\"Age\":1}\n", "{\"age\":2}\n"),
        "Age int: [1,2]\n"
    );
}

#[test]
fn parts_that_cannot_be_reconciled_are_refused() {
    let refusals = [
        read_parts("day\n12/31/2026\n", "day\n31/01/2027\n"),
        read_parts("n,day\n1,12/31/2026\n", "n;day\n2;01/02/2027\n"),
        read_parts("cost\n$5\n", "cost\n€5\n"),
    ];
    expect![[r#"
        error: 2, line 2: in column `day`, `31/01/2027` is not written like the values before it; write them all in one way, or make the column `string` with `types`
        error: 2, line 2: in column `day`, `01/02/2027` could start with the day or the month; set `dates: day_first` or `dates: month_first`
        error: 2, line 2: in column `cost`, `€5` is not in the unit of `$5`; write them all in one unit, or make the column `string` with `types`
    "#]].assert_eq(&refusals.concat());
}
