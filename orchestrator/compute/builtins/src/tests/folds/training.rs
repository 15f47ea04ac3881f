use std::{fs, sync::atomic::Ordering};

use millrace_contract::{Implementation, Output};
use millrace_table::BLOCK_ROWS;
use serde_json::{Value, json};

use super::{HEADING, encode, folds_of, model_of, on, out_of_fold, read, shoppers, with_model};
use crate::testing::{Bench, invocation};

fn folded(bench: &Bench, rows: &[String], options: Value) -> Output {
    on(bench, "split", options, &read(bench, HEADING, rows)).unwrap()
}

fn trainers(bench: &Bench) -> [(Implementation, Value); 3] {
    let wasm = fs::read(millrace_fixtures::first_party("naive_bayes")).unwrap();
    let builtin = |name: &str| Implementation::Builtin(name.to_owned());
    [
        (builtin("gbdt"), json!({"num_iterations": 5})),
        (builtin("linear"), json!({})),
        (
            Implementation::Plugin(bench.blobs().put(&wasm).unwrap()),
            json!({}),
        ),
    ]
}

#[test]
fn each_fold_is_what_the_whole_pipeline_gives_with_that_fold_held_out_by_hand() {
    let bench = Bench::new();
    let rows = shoppers(300, 30);
    let split = folded(&bench, &rows, json!({"folds": 3}));
    let folds = folds_of(&bench, &split);
    let encoded = encode(&bench, &split);
    let by_hand = [0, 1, 2].map(|fold| {
        let marked = rows.iter().zip(&folds.of_rows);
        let marked = Vec::from_iter(marked.map(|(row, own)| format!("{row},{}", *own == fold)));
        let raw = read(&bench, &format!("{HEADING},held"), &marked);
        encode(
            &bench,
            &on(&bench, "split", json!({"valid": "held"}), &raw).unwrap(),
        )
    });

    for (uses, options) in trainers(&bench) {
        let train = |data: &Output| {
            let call = invocation(uses.clone(), options.clone(), &[("data", data)]);
            bench.invoke(&call).unwrap()
        };
        let trained = train(&encoded);
        let measured = trained.measured.as_ref().unwrap();
        let predicted = out_of_fold(&bench, &trained, "probability");
        let mut losses = Vec::new();
        for (fold, data) in by_hand.iter().enumerate() {
            let expected = train(data);
            assert_eq!(measured.folds[fold].metrics, expected.metrics);
            losses.push(expected.metrics["logloss"].unwrap());
            let scores = with_model(&bench, "predict", &expected, data).unwrap();
            for (row, score) in bench.values(&scores, "probability").iter().enumerate() {
                assert!(usize::from(folds.of_rows[row]) != fold || predicted[row] == *score);
            }
        }
        let mean = losses.iter().sum::<f64>() / 3.0;
        let variance = losses.iter().map(|it| (it - mean).powi(2)).sum::<f64>() / 2.0;
        assert_eq!(trained.metrics["logloss"], Some(mean));
        assert_eq!(measured.fold_spread["logloss"], Some(variance.sqrt()));
        assert_eq!((measured.rows, &*measured.part), (300, "out_of_fold"));
        assert!(!measured.chose && !trained.on_training_rows);
    }
}

#[test]
fn an_encoder_that_learns_the_label_finds_nothing_in_tosses() {
    let bench = Bench::new();
    let split = folded(&bench, &shoppers(3000, 100), json!({"folds": 5}));
    let trained = on(
        &bench,
        "gbdt",
        json!({"num_iterations": 20}),
        &encode(&bench, &split),
    );
    let auc = trained.unwrap().metrics["auc"].unwrap();
    assert!((0.46..0.54).contains(&auc), "{auc}");
}

#[test]
fn the_model_learns_from_every_fold_for_the_mean_of_their_best_rounds() {
    let bench = Bench::new();
    let rows = shoppers(600, 50);
    let split = folded(&bench, &rows, json!({"folds": 3, "test": 0.2}));
    let options = json!({"n_estimators": 200, "early_stopping_rounds": 3});
    let trained = on(&bench, "gbdt", options, &split).unwrap();
    let measured = trained.measured.as_ref().unwrap();
    let total: u64 = measured.folds.iter().map(|it| it.rounds.unwrap()).sum();
    let rounds = (total as f64 / 3.0).round() as u64;
    assert!(measured.chose && (2..100).contains(&rounds), "{measured:?}");

    let same_rows = folded(&bench, &rows, json!({"fraction": 0, "test": 0.2}));
    let plain = on(
        &bench,
        "gbdt",
        json!({"num_iterations": rounds}),
        &same_rows,
    )
    .unwrap();
    let [own, expected] = [&trained, &plain].map(|it| model_of(&bench, it).predictor.objects());
    assert_eq!(own, expected);

    let sizes = bench.table(&split).split().unwrap();
    assert_eq!(
        out_of_fold(&bench, &trained, "id").len() as u64,
        sizes.train
    );
    let report = with_model(&bench, "evaluate", &trained, &split).unwrap();
    let judged = report.measured.unwrap();
    assert_eq!((judged.rows, &*judged.part), (sizes.test, "test"));
}

