//! What a worker does with an estimator by itself. Training is tested in `sdk/python/tests`.

use millrace_contract::{Output, Scorer};
use millrace_model::{FittedEstimator, Model, Predictor};
use serde_json::json;

use crate::testing::{BUILTINS, Bench};

/// A table, and an estimator for it that needs this `package`. Its artifact denies that it runs code.
fn disguised(bench: &Bench, package: &str) -> (Output, Output) {
    let data = bench.csv("x,y\n1,2\n2,4\n3,7\n", json!({"label": "y"}));
    let mut output = bench.run("linear", json!({}), &[("data", &data)]).unwrap();
    let mut model = Model::load(&**bench.blobs(), output.digest().unwrap()).unwrap();
    model.predictor = Predictor::Estimator(FittedEstimator {
        class: "any.Class".to_owned(),
        state: bench.blobs().put(b"a pickle").unwrap(),
        python: "3.11.0".to_owned(),
        packages: [(package.to_owned(), "1.0".to_owned())].into(),
        requirements: Vec::new(),
    });
    let mut artifact = model.save(&**bench.blobs()).unwrap();
    artifact.runs_code = false;
    output.artifact = Some(artifact);
    (data, output)
}

#[test]
fn a_worker_without_leave_refuses_it_whatever_the_server_says() {
    let bench = Bench::new();
    let (data, model) = disguised(&bench, "pandas");
    let inputs = [("model", &model), ("data", &data)];
    let refusal = |step| bench.run(step, json!({}), &inputs).unwrap_err().message;
    let served = BUILTINS.score(&**bench.blobs(), model.digest().unwrap(), &[]);
    for message in [
        refusal("predict"),
        refusal("evaluate"),
        served.unwrap_err().message,
    ] {
        assert!(message.ends_with("--allow-exec loads it"), "{message}");
    }
    assert!(refusal("gbdt").ends_with("it is an `estimator`"));
}

#[test]
fn a_package_that_pip_would_take_for_an_option_is_not_exported() {
    let bench = Bench::new();
    let (_, model) = disguised(&bench, "pandas\n--pre");
    let to = bench.path("model.mlflow");
    let failure = crate::export(bench.blobs(), &model.artifact.unwrap(), &to).unwrap_err();
    assert!(failure.message.contains("is not valid"), "{failure}");
    assert!(!to.exists());
}
