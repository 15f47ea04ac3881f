//! Cells that are not written like the rest of their column.

use std::sync::Arc;

use arrow_array::StringArray;
use expect_test::expect;

use super::{
    World,
    formats::{batch, parquet},
    labelled, read_files, read_text, read_with, typed, values,
};
use crate::ReadOptions;
use millrace_table::DataType;

/// A file with these cells in column `x`, beside another.
fn column(cells: &[&str]) -> String {
    cells.iter().fold("x,t\n".to_owned(), |text, cell| {
        text + &format!("\"{cell}\",a\n")
    })
}

fn first_line(shown: &str) -> &str {
    shown.lines().next().unwrap()
}

fn read_column(cells: &[&str]) -> String {
    first_line(&read_text(&column(cells))).to_owned()
}

#[test]
fn an_error_or_a_placeholder_among_numbers_is_null() {
    for odd in [
        "#DIV/0!", "#WERT!", "#NAME?", "-", "—", "--", "?", ".", "n.a.", "missing", "####",
    ] {
        assert_eq!(
            read_column(&["1.5", odd, "3"]),
            "x float: [1.5,null,3.0]",
            "{odd}"
        );
        assert_eq!(read_column(&[odd, "2", "3"]), "x int: [null,2,3]", "{odd}");
    }
    assert_eq!(
        read_column(&["2027-03-04", "-"]),
        r#"x timestamp: ["2027-03-04T00:00:00Z",null]"#
    );
    assert_eq!(read_column(&["+", "-", "?"]), r#"x string: ["+","-","?"]"#);
    assert_eq!(
        read_column(&["yes", "no", "unknown"]),
        r#"x string: ["yes","no","unknown"]"#
    );
}

#[test]
fn a_minus_may_come_last_but_in_a_few_grades() {
    assert_eq!(
        read_column(&["6-", "120", "3", "41-"]),
        "x int: [-6,120,3,-41]"
    );
    assert!(read_column(&["1", "2-", "2"].repeat(5)).starts_with(r#"x string: ["1","2-","2","#));
}

#[test]
fn a_number_is_read_without_its_unit() {
    for cells in [
        ["$1,200.50", "-$3", "12"],
        ["$1,200.50", "($3.00)", "$12"],
        ["1.200,50 €", "-3 €", "12 €"],
        ["USD 1200.5", "USD -3", "USD 12"],
        ["1200.5%", "-3%", "12 %"],
        ["1200.5 kg", "-3kg", "12 kg"],
        ["１２００．５", "-3", "١٢"],
    ] {
        assert_eq!(
            read_column(&cells),
            "x float: [1200.5,-3.0,12.0]",
            "{cells:?}"
        );
    }
    assert_eq!(
        read_with("x,y\n1,$5\n2,$6.50\n", &labelled("y")),
        "x int: [1,2]\ny float: [5.0,6.5]\n"
    );
}

#[test]
fn a_cell_that_could_mean_anything_is_refused() {
    let refusals = [
        &["12", "about 353", "14"][..],
        &["12", "353 approx", "14"],
        &["1.5", "2.5", "<0.1"],
        &["$5", "$6", "€7"],
        &["5 kg", "300 g"],
        &["12%", "15%", "0.12"],
        &["1.5", "4,5", "2"],
        &["1,15", "2,15", "01.05.2027"],
        &["1.5", "02.5"],
    ];
    expect![[r#"
        error: a.csv, line 3: in column `x`, `about 353` is not a number like the others; mend it, add it to `nulls` if it means missing, or make the column `string` with `types`
        error: a.csv, line 3: in column `x`, `353 approx` is not in the unit of `12`; write them all in one unit, or make the column `string` with `types`
        error: a.csv, line 4: in column `x`, `<0.1` is not a number like the others; mend it, add it to `nulls` if it means missing, or make the column `string` with `types`
        error: a.csv, line 4: in column `x`, `€7` is not in the unit of `$5`; write them all in one unit, or make the column `string` with `types`
        error: a.csv, line 3: in column `x`, `300 g` is not in the unit of `5 kg`; write them all in one unit, or make the column `string` with `types`
        error: a.csv, line 4: in column `x`, `0.12` is not in the unit of `12%`; write them all in one unit, or make the column `string` with `types`
        error: a.csv, line 3: in column `x`, `4,5` is not written like the values before it; write them all in one way, or make the column `string` with `types`
        error: a.csv, line 4: in column `x`, `01.05.2027` is not a number like the others; mend it, add it to `nulls` if it means missing, or make the column `string` with `types`
        error: a.csv, line 3: in column `x`, `02.5` could be a code or a number; make the column `string` or `float` with `types`
    "#]].assert_eq(&refusals.map(|cells| read_column(cells) + "\n").concat());
}

#[test]
fn the_options_that_a_refusal_names_settle_it() {
    let text = column(&["12", "about 353", "14"]);
    let as_null = ReadOptions {
        nulls: vec!["about 353".to_owned()],
        ..Default::default()
    };
    assert_eq!(
        first_line(&read_with(&text, &as_null)),
        "x int: [12,null,14]"
    );
    assert_eq!(
        first_line(&read_with(&text, &typed("x", DataType::Text))),
        r#"x string: ["12","about 353","14"]"#
    );
}

#[test]
fn levels_and_codes_that_are_partly_numbers_are_text() {
    let tickets: Vec<String> = (0..90)
        .map(|n| format!("{}{}", ["PC ", "", "", ""][n % 4], 17_000 + n))
        .collect();
    for cells in [
        ["0", "1", "2", "3+"].repeat(10),
        ["1 year", "2 years", "10+ years", "3 years"].repeat(10),
        ["36 months", "60 months"].repeat(10),
        vec!["12 Oak", "7 Elm", "3 Ash"],
        vec!["101", "102", "A7"],
        vec!["12", "14", "71E999"],
        tickets.iter().map(String::as_str).collect(),
    ] {
        assert!(read_column(&cells).starts_with("x string"), "{cells:?}");
    }
}

#[test]
fn many_numbers_among_one_word_are_refused_however_common_the_word() {
    let cells: Vec<String> = (0..200)
        .map(|n| {
            if n % 4 == 0 {
                format!("{n}.5")
            } else {
                "tbd".to_owned()
            }
        })
        .collect();
    let shown = read_column(&cells.iter().map(String::as_str).collect::<Vec<_>>());
    assert!(
        shown.contains("line 3: in column `x`, `tbd` is not a number"),
        "{shown}"
    );
}

#[test]
fn an_odd_cell_is_treated_alike_long_after_the_first_rows() {
    let rows = 20_000;
    let with_last = |cell: &str| format!("x,t\n{}{cell},a\n", "1.5,a\n".repeat(rows));
    let world = World::new();
    for (cell, expected) in [
        ("#DIV/0!", None),
        ("-", None),
        ("$2", Some(2.0)),
        ("２", Some(2.0)),
    ] {
        let table = world
            .read(
                &[world.file("a.csv", with_last(cell))],
                &ReadOptions::default(),
            )
            .unwrap()
            .table;
        assert_eq!(values(&table, 0)[rows].as_f64(), expected, "{cell}");
    }
    assert!(read_text(&with_last("about 353")).contains("line 20002: in column `x`, `about 353`"));
}

#[test]
fn json_lines_are_judged_as_csv_is() {
    let read = |values: &[&str]| {
        let text: String = values
            .iter()
            .map(|value| format!("{{\"x\": {value}}}\n"))
            .collect();
        read_files(&[("a.jsonl", text.as_bytes())], &ReadOptions::default())
    };
    assert_eq!(
        read(&["1.5", r##""#DIV/0!""##, r#""2""#]),
        "x float: [1.5,null,2.0]\n"
    );
    assert_eq!(
        read(&[r#""$1,200.50""#, r#""$3""#]),
        "x float: [1200.5,3.0]\n"
    );
    assert_eq!(
        read(&[r#""101""#, r#""102""#]),
        "x string: [\"101\",\"102\"]\n"
    );
    let quoted = ["1", "2", "3", "4", "5"].map(|digit| format!("\"{digit}\""));
    assert!(
        read(&quoted.each_ref().map(String::as_str))
            .contains("line 1: column `x` has digits in quotes")
    );
    let all_quoted = read_files(
        &[("a.jsonl", br#"{"n": "7", "x": "1.5"}"#)],
        &ReadOptions::default(),
    );
    assert_eq!(all_quoted, "n int: [7]\nx float: [1.5]\n");
    assert!(read(&["1", "2", r#""about 353""#]).contains("line 3: in column `x`, `about 353`"));
}

#[test]
fn numbers_that_parquet_stores_as_text_are_refused_until_their_type_is_given() {
    let file = |cell: fn(usize) -> String| {
        let cells: StringArray = (0..50)
            .map(|n| {
                Some(if n == 1 {
                    "#DIV/0!".to_owned()
                } else {
                    cell(n)
                })
            })
            .collect();
        parquet(&batch([("x", Arc::new(cells))]), 100, true)
    };
    let read = |bytes: &[u8], options| {
        read_files(
            &[("a", bytes)],
            &ReadOptions {
                doubts_text: true,
                ..options
            },
        )
    };
    let amounts = file(|n| format!("{n}.5"));
    assert_eq!(
        read(&amounts, ReadOptions::default()),
        "error: a: column `x` is stored as text, but holds numbers such as `0.5`; make it `float` or `string` with `types`\n"
    );
    assert!(read(&amounts, typed("x", DataType::F64)).starts_with("x float: [0.5,null,2.5,"));
    assert!(read(&file(|n| format!("10{n}")), ReadOptions::default()).starts_with("x string"));
}
