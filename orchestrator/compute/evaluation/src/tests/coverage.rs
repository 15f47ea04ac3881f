//! In many seeded samples, a 95% interval holds the true value about 95 times in 100.

use std::collections::BTreeMap;

use millrace_contract::Finding;

use super::{BINARY, Dice, VALUES, ranking, scored};
use crate::{Block, Task};

const SAMPLES: u32 = 600;

/// A sample of so many clusters stands for the truth.
const POPULATION: usize = 60_000;

/// How the rows of a sample come about.
#[derive(Clone, Copy)]
struct Design {
    clusters: usize,
    /// The rows of a cluster share most of their luck.
    rows_each: usize,
    has_weights: bool,
}

const DESIGNS: [Design; 3] = [
    Design {
        clusters: 200,
        rows_each: 1,
        has_weights: false,
    },
    Design {
        clusters: 400,
        rows_each: 1,
        has_weights: true,
    },
    Design {
        clusters: 100,
        rows_each: 4,
        has_weights: false,
    },
];

impl Design {
    /// The same rows as two models predict them. Each sees the signal through so much `blur`.
    fn draw(self, task: &Task, seed: u64, blur: [f64; 2]) -> [Block; 2] {
        let mut dice = Dice::new(seed);
        let mut blocks: [Block; 2] = Default::default();
        for cluster in 1..=self.clusters as u64 {
            let shared = [(); 4].map(|()| dice.normal());
            let weight = 0.2 + 5.0 * dice.share().powi(3);
            for _ in 0..self.rows_each {
                let [signal, luck, errors @ ..] = shared.map(|it| 0.9 * it + 0.44 * dice.normal());
                for (model, block) in blocks.iter_mut().enumerate() {
                    block.labels.push(label(task, signal + 0.7 * luck));
                    let seen = signal + blur[model] * errors[model];
                    block.predictions.extend(predictions(task, seen));
                    block.clusters.push(cluster);
                    block.groups.push(cluster);
                    if self.has_weights {
                        block.weights.get_or_insert_default().push(weight);
                    }
                }
            }
        }
        blocks
    }
}

fn label(task: &Task, outcome: f64) -> f64 {
    match task {
        Task::Binary { .. } => f64::from(outcome > 0.7),
        Task::Multiclass { .. } | Task::Ranking { .. } => (outcome + 1.0).round().clamp(0.0, 2.0),
        Task::Values { .. } => outcome,
    }
}

fn predictions(task: &Task, seen: f64) -> Vec<f64> {
    match task {
        Task::Binary { .. } => vec![1.0 / (1.0 + (1.0 - 1.5 * seen).exp())],
        Task::Multiclass { .. } => {
            let odds = [-seen, 0.4, seen].map(f64::exp);
            odds.map(|own| own / odds.iter().sum::<f64>()).to_vec()
        }
        Task::Values { .. } | Task::Ranking { .. } => vec![seen],
    }
}

/// Checks each metric's interval, and that of its difference between two models.
#[track_caller]
fn check_coverage(task: &Task, design: Design) {
    let compare = |design: Design, seed| {
        let [own, theirs] = design.draw(task, seed, [0.4, 0.7]);
        scored(task, &own).beside(&scored(task, &theirs))
    };
    let clusters = POPULATION;
    let ([truth, _], true_differences) = compare(Design { clusters, ..design }, u64::MAX);

    let mut hits = BTreeMap::<String, u32>::new();
    let mut count = |name: String, [low, high]: [f64; 2], value: f64| {
        *hits.entry(name).or_default() += u32::from((low..=high).contains(&value));
    };
    for seed in 0..SAMPLES {
        let ([own, _], differences) = compare(design, seed.into());
        for (name, value) in &truth.metrics {
            count(name.clone(), own.intervals[name], value.unwrap());
            let interval = differences[name].interval.unwrap();
            let difference = true_differences[name].value;
            count(format!("difference of {name}"), interval, difference);
        }
    }
    let percent = |hits: &u32| f64::from(100 * hits) / f64::from(SAMPLES);
    let found = BTreeMap::from_iter(hits.iter().map(|(name, hits)| (name, percent(hits))));
    println!("{found:.1?}");
    let is_near = found.values().all(|it| (91.0..=99.0).contains(it));
    assert!(is_near, "{found:#.1?}");
}

#[test]
fn the_intervals_of_two_classes_cover_the_truth() {
    for design in DESIGNS {
        check_coverage(&BINARY, design);
    }
}

#[test]
fn the_intervals_of_many_classes_cover_the_truth() {
    for design in DESIGNS {
        check_coverage(&Task::Multiclass { classes: 3 }, design);
    }
}

#[test]
fn the_intervals_of_values_cover_the_truth() {
    for design in DESIGNS {
        check_coverage(&VALUES, design);
    }
}

#[test]
fn the_interval_of_a_ranking_covers_the_truth() {
    let mut design = DESIGNS[2];
    design.has_weights = true;
    check_coverage(&ranking(3), design);
}

#[test]
fn equal_models_are_within_noise_and_a_sharper_one_is_better() {
    let share_of = |verdict: Finding, metric: &str, blur: [f64; 2]| {
        let found = (0..SAMPLES).filter(|&seed| {
            let [own, theirs] = DESIGNS[2].draw(&BINARY, seed.into(), blur);
            let (_, differences) = scored(&BINARY, &own).beside(&scored(&BINARY, &theirs));
            differences[metric].verdict == verdict
        });
        found.count() as f64 / f64::from(SAMPLES)
    };
    for metric in ["auc", "logloss"] {
        assert!(share_of(Finding::WithinNoise, metric, [0.5, 0.5]) > 0.92);
        assert!(share_of(Finding::Better, metric, [0.1, 1.2]) > 0.85);
    }
    assert!(share_of(Finding::Worse, "logloss", [1.2, 0.1]) > 0.85);
}

#[test]
fn a_handful_of_rows_shows_no_gain() {
    let labels = [1.0, 1.0, 0.0];
    let right = scored(&BINARY, &super::block(&labels, &[0.9, 0.9, 0.1]));
    let wrong = scored(&BINARY, &super::block(&labels, &[0.1, 0.1, 0.9]));
    let (_, differences) = right.beside(&wrong);
    assert_eq!(differences["accuracy"].value, 1.0);
    assert_eq!(differences["accuracy"].verdict, Finding::WithinNoise);

    let (_, differences) = right.beside(&right);
    assert!(differences["accuracy"].interval.unwrap()[1] > 0.5);
    assert_eq!(differences["logloss"].interval, Some([0.0, 0.0]));
    assert_eq!(differences["logloss"].verdict, Finding::WithinNoise);
}
