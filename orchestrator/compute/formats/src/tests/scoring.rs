//! Reading rows with a model's schema.

use expect_test::expect;

use super::{World, typed};
use crate::ReadOptions;
use millrace_table::DataType;

/// `new`, as it is read for a model trained on `training`.
fn score_with(training: &str, options: &ReadOptions, new: &str) -> String {
    let world = World::new();
    let table = world
        .read(&[world.file("train.csv", training)], options)
        .unwrap()
        .table;
    let training = Some((table.schema().clone(), table.spellings().clone()));
    world.show(
        &[world.file("new.csv", new)],
        &ReadOptions {
            training,
            ..Default::default()
        },
    )
}

fn score(training: &str, new: &str) -> String {
    score_with(training, &ReadOptions::default(), new)
}

#[test]
fn scoring_asks_when_the_training_file_leaves_a_notation_in_doubt() {
    assert!(
        score("a,b\n\"1,5\",x\n", "a,b\n\"1,234\",x\n")
            .contains("could have decimals or thousands")
    );
    assert!(score("a;b\n1,5;x\n", "a,b\n1.234,x\n").contains("[1.234]"));
    assert!(
        score("a\n2027-03-25\n", "a\n04/03/2027\n")
            .contains("could start with the day or the month")
    );
}

#[test]
fn an_extra_column_neither_proves_a_notation_nor_needs_one() {
    let shown = score("day\n25/03/2027\n", "day,exported\n03/04/2027,12/25/2026\n");
    assert!(
        shown.starts_with(r#"day timestamp: ["2027-04-03T00:00:00Z"]"#),
        "{shown}"
    );
    assert_eq!(
        score("n\n1\n", "n,exported\n2,03/04/2027\n"),
        "n int: [2]\nexported string: [\"03/04/2027\"]\n"
    );
}

#[test]
fn scoring_alone_needs_no_label_and_no_extra_column_of_any_part() {
    let world = World::new();
    let options = ReadOptions {
        label: Some("y".to_owned()),
        ..Default::default()
    };
    let table = world
        .read(&[world.file("train.csv", "n,y\n1,0\n")], &options)
        .unwrap()
        .table;
    let training = Some((table.schema().clone(), table.spellings().clone()));
    let parts = [
        world.file("1.csv", "n,y,a\n1,?,x\n"),
        world.file("2.csv", "n,b\n2,x\n"),
    ];
    let options = ReadOptions {
        training,
        only_for_scoring: true,
        ..Default::default()
    };
    assert_eq!(world.show(&parts, &options), "n int: [1,2]\n");
}

#[test]
fn ids_come_out_as_they_went_in() {
    let options = ReadOptions {
        id: vec!["id".to_owned()],
        ..Default::default()
    };
    for (trained, new) in [("1", "007"), ("1", "A1"), ("A1", "1.50")] {
        let shown = score_with(
            &format!("id,n\n{trained},1\n"),
            &options,
            &format!("id,n\n{new},2\n"),
        );
        assert_eq!(shown, format!("id string: [\"{new}\"]\nn int: [2]\n"));
    }
}

#[test]
fn a_row_of_nulls_keeps_its_place_unless_it_pads_the_end() {
    assert_eq!(
        score("a,b\n1,2\n", "a,b\n,\n1,2\n\n,\n3,4\n,\n,\n"),
        "a int: [null,1,null,3]\nb int: [null,2,null,4]\nnote: passed over blank rows: 3\n"
    );
}

#[test]
fn each_column_is_read_as_it_was_written_in_training() {
    let shown = score(
        "a,b\n25/03/2027,03/25/2027\n",
        "a,b\n13/04/2027,03/04/2027\n",
    );
    assert!(
        shown.contains(r#"b timestamp: ["2027-03-04T00:00:00Z"]"#),
        "{shown}"
    );
    let serial = typed("day", DataType::Timestamp);
    assert!(score_with("day\n45429\n", &serial, "day\n45430\n").contains("2024-05-18"));
    assert!(score("day\n2024-05-17\n", "day\n45430\n").contains("`45430` is a number; if it is"));
    assert!(score("x\nNone\nMild\n", "x\nNone\nNA\n").starts_with(r#"x string: ["None",null]"#));
    assert!(score("n\n1\n", "n\n2.5\n").starts_with("n float: [2.5]"));
}

#[test]
fn training_settles_no_doubt_about_a_file_from_another_locale() {
    for (training, new) in [
        ("a,b\n1.5,x\n", "a;b\n1,234;x\n"),
        ("a,b,c\n1200,x,1.5\n", "a;b;c\n1.234;x;2\n"),
    ] {
        assert!(
            score(training, new).contains("could have decimals or thousands"),
            "{new}"
        );
    }
    assert!(
        score("a,b\n5/17/24,x\n", "a;b\n4/5/24;x\n")
            .contains("could start with the day or the month")
    );
    assert!(score("a;b\n1.200,5;x\n", "a;b\n1.234;x\n").contains("[1234.0]"));
}

#[test]
fn a_unit_must_be_trainings() {
    for (training, new) in [
        ("$5", "7"),
        ("5", "$7"),
        ("5%", "7"),
        ("5%", "7%"),
        ("5 kg", "7"),
    ] {
        assert!(
            score(&format!("n\n{training}\n"), &format!("n\n{new}\n")).starts_with("n int: [7]"),
            "{new}"
        );
    }
    let refusal = |(training, new)| score(&format!("n\n{training}\n"), &format!("n\n{new}\n"));
    expect![[r#"
        error: new.csv, line 2: in column `n`, `€7` is not in `$`, the column's unit; convert it
        error: new.csv, line 2: in column `n`, `7%` has a unit, but the column's numbers have none; write it as they are
        error: new.csv, line 2: in column `n`, `0.07` could be a share or a percentage, in a column written with `%`; write it with its `%`
        error: new.csv, line 2: in column `n`, `7 g` is not in `kg`, the column's unit; convert it
    "#]]
        .assert_eq(&[("$5", "€7"), ("5", "7%"), ("5%", "0.07"), ("5 kg", "7 g")].map(refusal).concat());
}
