use std::sync::Arc;

use arrow_array::{ArrayRef, Float64Array, StringArray};
use millrace_learn::{Objective, Session, Simd, math::ln};
use millrace_table::{DataType, Field, arrays, mix};

use crate::{
    Blend, Effort, Examples, Settings, blending,
    folds::Folds,
    signals::Signals,
    tally::{Key, Tally},
    target::Target,
    train,
};

const ROWS: usize = 240;

/// From 0 to 1.
fn noise(column: u64, row: usize) -> f64 {
    (mix(mix(column + 1) ^ row as u64) >> 11) as f64 / (1u64 << 53) as f64
}

fn fields() -> Vec<Field> {
    vec![
        Field::new("shop", DataType::Text),
        Field::new("x", DataType::F64),
        Field::new("note", DataType::Text),
    ]
}

fn columns() -> Vec<ArrayRef> {
    let shops = (0..ROWS).map(|row| format!("shop{}", row % 7));
    let notes = (0..ROWS).map(|row| format!("note {row} on topic{}", row % 5));
    vec![
        Arc::new(StringArray::from_iter_values(shops)),
        Arc::new(Float64Array::from_iter_values(
            (0..ROWS).map(|row| noise(0, row)),
        )),
        Arc::new(StringArray::from_iter_values(notes)),
    ]
}

fn with_examples<T>(labels: Vec<f64>, work: impl FnOnce(&Examples<'_>) -> T) -> T {
    let columns = columns();
    work(&Examples {
        fields: &fields(),
        column: &|column| Ok(vec![columns[column].clone()]),
        blocks: vec![ROWS],
        objective: Objective::Regression,
        labels,
        weights: None,
        groups: None,
        deal: &|count| Ok((0..ROWS).map(|row| (row % count) as u8).collect()),
    })
}

fn blend(simd: Simd) -> Vec<u8> {
    let label = |row: usize| (row % 7 + row % 5) as f64 + 9.0 * (2.0 * noise(0, row)).fract();
    let settings = Settings {
        effort: Effort::Quick,
        seed: 0,
        keep: Vec::new(),
    };
    let session = Session {
        monitor: &(),
        simd,
        checkpoint: None,
    };
    let labels = (0..ROWS).map(label).collect();
    with_examples(labels, |it| train(it, &settings, session).unwrap().blend)
}

#[test]
fn a_statistic_ignores_the_labels_of_its_own_fold_and_of_the_one_held_out() {
    // Swapping two labels of different shops leaves the mean of all as it is.
    let means = |swap_in_fold: Option<usize>| {
        let mut labels = Vec::from_iter((0..ROWS).map(|row| (row % 7) as f64));
        if let Some(fold) = swap_in_fold {
            labels.swap(fold, fold + 4);
        }
        with_examples(labels, |examples| {
            let signals = Signals::read(examples, &()).unwrap();
            let target = Target::new(Objective::Regression, examples.labels.clone(), None);
            let folds = Folds::new(&(examples.deal)(4).unwrap(), &examples.blocks, 4);
            let tally = Tally::new(Key(0, None), &signals, &target, &folds);
            Vec::from_iter((0..7).map(|group| tally.mean(group, 0, Some([0, 1]))))
        })
    };
    assert_eq!(means(Some(0)), means(None));
    assert_eq!(means(Some(1)), means(None));
    assert_ne!(means(Some(2)), means(None));
}

#[test]
fn blending_stretches_a_timid_member_and_drops_a_useless_one() {
    const MANY: usize = 20_000;
    let chances = Vec::from_iter((0..MANY).map(|row| 0.01 + 0.98 * noise(0, row)));
    let labels = (0..MANY).map(|row| f64::from(noise(1, row) < chances[row]));
    let target = Target::new(Objective::Binary, labels.collect(), None);
    let timid = Vec::from_iter(chances.iter().map(|p| 0.5 * ln(p / (1.0 - p))));
    let useless = Vec::from_iter((0..MANY).map(|row| 4.0 * noise(2, row) - 2.0));
    let weights = blending::mix(&target, &[&useless, &[], &timid]).weights;
    assert_eq!(weights[..2], [0.0, 0.0]);
    assert!((weights[2] - 2.0).abs() < 0.1, "{weights:?}");
}

#[test]
fn vector_instructions_do_not_change_a_blend() {
    assert!(blend(Simd::detect()) == blend(Simd::PORTABLE));
}

#[test]
fn a_damaged_blend_is_refused_or_scores_but_never_panics() {
    let sound = blend(Simd::detect());
    let fields = fields();
    let rows = columns().iter().map(|all| all.slice(0, 13)).collect();
    let rows = arrays::batch(fields.iter().map(|it| &*it.name), rows, 13);
    let score = |bytes: &[u8]| {
        Blend::from_bytes(bytes, &fields, Objective::Regression)?.predict(&rows, &mut [0; 3])
    };
    assert_eq!(score(&sound).unwrap().len(), 13);
    assert!(score(&sound[..sound.len() / 2]).is_err());
    let newer = score(&[2]).unwrap_err().to_string();
    assert_eq!(
        newer,
        "the blend has format 2, which needs a newer millrace"
    );

    // The encoders and the first part's features come first.
    let mut refused = 0;
    for place in (1..700).step_by(3) {
        let mut damaged = sound.clone();
        damaged[place] = mix(place as u64) as u8 % 8;
        refused += usize::from(score(&damaged).is_err());
    }
    assert!(refused > 10, "{refused}");
}
