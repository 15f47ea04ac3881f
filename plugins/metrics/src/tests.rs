//! The expected values are scikit-learn's.

use millrace_sdk::{Report, Scored, Target, json, testing};

use crate::Metrics;

fn measure(classes: usize, labels: &[f64], predictions: &[f64], weights: Option<&[f64]>) -> Report {
    let target = match classes {
        0 => Target::Values,
        _ => Target::Classes((0..classes).map(|class| class.to_string()).collect()),
    };
    let predictions = match classes {
        2 => predictions
            .iter()
            .flat_map(|positive| [1.0 - positive, *positive])
            .collect(),
        _ => predictions.to_vec(),
    };
    let scored = Scored {
        labels: labels.to_vec(),
        predictions,
        weights: weights.map(<[f64]>::to_vec),
    };
    testing::measure::<Metrics>(json!({}), &target, &scored).unwrap()
}

#[track_caller]
fn check(report: &Report, names: &[&str], expected: &[f64]) {
    assert_eq!(
        report
            .metrics
            .iter()
            .map(|(name, _)| name)
            .collect::<Vec<_>>(),
        names
    );
    for ((name, value), expected) in report.metrics.iter().zip(expected) {
        assert!(
            (value - expected).abs() < 1e-8,
            "{name} is {value}, not {expected}"
        );
    }
}

const OF_CLASSES: &[&str] = &[
    "auc",
    "pr_auc",
    "logloss",
    "accuracy",
    "precision",
    "recall",
    "f1",
];

#[test]
fn two_classes_with_ties_and_weights() {
    let (labels, scores) = (
        [0.0, 0.0, 1.0, 1.0, 0.0, 1.0],
        [0.1, 0.4, 0.4, 0.8, 0.7, 0.9],
    );
    let third = 2.0 / 3.0;
    let expected = [
        0.833333333,
        0.866666667,
        0.510825624,
        third,
        third,
        third,
        third,
    ];
    check(&measure(2, &labels, &scores, None), OF_CLASSES, &expected);

    let weighted = measure(2, &labels, &scores, Some(&[1.0, 2.0, 1.0, 0.5, 1.0, 3.0]));
    let expected = [
        0.888888889,
        0.911111111,
        0.432344544,
        0.764705882,
        0.777777778,
        0.777777778,
        0.777777778,
    ];
    check(&weighted, OF_CLASSES, &expected);
    let roc = &weighted.details.unwrap()["curves"]["roc"];
    assert_eq!(
        roc["false_positive_rate"],
        json!([0.0, 0.0, 0.0, 0.25, 0.75, 1.0])
    );
}

#[test]
fn three_classes_take_the_mean_over_classes() {
    let scores = [
        [0.6, 0.3, 0.1],
        [0.2, 0.5, 0.3],
        [0.5, 0.2, 0.3],
        [0.1, 0.5, 0.4],
        [0.1, 0.8, 0.1],
    ];
    let report = measure(3, &[0.0, 1.0, 2.0, 2.0, 1.0], scores.as_flattened(), None);
    check(
        &report,
        OF_CLASSES,
        &[
            0.944444444,
            0.888888889,
            0.709475978,
            0.6,
            0.388888889,
            0.666666667,
            0.488888889,
        ],
    );
    assert_eq!(
        report.details.unwrap()["confusion"][2],
        json!([1.0, 1.0, 0.0])
    );
}

#[test]
fn weighted_values() {
    let report = measure(
        0,
        &[3.0, -0.5, 2.0, 7.0],
        &[2.5, 0.0, 2.0, 8.0],
        Some(&[1.0, 2.0, 1.0, 0.5]),
    );
    check(
        &report,
        &["rmse", "mae", "r2"],
        &[0.527046277, 0.444444444, 0.950980392],
    );
}

#[test]
fn rows_of_one_class_have_no_auc() {
    let report = measure(2, &[1.0, 1.0], &[0.9, 0.2], None);
    assert!(report.get("auc").unwrap().is_nan());
    assert_eq!(report.get("accuracy"), Some(0.5));
    assert!(testing::take_record().warnings[0].contains("all of one class"));
}

#[test]
fn a_threshold_is_refused_where_it_would_do_nothing() {
    let scored = Scored {
        labels: vec![1.0],
        predictions: vec![1.0],
        weights: None,
    };
    assert!(
        testing::measure::<Metrics>(json!({"threshold": 0.2}), &Target::Values, &scored).is_err()
    );
}
