//! The order in which a plugin gets its `columns`.

use serde_json::json;

use crate::testing::Bench;

#[test]
fn columns_come_as_listed_and_a_pattern_keeps_the_tables_order() {
    let bench = Bench::new();
    let data = bench.csv("a,n1,b,n2\n1,2,3,4\n", json!({}));
    for (columns, expected) in [
        (json!(["b", "a"]), &["b", "a"][..]),
        (json!(["n*", "a"]), &["n1", "n2", "a"]),
        (json!(["n2", "*", "a"]), &["n2", "a", "n1", "b"]),
    ] {
        let scaled = bench
            .run("scale", json!({"columns": columns}), &[("data", &data)])
            .unwrap();
        assert_eq!(bench.table(&scaled).recipe()[0].inputs, expected);
    }
}

#[test]
fn a_model_replays_its_encoders_on_the_columns_as_listed() {
    let bench = Bench::new();
    let rows: String = (0..50)
        .map(|row| format!("{row},{},{}\n", 1000 * (row % 7), row + row % 7))
        .collect();
    let data = bench.csv(&format!("a,b,y\n{rows}"), json!({"label": "y"}));
    let scaled = bench
        .run("scale", json!({"columns": ["b", "a"]}), &[("data", &data)])
        .unwrap();
    let model = bench
        .run("linear", json!({"l2": 0}), &[("data", &scaled)])
        .unwrap();
    let new = bench.csv("a,b\n10,2000\n", json!({}));
    let scores = bench
        .run("predict", json!({}), &[("model", &model), ("data", &new)])
        .unwrap();
    let prediction = bench.values(&scores, "prediction")[0].as_f64().unwrap();
    assert!((prediction - 12.0).abs() < 1e-3, "{prediction}");
}
