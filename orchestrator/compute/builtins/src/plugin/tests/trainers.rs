use std::sync::atomic::Ordering;

use serde_json::json;

use super::{on, plugin, score, split};
use crate::testing::Bench;

#[test]
fn naive_bayes_trains_a_model_that_scores_raw_rows() {
    let bench = Bench::new();
    let wasm = millrace_fixtures::first_party("naive_bayes");
    for classes in [&["3", "4"][..], &["3", "4", "5"]] {
        let row = |(at, class): (usize, &&str)| {
            format!(
                "{}.{at},w{class},\"t{class},all\",{class},{}\n",
                class,
                at % 5 == 0
            )
        };
        let rows: String = classes
            .iter()
            .cycle()
            .take(30)
            .enumerate()
            .map(row)
            .collect();
        let data = split(&bench, &format!("x,word,tags,label,valid\n{rows}"));
        let encoded = on(
            &bench,
            "count_vectorize",
            json!({"columns": ["tags"]}),
            &data,
        )
        .unwrap();

        let model = bench
            .invoke(&plugin(&bench, &wasm, json!({}), &[("data", &encoded)]))
            .unwrap();
        assert_eq!(
            [model.metrics["accuracy"], model.metrics["training_weight"]],
            [Some(1.0), Some(24.0)]
        );
        let predicted = score(&bench, "predict", &model, &data).unwrap();
        assert_eq!(
            bench.values(&predicted, "prediction"),
            bench.values(&data, "label")
        );
    }
}

#[test]
fn a_trainer_resumes_after_its_last_pass_to_the_same_model() {
    let bench = Bench::new();
    let wasm = millrace_fixtures::guest("slow_trainer");
    let data = split(
        &bench,
        "x,label,valid\n0,1,false\n0,3,false\n0,,false\n0,100,true\n",
    );
    let train = || {
        bench
            .invoke(&plugin(&bench, &wasm, json!({}), &[("data", &data)]))
            .unwrap()
    };
    bench.context.checkpoint_due.store(true, Ordering::Relaxed);

    let whole = train();
    assert_eq!(whole.metrics["mae"], Some(98.0));
    assert_eq!(train(), whole);
    let logs = bench.context.logs();
    assert_eq!(
        logs[logs.len() - 3..],
        ["pass 3 is over", "resuming after pass 2", "pass 3 is over"]
    );
}
