use std::sync::Arc;

use arrow_array::{ArrayRef, Int64Array, StringArray};
use expect_test::expect;
use millrace_table::arrays;
use serde_json::json;

use crate::{Frame, draft_for_frame, draft_pipeline, testing::Bench};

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
fn ids_are_set_aside_and_all_else_is_left_to_auto() {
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
              id: [order_id]  # different in every row, so not a feature

          # Rows are set aside to judge the model.
          # To judge it on the future, split with `time: {column: NAME, from: DATE}`.
          split:
            uses: split
            in: raw
            with: {fraction: 0.2, stratify: true}

          # Text, dates and nulls need no preparation. `effort` is quick, normal or best.
          # Probabilities, precision and recall are those of the `positive` class, here the rarer one.
          train:
            uses: auto
            in: split
            with: {objective: binary, positive: true, effort: normal}

          # The model holds its encoders, so it is given raw rows.
          report: {uses: evaluate, in: {model: train, data: split}}
    "##]]
    .assert_eq(&yaml);
}

#[test]
fn text_that_is_written_without_spaces_is_not_an_id() {
    let row = |n: usize| format!("等了{n}天才到。,k{n},{}\n", n % 2);
    let yaml = draft("review,code,y", 100, row, "y").unwrap();
    assert!(yaml.contains("id: [code]"), "{yaml}");
}

#[test]
fn a_measure_whose_name_ends_as_an_id_does_stays_a_feature() {
    let row = |n: usize| format!("{},{},{},{}\n", n % 41, n % 43, n % 47, n % 2);
    let yaml = draft("air_quality_index,AMOUNT_PAID,USERID,y", 300, row, "y").unwrap();
    assert!(yaml.contains("id: [USERID]"), "{yaml}");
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
fn an_option_of_gbdt_brings_encoders_that_average_no_classes_and_make_no_part_twice() {
    let each = |cell: fn(usize) -> String| -> ArrayRef {
        Arc::new(StringArray::from_iter_values((0..3000).map(cell)))
    };
    let days = (0..3000).map(|day| day % 28 * 86_400_000_000);
    let numbers =
        |values: i64| Arc::new(Int64Array::from_iter_values((0..3000).map(|n| n % values)));
    let columns = vec![
        arrays::timestamps(Vec::from_iter(days), None),
        numbers(9),
        each(|n| format!("shop{}", n % 400)),
        each(|n| format!("a{}|b{}", n % 7, n % 11)),
        numbers(3),
    ];
    let batch = arrays::batch(
        ["order", "order_year", "shop", "tags", "kind"],
        columns,
        3000,
    );
    let frame = Frame {
        name: "the frame".to_owned(),
        schema: batch.schema(),
        batches: vec![batch].into(),
        abandoned: Arc::default(),
    };
    let choices = json!({"name": "fit", "keep": [], "split": {}, "train": {"num_leaves": 7}});
    let with = json!({"label": "kind"});
    let choices = serde_json::from_value(choices).unwrap();
    let draft = draft_for_frame(&frame, with.as_object().unwrap(), choices);
    let yaml = draft.unwrap().yaml;
    for expected in [
        "{fraction: 0.1, test: 0.1, stratify: true}",
        "{columns: [order], parts: [month, day, weekday, hour]}",
        "{columns: [tags], separator: \"|\"}",
        "{columns: [shop], target: classes}",
        "uses: gbdt",
    ] {
        assert!(yaml.contains(expected), "{yaml}");
    }
}
