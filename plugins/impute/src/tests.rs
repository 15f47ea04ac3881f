use millrace_sdk::{Batch, Column, Result, Value, json, testing};

use crate::Impute;

fn column<T>(cells: impl IntoIterator<Item = T>) -> Column
where
    Column: FromIterator<T>,
{
    cells.into_iter().collect()
}

fn impute(options: Value, input: Column) -> Result<Column> {
    let batch = Batch::new(vec![input]);
    Ok(testing::fit::<Impute>(options, &["x"], &batch)?
        .apply(batch)?
        .remove(0))
}

#[test]
fn the_mean_keeps_narrow_floats_narrow_and_widens_integers() {
    assert_eq!(
        impute(json!({}), column([Some(1.0_f32), None, Some(2.0)])),
        Ok(column([1.0_f32, 1.5, 2.0]))
    );
    assert_eq!(
        impute(json!({}), column([Some(1_i64), None, Some(2)])),
        Ok(column([1.0_f64, 1.5, 2.0]))
    );
}

#[test]
fn an_infinity_does_not_reach_the_mean() {
    let filled = impute(json!({}), column([Some(f64::INFINITY), None, Some(2.0)]));
    assert_eq!(filled, Ok(column([f64::INFINITY, 2.0, 2.0])));
}

#[test]
fn the_median_is_exact() {
    for (len, spread) in [
        (1, 1.0),
        (2, 1.0),
        (999, 1e-9),
        (1000, 1e3),
        (1000, 0.0),
        (5000, 1.0),
    ] {
        let mut values: Vec<f64> = (0..len)
            .map(|row| -1.0 + spread * (Batch::key(row) % 1999) as f64 / 7.0)
            .collect();
        let input = column([None].into_iter().chain(values.iter().copied().map(Some)));
        let filled = impute(json!({"strategy": "median"}), input).unwrap();

        values.sort_by(f64::total_cmp);
        let expected = values[(values.len() - 1) / 2].midpoint(values[values.len() / 2]);
        assert_eq!(
            filled.to_f64().unwrap()[0],
            expected,
            "{len} values, spread {spread}"
        );
    }
}

#[test]
fn the_mode_is_the_least_of_the_most_frequent() {
    let mode = json!({"strategy": "mode"});
    assert_eq!(
        impute(mode.clone(), column([Some(10_i64), Some(9), None])),
        Ok(column([10_i64, 9, 9]))
    );
    assert_eq!(
        impute(mode, column([Some("b"), Some("a"), Some("b"), None])),
        Ok(column(["b", "a", "b", "b"]))
    );
}

#[test]
fn a_constant_takes_the_type_of_its_column() {
    let constant = |value: Value| json!({"strategy": "constant", "value": value});
    assert_eq!(
        impute(constant(json!(-1)), column([Some(3_i64), None])),
        Ok(column([3_i64, -1]))
    );
    assert_eq!(
        impute(constant(json!(0.5)), column([Some(3_i64), None])),
        Ok(column([3.0_f64, 0.5]))
    );
    assert_eq!(
        impute(constant(json!(7)), column([Some("a"), None])),
        Ok(column(["a", "7"]))
    );
    let error = impute(constant(json!("none")), column([Some(3_i64)])).unwrap_err();
    assert_eq!(
        error.to_string(),
        "`none` cannot fill column `x`, whose type is int"
    );
}

#[test]
fn a_column_of_nulls_stays_and_is_filled_with_zero_and_a_warning() {
    for strategy in ["mean", "median"] {
        for nulls in [column([None::<f64>; 2]), column([None::<&str>; 2])] {
            assert_eq!(
                impute(json!({"strategy": strategy}), nulls),
                Ok(column([0.0_f64; 2]))
            );
            let warnings = testing::take_record().warnings;
            assert_eq!(
                warnings,
                ["column `x` is null in every training row, so it is filled with 0"]
            );
        }
    }
}

#[test]
fn text_has_no_mean() {
    assert!(
        impute(json!({}), column(["a"]))
            .unwrap_err()
            .to_string()
            .contains("use `strategy: mode`")
    );
}

#[test]
fn a_number_does_not_fill_a_timestamp() {
    let times = Column::new(millrace_sdk::Values::Timestamp(vec![1]), None).unwrap();
    assert!(impute(json!({"strategy": "constant", "value": 2020}), times).is_err());
}
