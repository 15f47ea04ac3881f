use millrace_contract::{Implementation, Output};
use serde_json::json;

use super::{HEADING, encode, model_of, on, read, shoppers, with_model};
use crate::testing::Bench;

#[test]
fn a_refitted_model_is_the_one_that_all_rows_would_have_given() {
    let bench = Bench::new();
    let raw = read(&bench, HEADING, &shoppers(600, 40));
    for method in [
        json!({"fraction": 0.2, "test": 0.2}),
        json!({"folds": 3, "test": 0.2}),
    ] {
        let split = on(&bench, "split", method, &raw).unwrap();
        let options = json!({"num_leaves": 4, "positive": "no", "early_stopping_rounds": 3});
        let trained = on(&bench, "gbdt", options, &encode(&bench, &split)).unwrap();
        let inputs = [("model", &trained), ("data", &split)];
        let report = bench
            .run("evaluate", json!({"threshold": 0.3}), &inputs)
            .unwrap();
        let refitted = with_model(&bench, "refit", &report, &split).unwrap();

        let rounds = &trained.json.as_ref().unwrap()["rounds_kept"];
        let options = json!({"num_leaves": 4, "positive": "no", "num_iterations": rounds});
        let direct = on(&bench, "gbdt", options, &encode(&bench, &raw)).unwrap();
        let [own, expected] = [&refitted, &direct].map(|it| model_of(&bench, it));
        assert_eq!(own.recipe, expected.recipe);
        assert_eq!(own.predictor.objects(), expected.predictor.objects());
        assert_eq!(own.threshold, Some(0.3));

        assert_eq!(refitted.metrics, report.metrics);
        assert!(refitted.measured.as_ref().unwrap().before_refit);
        let refusal = with_model(&bench, "evaluate", &refitted, &split).unwrap_err();
        assert!(
            refusal.message.contains("the model learnt from"),
            "{refusal}"
        );
    }
}

#[test]
fn a_column_that_marked_the_split_does_not_become_a_feature() {
    let bench = Bench::new();
    let rows = shoppers(90, 20).into_iter().zip(0..);
    let rows = Vec::from_iter(rows.map(|(row, at)| format!("{row},{}", at % 3 == 0)));
    let raw = read(&bench, &format!("{HEADING},held"), &rows);
    let derived = json!({"columns": {"late": "x > 80000"}});
    let derived = on(&bench, "derive", derived, &raw).unwrap();
    for (data, options) in [
        (&raw, json!({"valid": "held"})),
        (&derived, json!({"valid": "late"})),
        (&derived, json!({"folds": 2, "test": "late"})),
    ] {
        let split = on(&bench, "split", options, data).unwrap();
        let trained = on(&bench, "linear", json!({}), &split).unwrap();
        let refitted = with_model(&bench, "refit", &trained, &raw).unwrap();
        let [own, earlier] = [&refitted, &trained].map(|it| model_of(&bench, it).features);
        assert_eq!(own, earlier);
    }
}

#[test]
fn a_model_whose_training_cannot_be_repeated_is_refused() {
    let bench = Bench::new();
    let raw = read(&bench, HEADING, &shoppers(90, 20));
    let few_rounds = json!({"num_iterations": 2});
    let trained = on(&bench, "gbdt", few_rounds.clone(), &raw).unwrap();
    let continued = bench.run("gbdt", few_rounds, &[("data", &raw), ("model", &trained)]);

    let mut model = model_of(&bench, &trained);
    let trainer = model.trained_by.as_mut().unwrap();
    trainer.uses = Implementation::Builtin("exec".to_owned());
    let of_a_command = model.save(&**bench.blobs()).unwrap();
    model.trained_by = None;
    let of_nothing = model.save(&**bench.blobs()).unwrap();
    let [of_a_command, of_nothing] = [of_a_command, of_nothing].map(|artifact| Output {
        artifact: Some(artifact),
        ..Output::default()
    });
    for (model, expected) in [
        (continued.unwrap(), "it continues another model"),
        (of_a_command, "as its trainer is not one"),
        (of_nothing, "did not record its trainer"),
    ] {
        let message = with_model(&bench, "refit", &model, &raw)
            .unwrap_err()
            .message;
        assert!(message.contains(expected), "{message}");
    }
}
