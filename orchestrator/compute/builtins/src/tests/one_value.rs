//! A cell has the value that it had in training, in every way of scoring.

use std::fs;

use millrace_contract::{Failure, Options, Output, Scorer};
use serde_json::{Value, json};

use crate::{
    Code, ModelSource,
    testing::{BUILTINS, Bench},
};

/// A model of `y` from one feature `x`, in which each of the cells has a mean of its own.
struct Trained {
    bench: Bench,
    model: Output,
}

impl Trained {
    fn on(cells: &[&str]) -> Self {
        Self::through(cells, None)
    }

    fn through(cells: &[&str], transform: Option<(&str, Value)>) -> Self {
        let bench = Bench::new();
        let row = |row: usize| {
            let at = row % cells.len();
            format!("{row},\"{}\",{}.{}\n", cells[at], at * 10, row % 7)
        };
        let rows: String = (0..cells.len() * 5 + 60).map(row).collect();
        let mut data = bench.csv(
            &format!("id,x,y\n{rows}"),
            json!({"label": "y", "id": "id"}),
        );
        if let Some((step, mut options)) = transform {
            options["columns"] = json!(["x"]);
            data = bench.run(step, options, &[("data", &data)]).unwrap();
        }
        let model = bench
            .run(
                "linear",
                json!({"objective": "regression"}),
                &[("data", &data)],
            )
            .unwrap();
        Self { bench, model }
    }

    fn score_file(&self, name: &str, to: &str) -> Result<String, Failure> {
        let source = ModelSource::Stored(self.bench.blobs(), self.model.digest().unwrap());
        BUILTINS.score_file(
            source,
            &self.bench.path(name),
            Options::new(),
            &self.bench.path(to),
            Code::REFUSED,
        )?;
        Ok(fs::read_to_string(self.bench.path(to)).unwrap())
    }

    fn over_http(&self, rows: Value) -> Result<Vec<Value>, Failure> {
        let rows: Vec<_> = serde_json::from_value(rows).unwrap();
        let scores = BUILTINS.score(&**self.bench.blobs(), self.model.digest().unwrap(), &rows)?;
        Ok(scores.predictions.into_iter().map(Value::from).collect())
    }

    /// What HTTP, CSV, JSON Lines and Parquet each make of the value.
    fn in_every_way(&self, value: &Value) -> [Result<f64, String>; 4] {
        let cell = value
            .as_str()
            .map_or_else(|| value.to_string().replace("null", ""), str::to_owned);
        self.bench.write("new.csv", format!("id,x\n1,\"{cell}\"\n"));
        self.bench
            .write("new.jsonl", json!({"id": 1, "x": value}).to_string());
        let types = if value.is_string() {
            json!({"x": "string"})
        } else {
            json!({})
        };
        let rows = self
            .bench
            .run("read", json!({"path": "new.jsonl", "types": types}), &[])
            .unwrap();
        self.bench
            .run("write", json!({"path": "new.parquet"}), &[("data", &rows)])
            .unwrap();
        let by_file = |name| {
            self.score_file(name, "out.jsonl")
                .map(|line| serde_json::from_str(&line).unwrap())
        };
        let by_http = self
            .over_http(json!([{"x": value}]))
            .map(|mut rows| rows.remove(0));
        [
            by_http,
            by_file("new.csv"),
            by_file("new.jsonl"),
            by_file("new.parquet"),
        ]
        .map(|row| {
            row.map(|row| row["prediction"].as_f64().unwrap())
                .map_err(|failure| failure.message)
        })
    }

    #[track_caller]
    fn predict(&self, value: Value) -> f64 {
        let [first, others @ ..] = self.in_every_way(&value);
        assert!(
            others.iter().all(|other| *other == first),
            "{value}: {first:?}, {others:?}"
        );
        first.unwrap()
    }

    #[track_caller]
    fn check_same(&self, trained: &str, others: Value) {
        let expected = self.predict(trained.into());
        assert_ne!(expected, self.predict("never seen".into()), "{trained}");
        for other in others.as_array().unwrap() {
            assert_eq!(
                self.predict(other.clone()),
                expected,
                "{other} for {trained}"
            );
        }
    }

