use std::collections::{BTreeMap, BTreeSet};

use millrace_table::{Folds, Part, mix};
use serde_json::json;

use super::{HEADING, folds_of, on, read, shoppers};
use crate::{folds::Deal, testing::Bench};

/// How many of the chosen rows each fold has.
fn sizes(folds: &Folds, chosen: impl Fn(usize) -> bool) -> Vec<usize> {
    let rows = (0..folds.of_rows.len()).filter(|&row| chosen(row));
    let own = Vec::from_iter(rows.map(|row| usize::from(folds.of_rows[row])));
    let size = |fold| own.iter().filter(|it| **it == fold).count();
    (0..folds.count).map(size).collect()
}

/// Whether each run of `length` rows is in one fold.
fn keeps_runs(folds: &Folds, length: usize) -> bool {
    let mut runs = folds.of_rows.chunks(length);
    runs.all(|run| BTreeSet::from_iter(run).len() == 1)
}

/// 100 users of 10 rows each. One user in ten has all the rare labels.
fn visits() -> Vec<String> {
    let row = |row: u64| {
        let is_rare = row % 100 < 5;
        format!(
            "v{row},{},u{},{}",
            mix(row) % 99_991,
            row / 10,
            u8::from(is_rare)
        )
    };
    (0..1000).map(row).collect()
}

#[test]
fn folds_are_even_and_follow_the_seed_but_not_the_order_of_rows() {
    let bench = Bench::new();
    let deal = |rows: &[String], options| {
        let split = on(&bench, "split", options, &read(&bench, HEADING, rows)).unwrap();
        let folds = folds_of(&bench, &split);
        let by_row = BTreeMap::from_iter(rows.iter().cloned().zip(folds.of_rows.clone()));
        (sizes(&folds, |_| true), by_row)
    };
    let mut rows = shoppers(1002, 20);
    let first = deal(&rows, json!({"folds": 5}));
    assert_eq!(first.0, [201, 201, 200, 200, 200]);
    rows.sort();
    assert_eq!(deal(&rows, json!({"folds": 5})), first);
    assert_ne!(deal(&rows, json!({"folds": 5, "seed": 1})), first);
}

#[test]
fn copies_and_the_rows_of_an_id_share_a_fold() {
    let bench = Bench::new();
    let copies = (0..600).map(|row| format!("c{row},{},{}", mix(row / 2) % 999_983, row / 2 % 2));
    let of_ids = (0..600).map(|row| format!("c{},{},{}", row / 2, mix(row) % 999_983, row % 2));
    for rows in [Vec::from_iter(copies), Vec::from_iter(of_ids)] {
        let split = on(
            &bench,
            "split",
            json!({"folds": 4}),
            &read(&bench, "id,x,y", &rows),
        );
        assert!(keeps_runs(&folds_of(&bench, &split.unwrap()), 2));
    }
}

#[test]
fn folds_are_stratified_or_grouped_or_both() {
    let bench = Bench::new();
    let raw = read(&bench, "id,x,user,y", &visits());
    let deal = |options| folds_of(&bench, &on(&bench, "split", options, &raw).unwrap());
    let is_rare = |row| row % 100 < 5;

    let stratified = deal(json!({"folds": 5, "stratify": true}));
    assert_eq!(sizes(&stratified, is_rare), [10; 5]);
    assert_eq!(sizes(&stratified, |_| true), [200; 5]);

    let grouped = deal(json!({"folds": 5, "group": "user"}));
    assert!(keeps_runs(&grouped, 10));
    assert_eq!(sizes(&grouped, |_| true), [200; 5]);

    let both = deal(json!({"folds": 5, "group": "user", "stratify": true}));
    assert!(keeps_runs(&both, 10));
    assert_eq!(sizes(&both, is_rare), [10; 5]);
    assert!(
        sizes(&both, |_| true)
            .iter()
            .all(|size| (190..=210).contains(size))
    );
}

#[test]
fn a_fraction_of_groups_can_be_stratified() {
    let bench = Bench::new();
    let raw = read(&bench, "id,x,user,y", &visits());
    for seed in 0..8 {
        let options = json!({"fraction": 0.5, "group": "user", "stratify": true, "seed": seed});
        let split = on(&bench, "split", options, &raw).unwrap();
        let parts = bench.table(&split).all_parts().unwrap();
        assert!(
            parts
                .chunks(10)
                .all(|user| user.iter().all(|it| *it == user[0]))
        );
        let rare_users = parts.iter().step_by(100).filter(|it| **it == Part::Valid);
        assert!((4..=6).contains(&rare_users.count()), "{seed}");
    }
}

