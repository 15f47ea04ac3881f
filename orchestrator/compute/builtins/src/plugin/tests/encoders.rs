use std::fmt::Write;

use millrace_contract::{Catalog, Describer, Output, Scorer};
use serde_json::{Value, json};

use super::{on, score, split};
use crate::{
    plugin::embedded,
    testing::{BUILTINS, Bench},
};

/// Three blocks of rows whose label follows `city` and `tags`.
fn customers(bench: &Bench) -> Output {
    let mut csv = "age,full,city,plan,tags,joined,label,valid\n".to_owned();
    for row in 0..17_000 {
        let draw = |salt: u64, range: u64| millrace_sdk::Batch::key(row * 8 + salt) % range;
        let age = if draw(0, 10) == 0 {
            String::new()
        } else {
            (draw(1, 700) as f64 / 7.0).to_string()
        };
        let city = draw(2, 40);
        let tag = draw(3, 9);
        let day = 1 + draw(4, 28);
        let label = u8::from(city % 2 == 0 || tag == 3);
        let valid = row % 5 == 0;
        writeln!(
            csv,
            "{age},0.5,c{city},p{},\"t{tag},all\",2024-02-{day:02},{label},{valid}",
            draw(5, 3)
        )
        .unwrap();
    }
    split(bench, &csv)
}

fn encode(bench: &Bench, data: &Output) -> Output {
    let steps = [
        (
            "impute",
            json!({"columns": ["age", "full"], "strategy": "median"}),
        ),
        ("scale", json!({"columns": ["age"]})),
        ("target_encode", json!({"columns": ["city"]})),
        ("one_hot", json!({"columns": ["plan"]})),
        ("count_vectorize", json!({"columns": ["tags"]})),
        (
            "date_parts",
            json!({"columns": ["joined"], "parts": ["day", "weekday"]}),
        ),
        ("hash", json!({"columns": ["joined_day"], "n_features": 8})),
    ];
    steps
        .into_iter()
        .fold(data.clone(), |data, (step, options)| {
            on(bench, step, options, &data).unwrap()
        })
}

#[test]
fn every_encoder_gives_the_same_bytes_on_any_threads_and_the_same_numbers_inside_a_model() {
    let bench = Bench::new();
    let data = customers(&bench);
    let encoded = encode(bench.with_threads(1), &data);
    assert_eq!(encoded, encode(bench.with_threads(3), &data));

    let model = on(
        &bench,
        "gbdt",
        json!({"objective": "binary", "num_iterations": 5}),
        &encoded,
    )
    .unwrap();
    let report = score(&bench, "evaluate", &model, &data).unwrap();
    // The trainer saw the stored columns, and `evaluate` replays the recipe on raw rows.
    let stored = model.metrics["logloss"].unwrap();
    let replayed = report.metrics["logloss"].unwrap();
    assert!((stored - replayed).abs() < 1e-6, "{stored} and {replayed}");
    assert_eq!(
        (report.metrics["auc"], &report.warnings[..]),
        (Some(1.0), &[][..])
    );

    let row = |tags: &str| {
        let row = json!({"age": null, "full": 1, "city": "c1", "plan": "p0", "tags": tags, "joined": "2024-02-03"});
        row.as_object().unwrap().clone()
    };
    let scores = |rows: &[_]| {
        BUILTINS
            .score(&**bench.blobs(), model.digest().unwrap(), rows)
            .unwrap()
    };
    let probability = |tags| {
        scores(&[row(tags)]).predictions[0]["probability"]
            .as_f64()
            .unwrap()
    };
    assert!(probability("t3,all") > probability("t4,all"));
    let warnings = scores(&vec![row("t3;all"); 200]).warnings;
    assert!(
        warnings.iter().any(|warning| warning.contains("`tags`")),
        "another separator: {warnings:?}"
    );
}

#[test]
fn imputing_learns_from_training_rows_and_stores_only_what_it_changes() {
    let bench = Bench::new();
    let data = split(
        &bench,
        "holes,full,label,valid\n1.5,1.5,0,false\n2.5,2.5,0,false\n,3.5,0,true\n99,4.5,0,true\n",
    );
    let imputed = on(&bench, "impute", json!({"columns": ["*"]}), &data).unwrap();
    assert_eq!(bench.values(&imputed, "holes"), [1.5, 2.5, 2.0, 99.0]);
    assert_eq!(bench.values(&imputed, "full"), [1.5, 2.5, 3.5, 4.5]);

    let only = |column: &str| {
        on(&bench, "impute", json!({"columns": [column]}), &data)
            .unwrap()
            .artifact
            .unwrap()
    };
    // A fill is kept in the table's root.
    assert_eq!(only("full").parts.len(), only("holes").parts.len());
}

