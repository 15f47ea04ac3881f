//! What only saves time must change no tree.

use super::*;
use crate::{
    Collective, Dataset, Solo,
    gbdt::{booster::Booster, gradients::Loss},
    testing::on_threads,
};

/// Enough for drafts, for shared bytes, and for roots that are built together.
const ROWS: usize = 26_000;

/// Many features, of which a few matter: dense and sparse ones, and some with few bins.
fn wide(objective: Objective) -> Table {
    let mut table = Table::mixed(ROWS, objective);
    for column in 100..220 {
        let bins = [3.0, 7.0, 40.0, 40.0, 40.0, 40.0][column % 6];
        table = table.number(|row| (noise(column, row) * bins).floor());
    }
    table
}

/// The trees of some rounds, and whether any was drafted.
fn grow(data: &Dataset<'_>, written: &Value) -> (Vec<Tree>, bool) {
    let options = options(written);
    let loss = Loss {
        objective: data.objective,
        train: &data.train,
        options: &options,
        class_factors: [1.0; 2],
        simd: Simd::detect(),
    };
    let forest = Forest {
        base: loss.base(data.gang).unwrap(),
        trees: Vec::new(),
        single_precision: false,
    };
    let mut booster = Booster::new(data, &options, loss, &forest, session()).unwrap();
    let (mut trees, mut was_drafted) = (Vec::new(), false);
    for round in 0..10 {
        was_drafted |= booster.drafter.is_active();
        trees.extend(booster.boost(round).unwrap());
    }
    (trees, was_drafted)
}

#[test]
fn a_draft_changes_no_tree_alone_or_in_a_gang() {
    let cases = [
        (Objective::Binary, json!({"learning_rate": 0.5})),
        (
            MULTICLASS,
            json!({"num_leaves": 9, "bagging_fraction": 0.9, "bagging_freq": 1, "feature_fraction": 0.8}),
        ),
        (
            Objective::Regression,
            json!({"max_depth": 4, "min_data_in_leaf": 900, "path_smooth": 3}),
        ),
    ];
    for (objective, mut written) in cases {
        let table = wide(objective);
        let grow_in = |gang: &dyn Collective| grow(&table.share(gang).dataset(objective), &written);
        let mut drafted = on_threads(3, grow_in);
        drafted.push(grow_in(&Solo));
        // This still rounds to all features, but nothing drawn for each node is drafted.
        written["feature_fraction_bynode"] = json!(0.999_999);
        let (expected, was_drafted) = grow(&table.dataset(objective), &written);
        assert!(!was_drafted);
        for (trees, was_drafted) in drafted {
            assert!(was_drafted, "{objective:?}");
            assert!(trees == expected, "{objective:?}");
        }
    }
}

#[test]
fn features_that_share_a_byte_keep_their_own_bins() {
    let digits = |row: usize| [2, 3, 5].map(|bins| (noise(bins, row) * bins as f64).floor());
    let label = |row| digits(row).iter().fold(0.0, |sum, digit| 5.0 * sum + digit);
    let mut table = Table::new(ROWS, label)
        .number(|row| digits(row)[0])
        .category(3, |row| Some(digits(row)[1] as u32))
        .sparse(1, |row| vec![(0, digits(row)[2] as f32 - 2.0)]);
    table.valid_every = 5;
    let trained = one_tree(&table, 30);
    assert_near(&table.predict(&trained.model), &table.labels, 0.01);
    assert!(trained.history.valid["mse"][0].unwrap() < 1e-4);
}

#[test]
fn roots_that_are_built_together_are_those_that_a_gang_builds_apart() {
    let objective = Objective::Multiclass { classes: 5 };
    let table = Table::mixed(ROWS, objective).number(|row| (noise(30, row) * 4.0).floor());
    let written = json!({"num_leaves": 4});
    let grow_in = |gang: &dyn Collective| grow(&table.share(gang).dataset(objective), &written);
    let one_thread = rayon::ThreadPoolBuilder::new().num_threads(1).build();
    let together = one_thread.unwrap().install(|| grow_in(&Solo));
    assert!(together == on_threads(2, grow_in)[0]);
}

/// `scripts/test-arm` runs this on ARM too.
#[test]
fn a_model_has_the_same_bytes_on_every_processor() {
    let written = json!({"num_iterations": 5, "bagging_fraction": 0.8, "bagging_freq": 1});
    let checksums = [Objective::Binary, MULTICLASS].map(|objective| {
        let table = Table::mixed(ROWS, objective);
        let Trained { model, history, .. } = fit(&table, objective, written.clone());
        let predictions = table.predict(&model);
        let bytes = serde_json::to_vec(&(model, history, predictions)).unwrap();
        let mix = |sum, byte: u8| millrace_sdk::splitmix64(sum, byte.into());
        bytes.into_iter().fold(0, mix)
    });
    assert_eq!(checksums, [13402334288694854572, 1638543513092355498]);
}