#[test]
fn predictions_name_their_rows_and_a_class_that_a_fold_lacked_has_no_chance() {
    let bench = Bench::new();
    let mut rows = shoppers(90, 0);
    rows.insert(7, "odd,5,5,s1,maybe".to_owned());
    let split = folded(&bench, &rows, json!({"folds": 3}));
    let trained = on(&bench, "linear", json!({}), &split).unwrap();
    let of_odd_row = |column| out_of_fold(&bench, &trained, column).swap_remove(7);
    let fold = folds_of(&bench, &split).of_rows[7] + 1;
    assert_eq!(
        json!(["row", "id", "fold", "y", "prediction", "probability_maybe"].map(of_odd_row)),
        json!([8, "odd", fold, "maybe", "no", 0.0])
    );
    let [no, yes] = ["probability_no", "probability_yes"].map(|it| of_odd_row(it).as_f64());
    assert!((no.unwrap() + yes.unwrap() - 1.0).abs() < 1e-12);
}

#[test]
fn a_row_with_a_copy_among_earlier_rows_is_neither_measured_nor_predicted() {
    let bench = Bench::new();
    let mut rows = shoppers(300, 30);
    rows[250] = rows[3].replace("c3,", "again,");
    let dated = rows
        .iter()
        .zip(0..)
        .map(|(row, at)| format!("{row},2027-01-01T00:{:02}:{:02}Z\n", at / 60, at % 60));
    let text = format!("{HEADING},day\n{}", String::from_iter(dated));
    let raw = bench.csv(&text, json!({"label": "y", "id": ["id", "day"]}));
    let forward = json!({"folds": 2, "time": {"column": "day"}});
    let split = on(&bench, "split", forward, &raw).unwrap();
    let trained = on(&bench, "linear", json!({}), &split).unwrap();
    let measured = trained.measured.as_ref().unwrap();
    assert_eq!((measured.rows, measured.left_out), (199, 1));
    let expected = (101..=300).filter(|row| *row != 251).map(Value::from);
    assert_eq!(
        out_of_fold(&bench, &trained, "row"),
        Vec::from_iter(expected)
    );
}

#[test]
fn an_attempt_resumes_from_any_checkpoint_to_the_same_result() {
    let bench = Bench::new();
    let split = folded(&bench, &shoppers(300, 30), json!({"folds": 2}));
    let encoded = on(
        &bench,
        "target_encode",
        json!({"columns": ["shop"]}),
        &split,
    )
    .unwrap();
    let context = &bench.context;
    let options = json!({"num_iterations": 3, "early_stopping_rounds": 2});
    context.checkpoint_due.store(true, Ordering::Relaxed);
    let unbroken = on(&bench, "gbdt", options.clone(), &encoded).unwrap();
    context.checkpoint_due.store(false, Ordering::Relaxed);

    let saved = context.saved.lock().unwrap().clone();
    assert!(saved.len() >= 6 && saved.is_sorted_by(|a, b| a.round < b.round));
    let first_folds = || {
        context
            .logs()
            .iter()
            .filter(|it| it.starts_with("fold 1"))
            .count()
    };
    for checkpoint in &saved {
        *context.checkpoint.lock().unwrap() = Some(checkpoint.clone());
        let before = first_folds();
        assert_eq!(
            on(&bench, "gbdt", options.clone(), &encoded).unwrap(),
            unbroken
        );
        assert_eq!(first_folds() == before, checkpoint.round >> 48 > 0);
    }
}

#[test]
fn the_result_is_the_same_on_any_threads_and_workers() {
    let bench = Bench::new();
    let rows = shoppers(BLOCK_ROWS as u64 + 1000, 30);
    let split = folded(&bench, &rows, json!({"folds": 2}));
    let encoded = on(
        &bench,
        "target_encode",
        json!({"columns": ["shop"]}),
        &split,
    )
    .unwrap();
    for (step, options) in [
        (
            "gbdt",
            json!({"num_iterations": 4, "early_stopping_rounds": 1}),
        ),
        ("linear", json!({"optimizer": "adam", "epochs": 2})),
    ] {
        let [alone, threaded, gang] = [(1, 1), (3, 1), (1, 2)].map(|(threads, workers)| {
            bench.with_threads(threads).with_workers(workers);
            let trained = on(&bench, step, options.clone(), &encoded).unwrap();
            let refitted = with_model(&bench, "refit", &trained, &split).unwrap();
            (trained, refitted)
        });
        assert_eq!((&threaded, &gang), (&alone, &alone));
    }
    // Ranks that run ahead of one another leave no message behind for the next fold.
    let stale = json!({"optimizer": "sgd", "epochs": 2, "staleness": 2});
    let trained = on(bench.with_workers(2), "linear", stale, &encoded).unwrap();
    assert_eq!(trained.measured.unwrap().folds.len(), 2);
}

