use millrace_contract::{Output, implied};
use serde_json::{Value, json};

use super::{on, plugin, split};
use crate::testing::Bench;

#[test]
fn a_metric_plugin_gets_every_class_and_can_measure_a_baseline() {
    let bench = Bench::new();
    let training = "1,no,false\n1,yes,false\n".repeat(30);
    let data = split(
        &bench,
        &format!("x,label,valid\n{training}2,no,true\n3,maybe,true\n"),
    );
    // With nothing to go by, it gives each class a half.
    let model = on(&bench, "linear", json!({"objective": "binary"}), &data).unwrap();
    let wasm = millrace_fixtures::guest("brier");
    let measure = |inputs: &[(&str, &Output)]| {
        let step = plugin(&bench, &wasm, json!({}), inputs);
        bench.invoke(&step).unwrap()
    };

    let report = measure(&[("model", &model), ("data", &data)]);
    assert_eq!(report.artifact, model.artifact);
    let brier = report.metrics["brier"].unwrap();
    assert!((brier - (0.5 + 1.5) / 2.0).abs() < 1e-6, "{brier}");
    let details = bench.blobs().get(report.report.unwrap()).unwrap();
    let details: Value = serde_json::from_slice(&details).unwrap();
    assert_eq!(details, json!({"version": 1, "width": 3}));

    let candidate = (implied::CANDIDATE, &report);
    let beside = measure(&[("model", &model), ("data", &data), candidate]);
    let comparison = beside.comparison.unwrap();
    assert_eq!([&comparison.own, &comparison.theirs], [&report.metrics; 2]);
    assert!(comparison.differences.is_empty());
}
