//! The expected metrics are scikit-learn's, and the expected intervals SciPy's.

use serde_json::json;

use super::{BINARY, VALUES, block, ranking, scored, weighted};
use crate::{Block, Tally, Task, interval::student};

const OF_CLASSES: [&str; 7] = [
    "auc",
    "pr_auc",
    "logloss",
    "accuracy",
    "precision",
    "recall",
    "f1",
];

fn two_classes() -> Block {
    block(
        &[0.0, 0.0, 1.0, 1.0, 0.0, 1.0],
        &[0.1, 0.4, 0.4, 0.8, 0.7, 0.9],
    )
}

fn three_classes() -> Block {
    let probabilities = [
        [0.6, 0.3, 0.1],
        [0.2, 0.5, 0.3],
        [0.5, 0.2, 0.3],
        [0.1, 0.5, 0.4],
        [0.1, 0.8, 0.1],
    ];
    block(&[0.0, 1.0, 2.0, 2.0, 1.0], probabilities.as_flattened())
}

#[track_caller]
fn check(task: &Task, block: &Block, names: &[&str], expected: &[f64]) {
    let metrics = scored(task, block).figures().metrics;
    for (&name, expected) in names.iter().zip(expected) {
        let value = metrics[name].unwrap();
        assert!((value - expected).abs() < 1e-8, "{name} is {value}");
    }
}

#[test]
fn two_classes_with_ties_and_weights() {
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
    check(&BINARY, &two_classes(), &OF_CLASSES, &expected);

    let rows = weighted(two_classes(), &[1.0, 2.0, 1.0, 0.5, 1.0, 3.0]);
    let ninths = 7.0 / 9.0;
    let expected = [
        0.888888889,
        0.911111111,
        0.432344544,
        0.764705882,
        ninths,
        ninths,
        ninths,
    ];
    check(&BINARY, &rows, &OF_CLASSES, &expected);
    let report = scored(&BINARY, &rows).report(&[]).unwrap();
    assert_eq!(
        report["curves"]["roc"]["false_positive_rate"],
        json!([0.0, 0.0, 0.0, 0.25, 0.75, 1.0])
    );
}

#[test]
fn three_classes_take_the_mean_over_classes() {
    let task = Task::Multiclass { classes: 3 };
    let expected = [
        0.944444444,
        0.888888889,
        0.709475978,
        0.6,
        0.388888889,
        0.666666667,
        0.488888889,
    ];
    check(&task, &three_classes(), &OF_CLASSES, &expected);
    let report = scored(&task, &three_classes()).report(&[]).unwrap();
    assert_eq!(report["confusion"][2], json!([1.0, 1.0, 0.0]));
    let calibration = &report["curves"]["calibration"];
    assert_eq!(calibration["predicted"], json!([0.5, 0.6, 0.8]));
    assert_eq!(calibration["observed"], json!([1.0 / 3.0, 1.0, 1.0]));
}

#[test]
fn weighted_values() {
    let weights = [1.0, 2.0, 1.0, 0.5];
    let rows = block(&[3.0, -0.5, 2.0, 7.0], &[2.5, 0.0, 2.0, 8.0]);
    let expected = [0.527046277, 0.444444444, 0.950980392];
    let rows = weighted(rows, &weights);
    check(&VALUES, &rows, &["rmse", "mae", "r2"], &expected);
}

#[test]
fn the_deviance_follows_the_variance_power() {
    let amounts = block(&[3.0, 0.5, 2.0, 7.0], &[2.5, 1.0, 2.0, 8.0]);
    let amounts = weighted(amounts, &[1.0, 2.0, 1.0, 0.5]);
    let with_zero = block(&[0.0, 2.0], &[1.0, 1.0]);
    for (power, rows, expected) in [
        (1.0, &amounts, 0.171758940),
        (1.5, &amounts, 0.170556271),
        (2.0, &amounts, 0.181439334),
        (1.0, &with_zero, 1.386294361),
        (1.5, &with_zero, 2.343145751),
    ] {
        let variance_power = Some(power);
        let task = Task::Values { variance_power };
        check(&task, rows, &["deviance"], &[expected]);
    }
}

#[test]
fn a_ranking_is_measured_within_its_groups() {
    let mut rows = block(
        &[2.0, 0.0, 0.0, 1.0, 1.0, 3.0],
        &[0.1, 0.3, 0.5, 0.3, 0.9, 0.8],
    );
    rows.groups = vec![9, 4, 9, 4, 9, 4];
    check(&ranking(2), &rows, &["ndcg"], &[0.617035629]);
}