#[test]
fn what_cannot_be_done_again_in_each_fold_is_refused() {
    let bench = Bench::new();
    let split = folded(&bench, &shoppers(90, 30), json!({"folds": 3}));
    let copy = r#"cp "$MILLRACE_INPUT" "$MILLRACE_OUTPUT/table.parquet""#;
    for (step, options) in [
        (
            "sql",
            json!({"query": "select *, count(*) over (partition by shop, y) as n from data"}),
        ),
        ("exec", json!({"command": ["sh", "-c", copy]})),
    ] {
        let made = on(&bench, step, options, &split).unwrap();
        let message = on(&bench, "linear", json!({}), &made).unwrap_err().message;
        let advice = format!("cannot be run again in each fold; put `{step}` before `split`");
        assert!(message.contains(&advice), "{message}");
    }

    let wasm = fs::read(millrace_fixtures::frozen("center-1.0.wasm")).unwrap();
    let plugin = Implementation::Plugin(bench.blobs().put(&wasm).unwrap());
    let mut call = invocation(plugin, json!({"columns": ["x"]}), &[("data", &split)]);
    on(&bench, "linear", json!({}), &bench.invoke(&call).unwrap()).unwrap();
    call.grants.secrets.push("KEY".to_owned());
    let refusal = on(&bench, "linear", json!({}), &bench.invoke(&call).unwrap());
    assert!(refusal.unwrap_err().message.contains("with an `allow`"));
}

#[test]
fn a_metric_that_one_fold_lacks_has_no_mean() {
    let bench = Bench::new();
    let row = |row: u64| format!("c{row},{row},{}", if row < 2 { "yes" } else { "no" });
    let raw = read(&bench, "id,x,y", &Vec::from_iter((0..60).map(row)));
    let split = on(&bench, "split", json!({"folds": 3, "stratify": true}), &raw).unwrap();
    let trained = on(&bench, "linear", json!({}), &split).unwrap();
    assert!(trained.metrics["auc"].is_none() && trained.metrics["logloss"].is_some());
    let warning = "`auc` is undefined in 1 of the 3 folds";
    assert!(trained.warnings.iter().any(|it| it.starts_with(warning)));
}

#[test]
fn out_of_fold_predictions_judge_a_model_only_until_they_choose_it() {
    let bench = Bench::new();
    let rows = shoppers(300, 100);
    let split = folded(&bench, &rows, json!({"folds": 3}));
    let by_heart = json!({"num_iterations": 30, "min_data_in_leaf": 1, "learning_rate": 0.5});
    let trained = on(&bench, "gbdt", by_heart, &split).unwrap();
    let report = with_model(&bench, "evaluate", &trained, &split).unwrap();
    assert!(report.metrics["auc"] < Some(0.63), "{:?}", report.metrics);
    assert_eq!(report.measured.as_ref().unwrap().rows, 300);

    let inputs = [("model", &trained), ("data", &split)];
    let ranked = bench
        .run("evaluate", json!({"$chooses": true}), &inputs)
        .unwrap();
    let mut picked = trained.clone();
    picked.measured.as_mut().unwrap().chose = true;
    let other_folds = folded(&bench, &rows, json!({"folds": 3, "seed": 1}));
    for (model, data) in [
        (&ranked, &split),
        (&picked, &split),
        (&trained, &other_folds),
    ] {
        let refusal = with_model(&bench, "evaluate", model, data).unwrap_err();
        assert!(refusal.message.contains("300 of the 300"), "{refusal}");
    }
}

#[test]
fn a_threshold_is_chosen_on_the_folds_and_judged_on_the_test_rows() {
    let bench = Bench::new();
    let split = folded(
        &bench,
        &shoppers(600, 40),
        json!({"folds": 3, "$holds_back": true}),
    );
    let sizes = bench.table(&split).split().unwrap();
    let trained = on(&bench, "linear", json!({}), &split).unwrap();
    let inputs = [("model", &trained), ("data", &split)];
    let options = json!({"threshold": {"maximize": "f1"}});
    let measured = bench
        .run("evaluate", options, &inputs)
        .unwrap()
        .measured
        .unwrap();
    assert_eq!((measured.rows, &*measured.part), (sizes.test, "test"));
    let how = measured.threshold_chosen.unwrap();
    assert!(how.contains(&format!("on {} ", sizes.train)), "{how}");
}
