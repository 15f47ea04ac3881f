//! The `group` role, and `gbdt` as a ranker.

use millrace_contract::{FailureKind, Output};
use millrace_table::BLOCK_ROWS;
use serde_json::{Value, json};

use crate::testing::Bench;

/// The rows of 41 queries in turn, so that no two of one query are adjacent.
fn searches(bench: &Bench, rows: usize) -> Output {
    let row = |row: usize| format!("q{},{row},{},{}\n", row % 41, row % 30, row % 30 / 10);
    let text = format!(
        "query,page,match,grade\n{}",
        String::from_iter((0..rows).map(row))
    );
    bench.csv(
        &text,
        json!({"label": "grade", "id": "page", "group": "query"}),
    )
}

fn rank(bench: &Bench, data: &Output) -> Output {
    let options = json!({"objective": "lambdarank", "num_iterations": 5, "ndcg_eval_at": [10, 3]});
    bench.run("gbdt", options, &[("data", data)]).unwrap()
}

fn names(bench: &Bench, table: &Output) -> Vec<String> {
    Vec::from_iter(bench.table(table).schema().names().map(str::to_owned))
}

#[test]
fn a_ranker_reports_ndcg_and_scores_rows_with_or_without_their_group() {
    let bench = Bench::new();
    let data = searches(&bench, 1230);
    let model = rank(&bench, &data);
    assert!(model.metrics.keys().eq(["ndcg", "ndcg_at_10", "ndcg_at_3"]));
    assert!((model.metrics["ndcg"].unwrap() - 1.0).abs() < 1e-12);

    let predict = |data: &Output| {
        let inputs = [("model", &model), ("data", data)];
        bench.run("predict", json!({}), &inputs).unwrap()
    };
    assert_eq!(
        names(&bench, &predict(&data)),
        ["query", "page", "prediction"]
    );
    let bare = predict(&bench.csv("match\n5\n15\n25\n", json!({})));
    assert_eq!(names(&bench, &bare), ["prediction"]);
    let scores = bench.values(&bare, "prediction");
    assert!(
        scores.is_sorted_by(|a, b| a.as_f64() < b.as_f64()),
        "{scores:?}"
    );
}

#[test]
fn groups_that_span_the_ranks_give_one_model_for_any_gang() {
    let bench = Bench::new();
    let raw = searches(&bench, 2 * BLOCK_ROWS + 500);
    let data = bench.run("split", json!({"every": 7}), &[("data", &raw)]);
    let data = data.unwrap();
    let [one, three] = [1, 3].map(|workers| rank(bench.with_workers(workers), &data));
    assert_eq!(one, three);
}

#[test]
fn a_query_keeps_or_gives_the_group_which_may_be_an_id_too() {
    let bench = Bench::new();
    let data = searches(&bench, 60);
    let roles = |options: Value| {
        let made = bench.run("sql", options, &[("data", &data)]);
        made.map(|made| json!(bench.table(&made).schema().roles))
    };
    let all = "select * from data";
    assert_eq!(
        roles(json!({"query": all})).unwrap(),
        json!({"label": "grade", "id": ["page"], "group": "query"})
    );
    assert_eq!(
        roles(json!({"query": all, "group": "page"})).unwrap(),
        json!({"label": "grade", "id": ["page"], "group": "page"})
    );
    let refusal = roles(json!({"query": all, "group": "grade"})).unwrap_err();
    assert!(
        refusal
            .message
            .contains("`grade` is already the result's label")
    );
}

#[test]
fn rows_that_do_not_suit_the_objective_are_refused() {
    let grouped = json!({"label": "y", "group": "q"});
    let cases = [
        (
            "lambdarank",
            "a,1,0\na,2,1\n",
            json!({"label": "y"}),
            "ranking needs groups of rows, but the table has none; name their column with the \
             `group` option of `read`",
        ),
        (
            "lambdarank",
            "a,1,0\n,2,1\n",
            grouped.clone(),
            "group `q` is null in row 2, but ranking needs a group for every row",
        ),
        (
            "lambdarank",
            "a,1,0\na,2,1.5\n",
            grouped.clone(),
            "a label to rank by must be a whole number from 0 to 30, but one is 1.5; `label_gain` \
             sets the range",
        ),
        (
            "lambdarank",
            "a,1,0\nb,2,1\n",
            grouped.clone(),
            "no group has training rows with different labels, so there is no order to learn",
        ),
        (
            "gamma",
            "a,1,0\na,2,1\n",
            grouped.clone(),
            "a `gamma` label must be above 0, but one is 0; `tweedie` allows zeros",
        ),
        (
            "tweedie",
            "a,1,-1\na,2,1\n",
            grouped,
            "a `tweedie` label must be between 0.0 and 1e30, but one is -1.0",
        ),
    ];
    let bench = Bench::new();
    for (objective, rows, roles, expected) in cases {
        let data = bench.csv(&format!("q,x,y\n{rows}"), roles);
        let options = json!({"objective": objective});
        let failure = bench.run("gbdt", options, &[("data", &data)]).unwrap_err();
        assert_eq!(
            (failure.kind, &*failure.message),
            (FailureKind::BadInput, expected)
        );
    }
}
