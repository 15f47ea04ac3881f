//! The ways in which dates are written.

use expect_test::expect;

use super::{read_text, read_with, typed};
use crate::ReadOptions;
use millrace_table::{DataType, DateOrder};

const MAY: &str = "day timestamp: [\"2024-05-17T00:00:00Z\",\"2024-05-04T00:00:00Z\"]\n";

#[test]
fn short_and_compact_dates_are_dates() {
    for (first, second) in [
        ("5/17/24", "5/4/24"),
        ("17/05/24", "04/05/24"),
        ("17.05.24", "04.05.24"),
        ("17-May-24", "4-May-24"),
        ("17MAY2024", "04MAY2024"),
        ("\"Friday, May 17, 2024\"", "\"Saturday, May 4, 2024\""),
        ("20240517", "20240504"),
        ("20240517", "2024-05-04"),
    ] {
        assert_eq!(
            read_text(&format!("day\n{first}\n{second}\n")),
            MAY,
            "{first}"
        );
    }
    let unnamed: String = (11..19).map(|day| format!("202405{day}\n")).collect();
    assert!(read_text(&format!("x\n{unnamed}")).starts_with("x timestamp"));
    assert_eq!(
        read_text("x\n20240517\n20240599\n"),
        "x int: [20240517,20240599]\n"
    );
}

#[test]
fn dates_that_read_in_two_ways_are_refused() {
    let refusals = [
        "day\n45429\n45416\n",
        "x\n45429\n45416\n45417\n45418\n45419.5\n",
        "BirthDate\n29221\n36000\n",
        "day\n5/4/24\n6/4/24\n",
        "day\n24-05-17\n24-05-04\n",
        "born\n5/17/55\n5/18/85\n",
        "day\n31/01/2027\n01/31/2027\n",
        "day\n2027-01-31\n2027-02-30\n2027-03-01\n",
    ];
    expect![[r#"
        error: a.csv, line 2: in column `day`, `45429` could be a number or a spreadsheet's date; make the column `timestamp` or `float` with `types`
        error: a.csv, line 2: in column `x`, `45429` could be a number or a spreadsheet's date; make the column `timestamp` or `float` with `types`
        error: a.csv, line 2: in column `BirthDate`, `29221` could be a number or a spreadsheet's date; make the column `timestamp` or `float` with `types`
        error: a.csv, line 2: in column `day`, `5/4/24` could start with the day or the month; set `dates: day_first` or `dates: month_first`
        error: a.csv, line 2: in column `day`, `24-05-17` could start with the year or end with it; set `dates` to `year_first`, `day_first` or `month_first`
        error: a.csv, line 2: in column `born`, `5/17/55` could be in this century or the last; write years with four digits, or make the column `string` with `types`
        error: a.csv, line 3: in column `day`, `01/31/2027` is not written like the values before it; write them all in one way, or make the column `string` with `types`
        error: a.csv, line 3: in column `day`, `2027-02-30` is not a date like the others; mend it, add it to `nulls` if it means missing, or make the column `string` with `types`
    "#]].assert_eq(&refusals.map(read_text).concat());
}

#[test]
fn the_options_that_a_refusal_names_settle_it() {
    assert_eq!(
        read_with("day\n45429\n45416\n", &typed("day", DataType::Timestamp)),
        MAY
    );
    assert_eq!(
        read_with("day\n45429\n", &typed("day", DataType::F64)),
        "day float: [45429.0]\n"
    );
    let year_first = ReadOptions {
        date_order: Some(DateOrder::Year),
        ..Default::default()
    };
    assert_eq!(read_with("day\n24-05-17\n24-05-04\n", &year_first), MAY);
}

#[test]
fn amounts_in_the_range_of_dates_are_numbers() {
    let shown = read_text(&format!(
        "salary,x\n{}46000,52000\n",
        "45429,45429\n".repeat(5)
    ));
    assert!(
        shown.starts_with("salary int") && shown.contains("\nx int"),
        "{shown}"
    );
}
