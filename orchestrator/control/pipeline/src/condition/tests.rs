use serde_json::{Value, json};

use super::{check, evaluate};

fn object(value: Value) -> serde_json::Map<String, Value> {
    value.as_object().unwrap().clone()
}

fn holds(expression: &str) -> Result<bool, String> {
    let params = object(json!({"rounds": 3, "rate": 0.5, "mode": "fast", "none": null}));
    let steps = object(json!({
        "train": {"state": "succeeded", "metrics": {"auc": 0.9, "rmse": null}, "output": {"ids": Vec::from_iter(0..5000)}},
        "odd-name": {"state": "skipped", "metrics": {}, "output": null},
    }));
    evaluate(expression, &params, &steps)
}

#[test]
fn whole_numbers_and_fractions_compare() {
    assert_eq!(
        holds("params.rounds > 2.5 && params.rate < 1 && params.rounds == 3.0"),
        Ok(true)
    );
    assert_eq!(
        holds("params.rounds + 1 == 4 && params.rounds - 4 < 0"),
        Ok(true)
    );
    assert_eq!(holds("steps.train.metrics.auc >= 1"), Ok(false));
}

#[test]
fn states_outputs_and_absent_values_can_be_tested() {
    assert_eq!(
        holds(r#"steps["odd-name"].state == "skipped" && params.mode.startsWith("f")"#),
        Ok(true)
    );
    assert_eq!(
        holds("steps.train.output.ids.exists(id, id == 4999) && params.none == null"),
        Ok(true)
    );
    assert_eq!(
        holds("has(steps.train.metrics.f1) && steps.train.metrics.f1 > 0.5"),
        Ok(false)
    );
}

#[test]
fn what_has_no_answer_is_an_error_and_not_false() {
    assert!(
        holds("steps.train.metrics.f1 > 0.5")
            .unwrap_err()
            .contains("`f1`, which is not there")
    );
    assert!(
        holds("params.rounds")
            .unwrap_err()
            .contains("must be true or false")
    );
    for expression in [
        "steps.train.metrics.rmse < 1.0",
        "1 / 0 == 1",
        "9223372036854775807 + 1 > 0",
        "",
        "[1][5] == 1",
    ] {
        assert!(holds(expression).is_err(), "{expression}");
    }
}

#[test]
fn a_costly_condition_is_refused_without_being_run() {
    let doubling = format!(
        "['aaaaaaaa']{}.size() > 0",
        ".map(x, x + x + x + x + x + x + x + x)".repeat(14)
    );
    let nested = "steps.train.output.ids.all(a, steps.train.output.ids.all(b, a + b >= 0))";
    for expression in [&doubling, nested] {
        assert!(
            holds(expression).unwrap_err().contains("too much data"),
            "{expression}"
        );
    }
    assert!(
        holds(&format!("{}true{}", "(".repeat(900), ")".repeat(900)))
            .unwrap_err()
            .contains("deeper")
    );
    assert!(
        holds(&"true && ".repeat(1000))
            .unwrap_err()
            .contains("longer than the limit")
    );
}

#[test]
fn checking_finds_the_steps_that_are_mentioned() {
    let expression =
        r#"steps.b.output.all(x, x > steps["a-1"].metrics.auc) || has(steps.b.metrics.f1)"#;
    assert_eq!(
        check(expression, &object(json!({}))),
        Ok(vec!["a-1".to_owned(), "b".to_owned()])
    );
}

#[test]
fn a_state_that_no_step_ends_in_is_refused() {
    let checked =
        |expression| check(expression, &object(json!({}))).map_err(|mistake| mistake.message);
    for expression in [
        "steps.a.state == 'failure'",
        "'failure' != steps.a.state",
        "steps.a.state in ['failed', 'failure']",
    ] {
        assert_eq!(
            checked(expression),
            Err("a step cannot end as `failure`".to_owned())
        );
    }
    assert!(
        checked("steps.a.state in ['failed', 'skipped'] && steps.a.output.state == 'failure'")
            .is_ok()
    );
}