#[test]
fn a_share_of_plain_rows_has_wilsons_interval() {
    let intervals = scored(&BINARY, &two_classes()).figures().intervals;
    let perfect = block(&[1.0, 1.0, 1.0, 0.0], &[0.9, 0.8, 0.7, 0.1]);
    let perfect = scored(&BINARY, &perfect).figures().intervals;
    for (found, expected) in [
        (intervals["accuracy"], [0.299993315, 0.903228589]),
        (intervals["precision"], [0.207659601, 0.938508055]),
        (perfect["recall"], [0.438502968, 1.0]),
    ] {
        let miss = (found[0] - expected[0]).abs() + (found[1] - expected[1]).abs();
        assert!(miss < 1e-8, "{found:?}");
    }
    assert!(!perfect.contains_key("auc"), "one row is negative");
}

#[test]
fn students_percentile_is_close_for_few_degrees_of_freedom() {
    for (freedom, expected) in [(1.0, 12.706), (2.0, 4.303), (5.0, 2.571), (30.0, 2.042)] {
        assert!((student(freedom) / expected - 1.0).abs() < 0.01);
    }
}

#[test]
fn a_rows_influence_is_the_derivative_by_its_weight() {
    const NUDGE: f64 = 1e-6;
    let values = block(&[3.0, 0.5, 2.0, 7.0], &[2.5, 1.0, 2.1, 8.0]);
    for (task, rows) in [
        (BINARY, two_classes()),
        (Task::Multiclass { classes: 3 }, three_classes()),
        (VALUES, values),
    ] {
        let weights = &[1.0, 2.0, 1.5, 0.5, 1.0, 3.0][..rows.labels.len()];
        let estimates = |weights: &[f64]| {
            let rows = scored(&task, &weighted(rows.clone(), weights));
            Vec::from_iter(crate::metrics::estimates(&rows))
        };
        for row in 0..weights.len() {
            let mut nudged = weights.to_vec();
            nudged[row] *= 1.0 + NUDGE;
            for (before, after) in estimates(weights).iter().zip(estimates(&nudged)) {
                let miss = (after.value - before.value) / NUDGE - before.influence[row];
                assert!(miss.abs() < 1e-5, "{} of row {row}: {miss}", before.name);
            }
        }
    }
}

#[test]
fn copies_of_a_row_in_one_cluster_make_no_interval_narrower() {
    let labels = Vec::from_iter((0..40).map(|row| f64::from(row % 7)));
    let predictions = Vec::from_iter((0..40).map(|row| f64::from(row % 5)));
    let once = scored(&VALUES, &block(&labels, &predictions));
    let mut thrice = block(&labels.repeat(3), &predictions.repeat(3));
    thrice.clusters = Vec::from_iter(1..=40).repeat(3);
    let thrice = scored(&VALUES, &thrice);
    assert_eq!([once.clusters(), thrice.clusters()], [None, Some(40)]);
    let [once, thrice] = [once, thrice].map(|rows| rows.figures().intervals["rmse"]);
    assert!((once[0] - thrice[0]).abs() + (once[1] - thrice[1]).abs() < 1e-9);
}

#[test]
fn what_is_missing_is_explained() {
    let warnings = |task: &Task, rows: &Block| {
        let rows = scored(task, rows);
        rows.report(&[]).unwrap();
        rows.warnings(&rows.figures())
    };
    assert_eq!(
        warnings(&BINARY, &block(&[1.0, 1.0], &[0.4, 0.2])),
        [
            "`auc` and `pr_auc` are undefined, because the rows are all of one class",
            "`precision` is undefined, because no row is predicted to be positive",
        ]
    );
    assert_eq!(
        warnings(&VALUES, &block(&[0.1, 0.1, 0.1], &[1.0, 2.0, 3.0])),
        ["`r2` is undefined, because every row has the same label"]
    );
    for task in [BINARY, VALUES] {
        assert_eq!(
            warnings(&task, &weighted(two_classes(), &[0.0; 6])),
            ["the metrics are undefined, because every row has a weight of 0"]
        );
    }
    let mut one_customer = two_classes();
    one_customer.clusters = vec![7; 6];
    assert!(warnings(&BINARY, &one_customer)[0].contains("no intervals"));
}

#[test]
fn too_many_probabilities_cost_only_the_areas() {
    let mut tally = Tally::new(Task::Multiclass { classes: 3 }, 7_000_000);
    tally.add(&three_classes()).unwrap();
    let rows = tally.finish();
    let figures = rows.figures();
    assert_eq!(figures.metrics["accuracy"], Some(0.6));
    assert_eq!(
        rows.warnings(&figures),
        ["`auc` and `pr_auc` are undefined, because there are too many rows and classes"]
    );
}
