use std::{fs, path::PathBuf, sync::LazyLock};

use millrace_contract::{Describer, Failure, Output};
use serde_json::json;

use super::{on, plugin, score, split};
use crate::testing::{BUILTINS, Bench};

static UNRULY: LazyLock<PathBuf> = LazyLock::new(|| millrace_fixtures::guest("unruly_transform"));

fn unruly(bench: &Bench, mode: &str, data: &Output) -> Result<Output, Failure> {
    bench.invoke(&plugin(
        bench,
        &UNRULY,
        json!({"columns": ["c*"], "mode": mode}),
        &[("data", data)],
    ))
}

#[test]
fn fitting_sees_no_validation_row_and_applying_no_label() {
    let bench = Bench::new();
    // Over two blocks, with levels so few that they are stored as dictionaries.
    let rows =
        "seen,other,train_label,false\nhidden,other,valid_label,true\nunlabelled,other,,false\n"
            .repeat(3000);
    let data = split(&bench, &format!("city,unchosen,label,valid\n{rows}"));
    let encoded = unruly(&bench, "spy", &data).unwrap();
    assert_eq!(
        encoded.warnings,
        [
            "3000 of 6000 training rows have no label, and were left out",
            "apply saw 1 column, label: false, weights: false",
            "fit saw seen",
            "fit saw train_label",
        ]
    );
    assert_eq!(
        bench.values(&encoded, "out")[..2],
        [1, 0],
        "only training rows have a fold"
    );
}

#[test]
fn a_state_in_a_hash_table_has_the_same_bytes_on_any_number_of_threads() {
    let bench = Bench::new();
    let rows: String = (0..35_000)
        .map(|row| format!("c{},x,false\n", row / 500))
        .collect();
    let data = split(&bench, &format!("city,label,valid\n{rows}other,x,true\n"));
    let digests = [1, 3].map(|threads| {
        unruly(bench.with_threads(threads), "quiet", &data)
            .unwrap()
            .digest()
    });
    assert_eq!(digests[0], digests[1]);
}

#[test]
fn malformed_columns_are_refused() {
    let bench = Bench::new();
    let data = split(&bench, "city,label,valid\na,x,false\nb,y,false\nc,y,true\n");
    for (mode, words) in [
        (
            "short",
            "malformed column `out`: it has 2 values for 3 rows",
        ),
        (
            "mistyped",
            "malformed column `out`: its type is float, but was declared as int",
        ),
        (
            "wide",
            "malformed column `out`: an index is beyond its width of 4",
        ),
        ("missing", "returned 0 columns in place of 1"),
        ("twins", "repeated name `out`"),
        ("label", "`label`"),
    ] {
        let failure = unruly(&bench, mode, &data).unwrap_err();
        assert!(failure.message.contains(words), "{mode}: {failure}");
    }
}

#[test]
fn a_column_of_a_type_that_the_plugin_does_not_take_is_refused() {
    let bench = Bench::new();
    let failure = unruly(
        &bench,
        "spy",
        &bench.csv("count,label\n1,x\n", json!({"label": "label"})),
    )
    .unwrap_err();
    assert!(
        failure
            .message
            .starts_with("column `count` has type int, but this step takes only string"),
        "{failure}"
    );
}

/// The file is never rebuilt: it stands for the plugins that users have.
#[test]
fn a_plugin_built_against_version_1_0_still_trains_and_scores() {
    let bench = Bench::new();
    let wasm = millrace_fixtures::frozen("center-1.0.wasm");
    let data = split(
        &bench,
        "x,label,valid\n1,1,false\n3,3,false\n,2,false\n10,10,true\n",
    );
    let centered = bench
        .invoke(&plugin(
            &bench,
            &wasm,
            json!({"columns": ["x"]}),
            &[("data", &data)],
        ))
        .unwrap();
    assert_eq!(
        bench.values(&centered, "x"),
        [json!(-1.0), json!(1.0), json!(null), json!(8.0)]
    );

    let model = on(
        &bench,
        "gbdt",
        json!({"objective": "regression", "num_iterations": 1}),
        &centered,
    )
    .unwrap();
    assert_eq!(
        score(&bench, "evaluate", &model, &data).unwrap().metrics["mae"],
        Some(8.0)
    );
}

#[test]
fn a_plugin_built_for_another_version_of_the_interface_is_told_so() {
    let mut wasm = fs::read(millrace_fixtures::frozen("center-1.0.wasm")).unwrap();
    let name = b"millrace:plugin/transform@1.0.0";
    for start in 0..wasm.len() {
        if wasm[start..].starts_with(name) {
            wasm[start + name.len() - 5] = b'7';
        }
    }
    let message = BUILTINS.describe(&wasm).unwrap_err().message;
    assert!(
        message.contains(
            "built for version 7.0.0 of the plugin interface, but this millrace has version 1.0.0"
        ),
        "{message}"
    );
}
