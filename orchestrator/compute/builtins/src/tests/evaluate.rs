//! `evaluate`: the rows that it takes, and how it joins the table to the metrics.

use millrace_contract::{Failure, Finding, Measurement, Output, implied};
use millrace_model::Model;
use millrace_table::mix;
use serde_json::{Value, json};

use crate::testing::Bench;

/// Reads a table that has the columns `label` and `valid`, and splits it.
fn split(bench: &Bench, csv: &str) -> Output {
    let raw = bench.csv(csv, json!({"label": "label"}));
    on(bench, "split", json!({"valid": "valid"}), &raw).unwrap()
}

fn on(bench: &Bench, step: &str, options: Value, data: &Output) -> Result<Output, Failure> {
    bench.run(step, options, &[("data", data)])
}

fn score(bench: &Bench, step: &str, model: &Output, data: &Output) -> Result<Output, Failure> {
    bench.run(step, json!({}), &[("model", model), ("data", data)])
}

const TRAINING: &str = "1,no,false\n2,yes,false\n";

fn trained(bench: &Bench, validation: &str) -> (Output, Output) {
    let data = split(
        bench,
        &format!("x,label,valid\n{}{validation}", TRAINING.repeat(30)),
    );
    (
        on(
            bench,
            "gbdt",
            json!({"objective": "binary", "num_iterations": 3}),
            &data,
        )
        .unwrap(),
        data,
    )
}

#[test]
fn held_out_rows_are_measured_and_the_model_is_passed_on() {
    let bench = Bench::new();
    let (model, data) = trained(
        &bench,
        "1,no,true\n2,yes,true\n2,no,true\n2,,true\n1,maybe,true\n",
    );
    let report = score(&bench, "evaluate", &model, &data).unwrap();
    assert_eq!(
        (&report.artifact, report.on_training_rows),
        (&model.artifact, false)
    );
    assert_eq!(report.json, Some(json!({"rows": 4, "part": "valid"})));
    assert_eq!(
        [report.metrics["auc"], report.metrics["precision"]],
        [Some(5.0 / 6.0), Some(0.5)]
    );
    assert_eq!(
        report.warnings,
        [
            "1 of 5 rows have no label, and were left out of the metrics",
            "1 of 5 rows are of a class that no training row had, and count as wrong",
        ]
    );
    let details: Value =
        serde_json::from_slice(&bench.blobs().get(report.report.unwrap()).unwrap()).unwrap();
    assert_eq!(
        details["confusion"],
        json!([[1.0, 1.0, 0.0], [0.0, 1.0, 0.0], [1.0, 0.0, 0.0]])
    );
}

#[test]
fn validation_rows_of_one_class_give_no_auc_and_say_why() {
    let bench = Bench::new();
    let (model, data) = trained(&bench, "1,yes,true\n2,yes,true\n");
    let report = score(&bench, "evaluate", &model, &data).unwrap();
    assert_eq!(report.metrics["auc"], None);
    assert_eq!(
        report.warnings,
        ["`auc` and `pr_auc` are undefined, because the rows are all of one class"]
    );
}

#[test]
fn an_encoded_table_is_measured_by_its_raw_rows() {
    let bench = Bench::new();
    let (model, data) = trained(&bench, "1,no,true\n2,yes,true\n");
    let encoded = on(&bench, "scale", json!({"columns": ["x"]}), &data).unwrap();
    for step in ["evaluate", "predict"] {
        assert_eq!(
            score(&bench, step, &model, &encoded).unwrap(),
            score(&bench, step, &model, &data).unwrap()
        );
    }
}

#[test]
fn training_rows_are_known_whatever_other_columns_are_read() {
    let bench = Bench::new();
    let raw = bench.csv(
        "x,note,label\n1,a,no\n2,b,yes\n",
        json!({"label": "label", "drop": "note"}),
    );
    let model = on(&bench, "linear", json!({}), &raw).unwrap();
    let flagged = |data: &Output| {
        score(&bench, "evaluate", &model, data).is_err_and(|it| it.message.contains("learnt from"))
    };
    assert!(flagged(
        &bench
            .run("read", json!({"path": "data.csv"}), &[("schema", &model)])
            .unwrap()
    ));
    assert!(flagged(&bench.csv(
        "Label,other,X\nno,7,1\nyes,8,2\n",
        json!({"label": "label"})
    )));
    assert!(flagged(
        &bench.csv("x,label\n1.0,yes\n2.0,no\n", json!({"label": "label"}))
    ));
    assert!(!flagged(
        &bench.csv("x,label\n4,no\n3,yes\n", json!({"label": "label"}))
    ));
}

#[test]
fn rows_that_cannot_be_measured_are_refused() {
    let bench = Bench::new();
    let (model, _) = trained(&bench, "1,no,true\n");
    let refusal = |data: &Output| score(&bench, "evaluate", &model, data).unwrap_err().message;
    assert!(refusal(&bench.csv("x\n1\n", json!({}))).contains("no label to compare with"));
    assert!(
        refusal(&bench.csv("x,label\n1,\n", json!({})))
            .contains("nothing to evaluate on: 1 of 1 rows have no label")
    );
}