#[test]
fn a_tables_own_groups_stay_together_unasked() {
    let bench = Bench::new();
    let text = format!("id,x,user,y\n{}\n", visits().join("\n"));
    let raw = bench.csv(&text, json!({"label": "y", "id": "id", "group": "user"}));
    let split = on(&bench, "split", json!({"folds": 3, "test": 0.2}), &raw).unwrap();
    let folds = folds_of(&bench, &split);
    assert!(keeps_runs(&folds, 10) && folds.of_rows.contains(&Folds::OUTSIDE));

    let split = on(&bench, "split", json!({"fraction": 0.3}), &raw).unwrap();
    let parts = bench.table(&split).all_parts().unwrap();
    assert!(
        parts
            .chunks(10)
            .all(|user| user.iter().all(|it| *it == user[0]))
    );
}

#[test]
fn a_forward_fold_learns_only_from_earlier_rows() {
    let bench = Bench::new();
    let days = [
        -2.5, 7.0, -1.0, 0.0, 3.0, 0.0, 9.0, 5.0, 3.0, -2.5, 7.0, -1.0, 5.0, 9.0,
    ];
    let rows = days
        .iter()
        .zip(0..)
        .map(|(day, row)| format!("r{row},{day},{row},{}", row % 2));
    let raw = read(&bench, "id,day,x,y", &Vec::from_iter(rows));
    // For each fold, the first and last day that it learns from, and those that it predicts.
    let spans = |options| {
        let folds = folds_of(&bench, &on(&bench, "split", options, &raw).unwrap());
        let span = |fold, part: Part| {
            let rows = part.rows(&folds.parts(fold)).into_iter();
            let days = rows.map(|row| days[row as usize]);
            let first = days.clone().fold(f64::INFINITY, f64::min);
            format!("{first}..{}", days.fold(f64::NEG_INFINITY, f64::max))
        };
        let folds =
            (0..folds.count).map(|it| [Part::Train, Part::Valid].map(|part| span(it, part)));
        Vec::from_iter(folds.map(|spans| spans.join(" > "))).join(", ")
    };
    assert_eq!(
        spans(json!({"folds": 2, "time": {"column": "day"}, "test": 9})),
        "-2.5..-1 > 0..3, -2.5..3 > 5..7"
    );
    assert_eq!(
        spans(json!({"folds": 2, "time": {"column": "day"}, "$holds_back": true})),
        "-2.5..-1 > 0..3, -2.5..3 > 5..7"
    );
    assert_eq!(
        spans(json!({"folds": 2, "time": {"column": "day", "from": 7}})),
        "-2.5..5 > 7..7, -2.5..7 > 9..9"
    );
}

#[test]
fn a_trainers_own_folds_respect_the_split_even_once_its_column_is_encoded() {
    let bench = Bench::new();
    let raw = read(&bench, "id,x,user,y", &visits());
    let deal = Deal {
        count: 4,
        seed: 0,
        stratify: true,
    };
    let split = on(
        &bench,
        "split",
        json!({"fraction": 0.2, "group": "user"}),
        &raw,
    )
    .unwrap();
    let encoded = on(&bench, "hash", json!({"columns": ["user"]}), &split).unwrap();
    let queried = on(
        &bench,
        "sql",
        json!({"query": "select * from data"}),
        &split,
    )
    .unwrap();
    for table in [&encoded, &queried].map(|output| bench.table(output)) {
        let folds = deal.folds(&table).unwrap();
        assert!(keeps_runs(&folds, 10) && folds.count == 4);
        let dealt: usize = sizes(&folds, |_| true).iter().sum();
        assert_eq!(dealt as u64, table.split().unwrap().train);
    }

    let by_time = json!({"time": {"column": "x", "from": 80_000}});
    let split = on(&bench, "split", by_time, &raw).unwrap();
    assert!(deal.folds(&bench.table(&split)).unwrap().forward);
}

#[test]
fn folds_that_cannot_be_made_say_why() {
    let bench = Bench::new();
    let raw = read(&bench, "id,x,user,y", &visits()[..30]);
    for (options, expected) in [
        (json!({"folds": 1}), "from 2 to 50"),
        (json!({"folds": 3, "fraction": 0.2}), "takes the place of"),
        (json!({"folds": 3, "test": 1}), "a share below 1"),
        (
            json!({"folds": 4, "group": "user"}),
            "fill only 3 of the 4 folds",
        ),
        (json!({"time": {"column": "x"}}), "needs `from`"),
        (
            json!({"folds": 2, "time": {"column": "x"}, "group": "user"}),
            "without `time`",
        ),
        (
            json!({"folds": 2, "time": {"column": "user"}}),
            "make it a `timestamp`",
        ),
        (
            json!({"folds": 2, "time": {"column": "x", "from": -1}}),
            "nothing to learn from",
        ),
    ] {
        let message = on(&bench, "split", options, &raw).unwrap_err().message;
        assert!(message.contains(expected), "{message}");
    }
}
