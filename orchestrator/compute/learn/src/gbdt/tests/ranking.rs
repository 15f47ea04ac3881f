use super::*;
use crate::{Groups, LabelGain, testing::GROUPS};

#[test]
fn a_ranker_learns_the_order_within_groups_and_not_their_levels() {
    // The second feature sets a group's level, and says nothing of the order within it.
    let level = |row: usize| (row % GROUPS % 3) as f64;
    let table = Table::new(2000, |row| (noise(0, row) * 3.0).floor() + level(row))
        .number(|row| noise(0, row))
        .number(level);
    let written = json!({"num_iterations": 1, "num_leaves": 3});
    let ranker = fit(&table, Objective::Lambdarank, written.clone());
    let used = |model| Vec::from_iter(forest(model).importances().into_iter().map(|it| it.0));
    assert_eq!(used(&ranker.model), [0]);
    assert!(ranker.summary.overall[0].1 > 0.98, "{:?}", ranker.summary);
    let regression = fit(&table, Objective::Regression, written);
    assert!(used(&regression.model).contains(&1));
}

#[test]
fn early_stopping_keeps_the_highest_ndcg_which_the_stored_model_repeats() {
    let table = Table::mixed(3000, Objective::Lambdarank);
    let written = json!({"learning_rate": 0.5, "early_stopping_round": 3, "eval_at": [5, 1]});
    let trained = fit(&table, Objective::Lambdarank, written);
    let history = &trained.history.valid;
    assert!(history.keys().eq(["ndcg", "ndcg_at_1", "ndcg_at_5"]));
    assert_eq!(history["ndcg"], history["ndcg_at_5"]);
    let best = history["ndcg"]
        .iter()
        .flatten()
        .copied()
        .fold(0.0, f64::max);
    assert_eq!(trained.history.rounds, trained.rounds_kept + 3);
    assert_eq!(trained.summary.overall[0], ("ndcg".to_owned(), best));

    let data = table.dataset(Objective::Lambdarank);
    let [_, scores] = data.raw_scores(&trained.model, &()).unwrap();
    let groups = Groups::gather(data.gang, &data.valid, &LabelGain::default()).unwrap();
    assert_eq!(groups.ndcg(&scores, 5), best);
}

#[test]
fn continuing_a_ranker_gives_what_unbroken_training_gives() {
    let table = Table::mixed(2000, Objective::Lambdarank);
    let [half, whole] = [3, 6].map(|rounds| {
        fit(
            &table,
            Objective::Lambdarank,
            json!({"num_iterations": rounds}),
        )
        .model
    });
    let more = options(&json!({"num_iterations": 3}));
    let data = table.dataset(Objective::Lambdarank);
    assert!(train(&data, &more, Some(&half), session()).unwrap().model == whole);
}

#[test]
fn another_objective_can_be_watched_by_ndcg() {
    let table = Table::mixed(3000, Objective::Binary);
    let written = json!({"num_iterations": 15, "metric": ["ndcg", "auc"]});
    let history = fit(&table, Objective::Binary, written).history.valid;
    assert!(history["ndcg"][14] > history["ndcg"][0]);
    assert!(history["auc"][14] > history["auc"][0]);
}