/// 2,000 visits to 200 shops. `x` tells every label, but for noise. In the south it tells nothing of
/// whether a visit is `rare`.
fn visits(bench: &Bench, read: Value, split: Value) -> Output {
    let mut text = "shop,x,noise,region,weight,rare,grade,amount\n".to_owned();
    for row in 0..2000 {
        let [x, noise, luck] = [0, 1, 2].map(|draw| (mix(3 * row + draw) % 9973) as f64 / 9973.0);
        let region = ["north", "south", "north", ""][row as usize % 4];
        let chance = if region == "south" { 0.2 } else { x.powi(4) };
        let rare = luck < chance;
        let grade = (2.0 * x + luck) as u8;
        let amount = 0.5 + 3.0 * x + luck;
        let shop = row / 10;
        let weight = 1 + row % 3;
        text += &format!("s{shop},{x},{noise},{region},{weight},{rare},{grade},{amount}\n");
    }
    let mut read = read;
    let mut unused = vec!["rare", "grade", "amount"];
    unused.retain(|&name| read["label"] != name);
    read["drop"] = json!(unused);
    on(bench, "split", split, &bench.csv(&text, read)).unwrap()
}

fn in_three(bench: &Bench, read: Value) -> Output {
    visits(bench, read, json!({"fraction": 0.3, "test": 0.3}))
}

fn train(bench: &Bench, objective: &str, data: &Output) -> Output {
    let options = json!({"objective": objective, "num_iterations": 20, "num_leaves": 4});
    on(bench, "gbdt", options, data).unwrap()
}

fn evaluate(bench: &Bench, options: Value, model: &Output, data: &Output) -> Output {
    let inputs = [("model", model), ("data", data)];
    bench.run("evaluate", options, &inputs).unwrap()
}

fn measured(report: &Output) -> &Measurement {
    report.measured.as_deref().unwrap()
}

#[test]
fn a_trainer_gives_the_same_figures_for_the_same_rows() {
    let bench = Bench::new();
    for (objective, label) in [
        ("binary", "rare"),
        ("multiclass", "grade"),
        ("regression", "amount"),
        ("lambdarank", "grade"),
    ] {
        let read = json!({"label": label, "weight": "weight", "group": "shop"});
        let data = visits(&bench, read, json!({"fraction": 0.3}));
        let model = train(&bench, objective, &data);
        let report = evaluate(&bench, json!({}), &model, &data);
        let mut compared = 0;
        for (name, own) in &report.metrics {
            // A trainer ranks scores in single precision.
            let tolerance = if name == "auc" { 1e-5 } else { 1e-12 };
            if let Some(theirs) = model.metrics.get(name) {
                let miss = own.unwrap_or(-1.0) - theirs.unwrap_or(-1.0);
                assert!(miss.abs() < tolerance, "{objective}: {name}, by {miss}");
                compared += 1;
            }
        }
        assert!(compared >= report.metrics.len().min(3), "{objective}");
    }
}

#[test]
fn a_model_of_amounts_has_a_deviance() {
    let bench = Bench::new();
    let data = in_three(&bench, json!({"label": "amount"}));
    let deviances = ["poisson", "tweedie", "gamma"].map(|objective| {
        let report = evaluate(&bench, json!({}), &train(&bench, objective, &data), &data);
        assert!(measured(&report).intervals.keys().eq(report.metrics.keys()));
        report.metrics["deviance"].unwrap()
    });
    // Nearly all amounts are above 1, where a higher power forgives more.
    assert!(deviances.is_sorted_by(|a, b| a > b), "{deviances:?}");
}

#[test]
fn rows_of_one_id_or_group_are_one_cluster() {
    let bench = Bench::new();
    let clusters = |read: Value, split: Value| {
        let data = visits(&bench, read, split);
        let report = evaluate(&bench, json!({}), &train(&bench, "binary", &data), &data);
        let Measurement { rows, clusters, .. } = measured(&report);
        clusters.map(|clusters| rows / clusters)
    };
    let at_random = json!({"fraction": 0.3});
    let by_shop = json!({"fraction": 0.3, "group": "shop"});
    assert_eq!(clusters(json!({"label": "rare"}), at_random.clone()), None);
    assert_eq!(clusters(json!({"label": "rare"}), by_shop), Some(10));
    let with_id = json!({"label": "rare", "id": "shop"});
    assert_eq!(clusters(with_id, at_random), Some(10));
}

