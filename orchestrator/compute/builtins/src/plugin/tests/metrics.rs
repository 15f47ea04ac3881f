use millrace_contract::Output;
use serde_json::{Value, json};

use super::{on, score, split};
use crate::testing::Bench;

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
