use std::sync::atomic::Ordering;

use expect_test::expect;
use millrace_contract::Output;
use millrace_table::mix;
use serde_json::{Value, json};

use crate::{
    Code, ModelSource,
    testing::{BUILTINS, Bench},
};

/// From 0 to 1.
fn noise(column: u64, row: usize) -> f64 {
    (mix(mix(column + 1) ^ row as u64) >> 11) as f64 / (1u64 << 53) as f64
}

fn read(bench: &Bench, header: &str, rows: usize, row: impl Fn(usize) -> String) -> Output {
    let rows = Vec::from_iter((0..rows).map(row)).join("\n");
    let weight = header.ends_with(",w").then_some("w");
    let options = json!({"label": "y", "weight": weight});
    bench.csv(&format!("{header}\n{rows}\n"), options)
}

fn split(bench: &Bench, raw: &Output, options: Value) -> Output {
    bench.run("split", options, &[("data", raw)]).unwrap()
}

fn auto(bench: &Bench, data: &Output, options: Value) -> Output {
    bench.run("auto", options, &[("data", data)]).unwrap()
}

/// Trains quickly, and judges on three rows in ten.
fn quick(bench: &Bench, raw: &Output) -> Output {
    let split = split(bench, raw, json!({"fraction": 0.3}));
    auto(bench, &split, json!({"effort": "quick"}))
}

fn predictions(bench: &Bench, model: &Output, data: &Output) -> Vec<f64> {
    let scored = bench.run("predict", json!({}), &[("model", model), ("data", data)]);
    let values = bench.values(&scored.unwrap(), "prediction");
    values.iter().map(|it| it.as_f64().unwrap()).collect()
}

fn metric(output: &Output, name: &str) -> f64 {
    output.metrics[name].unwrap()
}

