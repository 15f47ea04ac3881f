//! A row's side of a split follows from the row, and twins by chance are not taken for copies.

use std::collections::{BTreeMap, BTreeSet};

use millrace_contract::Output;
use millrace_table::{Part, mix};
use serde_json::{Value, json};

use crate::testing::Bench;

/// Rows of three features, each with `values` values, and a label that follows the first but for
/// `noise` in 100.
fn rows(range: std::ops::Range<u64>, values: u64, noise: u64) -> Vec<String> {
    let row = |row: u64| {
        let [a, b, c, luck] = [0, 1, 2, 3].map(|column| mix(row * 4 + column));
        let label = (a % values >= values / 2) != (luck % 100 < noise);
        format!(
            "{},{},{},{}",
            a % values,
            b % values,
            c % values,
            u8::from(label)
        )
    };
    range.map(row).collect()
}

fn read(bench: &Bench, rows: &[String]) -> Output {
    bench.csv(
        &format!("a,b,c,y\n{}\n", rows.join("\n")),
        json!({"label": "y"}),
    )
}

/// How many times each row is in each part.
fn sides(
    bench: &Bench,
    rows: &[String],
    options: &Value,
) -> BTreeMap<(String, &'static str), usize> {
    let split = bench
        .run("split", options.clone(), &[("data", &read(bench, rows))])
        .unwrap();
    let mut sides = BTreeMap::new();
    for (row, part) in rows.iter().zip(bench.table(&split).all_parts().unwrap()) {
        *sides.entry((row.clone(), part.name())).or_default() += 1;
    }
    sides
}

#[test]
fn a_row_keeps_its_side_when_others_are_added_removed_or_sorted() {
    let bench = Bench::new();
    for options in [
        json!({"fraction": 0.2, "test": 0.1}),
        json!({"fraction": 0.2, "stratify": true}),
    ] {
        for values in [3, 30, 1_000_000] {
            let all = rows(0..6000, values, 20);
            let whole = sides(&bench, &all, &options);
            let mut sorted = all.clone();
            sorted.sort();
            assert_eq!(sides(&bench, &sorted, &options), whole);
            for window in [&all[1..], &all[..4000], &all[2000..]] {
                let is_within =
                    |(side, rows): (_, usize)| whole.get(&side).is_some_and(|&most| rows <= most);
                assert!(
                    sides(&bench, window, &options).into_iter().all(is_within),
                    "{options} of {values}"
                );
            }
        }
    }
}

#[test]
fn twins_by_chance_are_shared_out_and_all_judge() {
    let bench = Bench::new();
    for (values, noise) in [(2, 0), (2, 20), (10, 0), (10, 20), (25, 5)] {
        for options in [json!({"fraction": 0.2}), json!({"every": 5})] {
            let split = bench
                .run(
                    "split",
                    options,
                    &[("data", &read(&bench, &rows(0..5000, values, noise)))],
                )
                .unwrap();
            let valid = bench.table(&split).split().unwrap().valid;
            assert!((900..1100).contains(&valid), "{valid} of {values}");
            let model = bench
                .run(
                    "gbdt",
                    json!({"objective": "binary", "num_iterations": 5}),
                    &[("data", &split)],
                )
                .unwrap();
            let report = bench
                .run(
                    "evaluate",
                    json!({}),
                    &[("model", &model), ("data", &split)],
                )
                .unwrap();
            assert_eq!(
                [&model, &report].map(|output| output.measured.as_ref().unwrap().rows),
                [valid; 2]
            );
            assert!(report.metrics["auc"] > Some(0.75));
        }
    }
}

#[test]
fn new_rows_of_a_narrow_table_are_told_from_its_own() {
    let bench = Bench::new();
    for values in [4, 10, 25] {
        let own = rows(0..5000, values, 20);
        let model = bench
            .run(
                "linear",
                json!({"objective": "binary"}),
                &[("data", &read(&bench, &own))],
            )
            .unwrap();
        let evaluate = |rows: &[String]| {
            bench.run(
                "evaluate",
                json!({}),
                &[("model", &model), ("data", &read(&bench, rows))],
            )
        };
        for new in [5000..6000, 5000..10_000] {
            assert_eq!(
                evaluate(&rows(new, values, 20))
                    .unwrap()
                    .measured
                    .unwrap()
                    .left_out,
                0,
                "{values}"
            );
        }
        assert!(
            evaluate(&own[1..])
                .unwrap_err()
                .message
                .contains("the model learnt from"),
            "{values}"
        );
    }
}

