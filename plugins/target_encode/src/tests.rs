use millrace_sdk::{Batch, Column, Value, json, testing};

use crate::TargetEncode;

fn levels(cells: &[Option<&str>]) -> Batch {
    Batch::new(vec![cells.iter().copied().collect()])
}

fn fit(options: Value, training: &Batch) -> testing::Fitted<TargetEncode> {
    testing::fit(options, &["city"], training).unwrap()
}

#[test]
fn new_rows_get_smoothed_means_with_null_as_a_level_and_the_prior_for_the_unseen() {
    let labels = Column::from(vec![1.0_f64, 1.0, 0.0, 0.0]);
    let training = levels(&[Some("a"), Some("a"), Some("b"), None])
        .with_label(labels)
        .with_keys(0);
    let codes =
        fit(json!({"smoothing": 2}), &training).apply(levels(&[Some("a"), None, Some("new")]));
    assert_eq!(
        codes.unwrap(),
        [Column::from(vec![0.75_f32, 1.0 / 3.0, 0.5])]
    );
    assert_eq!(testing::take_record().unseen, 1);
}

#[test]
fn flipping_a_label_does_not_move_its_own_code() {
    let codes = |labels: Vec<i64>| {
        let training = levels(&["a", "b", "c", "d", "e"].map(Some))
            .with_label(labels.into())
            .with_keys(0);
        fit(json!({}), &training).apply(training).unwrap()[0]
            .to_f64()
            .unwrap()
            .into_owned()
    };
    let before = codes(vec![0; 5]);
    for flipped in 0..5 {
        let after = codes((0..5).map(|row| i64::from(row == flipped)).collect());
        assert_eq!(after[flipped], before[flipped]);
        assert_ne!(after, before, "rows of other folds do learn from it");
    }
}

#[test]
fn two_classes_give_the_share_of_the_later_one() {
    let labels = ["yes", "no", "no", "no"].into_iter().collect();
    let training = levels(&["a", "a", "b", "b"].map(Some))
        .with_label(labels)
        .with_keys(0);
    let codes = fit(json!({"smoothing": 0}), &training).apply(levels(&[Some("a"), Some("b")]));
    assert_eq!(codes.unwrap(), [Column::from(vec![0.5_f32, 0.0])]);
}

#[test]
fn more_classes_give_a_column_each() {
    let labels = Column::from(vec![10_i64, 9, 3, 3]);
    let training = levels(&["a", "a", "b", "b"].map(Some))
        .with_label(labels)
        .with_keys(0);
    let fitted = fit(json!({"smoothing": 0, "target": "classes"}), &training);
    let names: Vec<&str> = fitted
        .outputs
        .iter()
        .map(|field| field.name.as_str())
        .collect();
    assert_eq!(names, ["city_3", "city_9", "city_10"]);
    let codes = fitted.apply(levels(&[Some("a"), Some("b")])).unwrap();
    assert_eq!(
        codes,
        [[0.0_f32, 1.0], [0.5, 0.0], [0.5, 0.0]].map(|codes| Column::from(codes.to_vec()))
    );
}