    #[track_caller]
    fn check_refused(&self, value: Value, cause: &str) {
        for outcome in self.in_every_way(&value) {
            assert!(
                outcome
                    .as_ref()
                    .is_err_and(|message| message.contains(cause)),
                "{value}: {outcome:?}"
            );
        }
    }
}

#[test]
fn a_code_is_known_after_it_has_been_a_number() {
    for transform in [
        None,
        Some(("one_hot", json!({}))),
        Some(("hash", json!({"n_features": 64}))),
    ] {
        let trained = Trained::through(&["101", "02134", "A7", "1.50"], transform);
        trained.check_same("101", json!([101, 101.0, "101.0", "0101"]));
        trained.check_same("02134", json!([2134, 2134.0, "2134"]));
        trained.check_same("1.50", json!([1.5]));
    }
}

#[test]
fn a_level_is_known_in_any_case_form_or_spacing() {
    let trained = Trained::on(&["Köln", "New York", "Straße", "+ve", "yes"]);
    trained.check_same(
        "Köln",
        json!(["Ko\u{308}ln", "KÖLN", " köln ", "Köln.", "Ｋöｌｎ"]),
    );
    trained.check_same("New York", json!(["New\u{a0}York", "new  york"]));
    trained.check_same("Straße", json!(["STRASSE"]));
    trained.check_same("+ve", json!(["'+ve"]));
    trained.check_same("yes", json!([true, "Yes"]));
}

#[test]
fn levels_too_many_to_list_are_known_by_their_habits() {
    let codes: Vec<String> = (0..150)
        .flat_map(|n| [format!("{:05}", n * 97), format!("UA{n}")])
        .collect();
    let trained = Trained::on(&codes.iter().map(String::as_str).collect::<Vec<_>>());
    trained.check_same("00097", json!([97, "97.0"]));
    trained.check_same("UA7", json!(["ua7", " UA7"]));
}

#[test]
fn a_spelling_that_two_levels_share_is_refused() {
    let trained = Trained::on(&["ab", "AB", "c"]);
    assert_ne!(trained.predict(json!("ab")), trained.predict(json!("AB")));
    trained.check_refused(json!("Ab"), "`Ab` could be `AB` or `ab`");
}

#[test]
fn empty_text_and_words_for_null_are_null_unless_they_were_levels() {
    let trained = Trained::through(
        &["None", "Mild", "", "Mild"],
        Some(("impute", json!({"strategy": "mode"}))),
    );
    for null in [json!(null), json!(""), json!("NA"), json!("#N/A")] {
        assert_eq!(trained.predict(null), trained.predict(json!("Mild")));
    }
    assert_ne!(
        trained.predict(json!("None")),
        trained.predict(json!("Mild"))
    );

    // pandas reads `None` as null, and training had no other.
    Trained::on(&["None", "Mild"]).check_same("None", json!([null]));
}

#[test]
fn a_fraction_is_scored_where_training_had_whole_numbers() {
    for transform in [
        None,
        Some(("scale", json!({}))),
        Some(("impute", json!({"strategy": "mode"}))),
    ] {
        let trained = Trained::through(&["1", "2", "3", "3", ""], transform);
        let [two, between, three] =
            [json!(2), json!(2.5), json!(3.0)].map(|value| trained.predict(value));
        assert!(
            two != three && (between - (two + three) / 2.0).abs() < 1e-4,
            "{two} {between} {three}"
        );

        let rows = trained
            .over_http(json!([{"x": 2.5}, {"x": null}, {"x": 2}]))
            .unwrap();
        let together: Vec<f64> = rows
            .iter()
            .map(|row| row["prediction"].as_f64().unwrap())
            .collect();
        assert_eq!(together, [between, trained.predict(json!(null)), two]);
    }
}

