use expect_test::expect;
use serde_json::json;

use crate::{draft_pipeline, testing::Bench};

fn draft(
    header: &str,
    rows: usize,
    row: fn(usize) -> String,
    label: &str,
) -> Result<String, String> {
    let bench = Bench::new();
    let data = bench.write(
        "Shop Orders.csv",
        format!("{header}\n{}", (0..rows).map(row).collect::<String>()),
    );
    let with = json!({"path": "Shop Orders.csv", "label": label});
    draft_pipeline(&data, with.as_object().unwrap())
        .map(|draft| draft.yaml)
        .map_err(|failure| failure.message)
}

#[test]
fn each_kind_of_column_gets_what_it_needs() {
    let row = |n: usize| {
        let day = n % 28 + 1;
        let tags = format!("a{}|b{}", n % 7, n % 11);
        format!(
            "{},2027-02-{day:02},c{},shop{},{tags},note number {n},{},{}\n",
            n * 3,
            n % 5,
            n % 400,
            n % 90,
            n.is_multiple_of(3)
        )
    };
    let yaml = draft(
        "order_id,placed,colour,cost in $,tags,note,age,no",
        3000,
        row,
        "no",
    )
    .unwrap();
    expect![[r##"
        # Drafted by `millrace init`. Before trusting its score, `drop` every column that
        # will not be known at the moment of prediction.
        name: shop-orders
        steps:
          raw:
            uses: read
            with:
              path: "Shop Orders.csv"
              label: "no"
              drop: [note]  # text that seldom repeats
              id: [order_id]  # different in every row, so not a feature

          # Validation rows say when to stop training; test rows judge the model.
          # To judge it on the future, split with `time: {column: NAME, from: DATE}`.
          split:
            uses: split
            in: raw
            with: {fraction: 0.1, test: 0.1, stratify: true}

          # Trees need a date's parts to see seasons and weekdays.
          dates:
            uses: date_parts
            in: split
            with: {columns: [placed]}

          # Each row lists several items: count the commonest.
          pipe_tags:
            uses: count_vectorize
            in: dates
            with: {columns: [tags], separator: "|"}

          # These have many levels. Columns with few do better when left to the trainer.
          encoded:
            uses: target_encode
            in: pipe_tags
            with: {columns: ["cost in $$"]}

          # Nulls and text columns need no preparation.
          # Probabilities, precision and recall are those of the `positive` class, here the rarer one.
          train:
            uses: gbdt
            in: encoded
            with: {objective: binary, positive: true, num_iterations: 1000, learning_rate: 0.05, early_stopping_rounds: 30}

          # The model holds its encoders, so it is given raw rows.
          report: {uses: evaluate, in: {model: train, data: split}}
    "##]]
    .assert_eq(&yaml);
}

#[test]
fn the_label_decides_the_objective() {
    let draft = |label| {
        draft(
            "x,digit,price,one",
            300,
            |n| format!("{},{},{n},a\n", n % 9, n % 10),
            label,
        )
    };
    assert!(draft("digit").unwrap().contains("objective: multiclass"));
    assert!(draft("price").unwrap().contains("objective: regression"));
    assert_eq!(draft("one").unwrap_err(), "label `one` has only one value");
    assert!(
        draft("prize")
            .unwrap_err()
            .contains("did you mean `price`?")
    );
}

#[test]
fn numbered_classes_are_not_averaged_and_no_date_part_is_made_twice() {
    let row = |n: usize| {
        format!(
            "2027-02-{:02},{},shop{},{}\n",
            n % 28 + 1,
            2000 + n % 9,
            n % 400,
            n % 3
        )
    };
    let yaml = draft("order,order_year,shop,kind", 3000, row, "kind").unwrap();
    assert!(
        yaml.contains("{columns: [order], parts: [month, day, weekday, hour]}"),
        "{yaml}"
    );
    assert!(
        yaml.contains("{columns: [shop], target: classes}"),
        "{yaml}"
    );
}
