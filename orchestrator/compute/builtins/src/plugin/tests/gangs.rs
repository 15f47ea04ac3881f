use std::collections::BTreeSet;

use std::sync::Arc;

use arrow_array::{ArrayRef, Float64Array, StringArray};
use millrace_contract::{Failure, Output};
use millrace_table::{BLOCK_ROWS, DataType, Field, PARTITION_BLOCKS, Roles, Schema, Table};
use serde_json::json;

use super::{on, plugin, score, split};
use crate::{step::table_output, testing::Bench};

const PARTITION: usize = PARTITION_BLOCKS * BLOCK_ROWS;
/// Two partitions and three blocks, so that the tree over the blocks is lopsided.
const ROWS: usize = 2 * PARTITION + 2 * BLOCK_ROWS + 5;

/// NaN is stored as null.
fn numbers(rows: usize, value: impl Fn(usize) -> f64) -> ArrayRef {
    Arc::new(Float64Array::from_iter_values((0..rows).map(value)))
}

/// The columns `x`, `city`, `weight` and `label`. The last block alone has null labels and the city
/// `late`.
fn table(
    bench: &Bench,
    rows: usize,
    x: impl Fn(usize) -> f64,
    weight: impl Fn(usize) -> f64,
) -> Output {
    let is_late = |row| row >= ROWS - 5;
    let cities = (0..rows).map(|row| {
        if is_late(row) {
            "late"
        } else {
            ["Oslo", "Rome", "Lima"][row % 3]
        }
    });
    let label = |row| {
        if is_late(row) && row % 2 == 0 {
            f64::NAN
        } else {
            (row % 3) as f64 + (row % 11) as f64 / 7.0
        }
    };
    let columns = vec![
        numbers(rows, x),
        Arc::new(StringArray::from_iter_values(cities)),
        numbers(rows, weight),
        numbers(rows, label),
    ];
    let fields = ["x", "city", "weight", "label"].map(|name| {
        Field::new(
            name,
            if name == "city" {
                DataType::Text
            } else {
                DataType::F64
            },
        )
    });
    let roles = Roles {
        label: Some("label".to_owned()),
        weight: Some("weight".to_owned()),
        ..Roles::default()
    };
    let table = Table::from_columns(
        bench.blobs(),
        Schema {
            fields: fields.into(),
            roles,
        },
        columns,
    )
    .unwrap();
    table_output(&table, Vec::new())
}

/// Their sum depends on its order.
fn fraction(row: usize) -> f64 {
    1.0 + (row as f64).sqrt() / 3.0
}

/// Checks that gangs of these sizes have the very outcome of one worker, and gives it.
#[track_caller]
fn check_same(
    bench: &Bench,
    sizes: &[usize],
    run: impl Fn() -> Result<Output, Failure>,
) -> Result<Output, Failure> {
    let in_gangs: Vec<_> = sizes
        .iter()
        .map(|&size| (size, (bench.with_workers(size), run()).1))
        .collect();
    bench.with_workers(1);
    let alone = run();
    for (size, outcome) in in_gangs {
        assert_eq!(outcome, alone, "with {size} workers");
    }
    alone
}

/// Checks that in the latest gang, no two ranks read the same object of `data`, and that each read
/// some.
#[track_caller]
fn check_shared_out(bench: &Bench, data: &Output) {
    let objects: BTreeSet<_> = data
        .artifact
        .as_ref()
        .unwrap()
        .parts
        .iter()
        .copied()
        .collect();
    let reads: Vec<_> = bench
        .context
        .reads
        .lock()
        .unwrap()
        .iter()
        .map(|read| read & &objects)
        .collect();
    assert!(reads.iter().all(|read| !read.is_empty()));
    assert_eq!(
        reads.iter().map(BTreeSet::len).sum::<usize>(),
        objects.len()
    );
}