#[test]
fn numbers_and_dates_may_be_written_as_they_were_in_training() {
    let amounts = Trained::on(&["1.200,50 €", "7,25 €", "30 €"]);
    assert_eq!(
        amounts.predict(json!("1.200,50 €")),
        amounts.predict(json!(1200.5))
    );
    assert_eq!(
        amounts.predict(json!("7.25")),
        amounts.predict(json!("7,25"))
    );
    assert_eq!(amounts.predict(json!("-")), amounts.predict(json!(null)));
    amounts.check_refused(json!("$5"), "is not in `€`");

    let shares = Trained::on(&["12%", "40%"]);
    assert_eq!(shares.predict(json!("12%")), shares.predict(json!(12)));
    shares.check_refused(json!(0.12), "write it with its `%`");

    let days = Trained::on(&["17/05/24", "04/03/24", "30/01/24"]);
    for day in [json!("04/03/24"), json!("4-Mar-24"), json!(20_240_304)] {
        assert_eq!(days.predict(day), days.predict(json!("2024-03-04")));
    }
}

#[test]
fn a_file_that_millrace_wrote_scores_as_its_table_does() {
    let trained = Trained::on(&["+ve", "-ve", "=x", "'@y"]);
    let bench = &trained.bench;
    let rows = bench.run("read", json!({"path": "data.csv"}), &[]).unwrap();
    bench
        .run("write", json!({"path": "again.csv"}), &[("data", &rows)])
        .unwrap();
    assert!(
        fs::read_to_string(bench.path("again.csv"))
            .unwrap()
            .contains(",'+ve,")
    );
    assert_eq!(
        trained.score_file("again.csv", "out.csv"),
        trained.score_file("data.csv", "out.csv")
    );
    let again = bench
        .run("read", json!({"path": "again.csv"}), &[])
        .unwrap();
    assert_eq!(bench.values(&again, "x"), bench.values(&rows, "x"));
}

#[test]
fn ids_come_back_as_they_went_in() {
    let trained = Trained::on(&["1", "2"]);
    for ids in [
        &["7.10", "+4915", "12E3", "71E999"][..],
        &["NA", "-x7_Q", "+49 (30) 12"],
        &["3/4/2027"],
        &["7", "-8"],
    ] {
        trained.bench.write(
            "new.csv",
            ids.iter()
                .fold("id,x\n".to_owned(), |text, id| text + id + ",1\n"),
        );
        let scored = trained.score_file("new.csv", "out.csv").unwrap();
        assert_eq!(
            scored
                .lines()
                .skip(1)
                .map(|line| line.split(',').next().unwrap())
                .collect::<Vec<_>>(),
            ids
        );
    }
    trained.bench.write("new.csv", "id,x\n=1+1,1\n");
    assert!(
        trained
            .score_file("new.csv", "out.csv")
            .unwrap()
            .contains("\n'=1+1,")
    );

    assert_eq!(
        trained.over_http(json!([{"id": "7.10", "x": 1}])).unwrap()[0]["id"],
        "7.10"
    );
    let long = serde_json::from_str(r#"[{"id": 123456789012345678901, "x": 1}]"#).unwrap();
    assert!(
        trained
            .over_http(long)
            .unwrap_err()
            .message
            .contains("send it as text")
    );
}

#[test]
fn a_table_that_has_lost_a_level_or_changed_its_unit_is_refused() {
    let refusal = |trained: &[&str], new: &str| {
        let Trained { bench, model } = Trained::on(trained);
        let rows = bench.csv(new, json!({}));
        bench
            .run("predict", json!({}), &[("model", &model), ("data", &rows)])
            .unwrap_err()
            .message
    };
    assert!(
        refusal(&["NA", "DE", ""], "x,n\nNA,NA\nDE,1\n").contains("had `NA` as text in training")
    );
    assert!(refusal(&["007", "-"], "x\n7\n-\n").contains("was text in training"));
    assert!(
        refusal(&["5 kg", "6 kg"], "x\n5 lb\n").contains("was in `kg` in training, but is in `lb`")
    );
    assert!(refusal(&["0.1", "0.2"], "x\n10%\n").contains("had no unit in training"));
}
