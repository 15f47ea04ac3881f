use millrace_sdk::{Batch, Column, DataType, Error, Field, Layout, Result, Transform, Values};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub struct Scale {
    options: Options,
    fields: Vec<Field>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(default)]
pub struct Options {
    /// `standard` gives mean 0 and standard deviation 1, `minmax` spans `feature_range`, and `maxabs`
    /// divides by the largest magnitude.
    method: Method,
    /// For `standard`: whether to subtract the mean.
    with_mean: bool,
    /// For `standard`: whether to divide by the standard deviation.
    with_std: bool,
    /// For `minmax`: where the least and the greatest training value go.
    feature_range: [f64; 2],
}

#[derive(Clone, Copy, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum Method {
    Standard,
    MinMax,
    MaxAbs,
}

/// Of a column's finite values.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Moments {
    count: f64,
    mean: f64,
    /// The sum of squared distances from the mean.
    spread: f64,
    least: f64,
    greatest: f64,
}

/// `x` becomes `(x - from) / unit + to`.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Line {
    from: f64,
    unit: f64,
    to: f64,
}

impl Default for Options {
    fn default() -> Self {
        Self { method: Method::Standard, with_mean: true, with_std: true, feature_range: [0.0, 1.0] }
    }
}

impl Transform for Scale {
    type Options = Options;
    type Summary = Vec<Moments>;
    type Fitted = Vec<Line>;

    const ACCEPTS: &[DataType] = DataType::NUMBERS;
    const LAYOUT: Layout = Layout::SameColumns;

    fn new(options: Options, fields: &[Field], _: Option<&Field>) -> Result<Self> {
        if options.feature_range[0] >= options.feature_range[1] {
            return Err(Error::invalid("`feature_range` must go from a lower number to a higher one"));
        }
        if options.feature_range != Options::default().feature_range
            && !matches!(options.method, Method::MinMax)
        {
            return Err(Error::invalid("`feature_range` needs `method: minmax`"));
        }
        if !(options.with_mean && options.with_std || matches!(options.method, Method::Standard)) {
            return Err(Error::invalid("`with_mean` and `with_std` need `method: standard`"));
        }
        Ok(Self { options, fields: fields.to_vec() })
    }

    fn fit(&self, batch: &Batch) -> Result<Vec<Moments>> {
        let moments = |column: &Column| {
            let values: Vec<f64> = column.numbers()?.flatten().filter(|value| value.is_finite()).collect();
            let count = values.len() as f64;
            let mean = values.iter().sum::<f64>() / count.max(1.0);
            Ok(Moments {
                count,
                mean,
                spread: values.iter().map(|value| (value - mean) * (value - mean)).sum(),
                least: values.iter().copied().fold(f64::INFINITY, f64::min),
                greatest: values.iter().copied().fold(f64::NEG_INFINITY, f64::max),
            })
        };
        batch.columns.iter().map(moments).collect()
    }

    fn merge(&self, earlier: Vec<Moments>, later: Vec<Moments>) -> Result<Vec<Moments>> {
        let join = |(a, b): (Moments, Moments)| {
            let (count, distance) = (a.count + b.count, b.mean - a.mean);
            let share = b.count / count.max(1.0);
            Moments {
                count,
                mean: a.mean + distance * share,
                spread: a.spread + b.spread + distance * a.count * share * distance,
                least: a.least.min(b.least),
                greatest: a.greatest.max(b.greatest),
            }
        };
        Ok(earlier.into_iter().zip(later).map(join).collect())
    }

    fn finish(&self, summary: Vec<Moments>) -> Result<Vec<Line>> {
        let Options { method, with_mean, with_std, feature_range: [low, high] } = self.options;
        let line = |Moments { count, mean, spread, least, greatest }| {
            // A constant column is shifted and not scaled, whatever rounding has left of its spread.
            let varies = least < greatest;
            match method {
                _ if count == 0.0 => Line { from: 0.0, unit: 1.0, to: 0.0 },
                Method::Standard => Line {
                    from: if with_mean { mean.clamp(least, greatest) } else { 0.0 },
                    unit: if with_std && varies && spread > 0.0 { (spread / count).sqrt() } else { 1.0 },
                    to: 0.0,
                },
                Method::MinMax => Line {
                    from: least,
                    unit: if varies { greatest - least } else { 1.0 } / (high - low),
                    to: low,
                },
                Method::MaxAbs => {
                    let largest = greatest.max(-least);
                    Line { from: 0.0, unit: if largest > 0.0 { largest } else { 1.0 }, to: 0.0 }
                }
            }
        };
        Ok(summary.into_iter().map(line).collect())
    }

    fn outputs(&self, _: &Vec<Line>) -> Vec<Field> {
        let output = |field: &Field| match field.data_type {
            DataType::Float32 => field.clone(),
            _ => field.with_type(DataType::Float64),
        };
        self.fields.iter().map(output).collect()
    }

    fn apply(&self, lines: &Vec<Line>, batch: Batch) -> Result<Vec<Column>> {
        let scale = |(column, line): (&Column, &Line)| {
            let values = column.to_f64()?;
            let scaled = values.iter().map(|value| (value - line.from) / line.unit + line.to);
            let values = match column.data_type() {
                DataType::Float32 => Values::Float32(scaled.map(|value| value as f32).collect()),
                _ => Values::Float64(scaled.collect()),
            };
            Column::new(values, column.validity().cloned())
        };
        batch.columns.iter().zip(lines).map(scale).collect()
    }
}

millrace_sdk::export!(transform: Scale, name: "scale");

#[cfg(test)]
mod tests {
    use millrace_sdk::{Batch, Value, json, testing};

    use super::Scale;

    fn scale(options: Value, cells: &[Option<f64>]) -> Vec<Option<f64>> {
        let batch = Batch::new(vec![cells.iter().copied().collect()]);
        let columns = testing::fit::<Scale>(options, &["x"], &batch).unwrap().apply(batch).unwrap();
        columns[0].numbers().unwrap().collect()
    }

    #[test]
    fn each_method_scales_and_keeps_nulls() {
        for (options, low, high) in [
            (json!({}), -1.0, 1.0),
            (json!({"with_mean": false}), -2.0, 0.0),
            (json!({"with_std": false}), -4.0, 4.0),
            (json!({"method": "minmax", "feature_range": [1, 3]}), 1.0, 3.0),
            (json!({"method": "maxabs"}), -1.0, 0.0),
        ] {
            let scaled = scale(options.clone(), &[Some(-8.0), None, Some(0.0)]);
            assert_eq!(scaled, [Some(low), None, Some(high)], "{options}");
        }
    }

    #[test]
    fn an_option_of_another_method_is_refused() {
        let batch = Batch::new(vec![[1.0, 2.0].into_iter().collect()]);
        for options in [json!({"feature_range": [-1, 1]}), json!({"method": "maxabs", "with_std": false})] {
            assert!(testing::fit::<Scale>(options, &["x"], &batch).is_err());
        }
    }

    #[test]
    fn a_large_offset_costs_no_precision() {
        assert_eq!(scale(json!({}), &[Some(1e12 - 1.0), Some(1e12 + 1.0)]), [Some(-1.0), Some(1.0)]);
    }

    #[test]
    fn a_constant_column_becomes_zero() {
        assert_eq!(scale(json!({}), &[Some(0.1); 7]), [Some(0.0); 7]);
        assert_eq!(scale(json!({}), &[None; 2]), [None; 2]);
    }
}