#[test]
fn transforms_give_the_same_table_and_warnings_with_any_number_of_workers() {
    let bench = Bench::new();
    // Only the second partition has nulls, so the others leave `x` as it is.
    let x = |row| {
        if row / PARTITION == 1 && row % 9 == 0 {
            f64::NAN
        } else {
            fraction(row)
        }
    };
    let data = table(&bench, ROWS, x, |_| 1.0);
    check_same(&bench, &[2, 4], || {
        on(&bench, "impute", json!({"columns": ["x"]}), &data)
    })
    .unwrap();

    let encoded = check_same(&bench, &[2, 3], || {
        on(&bench, "target_encode", json!({"columns": ["city"]}), &data)
    });
    assert_eq!(
        encoded.unwrap().warnings,
        [format!(
            "3 of {ROWS} training rows have no label, and were left out"
        )]
    );
    check_shared_out(&bench, &data);
}

#[test]
fn a_fit_of_several_passes_works_when_some_ranks_have_no_rows() {
    let bench = Bench::new();
    let data = split(
        &bench,
        "x,label,valid\n1,1,false\n3,3,false\n9,3,false\n,2,false\n10,10,true\n",
    );
    let options = json!({"columns": ["x"], "strategy": "median"});
    let imputed = check_same(&bench, &[2, 3], || {
        on(&bench, "impute", options.clone(), &data)
    })
    .unwrap();
    assert_eq!(bench.values(&imputed, "x")[3].as_f64(), Some(3.0));
    let note = "there is work for only 1 of 3 workers, as each takes 131072 rows at a time";
    assert!(bench.context.logs().iter().any(|line| line == note));
}

#[test]
fn a_users_plugin_is_heard_from_every_rank() {
    let bench = Bench::new();
    let wasm = millrace_fixtures::guest("unruly_transform");
    let data = split(&bench, "city,label,valid\na,x,false\nb,y,false\nc,y,true\n");
    let spy = plugin(
        &bench,
        &wasm,
        json!({"columns": ["city"], "mode": "spy"}),
        &[("data", &data)],
    );
    let warnings = check_same(&bench, &[2], || bench.invoke(&spy))
        .unwrap()
        .warnings;
    assert!(warnings.contains(&"fit saw b".to_owned()), "{warnings:?}");
}

#[test]
fn predictions_metrics_and_drift_are_the_same_with_any_number_of_workers() {
    let bench = Bench::new();
    let options = json!({"objective": "regression", "num_iterations": 2});
    let model = on(
        &bench,
        "gbdt",
        options,
        &table(&bench, 300, fraction, |_| 1.0),
    )
    .unwrap();
    let data = table(
        &bench,
        ROWS,
        |row| {
            if row < PARTITION {
                fraction(row)
            } else {
                f64::NAN
            }
        },
        fraction,
    );
    let drift = format!(
        "column `x` is null in {} of {ROWS} rows, against 0% in training",
        ROWS - PARTITION
    );

    assert_eq!(
        check_same(&bench, &[3], || score(&bench, "predict", &model, &data))
            .unwrap()
            .warnings,
        [drift]
    );
    check_shared_out(&bench, &data);
    let inputs = [("model", &model), ("data", &data)];
    let evaluate = || bench.run("evaluate", json!({"slices": ["city", "x"]}), &inputs);
    let report = check_same(&bench, &[4, 2], evaluate).unwrap();
    assert_eq!(
        report.json,
        Some(json!({"rows": ROWS - 3 - 300, "part": "all"}))
    );
    assert_eq!(
        report.measured.unwrap().left_out,
        300,
        "the table starts with the training rows"
    );
    check_shared_out(&bench, &data);
}

#[test]
fn the_first_bad_row_is_reported_though_another_rank_finds_one_sooner() {
    let bench = Bench::new();
    let is_bad = |row| [2 * PARTITION - 1, 2 * PARTITION].contains(&row);
    let data = table(
        &bench,
        ROWS,
        fraction,
        |row| if is_bad(row) { -1.0 } else { 1.0 },
    );
    let failure = check_same(&bench, &[3], || {
        on(&bench, "scale", json!({"columns": ["x"]}), &data)
    })
    .unwrap_err();
    assert_eq!(
        failure.message,
        "row 262144, column `weight`: a weight must be a number of at least 0"
    );
}