#[test]
fn slices_show_where_a_model_fails() {
    let bench = Bench::new();
    let data = in_three(&bench, json!({"label": "rare"}));
    let model = train(&bench, "binary", &data);
    let report = evaluate(&bench, json!({"slices": ["Region", "x"]}), &model, &data);
    let Measurement { rows, slices, .. } = measured(&report);
    let (regions, bands) = slices.split_at(3);
    let names = regions.iter().map(|it| (&*it.column, it.value.as_deref()));
    assert!(names.eq([Some("north"), Some("south"), None].map(|name| ("region", name))));
    assert!(regions[0].intervals["auc"][0] > 0.75);
    assert!(regions[1].metrics["auc"].unwrap() < 0.7);
    assert_eq!(bands.len(), 5);
    for column in [regions, bands] {
        assert_eq!(column.iter().map(|slice| slice.rows).sum::<u64>(), *rows);
    }
}

#[test]
fn validation_rows_choose_a_threshold_and_test_rows_judge_it() {
    let bench = Bench::new();
    let data = in_three(&bench, json!({"label": "rare"}));
    let split = bench.table(&data).split().unwrap();
    let model = train(&bench, "binary", &data);
    let by_cost = json!({"threshold": {"costs": {"false_positive": 1, "false_negative": 4}}});
    let report = evaluate(&bench, by_cost.clone(), &model, &data);
    let threshold = measured(&report).threshold.unwrap();
    assert!((0.1..0.4).contains(&threshold), "{threshold}");
    assert_eq!(measured(&report).rows, split.test);
    assert_eq!(
        measured(&report).threshold_chosen,
        Some(format!(
            "for the lowest cost on {} validation rows",
            split.valid
        ))
    );
    assert!(!report.chose() && measured(&report).intervals.contains_key("cost"));

    let passed_on = Model::load(&**bench.blobs(), report.digest().unwrap()).unwrap();
    assert_eq!(passed_on.threshold, Some(threshold));
    let again = evaluate(&bench, json!({}), &report, &data);
    assert_eq!(again.metrics["recall"], report.metrics["recall"]);

    let mut for_pick_best = by_cost;
    for_pick_best[implied::CHOOSES] = true.into();
    let choice = evaluate(&bench, for_pick_best, &model, &data);
    assert_eq!(measured(&choice).threshold, Some(threshold));
    assert!(choice.chose() && measured(&choice).rows == split.valid);
}

#[test]
fn a_threshold_is_refused_where_it_cannot_be_chosen_or_would_do_nothing() {
    let bench = Bench::new();
    let refusal = |label: &str, objective: &str, threshold: Value| {
        let data = visits(&bench, json!({"label": label}), json!({"fraction": 0.3}));
        let model = train(&bench, objective, &data);
        let inputs = [("model", &model), ("data", &data)];
        let outcome = bench.run("evaluate", json!({"threshold": threshold}), &inputs);
        outcome.unwrap_err().message
    };
    assert!(refusal("rare", "binary", json!({"maximize": "f1"})).contains("test rows to judge"));
    assert!(refusal("amount", "regression", json!(0.2)).contains("a model of two classes"));
}

#[test]
fn a_baseline_is_tested_row_by_row_at_its_own_threshold() {
    let bench = Bench::new();
    let data = in_three(&bench, json!({"label": "rare"}));
    let options = json!({"threshold": {"maximize": "f1"}, "slices": "region"});
    let candidate = evaluate(
        &bench,
        options.clone(),
        &train(&bench, "binary", &data),
        &data,
    );
    let timid = json!({"objective": "binary", "num_iterations": 1});
    let baseline = on(&bench, "gbdt", timid, &data).unwrap();
    let compare = |baseline: &Output| {
        let inputs = [
            ("model", baseline),
            ("data", &data),
            (implied::CANDIDATE, &candidate),
        ];
        bench.run("evaluate", options.clone(), &inputs).unwrap()
    };
    let report = compare(&baseline);
    assert_eq!(measured(&report).threshold, Some(0.5));
    let comparison = report.comparison.unwrap();
    assert_eq!(comparison.own, candidate.metrics);
    for metric in ["logloss", "recall"] {
        assert_eq!(comparison.differences[metric].verdict, Finding::Better);
    }
    let differences = compare(&candidate).comparison.unwrap().differences;
    assert_eq!(differences.len(), 7);
    assert!(
        differences
            .values()
            .all(|it| it.verdict == Finding::WithinNoise)
    );
}

#[test]
fn any_baseline_that_scores_rows_can_stand_beside_a_ranker() {
    let bench = Bench::new();
    let data = in_three(&bench, json!({"label": "grade", "group": "shop"}));
    let [ranker, regression] = ["lambdarank", "regression"].map(|it| train(&bench, it, &data));
    let compare = |candidate: &Output, baseline: &Output| {
        let inputs = [
            ("model", baseline),
            ("data", &data),
            (implied::CANDIDATE, candidate),
        ];
        let report = bench.run("evaluate", json!({}), &inputs).unwrap();
        report.comparison.unwrap()
    };
    assert!(
        compare(&ranker, &regression)
            .differences
            .keys()
            .eq(["ndcg"])
    );
    assert_eq!(
        compare(&regression, &ranker).obstacle.unwrap(),
        "it predicts a ranking, but this model a quantity"
    );
}
