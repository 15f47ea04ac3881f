//! Which type each column of a CSV file gets.

use expect_test::expect;

use super::{
    World,
    csv::{check, check_with},
    values,
};
use crate::ReadOptions;
use millrace_table::DataType;

#[test]
fn ids_too_long_for_an_integer_stay_exact() {
    check(
        "id,x\n18446744073709551615,1e3\n7,inf\n",
        expect![[r#"
        id string: ["18446744073709551615","7"]
        x float: [1000.0,"inf"]
    "#]],
    );
}

#[test]
fn long_ids_stay_exact_with_a_zero_fraction_and_a_rounded_one_is_noted() {
    check(
        "id,n,x\n9007199254740993.0,1.0,9007199254740993\n20.00,2.0,0.5\n",
        expect![[r#"
            id int: [9007199254740993,20]
            n float: [1.0,2.0]
            x float: [9007199254740992.0,0.5]
            note: a.csv, line 2: in column `x`, `9007199254740993` is rounded, as others have fractions; make it `string` with `types` to keep every digit
        "#]],
    );
}

#[test]
fn a_type_may_change_long_after_the_first_rows() {
    let rows = 100_500;
    let mut text = "n,code,late,when,flag\n".to_owned() + &"1,2,,2027-01-02,true\n".repeat(rows);
    text += "1.5,02,x,31/01/2027,maybe\n";
    let world = World::new();
    let table = world
        .read(&[world.file("a.csv", text)], &ReadOptions::default())
        .unwrap()
        .table;
    let ends = (0..5)
        .map(|column| values(&table, column))
        .map(|values| format!("{} {}", values[0], values[rows]));
    expect![[
        r#"1.0 1.5, "2" "02", null "x", "2027-01-02T00:00:00Z" "2027-01-31T00:00:00Z", "true" "maybe""#
    ]]
    .assert_eq(&ends.collect::<Vec<_>>().join(", "));
}

#[test]
fn a_listed_number_is_null_however_it_is_spelt() {
    check_with(
        "x,n,code\n-999.0,-999.00,-999.0\n1.5,2,a\n",
        ReadOptions {
            nulls: vec!["-999".to_owned()],
            types: vec![("n".to_owned(), DataType::Int)],
            ..Default::default()
        },
        expect![[r#"
        x float: [null,1.5]
        n int: [null,2]
        code string: ["-999.0","a"]
    "#]],
    );
}

#[test]
fn between_commas_one_columns_decimal_comma_does_not_settle_another() {
    check(
        "answers,kg\n\"1,3\",1.250\n2,2.500\n",
        expect![[r#"
        answers float: [1.3,2.0]
        kg float: [1.25,2.5]
    "#]],
    );
    check(
        "a,b\n\"1,3\",\"1,250\"\n",
        expect![[r#"
        error: a.csv, line 2: in column `b`, `1,250` could have decimals or thousands; set `decimal: "."` or `decimal: ","`
    "#]],
    );
}
