//! Exports trees for LightGBM, if it would predict the same from the user's raw columns.

use millrace_contract::{Blobs, Failure};
use millrace_learn::{self as learn, InputKind};
use millrace_model::Model;
use millrace_table::DataType;

pub(crate) fn to_text(model: &Model, blobs: &dyn Blobs) -> Result<String, Failure> {
    let Some(trees) = model.native(blobs)? else {
        return Err(Failure::bad_input(
            "only a `gbdt` model can be exported for LightGBM",
        ));
    };
    model.require_commands(&[])?;
    let single_precision: Vec<&str> = (model.features.iter())
        .filter(|field| field.data_type == DataType::F32)
        .map(|field| &*field.name)
        .collect();
    let text = learn::gbdt::to_lightgbm_text(&trees, &single_precision);
    let why = match (text, obstacle(model, &trees)) {
        (Ok(text), None) => return Ok(text),
        (Ok(_), Some(obstacle)) => obstacle,
        (Err(error), _) => error.to_string(),
    };
    Err(Failure::bad_input(format!(
        "cannot export for LightGBM: {why}; a .millrace file holds the whole model"
    )))
}

/// What millrace does to raw rows before the trees see them, and LightGBM would not.
fn obstacle(model: &Model, trees: &learn::Model) -> Option<String> {
    if !model.recipe.is_empty() {
        let stages = Vec::from_iter(model.recipe.iter().map(|stage| &*stage.name)).join("`, `");
        return Some(format!(
            "its file has no place for `{stages}`, so it would predict wrongly from raw rows; \
             train without encoders"
        ));
    }
    let mut nulls = model.spellings.nulls.iter();
    let null_number = nulls.find(|null| null.parse().is_ok_and(f64::is_finite));
    for (index, (field, input)) in model.features.iter().zip(trees.inputs()).enumerate() {
        let name = &field.name;
        if !trees.reads(index) || matches!(input.kind, InputKind::Category { .. }) {
            continue;
        }
        if field.data_type == DataType::Timestamp {
            return Some(format!(
                "it takes no times, and the trees split on `{name}`; train without that column"
            ));
        }
        if let Some(null) = null_number {
            return Some(format!(
                "it would take `{null}` in column `{name}` as a number, and `nulls` made it null; \
                 leave such cells empty"
            ));
        }
    }
    None
}

#[cfg(test)]
mod tests {
    use expect_test::{Expect, expect};
    use serde_json::{Value, json};

    use crate::testing::Bench;

    /// Trains on a column whose two `cells` tell the label, after the `encoder` if there is one.
    #[track_caller]
    fn check(cells: [&str; 2], mut read: Value, encoder: Option<&str>, expected: Expect) {
        let bench = Bench::new();
        read["label"] = "y".into();
        let rows = format!("{},1,0\n{},1,9\n", cells[0], cells[1]).repeat(50);
        let mut data = bench.csv(&format!("x,other,y\n{rows}"), read);
        if let Some(encoder) = encoder {
            data = bench
                .run(encoder, json!({"columns": ["x"]}), &[("data", &data)])
                .unwrap();
        }
        let model = bench
            .run("gbdt", json!({"num_iterations": 1}), &[("data", &data)])
            .unwrap();
        let path = bench.path("model.txt");
        let exported = crate::export(bench.blobs(), model.artifact.as_ref().unwrap(), &path);
        assert_eq!(path.exists(), exported.is_ok());
        expected.assert_eq(&exported.map_or_else(
            |failure| failure.message,
            |warnings| format!("{warnings:?}"),
        ));
    }

    #[test]
    fn trees_that_need_more_than_the_raw_columns_are_refused() {
        check(
            ["1", "2"],
            json!({}),
            Some("scale"),
            expect![
                "cannot export for LightGBM: its file has no place for `scale`, so it would predict wrongly from raw rows; train without encoders; a .millrace file holds the whole model"
            ],
        );
        check(
            ["2027-01-01", "2027-06-01"],
            json!({}),
            None,
            expect![
                "cannot export for LightGBM: it takes no times, and the trees split on `x`; train without that column; a .millrace file holds the whole model"
            ],
        );
        check(
            ["-999", "2"],
            json!({"nulls": ["-999"]}),
            None,
            expect![
                "cannot export for LightGBM: it would take `-999` in column `x` as a number, and `nulls` made it null; leave such cells empty; a .millrace file holds the whole model"
            ],
        );
        check(
            ["7.1", "7.10"],
            json!({"types": {"x": "string"}}),
            None,
            expect![
                "cannot export for LightGBM: column `x` has the levels `7.1` and `7.10`, which pandas reads as one value; give them other names; a .millrace file holds the whole model"
            ],
        );
    }

    #[test]
    fn trees_on_a_column_that_a_command_changed_are_refused() {
        let bench = Bench::new();
        let table = |unit: usize| {
            format!(
                "id,x,y\n{}",
                (0..60)
                    .map(|row| format!("r{row},{},{row}\n", row * unit))
                    .collect::<String>()
            )
        };
        let raw = bench.csv(&table(1), json!({"label": "y", "id": "id"}));
        bench
            .run(
                "write",
                json!({"path": "changed.parquet"}),
                &[("data", &bench.csv(&table(100), json!({})))],
            )
            .unwrap();
        let command = json!({"command": ["sh", "-c", r#"cp changed.parquet "$MILLRACE_OUTPUT/table.parquet""#]});
        let changed = bench.run("exec", command, &[("data", &raw)]).unwrap();
        let model = bench
            .run("gbdt", json!({"num_iterations": 1}), &[("data", &changed)])
            .unwrap();
        let exported = crate::export(
            bench.blobs(),
            model.artifact.as_ref().unwrap(),
            &bench.path("model.txt"),
        );
        assert!(
            exported
                .unwrap_err()
                .message
                .contains("column `x` as the `exec` step")
        );
    }

    #[test]
    fn a_null_marker_is_no_obstacle_where_it_is_no_number() {
        check(["?", "2"], json!({"nulls": ["?"]}), None, expect!["[]"]);
        check(
            ["-999", "a"],
            json!({"nulls": ["-999"]}),
            None,
            expect!["[]"],
        );
    }
}