#[test]
fn each_kind_of_column_is_read_for_what_it_is_and_that_is_said() {
    let bench = Bench::new();
    let raw = read(&bench, "code,day,shop,note,same,y", 900, |row| {
        let day = 1 + (noise(0, row) * 28.0) as usize;
        let is_angry = noise(1, row) < 0.5;
        let word = if is_angry { "AWFUL" } else { "sweet" };
        let shop = row % 40;
        // 2027-02-07 is a Sunday.
        let causes = [day.is_multiple_of(7), is_angry, shop % 2 == 0];
        let y = causes.into_iter().filter(|&it| it).count() >= 2;
        format!("k{row},2027-02-{day:02},s{shop},call {row} was {word}.,1,{y}")
    });
    let model = quick(&bench, &raw);
    assert!(metric(&model, "auc") > 0.99, "{:?}", model.metrics);
    assert_eq!(model.warnings, [""; 0]);
    expect![[r#"
        Predicts `y` as the probability of `true`.
        Read as categories: `shop`.
        Read as dates, with their months, days, weekdays and hours: `day`.
        Read as free text, by their words and pairs of words: `note`.
        Not used, since they never vary or never repeat: `code`, `same`."#]]
    .assert_eq(&model.notes[..5].join("\n"));
    assert!(model.notes[5].contains("The blend is"), "{:?}", model.notes);
}

#[test]
fn a_count_is_a_number_that_is_never_predicted_below_zero() {
    let bench = Bench::new();
    let raw = read(&bench, "x,y", 600, |row| {
        let x = noise(0, row);
        let count = (1..9)
            .filter(|&draw| noise(draw, row) < x * x / 3.0)
            .count();
        format!("{x},{count}")
    });
    let model = quick(&bench, &raw);
    assert_eq!(
        model.notes[0],
        "Predicts `y` as a number; `objective: multiclass` would change that."
    );
    assert!(metric(&model, "r2") > 0.3, "{:?}", model.metrics);
    assert!(
        predictions(&bench, &model, &raw)
            .iter()
            .all(|&it| it >= 0.0)
    );
}

#[test]
fn a_column_that_gives_the_label_away_is_named_and_left_out_unless_kept() {
    let bench = Bench::new();
    let has_left = |row| noise(1, row) < 0.2;
    let forms: [fn(bool, usize) -> String; 3] = [
        |has_left, _| if has_left { "closed" } else { "open" }.to_owned(),
        |has_left, row| (f64::from(has_left) * (1.0 + noise(2, row))).to_string(),
        |has_left, row| match has_left {
            true => format!("2027-03-{:02}", 1 + row % 28),
            false => String::new(),
        },
    ];
    for form in forms {
        let raw = read(&bench, "x,later,y", 500, |row| {
            let y = has_left(row);
            format!("{},{},{y}", noise(0, row), form(y, row))
        });
        let model = quick(&bench, &raw);
        assert!(metric(&model, "auc") < 0.7);
        let named = "column `later` gives the label away, so it was left out";
        assert!(model.warnings[0].starts_with(named), "{:?}", model.warnings);

        let kept = auto(&bench, &raw, json!({"effort": "quick", "keep": "later"}));
        assert_eq!((metric(&kept, "auc"), kept.warnings.len()), (1.0, 0));
    }
}

#[test]
fn rows_to_be_scored_may_lack_only_the_columns_that_are_not_read() {
    let bench = Bench::new();
    let label = |row| noise(0, row) + noise(1, row);
    let raw = read(&bench, "later,x,same,y", 500, |row| {
        format!("{},{},1,{}", 100.0 * label(row), noise(0, row), label(row))
    });
    let model = quick(&bench, &raw);
    let expected = predictions(&bench, &model, &raw);
    let new_rows = read(&bench, "x,y", 500, |row| format!("{},{row}", noise(0, row)));
    assert_eq!(predictions(&bench, &model, &new_rows), expected);

    let source = ModelSource::Stored(bench.blobs(), model.digest().unwrap());
    let scorer = BUILTINS.open_model(source, Code::REFUSED).unwrap();
    let scores = scorer.score_row(&[("x", json!(noise(0, 0)))]).unwrap();
    assert_eq!(scores.predictions[0]["prediction"], expected[0]);
    assert_eq!(scores.warnings, [""; 0]);
    let refusal = scorer.score_row(&[("later", json!(1))]).unwrap_err();
    assert!(
        refusal.message.contains("no column `x`, which"),
        "{refusal}"
    );
}

#[test]
fn a_quantity_in_another_unit_is_a_leak_but_a_close_cause_is_only_named() {
    let bench = Bench::new();
    let raw = read(&bench, "cause,cents,y", 500, |row| {
        let y = noise(0, row) + 0.08 * noise(1, row);
        format!("{},{},{y}", noise(0, row), 100.0 * y)
    });
    let leaks = &quick(&bench, &raw).json.unwrap()["leaks"];
    let found = [0, 1].map(|at| json!([leaks[at]["column"], leaks[at]["left_out"]]));
    assert_eq!(found, [json!(["cause", false]), json!(["cents", true])]);
}

#[test]
fn a_column_that_only_tells_groups_apart_is_not_left_out() {
    let bench = Bench::new();
    let leaks = |patients: usize, visits: usize| {
        let raw = read(
            &bench,
            "patient,age,pulse,later,y",
            patients * visits,
            |row| {
                let patient = row / visits;
                let y = patient % 2;
                format!("p{patient},{},{},{y},{y}", noise(0, patient), noise(1, row))
            },
        );
        let by_patient = split(&bench, &raw, json!({"fraction": 0.3, "group": "patient"}));
        let model = auto(&bench, &by_patient, json!({"effort": "quick"}));
        model.json.unwrap()["leaks"].as_array().unwrap().clone()
    };
    let of_many = leaks(100, 20);
    assert_eq!(of_many.len(), 1, "{of_many:?}");
    assert_eq!(of_many[0]["column"], "later");
    assert_eq!(of_many[0]["left_out"], true);

    // So few patients cannot tell `age` from `later`.
    let of_few = leaks(20, 150);
    assert!(of_few.iter().any(|leak| leak["column"] == "later"));
    assert!(of_few.iter().all(|leak| leak["left_out"] == false));
}

#[test]
fn a_pair_of_columns_that_matters_only_together_is_found() {
    let bench = Bench::new();
    let raw = read(&bench, "shop,item,y", 3000, |row| {
        let [shop, item] = [0, 1].map(|column| (noise(column, row) * 20.0) as usize);
        let y = noise(2, shop * 20 + item) + 0.3 * noise(3, row);
        format!("s{shop},i{item},{y}")
    });
    let split = split(&bench, &raw, json!({"fraction": 0.2}));
    let model = auto(&bench, &split, json!({}));
    let pair = model
        .notes
        .iter()
        .find(|it| it.starts_with("Rows are alike"));
    assert!(pair.is_some_and(|it| it.contains("`shop`") && it.contains("`item`")));
    assert!(metric(&model, "r2") > 0.8, "{:?}", model.metrics);
}

#[test]
fn its_folds_keep_the_groups_of_the_split_together() {
    let bench = Bench::new();
    let raw = read(&bench, "patient,x,y", 1200, |row| {
        let patient = row / 6;
        let y = noise(0, patient) + 0.5 * noise(1, row);
        format!("p{patient},{},{y}", noise(2, row))
    });
    let by_patient = split(&bench, &raw, json!({"fraction": 0.3, "group": "patient"}));
    let model = auto(&bench, &by_patient, json!({"effort": "quick"}));
    // Knowing the patient would bring the error from 0.32 down to 0.16.
    for member in model.json.unwrap()["members"].as_array().unwrap() {
        assert!(member["loss"].as_f64().unwrap() > 0.28, "{member}");
    }
}

#[test]
fn without_validation_rows_its_figures_are_marked_as_having_chosen_it() {
    let bench = Bench::new();
    let raw = read(&bench, "x,y,w", 400, |row| {
        let (y, weight) = [(0, 1), (10, 3), (99, 0), (0, 1)][row % 4];
        format!("{},{y},{weight}", noise(0, row))
    });
    let model = auto(
        &bench,
        &raw,
        json!({"effort": "quick", "objective": "regression"}),
    );
    let measured = model.measured.as_ref().unwrap();
    assert_eq!(
        (&*measured.part, measured.rows, measured.chose),
        ("out_of_fold", 300, true)
    );
    let mean = predictions(&bench, &model, &raw).iter().sum::<f64>() / 400.0;
    assert!((mean - 6.0).abs() < 0.3, "{mean}");
}

#[test]
fn tiny_and_odd_tables_give_finite_predictions() {
    let bench = Bench::new();
    type Row = fn(usize) -> String;
    let rows: [(usize, Row); 4] = [
        (2, |row| format!("{row},a,{row}")),
        (12, |row| format!("{row},,{}", row / 11 + row / 6)),
        (60, |row| {
            format!("{},{},7", ["inf", "1e300", "", "-1e-300"][row % 4], row % 3)
        }),
        (60, |row| {
            format!("{},a{},{}", 1_000_000_000_000 + row, row % 5, row * row)
        }),
    ];
    for (count, row) in rows {
        let raw = read(&bench, "x,c,y", count, row);
        let objective = if count < 60 {
            "multiclass"
        } else {
            "regression"
        };
        let model = auto(&bench, &raw, json!({"objective": objective, "keep": "*"}));
        assert!(
            predictions(&bench, &model, &raw)
                .iter()
                .all(|it| it.is_finite())
        );
    }
    let constant = read(&bench, "x,y", 50, |row| format!("1,{}", row % 2));
    let refusal = bench.run("auto", json!({}), &[("data", &constant)]);
    assert!(
        refusal
            .unwrap_err()
            .message
            .contains("nothing to learn from")
    );
}

#[test]
fn the_model_is_the_same_at_any_number_of_threads_and_from_any_checkpoint() {
    let bench = Bench::new();
    let raw = read(&bench, "x,shop,item,y", 500, |row| {
        let score = noise(0, row) + noise(1, row % 9 * 10 + row % 10) + noise(2, row) / 2.0;
        format!(
            "{},s{},i{},c{}",
            noise(0, row),
            row % 9,
            row % 10,
            (score * 1.2) as u8
        )
    });
    let train = || auto(&bench, &raw, json!({}));
    bench.with_threads(1);
    bench.context.checkpoint_due.store(true, Ordering::Relaxed);
    let alone = train();
    bench.context.checkpoint_due.store(false, Ordering::Relaxed);
    let saved = bench.context.saved.lock().unwrap().clone();
    for (threads, checkpoint) in [(3, None), (2, Some(&saved[0])), (2, Some(&saved[4]))] {
        *bench.context.checkpoint.lock().unwrap() = checkpoint.cloned();
        bench.with_threads(threads);
        assert_eq!(train(), alone);
    }
    let resumed = "resuming from the checkpoint at member 5".to_owned();
    assert!(bench.context.logs().contains(&resumed));
}