#[test]
fn copies_stay_together_in_a_narrow_table_too_and_where_few_rows_were_multiplied() {
    let bench = Bench::new();
    let narrow = rows(0..500, 12, 50);
    let wide = rows(0..2000, 1_000_000, 50);
    let oversampled = [&wide[..], &vec![&wide[..5]; 60].concat()].concat();
    for rows in [[&narrow[..], &narrow[..]].concat(), oversampled] {
        let sides = sides(&bench, &rows, &json!({"fraction": 0.3}));
        assert_eq!(sides.len(), rows.iter().collect::<BTreeSet<_>>().len());
    }
}

#[test]
fn a_common_case_in_a_wide_table_is_on_every_side() {
    let bench = Bench::new();
    let rows = [
        rows(0..1000, 1_000_000, 20),
        vec!["0,0,0,0".to_owned(); 1000],
    ]
    .concat();
    let held_out =
        sides(&bench, &rows, &json!({"fraction": 0.2}))[&("0,0,0,0".to_owned(), "valid")];
    assert!((150..250).contains(&held_out), "{held_out}");
}

#[test]
fn ids_that_number_the_rows_do_not_make_new_rows_old() {
    let bench = Bench::new();
    let numbered = |range, prefix: &str| {
        let lines = rows(range, 1_000_000, 20)
            .into_iter()
            .zip(1..)
            .map(|(row, id)| format!("{prefix}{id},{row}\n"));
        bench.csv(
            &format!("id,a,b,c,y\n{}", lines.collect::<String>()),
            json!({"label": "y", "id": "id"}),
        )
    };
    let evaluate_new_rows = |prefix| {
        let model = bench
            .run(
                "linear",
                json!({"objective": "binary"}),
                &[("data", &numbered(0..200, prefix))],
            )
            .unwrap();
        bench.run(
            "evaluate",
            json!({}),
            &[("model", &model), ("data", &numbered(200..400, prefix))],
        )
    };
    assert_eq!(evaluate_new_rows("").unwrap().measured.unwrap().rows, 200);
    assert!(
        evaluate_new_rows("customer ")
            .unwrap_err()
            .message
            .contains("the same `id`")
    );
}

/// Stored records and the sides of past splits rest on these hashes.
#[test]
fn the_draw_never_changes() {
    let bench = Bench::new();
    let line = |row: u32| {
        format!(
            "{row},{},Name {row},2027-01-{:02},{}\n",
            f64::from(row) / 7.0,
            row + 1,
            row % 2
        )
    };
    let raw = bench.csv(
        &format!("n,x,name,day,y\n{}", (0..30).map(line).collect::<String>()),
        json!({"label": "y"}),
    );
    let split = bench.table(
        &bench
            .run(
                "split",
                json!({"fraction": 0.3, "test": 0.3}),
                &[("data", &raw)],
            )
            .unwrap(),
    );
    let marks: String = split
        .all_parts()
        .unwrap()
        .into_iter()
        .map(|part| ['t', 'v', 'x'][part as usize])
        .collect();
    let record = split.record(Part::Train).unwrap().unwrap().object.short();
    expect_test::expect!["xtxxxttvtxtxtxtxvvxxtxttxxtvvv 05135ec92353"]
        .assert_eq(&format!("{marks} {record}"));
}

#[test]
fn seeds_that_are_averaged_share_their_test_rows_but_not_their_validation_rows() {
    let bench = Bench::new();
    let rows = rows(0..2000, 1000, 10);
    let [first, second] = [1, 2].map(|seed| {
        let options = json!({"fraction": 0.2, "test": 0.3, "seed": seed, "$keeps_test": true});
        sides(&bench, &rows, &options)
    });
    let rows_in = |sides: &BTreeMap<(String, &str), usize>, part| {
        let own = sides.keys().filter(|(_, side)| *side == part);
        Vec::from_iter(own.map(|(row, _)| row.clone()))
    };
    assert_eq!(rows_in(&first, "test"), rows_in(&second, "test"));
    assert_ne!(rows_in(&first, "valid"), rows_in(&second, "valid"));
    assert!((540..660).contains(&rows_in(&first, "test").len()));
    assert!((340..460).contains(&rows_in(&first, "valid").len()));
}
