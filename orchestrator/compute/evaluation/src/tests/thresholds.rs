use serde_json::{Value, json};

use super::{BINARY, Dice, block, scored, weighted};
use crate::{Block, Goal, Task};

fn goal(options: Value) -> Goal {
    serde_json::from_value(options).unwrap()
}

fn choose(rows: &Block, options: Value) -> Result<f64, &'static str> {
    scored(&BINARY, rows).choose_threshold(&goal(options))
}

#[test]
fn no_other_threshold_does_better() {
    let mut dice = Dice::new(1);
    let scores = Vec::from_iter((0..300).map(|_| (dice.share() * 50.0).round() / 50.0));
    let labels = Vec::from_iter(scores.iter().map(|it| f64::from(dice.share() < it * it)));
    let weights = Vec::from_iter(scores.iter().map(|_| 0.5 + dice.share()));
    let rows = weighted(block(&labels, &scores), &weights);
    let by_cost = json!({"costs": {"false_positive": 1, "false_negative": 20}});
    for (options, metric, sign) in [
        (json!({"maximize": "f1"}), "f1", 1.0),
        (json!({"maximize": "accuracy"}), "accuracy", 1.0),
        (by_cost, "cost", -1.0),
    ] {
        let costs = goal(options.clone()).costs;
        let merit = |threshold| {
            let figures = scored(&Task::Binary { threshold, costs }, &rows).figures();
            sign * figures.metrics[metric].unwrap()
        };
        let thresholds = (0..=100).map(|percent| f64::from(percent) / 100.0);
        let best = thresholds.map(merit).fold(f64::MIN, f64::max);
        assert_eq!(merit(choose(&rows, options).unwrap()), best, "{metric}");
    }
}

#[test]
fn a_threshold_is_a_round_number_between_two_scores() {
    let rows = block(&[0.0, 0.0, 1.0, 1.0], &[0.01, 0.1234, 0.1321, 0.9]);
    assert_eq!(choose(&rows, json!({"maximize": "f1"})), Ok(0.128));
}

#[test]
fn a_floor_bounds_the_choice() {
    let rows = block(
        &[0.0, 1.0, 0.0, 1.0, 1.0, 0.0],
        &[0.15, 0.25, 0.35, 0.45, 0.55, 0.65],
    );
    let at_precision = |least: f64| json!({"maximize": "recall", "min": {"precision": least}});
    assert_eq!(choose(&rows, at_precision(0.5)), Ok(0.2));
    assert_eq!(choose(&rows, at_precision(0.65)), Ok(0.4));
    assert_eq!(
        choose(&rows, at_precision(0.9)),
        Err("no threshold reaches its `min`")
    );
}

#[test]
fn a_goal_that_any_model_would_meet_is_refused() {
    for options in [
        json!({}),
        json!({"maximize": "recall"}),
        json!({"maximize": "precision", "min": {"precision": 0.5}}),
        json!({"costs": {"false_positive": 0, "false_negative": 1}}),
    ] {
        assert!(goal(options.clone()).problem().is_some(), "{options}");
    }
}

#[test]
fn a_cost_of_nothing_may_be_luck() {
    let costs = goal(json!({"costs": {"false_positive": 1, "false_negative": 5}})).costs;
    let threshold = 0.5;
    let rows = block(&[0.0, 0.0, 1.0, 1.0], &[0.1, 0.2, 0.8, 0.9]);
    let figures = scored(&Task::Binary { threshold, costs }, &rows).figures();
    let [least_right, _] = figures.intervals["accuracy"];
    let [low, high] = figures.intervals["cost"];
    assert_eq!(low, 0.0);
    assert!((high - 5.0 * (1.0 - least_right)).abs() < 1e-9, "{high}");
}
