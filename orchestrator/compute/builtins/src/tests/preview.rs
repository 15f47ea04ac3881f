use expect_test::{Expect, expect};
use millrace_contract::{Catalog, Implementation, Shape, StepPreview};
use serde_json::{Value, json};

use crate::testing::{BUILTINS, Bench};

/// Previews a chain of steps that starts at a file. A model goes to the port that takes one.
fn check(steps: &[(&str, Value)], expected: Expect) {
    let bench = Bench::new();
    let path = bench.write("a.csv", "id,age,city,tags,held,y\n1,30,Oslo,a,0,1\n");
    let parts = [
        ("a.csv".to_owned(), path),
        ("b.csv".to_owned(), bench.write("b.csv", "id,extra\n2,x\n")),
    ];
    let files = |glob: &str| {
        parts
            .iter()
            .filter(|(name, _)| glob == name || glob == "*.csv")
            .cloned()
            .collect()
    };
    let (mut table, mut model): (Option<Shape>, Option<Shape>) = (None, None);
    let mut shown = String::new();
    for (name, options) in steps {
        let (shape, problems) = BUILTINS.preview(&StepPreview {
            implementation: &Implementation::Builtin((*name).to_owned()),
            kind: &BUILTINS.builtins()[*name],
            options: options.as_object().unwrap(),
            ports: vec!["data"],
            inputs: [("data", &table), ("model", &model)]
                .into_iter()
                .filter_map(|(port, shape)| Some((port, shape.clone()?)))
                .collect(),
            files: &files,
        });
        *if *name == "gbdt" {
            &mut model
        } else {
            &mut table
        } = shape;
        for problem in problems {
            let help = problem
                .help
                .map(|help| format!(" ({help})"))
                .unwrap_or_default();
            shown += &format!(
                "{name} [{}]: {}{help}\n",
                problem.option.join("."),
                problem.message
            );
        }
    }
    expected.assert_eq(&shown);
}

#[test]
fn every_misspelt_column_is_found_through_the_steps_before_it() {
    check(
        &[
            (
                "read",
                json!({"path": "a.csv", "label": "y", "id": ["idd"], "drop": "city", "types": {"x*": "int"}}),
            ),
            ("split", json!({"valid": "held"})),
            ("impute", json!({"columns": ["age", "held", "city", "y"]})),
            ("count_vectorize", json!({"columns": ["tags"]})),
            ("scale", json!({"columns": ["tags*", "aeg"]})),
            ("write", json!({"path": "out.xlsx"})),
        ],
        expect![[r#"
            read [id.0]: there is no column `idd` (did you mean `id`?)
            read [types.x*]: no column matches `x*` (the columns are `id`, `age`, `city`, `tags`, `held`, `y`)
            impute [columns.1]: there is no column `held` (the columns are `id`, `age`, `tags`, `y`)
            impute [columns.2]: there is no column `city` (the columns are `id`, `age`, `tags`, `y`)
            impute [columns.3]: column `y` is the table's label, not a feature (leave it out of the list)
            scale [columns.1]: there is no column `aeg` (did you mean `age`?)
            write [path]: `out.xlsx` names no format for a table; end it with .csv, .tsv, .parquet, .jsonl or .arrow
        "#]],
    );
}

#[test]
fn a_trainer_needs_a_label_and_a_model_takes_an_encoded_table() {
    check(
        &[
            ("read", json!({"path": "a.csv"})),
            ("impute", json!({"columns": ["age"]})),
            ("gbdt", json!({"objective": "binary"})),
            ("predict", json!({})),
        ],
        expect![[r#"
            gbdt []: this step needs a label, but its table has none (name it with the `label` option of `read`)
        "#]],
    );
}

#[test]
fn a_file_that_is_not_at_hand_is_taken_on_trust() {
    let read = ("read", json!({"path": "elsewhere.csv", "label": "y"}));
    check(
        &[
            read,
            ("impute", json!({"columns": ["any"]})),
            ("gbdt", json!({"objective": "binary"})),
        ],
        expect![""],
    );
}

#[test]
fn drop_may_name_a_column_of_a_later_part() {
    check(
        &[("read", json!({"path": "*.csv", "drop": "extra"}))],
        expect![""],
    );
}

#[test]
fn rows_to_be_scored_need_the_models_columns() {
    check(
        &[
            ("read", json!({"path": "a.csv", "label": "y"})),
            ("gbdt", json!({"objective": "binary"})),
            ("read", json!({"path": "a.csv", "drop": ["city", "y"]})),
            ("predict", json!({})),
        ],
        expect![[r#"
            predict []: the table has no column `city`, which the model needs (the columns are `id`, `age`, `tags`, `held`)
        "#]],
    );
}

#[test]
fn evaluate_checks_its_slices_and_how_it_is_to_choose() {
    let options = json!({"slices": ["id", "cty"], "threshold": {"maximize": "recall"}});
    check(
        &[
            ("read", json!({"path": "a.csv", "label": "y", "id": "id"})),
            ("gbdt", json!({})),
            ("evaluate", options),
        ],
        expect![[r#"
            evaluate [threshold]: recall is highest when every row is predicted to be positive; add a floor such as `min: {precision: 0.8}`
            evaluate [threshold]: choosing `threshold` takes validation rows, and test rows to judge it on (give this step a table from a `split` that has both)
            evaluate [slices.1]: there is no column `cty` (did you mean `city`?)
        "#]],
    );
}