#[test]
fn fills_of_every_type_outlast_later_steps_and_leave_the_raw_rows_alone() {
    let bench = Bench::new();
    let csv = "whole,float,day,word,n\n1,0.5,2024-02-03,a,5\n,,,,6\n1,0.5,2024-02-03,a,7\n2,-1.5,2025-01-01,b,9\n";
    let raw = bench.csv(csv, json!({}));
    let mode = json!({"columns": ["*"], "strategy": "mode"});
    let imputed = on(&bench, "impute", mode, &raw).unwrap();
    let zeros = json!({"columns": ["*"], "strategy": "constant"});
    let again = on(&bench, "impute", zeros, &imputed).unwrap();
    let doubled = json!({"columns": {"twice": "2 * whole"}});
    let derived = on(&bench, "derive", doubled, &again).unwrap();
    assert_eq!(bench.values(&derived, "twice"), [2, 2, 2, 4]);

    let table = bench.table(&derived);
    for (at, name) in ["whole", "float", "day", "word"].into_iter().enumerate() {
        let mut expected = bench.values(&raw, name);
        expected[1] = expected[0].clone();
        assert_eq!(bench.values(&derived, name), expected);
        assert_eq!(table.null_count(at), 0);
        let before = table.raw().unwrap().read_column(0, at).unwrap();
        assert_eq!(before.null_count(), 1);
    }
}

#[test]
fn a_column_of_nulls_stays_filled_with_zero_and_a_warning() {
    let bench = Bench::new();
    let imputed = on(
        &bench,
        "impute",
        json!({"columns": ["x"]}),
        &bench.csv("x,y\n,1\n,2\n", json!({})),
    )
    .unwrap();
    assert_eq!(bench.values(&imputed, "x"), [0.0, 0.0]);
    assert_eq!(
        imputed.warnings,
        ["column `x` is null in every training row, so it is filled with 0"]
    );
}

#[test]
fn a_level_of_no_training_row_gets_the_prior_and_null_labels_are_not_zeros() {
    let bench = Bench::new();
    let rows =
        "a,1,false\nb,0,false\na,,false\nb,1,false\na,1,false\nonly_valid,0,true\n".repeat(50);
    let encoded = on(
        &bench,
        "target_encode",
        json!({"columns": ["city"]}),
        &split(&bench, &format!("city,label,valid\n{rows}")),
    );
    let encoded = encoded.unwrap();
    assert_eq!(bench.values(&encoded, "city")[5], 0.75);
    assert_eq!(
        encoded.warnings,
        ["50 of 250 training rows have no label, and were left out"]
    );

    let unlabelled = split(&bench, "city,label,valid\na,,false\nb,1,true\n");
    let failure = on(
        &bench,
        "target_encode",
        json!({"columns": ["city"]}),
        &unlabelled,
    )
    .unwrap_err();
    assert_eq!(
        failure.message,
        "label `label` is null in every training row"
    );
}

#[test]
fn flipping_a_label_does_not_move_its_own_target_code() {
    let bench = Bench::new();
    let codes = |flipped: Option<usize>| {
        let rows: String = (0..5)
            .map(|row| format!("c{row},{}\n", u8::from(Some(row) == flipped)))
            .collect();
        let data = bench.csv(&format!("city,label\n{rows}"), json!({"label": "label"}));
        bench.values(
            &on(&bench, "target_encode", json!({"columns": ["city"]}), &data).unwrap(),
            "city",
        )
    };
    for row in 0..5 {
        assert_eq!(codes(Some(row))[row], codes(None)[row]);
    }
}

#[test]
fn a_guest_describes_itself_as_its_native_twin_does() {
    let described = BUILTINS.describe(embedded::TARGET_ENCODE.wasm).unwrap();
    assert_eq!(described.kind, BUILTINS.builtins()["target_encode"]);
    let options: &Value = &described.kind.options;
    assert_eq!(
        (&options["required"], &options["additionalProperties"]),
        (&json!(["columns"]), &json!(false))
    );
    assert_eq!(options["properties"]["folds"]["default"], 5);
}
