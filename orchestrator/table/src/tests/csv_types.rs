//! Which type each column of a CSV file gets.

use expect_test::expect;

use super::{
    World,
    csv::{check, check_with},
    values,
};
use crate::{DataType, ReadOptions};

#[test]
fn a_column_that_misses_being_numeric_is_pointed_out() {
    check(
        "n,price,note\n1,$5,a\n?,$6,b\n3,$7,4\nTotal,$18,\n4,$1,c\n5,$2,d\n",
        expect![[r#"
        n string: ["1","?","3","Total","4","5"]
        price string: ["$5","$6","$7","$18","$1","$2"]
        note string: ["a","b","4",null,"c","d"]
        warning: a.csv, line 3: column `n` was read as text because of `?`; mend it, add it to `nulls` if it means missing, or confirm text with `types`
        warning: a.csv, line 2: column `price` was read as text because of `$5`; mend it, add it to `nulls` if it means missing, or confirm text with `types`
    "#]],
    );
    check(
        "item,n\na,1\nb,2\nTotal,3\n",
        expect![[r#"
        item string: ["a","b","Total"]
        n int: [1,2,3]
        warning: a.csv, line 4: the last row looks like totals, but was read as data; remove it if so
    "#]],
    );
    check(
        "1.5,2.5\n3.5,4.5\n",
        expect![[r#"
        1.5 float: [3.5]
        2.5 float: [4.5]
        warning: a.csv, line 1: this was read as the header, but it holds numbers; if it is a row, give `names`
    "#]],
    );
}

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
fn long_ids_stay_exact_with_a_zero_fraction_and_are_never_rounded_in_silence() {
    check(
        "id,n,x\n9007199254740993.0,1.0,9007199254740993\n20.00,2.0,0.5\n",
        expect![[r#"
        id int: [9007199254740993,20]
        n float: [1.0,2.0]
        x float: [9007199254740992.0,0.5]
        warning: a.csv, line 2: column `x` has fractions, so `9007199254740993` was rounded; make it `string` with `types` to keep every digit
    "#]],
    );
}

#[test]
fn numbers_that_may_be_a_spreadsheets_dates_are_pointed_out() {
    check_with(
        "joined,BirthDate,pay,fee\n46450.5,29221,29221,46450\n46022,36000,46022,46022\n",
        ReadOptions { types: vec![("fee".to_owned(), DataType::Int)], ..Default::default() },
        expect![[r#"
        joined float: [46450.5,46022.0]
        BirthDate int: [29221,36000]
        pay int: [29221,46022]
        fee int: [46450,46022]
        warning: a.csv, line 2: column `joined` was read as numbers, but `46450.5` may be a spreadsheet's date; format the column as dates and save it again, or confirm numbers with `types`
        warning: a.csv, line 2: column `BirthDate` was read as numbers, but `29221` may be a spreadsheet's date; format the column as dates and save it again, or confirm numbers with `types`
    "#]],
    );
}

#[test]
fn a_type_may_change_long_after_the_first_rows() {
    let rows = 100_500;
    let mut text = "n,code,late,when,flag\n".to_owned() + &"1,2,,2027-01-02,true\n".repeat(rows);
    text += "1.5,02,x,31/01/2027,maybe\n";
    let world = World::new();
    let table = world.read(&[world.file("a.csv", text)], &ReadOptions::default()).unwrap().table;
    let ends =
        (0..5).map(|column| values(&table, column)).map(|values| format!("{} {}", values[0], values[rows]));
    expect![[
        r#"1.0 1.5, "2" "02", null "x", "2027-01-02T00:00:00Z" "2027-01-31T00:00:00Z", "true" "maybe""#
    ]]
    .assert_eq(&ends.collect::<Vec<_>>().join(", "));
}

#[test]
fn a_column_that_mixes_notations_is_pointed_out() {
    check(
        "price,size,day\n\"1,15\",1.5,31/01/2027\n\"2,15\",\"4,5\",01/02/2027\n01.05.2027,2,01/31/2027\n",
        expect![[r#"
        price string: ["1,15","2,15","01.05.2027"]
        size string: ["1.5","4,5","2"]
        day string: ["31/01/2027","01/02/2027","01/31/2027"]
        warning: a.csv, line 4: column `price` was read as text because `01.05.2027` is not written like the values before it; write them all in one way, or confirm text with `types`
        warning: a.csv, line 3: column `size` was read as text because `4,5` is not written like the values before it; write them all in one way, or confirm text with `types`
        warning: a.csv, line 4: column `day` was read as text because `01/31/2027` is not written like the values before it; write them all in one way, or confirm text with `types`
    "#]],
    );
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
