//! A lone row has a way of its own through a model. A batch of that one row is its oracle.

use std::fmt::Write;

use millrace_contract::{Failure, Output, Scores};
use millrace_model::Scorer;
use millrace_sdk::splitmix64;
use serde_json::{Map, Value, json};

use crate::{
    Code, ModelSource,
    testing::{BUILTINS, Bench},
};

type Row = Map<String, Value>;

const CITIES: [&str; 5] = ["Oslo", "Rome", "Lima", "São Paulo", "None"];

fn draw(row: u64, salt: u64, range: usize) -> usize {
    (splitmix64(salt, row) % range as u64) as usize
}

/// A row as training saw them, without its label.
fn usual_row(row: u64) -> Row {
    let draw = |salt, range| draw(row, salt, range);
    let or_null = |salt, value: Value| {
        if draw(salt, 6) == 0 {
            Value::Null
        } else {
            value
        }
    };
    let row = json!({
        "id": row,
        "age": or_null(1, json!(20 + draw(2, 40))),
        "visits": or_null(3, json!(draw(4, 5))),
        "spend": or_null(5, json!(draw(6, 1000) as f64 / 8.0)),
        "share": format!("{}%", 2 + draw(7, 90)),
        "member": or_null(8, json!(draw(9, 2) == 0)),
        "city": CITIES[draw(10, CITIES.len())],
        "shop": or_null(11, json!(format!("s{}", draw(12, 300)))),
        "plan": or_null(13, json!(["a", "b", "c"][draw(14, 3)])),
        "floor": draw(15, 4),
        "tags": or_null(16, json!(format!("t{};u{}", draw(17, 4), draw(18, 7)))),
        "joined": format!("2024-02-{:02}", 1 + draw(19, 28)),
    });
    serde_json::from_value(row).unwrap()
}

/// A usual row in which some cells, and now and then a name, are not.
fn odd_row(row: u64) -> Row {
    let odd = json!([
        null, true, 0, -999, 0.5, 2.0, 33.5, 1e300, 18_446_744_073_709_551_615_u64, "", "?", "7",
        " 31 ", "NA", "None", "oslo", "Sa\u{303}o Paulo", "S12", "new", "t1;new", "12%",
        "2024-03-01T10:00:00Z", ["t1"], {"0": 1},
    ]);
    let odd = odd.as_array().unwrap();
    let mut cells = usual_row(row);
    for (salt, cell) in (100..).zip(cells.values_mut()) {
        if draw(row, salt, 10) == 0 {
            *cell = odd[draw(row, salt + 100, odd.len())].clone();
        }
    }
    let (old, new) = match draw(row, 99, 20) {
        0 => ("age", "Age"),
        1 => ("id", "ID"),
        2 => ("id", "other"),
        3 => ("city", "town"),
        _ => return cells,
    };
    let cell = cells.remove(old).unwrap();
    cells.insert(new.to_owned(), cell);
    cells
}

/// The label has so many `classes`, and depends on every column.
fn training_rows(bench: &Bench, classes: usize) -> Output {
    let names = Vec::from_iter(usual_row(0).keys().cloned());
    let mut csv = format!("{},label\n", names.join(","));
    for row in 0..1500 {
        for cell in usual_row(row).values() {
            match cell {
                Value::Null => {}
                Value::String(text) => csv += text,
                other => csv += &other.to_string(),
            }
            csv += ",";
        }
        let halves = [
            (2, 40),
            (4, 5),
            (6, 1000),
            (7, 90),
            (9, 2),
            (10, 5),
            (12, 300),
        ];
        let more = [(14, 3), (15, 4), (17, 4), (19, 28)];
        let high = halves.into_iter().chain(more);
        let high = high.filter(|&(salt, range)| draw(row, salt, range) * 2 >= range);
        let class = high.count().saturating_sub(4).min(classes - 1);
        writeln!(csv, "c{class}").unwrap();
    }
    let raw = bench.csv(
        &csv,
        json!({"label": "label", "id": "id", "nulls": ["?", "-999"]}),
    );
    bench
        .run("split", json!({"every": 7}), &[("data", &raw)])
        .unwrap()
}

#[track_caller]
fn check(objective: &str, classes: usize, steps: &[(&str, Value)]) {
    let bench = Bench::new();
    let mut data = training_rows(&bench, classes);
    for (step, options) in steps {
        data = bench
            .run(step, options.clone(), &[("data", &data)])
            .unwrap();
    }
    let options = json!({"objective": objective, "num_iterations": 20});
    let model = bench.run("gbdt", options, &[("data", &data)]).unwrap();
    let source = ModelSource::Stored(bench.blobs(), model.digest().unwrap());
    let scorer = BUILTINS.open_model(source, Code::REFUSED).unwrap();

    let outcomes = Vec::from_iter((0..600).map(|row| score_both_ways(&scorer, odd_row(row))));
    let scores = || outcomes.iter().flatten();
    assert!(scores().count() > 300 && scores().count() < 550);
    assert!(scores().any(|scores| scores.warnings.is_empty()));
    for warning in ["is null in", "not seen in training"] {
        let mut warnings = scores().flat_map(|scores| &scores.warnings);
        assert!(warnings.any(|it| it.contains(warning)), "{warning}");
    }
}

#[track_caller]
fn score_both_ways(scorer: &Scorer, row: Row) -> Result<Scores, Failure> {
    let rows = [row];
    let as_batch = scorer.score_as_batch(&rows);
    assert_eq!(scorer.score_json(&rows), as_batch, "{rows:?}");
    // The encoders now remember these values.
    let members = Vec::from_iter(rows[0].iter().rev());
    assert_eq!(scorer.score_row(&members), as_batch, "{rows:?}");
    as_batch
}

#[test]
fn a_lone_row_scores_as_a_batch_without_encoders() {
    check("binary", 2, &[]);
}

#[test]
fn a_lone_row_scores_as_a_batch_through_every_encoder() {
    let steps = [
        ("impute", json!({"columns": ["age", "spend", "member"]})),
        (
            "impute",
            json!({"columns": ["visits", "plan"], "strategy": "mode"}),
        ),
        ("scale", json!({"columns": ["spend"]})),
        (
            "target_encode",
            json!({"columns": ["city", "shop", "floor"]}),
        ),
        ("one_hot", json!({"columns": ["plan"]})),
        (
            "count_vectorize",
            json!({"columns": ["tags"], "separator": ";"}),
        ),
        (
            "date_parts",
            json!({"columns": ["joined"], "parts": ["day", "weekday"]}),
        ),
        ("hash", json!({"columns": ["joined_day"], "n_features": 8})),
    ];
    check("binary", 2, &steps);
}

#[test]
fn a_lone_row_scores_as_a_batch_where_an_input_gives_many_outputs() {
    let steps = [
        (
            "target_encode",
            json!({"columns": ["city", "plan", "member"]}),
        ),
        (
            "impute",
            json!({"columns": ["joined"], "strategy": "median"}),
        ),
    ];
    check("multiclass", 3, &steps);
}
